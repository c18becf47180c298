"""The sums over each level of a panel's id columns, as further series of that panel."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Floats
from ssmcast.data_provider.series import SeriesSet, last_observed
from ssmcast.errors import InputError, listed
from ssmcast.forecast.outlook import Ints

ALL = "*"
MAX_KEYS = 8  # crossed, they make 255 levels
GUESSED_SHARE = 0.1  # of a total that may be its parts' last values carried over a gap; beyond, it is missing


def with_totals(series: SeriesSet, horizon: int, future: Sequence[str] = ()) -> SeriesSet:
    """The panel, then its totals. Columns known ahead are averaged, and text is kept where the parts agree.

    A part adds nothing before its start, or once it has stopped for over a horizon. One that is less behind
    is only late: it gets blank rows up to the table's last value, from where all are forecast.
    """
    keys = _checked_keys(series)
    measured = ~np.isin(series.columns, future)
    series = _late_ones_padded(series, horizon, ~np.isnan(series.values[:, measured]))
    carried = _carried_over_gaps(series, horizon)
    parts = [series]
    for kept in _levels(keys):
        names = keys.assign(**dict.fromkeys(keys.columns.difference(kept), ALL))
        parts.append(_summed(series, carried, measured, names))
    ids = [name for part in parts for name in part.ids or ()]
    if twice := [name for name, count in pd.Series(ids).value_counts().items() if count > 1]:
        raise InputError(f"Two series would be named {listed(twice, 3)}. Take / out of the ids.")
    return replace(
        series,
        values=np.concatenate([part.values for part in parts]),
        labels={name: np.concatenate([part.labels[name] for part in parts]) for name in series.labels},
        ids=ids,
        bounds=np.r_[0, np.concatenate([np.diff(part.bounds) for part in parts]).cumsum()],
        positions=np.concatenate([part.positions for part in parts]),
        keys={name: [text for part in parts for text in part.keys[name]] for name in keys},
    )


def at_one_origin(data: Dataset, horizon: int) -> Dataset:
    """With late series counted up to the table's last value, so that all forecasts cover the same steps."""
    starts = data.series.positions[data.bounds[:-1]]
    behind = (starts + data.lengths).max() - starts - data.lengths
    late = (behind <= horizon) & (data.lengths > 0) & (data.lengths + behind <= np.diff(data.bounds))
    return replace(data, lengths=data.lengths + behind * late)


def _checked_keys(series: SeriesSet) -> pd.DataFrame:
    keys = pd.DataFrame(series.keys, dtype=object)
    if keys.empty:
        raise InputError("--totals sums the series of a long table. Name their columns with --id.")
    if len(keys.columns) > MAX_KEYS:
        raise InputError(f"--totals takes at most {MAX_KEYS} id columns. Name fewer with --id.")
    if starred := list(keys.columns[(keys == ALL).any()]):
        raise InputError(
            f"The column '{starred[0]}' holds {ALL}, which --totals keeps for its sums. "
            "Remove those rows if they are totals, or else rename them."
        )
    return keys


def _levels(keys: pd.DataFrame) -> list[list[str]]:
    """The sets of columns to keep. A region implies its state, so no level has the region without it."""
    subsets = [kept for size in range(keys.shape[1] + 1) for kept in combinations(keys, size)]
    groups = {frozenset(kept): len(keys.drop_duplicates(list(kept))) if kept else 1 for kept in subsets}
    return [
        list(kept)
        for kept in reversed(subsets[:-1])
        if all(
            groups[frozenset([*kept, other])] > groups[frozenset(kept)] for other in keys if other not in kept
        )
    ]


def _spans(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """The bounds and positions of series with these first positions and lengths."""
    bounds = np.r_[0, lengths.cumsum()]
    return bounds, np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], lengths)


def _late_ones_padded(series: SeriesSet, horizon: int, observed: np.ndarray) -> SeriesSet:
    starts, lengths = series.positions[series.bounds[:-1]], np.diff(series.bounds)
    ends = starts + last_observed(observed, series.bounds).max(axis=1, initial=0)
    padded = np.where(ends.max() - ends <= horizon, np.maximum(lengths, ends.max() - starts), lengths)
    bounds, positions = _spans(starts, padded)
    blanks = np.repeat(series.bounds[1:], padded - lengths)
    labels = {name: np.insert(cells, blanks, np.array(None)) for name, cells in series.labels.items()}
    values = np.insert(series.values, blanks, np.nan, axis=0)
    return replace(series, values=values, labels=labels, bounds=bounds, positions=positions)


def _carried_over_gaps(series: SeriesSet, horizon: int) -> Floats:
    """The last value in each blank cell of a series that goes on; 0 in every other cell."""
    carried, lengths = np.zeros_like(series.values), np.diff(series.bounds)
    for column in np.flatnonzero(np.isnan(series.values).any(axis=0)):
        values = series.values[:, column]
        blank, row = np.isnan(values), np.arange(len(values))
        ends = series.positions[series.bounds[:-1]] + last_observed(~blank[:, None], series.bounds)[:, 0]
        ends[ends.max() - ends <= horizon] = ends.max()
        last = np.maximum.accumulate(np.where(blank, -1, row))
        gap = blank & (last >= series.bounds[:-1].repeat(lengths)) & (series.positions < ends.repeat(lengths))
        carried[gap, column] = values[last[gap]]
    return carried


def _summed(series: SeriesSet, carried: Floats, measured: np.ndarray, names: pd.DataFrame) -> SeriesSet:
    """One level: a series for each distinct row of `names`, which has a row for each part."""
    group, distinct = names.groupby(list(names), sort=False).ngroup().to_numpy(), names.drop_duplicates()
    first = pd.Series(series.positions[series.bounds[:-1]]).groupby(group).min().to_numpy()
    last = pd.Series(series.positions[series.bounds[1:] - 1]).groupby(group).max().to_numpy()
    bounds, positions = _spans(first, last + 1 - first)
    row = series.positions + (bounds[:-1] - first)[group].repeat(np.diff(series.bounds))

    def add(cells: np.ndarray) -> Floats:
        return np.column_stack([np.bincount(row, column, bounds[-1]) for column in cells.T])

    known, present = np.nan_to_num(series.values), add(~np.isnan(series.values))
    values = np.where(measured, add(known + carried), add(known) / present.clip(1))
    values[present == 0] = np.nan
    if carried.any():
        values[measured & (add(np.abs(carried)) > GUESSED_SHARE * add(np.abs(known + carried)))] = np.nan
    return replace(
        series,
        values=values,
        labels={name: _agreed(cells, row, bounds[-1]) for name, cells in series.labels.items()},
        ids=["/".join(text or "(blank)" for text in key) for key in distinct.to_numpy()],
        bounds=bounds,
        positions=positions,
        keys={name: list(distinct[name]) for name in names},
    )


def _agreed(cells: np.ndarray, row: Ints, rows: int) -> np.ndarray:
    """For each row of the totals, the text that all its parts have that have any."""
    codes, texts = pd.factorize(cells)
    filled, some = codes >= 0, np.full(rows, -1)
    some[row[filled]] = codes[filled]
    some[row[filled & (codes != some[row])]] = -1
    return np.array([*texts, None], dtype=object)[some]
