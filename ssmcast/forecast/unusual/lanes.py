"""Targets as rows of a matrix, a few at a time, so that memory stays bounded on any panel."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ssmcast.data_provider.dataset import Dataset
from ssmcast.forecast.unusual.arrays import Flags, Floats, Ints

CELLS = 500_000  # in a batch: a few megabytes for each working array


@dataclass(frozen=True)
class Batch:
    series: Ints  # [lanes]
    target: Ints  # [lanes]
    column: Ints  # [lanes]: in `Dataset.raw`
    rows: Ints  # [lanes, longest]: in `Dataset.raw`
    inside: Flags  # [lanes, longest]: false past a series' end

    def write(self, raw: Floats, values: Floats, lanes: Ints) -> None:
        inside = self.inside[lanes]
        columns = np.broadcast_to(self.column[lanes, None], inside.shape)
        raw[self.rows[lanes][inside], columns[inside]] = values[lanes][inside]


def batches(data: Dataset) -> Iterator[Batch]:
    """Series of like lengths go together, so that little is padding."""
    targets = len(data.layout.targets)
    lanes = np.argsort(-data.lengths.repeat(targets), kind="stable")
    lanes = lanes[data.lengths[lanes // targets] > 0]
    while len(lanes):
        steps = np.arange(data.lengths[lanes[0] // targets])
        chosen, lanes = np.split(lanes, [max(CELLS // max(len(steps), 100), 1)])
        series, target = np.divmod(chosen, targets)
        inside = steps < data.lengths[series, None]
        rows = data.bounds[series, None] + steps * inside
        yield Batch(series, target, len(data.layout.past) + target, rows, inside)


def lanes_of(data: Dataset, batch: Batch) -> Floats:
    return np.where(batch.inside, data.raw[batch.rows, batch.column[:, None]], np.nan)


def zeros_of(data: Dataset, batch: Batch) -> Flags:
    """Where the file says zero: taking effects out of `Dataset.raw` may have moved those values."""
    columns = file_columns(data)[batch.target, None]
    return (data.series.values[batch.rows, columns] == 0) & ~np.isnan(lanes_of(data, batch))


def file_columns(data: Dataset) -> Ints:
    return np.array([data.series.columns.index(name) for name in data.layout.targets])
