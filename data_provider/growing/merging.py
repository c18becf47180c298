"""Puts rows that come later among the earlier ones. A row is known by its series and its time."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.growing.compact import bounds_of, spliced, widened
from ssmcast.data_provider.series import spanned
from ssmcast.data_provider.tables.cells import Mask
from ssmcast.data_provider.tables.observations import Observations
from ssmcast.data_provider.tables.reading import moment, quote
from ssmcast.errors import InputError


@dataclass(frozen=True)
class Merge:
    """The flags are those of the `new` rows."""

    rows: Observations
    new: Observations
    changed: Mask  # it brings anything that was not there
    revised: Mask  # it replaces a measured value by another
    late: Mask  # it brings a first measured value, for a time before one that had come


def merged(
    old: Observations, new: Observations, ahead: Collection[str], erasing: Collection[str], summed: bool
) -> Merge:
    """Both have the same series and columns, and the old are compact. A time's new rows replace its old.

    Columns that are not known `ahead` are measured. A blank leaves the earlier cell, except in the `erasing`
    columns. Where the rows of a time are `summed`, none may go.
    """
    first, stop = _places(old, new)
    opens = np.r_[True, (np.diff(new.series) != 0) | (np.diff(new.times.instants) != 0)]
    time = opens.cumsum() - 1
    known, count = stop > first, np.bincount(time)[time]
    partner = np.minimum(first + np.arange(len(time)) - np.flatnonzero(opens)[time], stop - 1).clip(0)
    before = widened(old.take(partner))
    new = _completed(new, before, known, erasing)
    cells, earlier = _frame(new), _frame(before).where(pd.Series(known), axis=0)
    differs = (cells != earlier) & (cells.notna() | earlier.notna())
    changed = differs.any(axis=1).to_numpy() | (count != stop - first)
    changed = np.bincount(time, changed)[time] > 0

    measured = [name for name in new.numbers if name not in ahead]
    had = earlier[measured].notna()
    revised = (differs[measured] & had).any(axis=1).to_numpy()
    if summed and (changed & known).any() and _repeats_times(old):
        _require_earlier_rows(old, new, first, stop, np.flatnonzero(opens & changed & known), count, measured)
    following = widened(old.take(stop.clip(max=len(old.series) - 1)))
    overtaken = (stop < len(old.series)) & (following.series == new.series)
    overtaken &= _frame(following)[measured].notna().any(axis=1).to_numpy()
    late = overtaken & ~had.any(axis=1).to_numpy() & cells[measured].notna().any(axis=1).to_numpy()
    gone = spanned(first[opens & changed], stop[opens & changed])
    rows = spliced(old, gone, first[changed], new.take(np.flatnonzero(changed))) if changed.any() else old
    return Merge(rows, new, changed, revised, late)


def row_name(rows: Observations, row: int | np.integer) -> str:
    stamp = moment(rows.times.ticks[row], rows.times.dated)
    return stamp if rows.ids is None else f"{stamp} in {quote([rows.ids[rows.series[row]]])}"


def _places(old: Observations, new: Observations) -> Ints:
    """`[2, new rows]`: the first old row of that series and time, and the one after the last."""
    bounds = bounds_of(old)
    low, high = (np.tile(bounds[new.series + side], (2, 1)) for side in (0, 1))
    wanted = new.times.instants + np.arange(2)[:, None]
    while (searching := low < high).any():  # a binary search within every row's series at once
        middle = (low + high) // 2
        beyond = searching & (old.times.instants.take(middle, mode="clip") < wanted)
        low, high = np.where(beyond, middle + 1, low), np.where(beyond, high, middle)
    return low


def _completed(
    new: Observations, before: Observations, known: Mask, erasing: Collection[str]
) -> Observations:
    numbers, labels = dict(new.numbers), dict(new.labels)
    for name in numbers.keys() - erasing:
        numbers[name] = np.where(np.isnan(numbers[name]) & known, before.numbers[name], numbers[name])
    for name in labels.keys() - erasing:
        labels[name] = pc.coalesce(labels[name], pc.if_else(known, before.labels[name], None))
    return replace(new, numbers=numbers, labels=labels)


def _frame(rows: Observations) -> pd.DataFrame:
    labels = {name: pd.Series(cells.to_numpy(), dtype=object) for name, cells in rows.labels.items()}
    return pd.DataFrame(rows.numbers | labels)


def _repeats_times(rows: Observations) -> bool:
    return bool(((np.diff(rows.times.instants) == 0) & (np.diff(rows.series) == 0)).any())


def _require_earlier_rows(
    old: Observations,
    new: Observations,
    first: Ints,
    stop: Ints,
    opening: Ints,
    count: Ints,
    names: list[str],
) -> None:
    """Orders have no identity, so one that comes alone could be a further one or a correction."""
    for row in opening:
        earlier, later = (
            Counter(zip(*(np.nan_to_num(rows.numbers[name][part]).tolist() for name in names), strict=True))
            for rows, part in ((old, slice(first[row], stop[row])), (new, slice(row, row + count[row])))
        )
        if earlier - later:
            raise InputError(
                f"The rows of {row_name(new, row)} are summed, and these lack some that came before. To add "
                "to a time, send all of its rows again. To correct one, start anew from the whole table."
            )
