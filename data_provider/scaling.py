"""Standardisation per series and column, in float64 so that 1e9 plus or minus 1 keeps its signal."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
FAR = 20  # standard deviations
STEADY_BITS = 6  # that are kept of a number of rows, which then lacks at most a 32nd


@dataclass(frozen=True)
class Scaler:
    mean: Floats  # [series, columns]
    std: Floats
    signed: NDArray[np.bool_]  # whether a value was negative

    @classmethod
    def fit(cls, values: Floats, bounds: NDArray[np.int64], rows: NDArray[np.int64]) -> "Scaler":
        """From the first `rows` of each series. A column that is blank there uses its first value alone."""
        observed = ~np.isnan(values)
        row = np.arange(len(values), dtype=np.int32)[:, None]
        first = np.minimum.reduceat(np.where(observed, row, len(values)), bounds[:-1])
        usable = observed & (within(bounds, rows)[:, None] | (row == per_row(first, bounds)))
        mean = series_mean(values, usable, bounds)
        std = np.sqrt(series_mean((values - per_row(mean, bounds)) ** 2, usable, bounds))
        # Rounding leaves a constant column a tiny deviation, which must not be blown up to 1.
        constant = std <= 1e-13 * np.abs(mean)
        std = np.where(constant, np.where(mean == 0, 1, np.abs(mean)), std)
        return cls(mean, std, np.logical_or.reduceat(usable & (values < 0), bounds[:-1]))

    def standardise(self, values: Floats, bounds: NDArray[np.int64]) -> Floats:
        return (values - per_row(self.mean, bounds)) / per_row(self.std, bounds)


def left_its_scale(mean: Any, std: Any, trained_mean: Any, trained_std: Any) -> Any:
    """Whether a column is far from its scale in training, as after a change of units. Arrays or tensors."""
    moved = abs(mean - trained_mean) > FAR * trained_std
    return moved | (std > FAR * trained_std) | (std < trained_std / FAR**2)


def steady(rows: NDArray[np.int64]) -> NDArray[np.int64]:
    """Nearly so many rows, and the same number as a few more come: an update's state lasts while it stays."""
    dropped = (np.frexp(rows)[1] - STEADY_BITS).clip(0)
    return rows >> dropped << dropped


def per_row(per_series: np.ndarray, bounds: NDArray[np.int64]) -> np.ndarray:
    """Something that broadcasts against the rows."""
    return per_series if len(per_series) == 1 else np.repeat(per_series, np.diff(bounds), axis=0)


def within(bounds: NDArray[np.int64], rows: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Marks the first `rows` of each series."""
    return np.arange(bounds[-1]) < per_row(bounds[:-1] + rows, bounds)


def series_mean(values: np.ndarray, usable: NDArray[np.bool_], bounds: NDArray[np.int64]) -> Floats:
    """`[series, columns]`: the mean of the usable values, or 0 without any."""
    total = np.add.reduceat(np.where(usable, values, 0), bounds[:-1], dtype=np.float64)
    return total / np.maximum(np.add.reduceat(usable, bounds[:-1], dtype=np.int64), 1)
