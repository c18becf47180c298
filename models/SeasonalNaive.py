"""The baseline that repeats the last season."""

import torch
from torch import Tensor, nn

from ssmcast.contract import ModelConfig


class Model(nn.Module):
    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        self.lookback, self.pred_len, self.c_out = configs.season, configs.pred_len, configs.c_out

    def forward(
        self,
        x_enc: Tensor,
        x_mark_enc: Tensor | None = None,
        x_dec: Tensor | None = None,
        x_mark_dec: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        season = x_enc[:, -self.lookback :, -self.c_out :]
        return season[:, torch.arange(self.pred_len, device=x_enc.device) % season.shape[1]]
