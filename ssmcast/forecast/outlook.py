"""Forecasts as distributions, in the file's own units: what the last stages of a forecast hand on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Floats

Ints = NDArray[np.int64]

BATCH_CELLS = 2**20  # 8 MB an array: large enough for numpy, and small enough for any number of series


@dataclass(frozen=True)
class Outlook:
    """A row for each series, target and cutoff. The indices are those of the Dataset that was forecast."""

    series: Ints  # [rows]
    target: Ints  # [rows]
    seen: Ints  # [rows]: how many of the series' rows lie before the first forecast step
    forecast: Floats  # [rows,h]: the median, or the mean where that is the aim
    mean: Floats  # [rows,h]
    quantiles: Floats  # [rows,h,q], never crossing
    probabilities: Floats  # [q], ascending

    def observations(self, data: Dataset) -> Ints:
        """`[rows]`: how many of the rows seen have a value."""
        starts = data.bounds[self.series]
        return data.seen_before[starts + self.seen] - data.seen_before[starts]

    def by_cutoff(self, data: Dataset) -> dict[tuple[int, int], Ints]:
        """The rows of each target and position of the first forecast step."""
        origins = data.series.positions[data.bounds[self.series]] + self.seen
        return pd.Series(origins).groupby([self.target, origins]).indices


def masses(probabilities: Floats) -> Floats:
    """The share of a distribution that each quantile stands for: the trapezoid rule, flat beyond the ends."""
    return np.diff(np.r_[0, (probabilities[1:] + probabilities[:-1]) / 2, 1])


def batches(rows: int, cells_per_row: int) -> Iterator[slice]:
    size = max(BATCH_CELLS // cells_per_row, 1)
    return (slice(start, start + size) for start in range(0, rows, size))
