"""FlowState (Graf et al., 2025): IBM's pretrained S5 model, on our layers. It reads each series alone."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
from einops import rearrange
from safetensors.torch import load_file
from torch import Tensor, nn

from ssmcast import pretrained
from ssmcast.contract import ModelConfig, Prediction
from ssmcast.layers.Quantiles import point_of
from ssmcast.layers.Rollout import Rollout, context_of
from ssmcast.layers.S5Stack import S5Stack
from ssmcast.ops.packed import fastest_dtype

NO_CYCLE = 4  # the authors read yearly data as they do quarterly


class Model(nn.Module):
    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        self.c_out, self.horizon, self.point = configs.c_out, configs.pred_len, point_of(configs.point)
        self.cycle = configs.cycle or (configs.cycles[0] if configs.cycles else NO_CYCLE)
        self.lookback = context_of(self.cycle, self.horizon)
        self.dtype = fastest_dtype() if configs.precision == "auto" else torch.float32
        self.file = pretrained.FLOWSTATE.folder() / "model.safetensors"
        tensors = load_file(self.file) if configs.fine_tuned else {}
        self.tuned = nn.ParameterDict({name.replace(".", "/"): t.clone() for name, t in tensors.items()})

    def forward(
        self,
        x_enc: Tensor,
        x_mark_enc: Tensor | None = None,
        x_dec: Tensor | None = None,
        x_mark_dec: Tensor | None = None,
        mask: Tensor | None = None,
        *,
        observed: Tensor | None = None,
    ) -> Prediction:
        x = x_enc if observed is None else x_enc.where(observed, torch.nan)
        series = rearrange(x[..., -self.c_out :], "b l t -> (b t) l")
        quantiles = self._quantiles(series.unbind(), [torch.tensor([x.shape[1]])] * len(series))
        return self._prediction(rearrange(quantiles, "(b t) h q -> b h t q", t=self.c_out))

    def forecast_along(self, series: Sequence[Tensor], cutoffs: Sequence[Tensor]) -> Prediction:
        return self._prediction(self._quantiles(series, cutoffs)[:, :, None])

    def _quantiles(self, series: Sequence[Tensor], cutoffs: Sequence[Tensor]) -> Tensor:
        if self.tuned:
            stack = S5Stack(
                {name.replace("/", "."): tensor for name, tensor in self.tuned.items()}, self.dtype
            )
        else:
            stack = _frozen(self.file, series[0].device, self.dtype)
        return Rollout(stack, self.cycle, self.horizon).quantiles(series, cutoffs)

    def _prediction(self, quantiles: Tensor) -> Prediction:
        return Prediction(self.point(quantiles), quantiles)


@cache
def _frozen(file: Path, device: torch.device, dtype: torch.dtype) -> S5Stack:
    return S5Stack(load_file(file, str(device)), dtype)
