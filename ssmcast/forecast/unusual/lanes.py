"""Targets as rows of a matrix, a few at a time, so that memory stays bounded on any panel."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.names import match_names
from ssmcast.forecast.unusual.arrays import Flags, Floats, Ints

CELLS = 400_000  # in a batch: a few megabytes for each working array
LEAST_ROWS = 100  # that a lane counts for, as its windows are that long however short it is


@dataclass(frozen=True)
class Lanes:
    """A lane is one target of one series, numbered `series * targets + target`."""

    data: Dataset
    numbers: Ints  # [lanes]
    known: Ints  # [lanes]: the first rows, which may inform each other

    @classmethod
    def batches(cls, data: Dataset, known: Ints, spared: Flags | None = None) -> Iterator["Lanes"]:
        """Series of like lengths go together, so that little is padding."""
        targets = len(data.layout.targets)
        lengths = data.lengths.repeat(targets) * (True if spared is None else ~spared.ravel())
        waiting = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        while len(waiting):
            chosen, waiting = np.split(waiting, [max(CELLS // max(lengths[waiting[0]], LEAST_ROWS), 1)])
            yield cls(data, chosen, known[chosen // targets])

    @cached_property
    def values(self) -> Floats:
        """`[lanes, rows]`, blank past a series' end."""
        return np.where(self._inside, self.data.raw[self._rows, self._columns], np.nan)

    @cached_property
    def zero(self) -> Flags:
        """Where the file says zero: taking effects out of `Dataset.raw` may have moved those values."""
        columns = file_columns(self.data)[self._columns - len(self.data.layout.past)]
        return (self.data.series.values[self._rows, columns] == 0) & ~np.isnan(self.values)

    @property
    def first(self) -> Ints:
        """The step number of each lane's first row."""
        return self.data.series.positions[self._rows[:, 0]]

    def written(self, raw: Floats, values: Floats) -> Floats:
        """`raw` with these lanes' values in place. The data's own array is copied, and only if need be."""
        lane, row = np.nonzero((values != self.values) & ~np.isnan(self.values))
        if len(lane):
            raw = raw.copy() if raw is self.data.raw else raw
            raw[self._rows[lane, row], self._columns[lane, 0]] = values[lane, row]
        return raw

    @property
    def _series(self) -> Ints:
        return self.numbers[:, None] // len(self.data.layout.targets)

    @property
    def _columns(self) -> Ints:
        return len(self.data.layout.past) + self.numbers[:, None] % len(self.data.layout.targets)

    @cached_property
    def _inside(self) -> Flags:
        lengths = self.data.lengths[self._series]
        return np.arange(lengths.max()) < lengths

    @cached_property
    def _rows(self) -> Ints:
        return self.data.bounds[self._series] + np.arange(self._inside.shape[1]) * self._inside


def file_columns(data: Dataset) -> Ints:
    return np.array(match_names(data.layout.targets, data.series.columns))
