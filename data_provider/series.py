"""What the reader hands to everything else: numeric series on one time axis."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ssmcast.data_provider.frequency import Frequency, Ints
from ssmcast.data_provider.tables.options import ReadOptions


def spanned(starts: Ints, stops: Ints) -> Ints:
    """The rows from each start up to its stop, one span after another."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)


def last_observed(observed: NDArray[np.bool_], bounds: NDArray[np.int64]) -> NDArray[np.int64]:
    """Per series and column of `observed`, the number of rows up to and including its last True."""
    counts = np.arange(1, len(observed) + 1, dtype=np.int32)[:, None]
    return np.maximum(np.maximum.reduceat(observed * counts, bounds[:-1]) - bounds[:-1, None], 0)


@dataclass(frozen=True)
class SeriesSet:
    """One or many series with the same columns, stored one after another."""

    values: NDArray[np.float64]  # [rows, columns], NaN where missing
    columns: list[str]
    labels: dict[str, np.ndarray]  # text columns: one string per row, None where missing
    ids: list[str] | None  # None unless the table is a panel
    bounds: NDArray[np.int64]  # series i is rows bounds[i] to bounds[i + 1]
    positions: NDArray[np.int64]  # each row's step number; `frequency.stamps` turns them into stamps
    frequency: Frequency
    findings: list[str]  # what was found and mended, in plain sentences
    reading: ReadOptions  # what was concluded about the file
    keys: dict[str, list[str]] = field(default_factory=dict)  # each --id column: its text for each series
    units: dict[str, str] = field(default_factory=dict)  # of the columns whose cells carry one, such as %
    key_values: dict[str, pd.Series] = field(default_factory=dict)  # of the typed --id columns, by their text
    is_shard: bool = False  # of a large panel, and not its first: it need not show all that the table has

    def take(self, series: NDArray[np.int64], spans: tuple[Any, Any] | None = None) -> "SeriesSet":
        """These series of a panel; with `spans`, only the rows from each one's start up to its stop."""
        starts, stops = spans or (0, np.diff(self.bounds)[series])
        bounds = np.append(0, np.cumsum(stops - starts))
        rows = spanned(self.bounds[series] + starts, self.bounds[series] + stops)
        return replace(
            self,
            values=self.values[rows],
            labels={name: texts[rows] for name, texts in self.labels.items()},
            ids=[(self.ids or [])[one] for one in series],
            bounds=bounds,
            positions=self.positions[rows],
            keys={name: [texts[one] for one in series] for name, texts in self.keys.items()},
        )
