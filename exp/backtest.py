"""Forecasts kept beside what came true, one row for each window and target."""

from dataclasses import dataclass

import torch
from einops import rearrange
from torch import Tensor

from ssmcast.data_provider.windows import Windows
from ssmcast.exp.scoring import Forecast, forecasts

KEPT_VALUES = 500_000  # bounds the memory, whatever the number of windows


@dataclass(frozen=True)
class Backtest:
    """On the CPU and the standardised scale."""

    forecast: Tensor  # [rows,h]
    y: Tensor  # [rows,h]
    observed: Tensor  # [rows,h]
    recent: Tensor  # [rows,l]: the look-back, NaN where it was not observed
    position: Tensor  # [rows]: of the first forecast step
    series: Tensor  # [rows]
    target: Tensor  # [rows]
    ids: Tensor  # [rows]

    @property
    def errors(self) -> Tensor:
        """Absolute, and NaN where nothing was observed."""
        return (self.forecast - self.y).abs().where(self.observed, torch.nan)


def run_backtest(
    model: Forecast, windows: Windows, batch_size: int, samples: Tensor | None = None
) -> Backtest:
    """By default on as many samples as fit into KEPT_VALUES."""
    targets = windows.targets_per_sample
    if samples is None:
        samples = windows.spread(max(KEPT_VALUES // (windows.horizon * targets), 64))
    parts = []
    for part, batch, forecast in forecasts(model, windows, samples, batch_size):
        recent = batch.x.where(batch.observed, torch.nan)[..., -targets:]
        steps = (forecast, batch.y, batch.y_observed, recent)
        labels = (batch.position[:, None], *windows.locate(part), batch.ids)
        parts.append(
            [rearrange(values, "b s t -> (b t) s").cpu() for values in steps]
            + [values.expand_as(batch.ids).flatten().cpu() for values in labels]
        )
    return Backtest(*map(torch.cat, zip(*parts, strict=True)))
