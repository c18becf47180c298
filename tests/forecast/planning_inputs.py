"""Panels and outlooks for the tests of counts, paths and totals."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import choose_layout
from ssmcast.data_provider.tables import ReadOptions, read_series
from ssmcast.forecast.outlook import Outlook
from ssmcast.forecast.paths import PROBABILITIES
from ssmcast.validation import parse


def long_table(values, freq="MS", **columns):
    """From `[series, steps]`; each further column is broadcast to that shape."""
    series, steps = np.shape(values)
    cells = {name: np.broadcast_to(cells, (series, steps)).ravel() for name, cells in columns.items()}
    dates = np.tile(pd.date_range("2015-01-01", periods=steps, freq=freq), series)
    names = np.repeat([f"item{number}" for number in range(series)], steps)
    return pd.DataFrame({"unique_id": names, "ds": dates, "y": np.ravel(values).astype(float), **cells})


def series_of(table, keys=("unique_id",), future=()):
    return read_series(table, ReadOptions(id=keys, time=("ds",)), ahead=bool(future))


def arranged(series, future=()):
    config = parse(Config, {"data": {"future": list(future)}})
    return Dataset.arrange(series, choose_layout(series, config)[0])


def panel(values, freq="MS", **future):
    return arranged(series_of(long_table(values, freq, **future), future=future), future)


def normal_outlook(mean, deviation, seen, series=None):
    """Of the first target. `mean` is `[rows, h]`, and the rows are the series unless they are named."""
    mean = np.array(mean, dtype=float)
    rows = np.arange(len(mean))
    quantiles = mean[..., None] + np.broadcast_to(deviation, mean.shape)[..., None] * ndtri(PROBABILITIES)
    series = rows if series is None else np.array(series)
    return Outlook(series, 0 * rows, seen + 0 * rows, mean, mean, quantiles, PROBABILITIES)
