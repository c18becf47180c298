"""Tables for the tests of effects, and a forecast that needs no model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import choose_layout
from ssmcast.data_provider.tables import ReadOptions, read_series
from ssmcast.forecast.effects import Effects, choose_effects
from ssmcast.forecast.options import Options
from ssmcast.validation import parse


def days(first, last, freq="D"):
    return pd.date_range(first, last, freq=freq)


def noisy(mean, noise=0.02, seed=0):
    return mean * np.random.default_rng(seed).normal(1, noise, np.shape(mean))


def table(ds, y, **columns):
    """One series, or a panel if `y` is `[series, steps]`. Further columns are broadcast to its shape."""
    cells = {"ds": ds, "y": np.asarray(y, float), **columns}
    if np.ndim(y) == 2:
        cells["unique_id"] = np.array([f"s{one:03}" for one in range(len(y))])[:, None]
    return pd.DataFrame({name: np.broadcast_to(one, np.shape(y)).ravel() for name, one in cells.items()})


def read(frame):
    options = ReadOptions(id=("unique_id",) if "unique_id" in frame else (), missing=())
    return read_series(frame, options, ahead=True)


@dataclass
class Case:
    """The last `horizon` rows of each series are to be forecast."""

    data: Dataset
    effects: Effects
    horizon: int

    @classmethod
    def of(cls, frame, horizon, future=(), targets=("y",), **options):
        series, options = read(frame), Options(**options)
        config = parse(Config, {"features": "MS", "data": {"future": future, "target": targets}})
        data = Dataset.arrange(series, choose_layout(series, config, options.static)[0])
        return cls(data, choose_effects(data, options, data.lengths - horizon, horizon), horizon)

    def on(self, frame):
        return Case(Dataset.arrange(read(frame), self.data.layout), self.effects, self.horizon)

    @property
    def seen(self):
        return self.data.lengths - self.horizon

    def estimate(self, memory=None):
        return self.effects.estimate(self.data, self.seen, self.horizon, memory)

    def forecast(self, memory=None, target=0):
        """`[series, horizon]`: the recent mean of the rest, with the effects put back."""
        estimate = self.estimate(memory)
        return estimate.restore(*self._flat(estimate, target))

    def parts(self):
        estimate = self.estimate()
        return estimate.explain(*self._flat(estimate, 0))

    def _flat(self, estimate, target):
        series, rest = np.arange(len(self.seen)), estimate.rest.raw[:, len(self.data.layout.past) + target]
        recent = (self.data.bounds[:-1] + self.seen)[:, None] - np.arange(1, 15)
        level = np.nanmean(rest[recent], axis=1, keepdims=True)
        return level.repeat(self.horizon, axis=1), series, target + 0 * series, self.seen
