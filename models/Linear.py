"""The yardstick: one ridge regression from the normalised window to the horizon, shared by all channels."""

from collections.abc import Iterator

import torch
from einops import rearrange
from torch import Tensor, nn

from ssmcast.contract import ModelConfig, WindowSource
from ssmcast.errors import InputError
from ssmcast.layers.RevIN import RevIN
from ssmcast.layers.Ridge import fit_ridge
from ssmcast.limits import MAX_RIDGE_LOOKBACK

MAX_SAMPLES = 250_000


class Model(nn.Module):
    weight: Tensor

    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        self.c_out = configs.c_out
        self.revin = RevIN(configs.c_out)
        self.register_buffer("weight", torch.zeros(configs.seq_len + 1, configs.pred_len))

    def forward(
        self,
        x_enc: Tensor,
        x_mark_enc: Tensor | None = None,
        x_dec: Tensor | None = None,
        x_mark_dec: Tensor | None = None,
        mask: Tensor | None = None,
        *,
        observed: Tensor | None = None,
    ) -> Tensor:
        features, mean = self._features(x_enc, observed)
        return (features @ self.weight).mT + mean

    def fit_closed_form(self, train: WindowSource, val: WindowSource) -> None:
        if len(self.weight) - 1 > MAX_RIDGE_LOOKBACK:
            raise InputError(
                f"Linear solves for look-backs of up to {MAX_RIDGE_LOOKBACK} steps. Lower seq_len."
            )
        self.weight.copy_(fit_ridge(self._rows(train), self._rows(val)))

    def _features(self, x: Tensor, observed: Tensor | None) -> tuple[Tensor, Tensor]:
        """`[b,t,l+1]` and the window's mean.

        The normalised window and a constant, both times the window's deviation: the same map as under RevIN,
        but least squares then minimises the error that is scored, and a flat window cannot dominate the fit.
        """
        targets = slice(-self.c_out, None)
        x, (mean, deviation) = self.revin(
            x[..., targets], None if observed is None else observed[..., targets]
        )
        return torch.cat([(x * deviation).mT, deviation.mT], dim=-1), mean

    def _rows(self, windows: WindowSource) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        for batch in windows.batches(max(2048 // self.c_out, 1), MAX_SAMPLES // self.c_out):
            features, mean = self._features(batch.x, batch.observed)
            y, observed = (rearrange(part, "b h t -> (b t) h") for part in (batch.y - mean, batch.y_observed))
            yield features.flatten(0, 1), y, observed
