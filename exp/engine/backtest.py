"""Forecasts kept beside what came true, one row for each window and target."""

from dataclasses import dataclass

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from ssmcast.contract import MEDIAN, Batch, Prediction
from ssmcast.data_provider.windows import Windows
from ssmcast.exp.engine.inference import Carry, Model, forecasts

KEPT_VALUES, KEPT_ROWS = 500_000, 20_000  # bound the memory, whatever the number of windows
LEAST_PER_SERIES = 3  # windows, so that every series of a large panel has errors of its own
RECENT_STEPS = 48  # or two horizons, if that is more


@dataclass(frozen=True)
class Backtest:
    """On the CPU and the standardised scale."""

    forecast: Tensor  # [rows,h]
    spread: Tensor  # [rows,h,2]: from the model's median to its outer quantiles; NaN if it gives none
    y: Tensor  # [rows,h]
    observed: Tensor  # [rows,h]
    recent: Tensor  # [rows,steps]: the end of the look-back, NaN where it was not observed
    position: Tensor  # [rows]: of the first forecast step
    seen: Tensor  # [rows]: how many rows of the series lie before that step
    series: Tensor  # [rows]
    target: Tensor  # [rows]
    ids: Tensor  # [rows]

    @classmethod
    def of(cls, prediction: Prediction, windows: Windows, samples: Tensor) -> "Backtest":
        batch = windows.looking_back(recent_steps(windows.horizon)).gather(samples)
        return cls.of_batch(prediction, batch, windows.rows_seen(samples)[:, None], *windows.locate(samples))

    @classmethod
    def of_batch(
        cls, prediction: Prediction, batch: Batch, seen: Tensor, series: Tensor, target: Tensor
    ) -> "Backtest":
        own = np.s_[:, -recent_steps(batch.y.shape[1]) :, -batch.ids.shape[1] :]
        recent = batch.x[own].where(batch.observed[own], torch.nan)
        forecast, y, observed, recent = map(_by_row, (prediction.point, batch.y, batch.y_observed, recent))
        spread = torch.tensor(torch.nan).expand(*forecast.shape, 2)
        if (quantiles := prediction.quantiles) is not None:
            spread = _by_row((quantiles[..., [0, -1]] - quantiles[..., MEDIAN, None]).abs())
        labels = (batch.position[:, None], seen, series, target, batch.ids)
        return cls(
            forecast,
            spread,
            y,
            observed,
            recent,
            *(one.expand_as(batch.ids).flatten().cpu() for one in labels),
        )

    @classmethod
    def joined(cls, parts: list["Backtest"]) -> "Backtest":
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def errors(self) -> Tensor:
        """Positive where the forecast was too low, and NaN where nothing was observed."""
        return (self.y - self.forecast).where(self.observed, torch.nan)

    @property
    def independent_windows(self) -> int:
        """Overlapping windows tell little more than those that do not overlap."""
        stretch = self.position // self.y.shape[1]
        return len((stretch * (self.ids.max() + 1) + self.ids).unique())

    def select(self, rows: Tensor | slice) -> "Backtest":
        return Backtest(*(values[rows] for values in vars(self).values()))


def run_backtest(
    model: Model, windows: Windows, batch_size: int, samples: Tensor | None = None, carry: Carry | None = None
) -> Backtest:
    """By default on as many samples as may be kept."""
    samples = kept_samples(windows) if samples is None else samples
    chunks = forecasts(model, windows, samples, batch_size, carry)
    return Backtest.joined([Backtest.of(prediction, windows, chunk) for chunk, prediction in chunks])


def recent_steps(horizon: int) -> int:
    return max(RECENT_STEPS, 2 * horizon)


def kept_samples(windows: Windows) -> Tensor:
    wanted = max(min(KEPT_VALUES // windows.horizon, KEPT_ROWS) // windows.targets_per_sample, 64)
    channels = len(windows.series.unique()) * windows.samples_per_window
    if wanted >= 2 * LEAST_PER_SERIES * channels:  # then chance leaves out hardly any
        return windows.spread(wanted)
    return windows.spread_by_series(max(wanted // channels, LEAST_PER_SERIES))


def _by_row(values: Tensor) -> Tensor:
    return rearrange(values, "b s t ... -> (b t) s ...").cpu()
