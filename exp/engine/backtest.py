"""Forecasts kept beside what came true, one row for each window and target."""

from dataclasses import dataclass

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from ssmcast.data_provider.windows import Windows
from ssmcast.exp.engine.scoring import Forecast, forecasts

KEPT_VALUES, KEPT_ROWS = 500_000, 20_000  # bound the memory, whatever the number of windows
RECENT_STEPS = 48  # or two horizons, if that is more


@dataclass(frozen=True)
class Backtest:
    """On the CPU and the standardised scale."""

    forecast: Tensor  # [rows,h]
    y: Tensor  # [rows,h]
    observed: Tensor  # [rows,h]
    recent: Tensor  # [rows,steps]: the end of the look-back, NaN where it was not observed
    position: Tensor  # [rows]: of the first forecast step
    series: Tensor  # [rows]
    target: Tensor  # [rows]
    ids: Tensor  # [rows]

    @property
    def errors(self) -> Tensor:
        """Absolute, and NaN where nothing was observed."""
        return (self.forecast - self.y).abs().where(self.observed, torch.nan)

    @property
    def independent_windows(self) -> int:
        """Overlapping windows tell little more than those that do not overlap."""
        return len(torch.stack([self.ids, self.position // self.y.shape[1]]).unique(dim=1).T)

    @classmethod
    def joined(cls, parts: list["Backtest"]) -> "Backtest":
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))

    def select(self, rows: Tensor) -> "Backtest":
        return Backtest(*(values[rows] for values in vars(self).values()))


def run_backtest(
    model: Forecast, windows: Windows, batch_size: int, samples: Tensor | None = None
) -> Backtest:
    """By default on as many samples as may be kept."""
    targets = windows.targets_per_sample
    if samples is None:
        samples = windows.spread(max(min(KEPT_VALUES // windows.horizon, KEPT_ROWS) // targets, 64))
    latest = np.s_[:, -max(RECENT_STEPS, 2 * windows.horizon) :, -targets:]
    parts = []
    for part, batch, forecast in forecasts(model, windows, samples, batch_size):
        recent = batch.x[latest].where(batch.observed[latest], torch.nan)
        steps = (forecast, batch.y, batch.y_observed, recent)
        labels = (batch.position[:, None], *windows.locate(part), batch.ids)
        parts.append(
            Backtest(
                *(rearrange(values, "b s t -> (b t) s").cpu() for values in steps),
                *(values.expand_as(batch.ids).flatten().cpu() for values in labels),
            )
        )
    return Backtest.joined(parts)
