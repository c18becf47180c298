"""Reversible instance normalisation (Kim et al. 2022)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class WindowStatistics(NamedTuple):
    mean: Tensor  # [b,1,c]
    deviation: Tensor  # [b,1,c]


class RevIN(nn.Module):
    """Standardises each channel of each window, and puts a forecast back on the window's scale.

    The statistics are handed to the caller, not kept in the layer, so that threads can share it.
    """

    def __init__(self, channels: int, eps: float = 1e-5, affine: bool = False) -> None:
        super().__init__()
        self.eps = eps
        self.affine = affine
        if affine:
            self.weight = nn.Parameter(torch.ones(channels))
            self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor, observed: Tensor | None = None) -> tuple[Tensor, WindowStatistics]:
        """Standardises `[b,l,c]` by its observed values; a channel with none, by the values that fill it."""
        statistics = self._measure(x.detach(), observed)
        x = (x - statistics.mean) / statistics.deviation
        if observed is not None:
            # No observed value can pass this bound. Filled ones would explode where the observed barely vary.
            x = x.clamp(-(x.shape[1] ** 0.5), x.shape[1] ** 0.5)
        return (x * self.weight + self.bias if self.affine else x), statistics

    def restore(self, y: Tensor, statistics: WindowStatistics) -> Tensor:
        """Undoes the normalisation on `[b,h,t]`, whose channels are the last `t` of the input."""
        t = y.shape[-1]
        if self.affine:
            y = (y - self.bias[-t:]) / (self.weight[-t:] + self.eps**2)
        return y * statistics.deviation[..., -t:] + statistics.mean[..., -t:]

    def _measure(self, x: Tensor, observed: Tensor | None) -> WindowStatistics:
        share = None
        if observed is not None:
            counted = (observed | ~observed.any(dim=1, keepdim=True)).to(x.dtype)
            share = counted / counted.sum(dim=1, keepdim=True)

        def average(values: Tensor) -> Tensor:
            return (
                values.mean(dim=1, keepdim=True) if share is None else (values * share).sum(1, keepdim=True)
            )

        mean = average(x)
        return WindowStatistics(mean, (average((x - mean).square()) + self.eps).sqrt())
