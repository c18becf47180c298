"""Columns that describe a series, and the groups of series that they make."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.names import match_names
from ssmcast.data_provider.series import SeriesSet
from ssmcast.errors import unknown

MOST_GROUPS = 200
FEW_NUMBERS = 12  # so few different numbers are codes, such as a store's type; more are sizes
QUARTERS = (0.25, 0.5, 0.75)  # where sizes are cut into groups


def spelling(series: SeriesSet, name: str) -> str | None:
    """The table's own name for this column, if it has one."""
    names = [*series.keys, *series.labels, *series.columns]
    return names[place] if (place := match_names([name], names)[0]) >= 0 else None


def describes(series: SeriesSet, column: str) -> np.ndarray:
    """Each series' first value in a column: text, numbers, or NaN."""
    if (name := spelling(series, column)) is None:
        raise unknown("column", column, (*series.keys, *series.labels, *series.columns))
    if name in series.keys:
        return np.array(series.keys[name], dtype=object)
    cells = series.labels[name] if name in series.labels else series.values[:, series.columns.index(name)]
    first = cells[series.bounds[:-1]].copy()
    for one in np.flatnonzero(pd.isna(first)):
        own = cells[series.bounds[one] : series.bounds[one + 1]]
        first[one] = own[pd.isna(own).argmin()]
    return first


@dataclass(frozen=True)
class Grouping:
    column: str
    labels: list[str]  # for text and codes
    edges: list[float]  # for sizes

    @classmethod
    def of(cls, series: SeriesSet, column: str) -> "Grouping":
        values = pd.Series(describes(series, column)).dropna()
        if values.dtype.kind == "f" and values.nunique() > FEW_NUMBERS:
            return cls(column, [], values.quantile(QUARTERS).tolist())
        return cls(column, sorted(map(str, values.value_counts().index[:MOST_GROUPS])), [])

    @property
    def size(self) -> int:
        return len(self.labels) or len(self.edges) + 1

    def groups(self, series: SeriesSet) -> Ints:
        """Each series' group; -1 where the column is blank, missing, or holds something new."""
        if spelling(series, self.column) is None:
            return np.full(len(series.bounds) - 1, -1)
        values = describes(series, self.column)
        if self.edges:
            sizes = pd.to_numeric(values, errors="coerce")
            return np.where(np.isnan(sizes), -1, np.searchsorted(self.edges, sizes))
        return pd.Index(self.labels).get_indexer(list(map(str, values)))
