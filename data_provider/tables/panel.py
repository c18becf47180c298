"""Which columns tell the series of a long table apart."""

import re

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.tables.cells import Table, chosen, without
from ssmcast.data_provider.tables.ids import combine
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.vocabulary import ANY_PART, KEY, NAME_FILLER, SERIES

_MOST_CANDIDATES = 12
_CYCLES = (12, 24, 31, 48, 52, 53)  # months, hours, days, half hours, weeks
_HEAD = slice(20_000)  # most columns that are no key show it in these rows


def choose_key(table: Table, ticks: Ints | None, reading: Reading) -> Table:
    """The `table` is the columns beside the time, and `ticks` is None if it has none."""
    key = chosen(table, "id", reading)
    # An earlier file without a key binds this one only if its rows were combined on purpose.
    if key is not None and (key or reading.options.id == () or reading.option("duplicates")):
        return key
    if key := [c for c in table if c.name.lower() in SERIES and _is_key(c.codes, ticks)]:
        return key[:1]
    if ticks is None or len(ticks) < 3:
        return []
    if (ticks[1:] > ticks[:-1]).all() or (ticks[1:] < ticks[:-1]).all():
        return _key_of_blocks(table, ticks)
    moments = pd.factorize(ticks, sort=True, size_hint=1024)[0]
    repeats = len(moments) - moments.max() - 1
    # A clock change or a row entered twice is no second series.
    if repeats <= max(len(ticks) / 500, min(2, len(ticks) / 5)):
        return _key_of_blocks(table, ticks)
    named, others = _candidates(table)
    if not (key := _smallest_key(named, moments, tolerance=0)):
        # Text, or numbers that turn up at nearly every time, as a shop's number does and its sales do not.
        codes = [column for column in others if not column.numeric or _coverage(column.codes, moments) > 0.7]
        key = _smallest_key(named + codes, moments, tolerance=repeats // 4)
    for column in (c for c in without(key, named) if c.numeric and c.codes.max() + 1 in _CYCLES):
        reading.note(f"{quote(column)} tells series apart. If it is part of the time, pass --time.")
    return sorted(key, key=table.index)


def choose_key_of_rows(table: Table, reading: Reading) -> Table:
    """For rows with time across, each of which is a series."""
    if (key := chosen(table, "id", reading)) is not None:
        return key
    ranked = sorted(table, key=lambda c: (c.name.lower() not in SERIES, not c.words & KEY, c.numeric))
    if not (varying := [column for column in ranked[:_MOST_CANDIDATES] if column.codes.any()]):
        return [column for column in ranked[:1] if column.name.lower() in SERIES]
    moments = np.zeros_like(varying[0].codes)
    return sorted(_fewest_columns(varying, moments, tolerance=min(99, len(moments) // 4)), key=table.index)


def _is_key(series: Ints, ticks: Ints | None) -> bool:
    """A column that is named as the key is one, unless it numbers the rows or leaves the times repeating."""
    if 0 < series.max() == len(series) - 1:
        return False
    return ticks is None or _repeats(series[_HEAD], pd.factorize(ticks[_HEAD])[0]) < len(ticks[_HEAD]) / 4


def _repeats(series: Ints, moments: Ints) -> int:
    """How many rows share both their series and their time with another."""
    pairs = series * (moments.max() + 1) + moments
    if (top := pairs.max()) > 16 * len(pairs):
        return len(pairs) - len(pd.unique(pairs))
    seen = np.zeros(top + 1, bool)
    seen[pairs] = True
    return len(pairs) - int(np.count_nonzero(seen))


def _coverage(series: Ints, moments: Ints) -> float:
    """The share of the table's times, between each series' first and last, at which it has a row."""
    first, last = np.full(series.max() + 1, len(moments)), np.full(series.max() + 1, -1)
    np.minimum.at(first, series, moments)
    np.maximum.at(last, series, moments)
    spans = (last - first)[last >= 0]
    return float((len(series) - _repeats(series, moments) - len(spans)) / max(1, spans.sum()))


def _candidates(table: Table) -> tuple[Table, Table]:
    """Columns of text or whole numbers: those that are named like a key, and the others. Text comes first."""
    numeric = [column for column in table if column.numeric]
    whole = [column for column in numeric if not re.search(r"\d[.,]\d*[1-9]", " ".join(column.sample))]
    found = without(table, numeric) + (whole if len(numeric) > 1 else [])
    found = [c for c in found if not set() < c.words - NAME_FILLER <= ANY_PART]
    named = [column for column in found if column.words & KEY]
    return named[:_MOST_CANDIDATES], without(found, named)[:_MOST_CANDIDATES]


def _smallest_key(table: Table, moments: Ints, tolerance: int) -> Table:
    table = [column for column in table if 0 < column.codes.max() <= len(moments) / 2 - 1]
    if not (key := table and _fewest_columns(table, moments, tolerance)):
        return []
    # In a list of orders, customer and product tell the rows apart too, but make no series.
    series = combine(column.codes for column in key)
    long_enough = np.count_nonzero(np.bincount(series)) <= len(series) / 2
    least = 0.2 if any(column.words & KEY for column in key) else 0.55
    return key if long_enough and _coverage(series, moments) > least else []


def _fewest_columns(table: Table, moments: Ints, tolerance: int) -> Table:
    """One column if one will do; else all of them, less each that the others make needless."""

    def repeats(key: Table, rows: slice = np.s_[:]) -> int:
        return _repeats(combine(column.codes[rows] for column in key), moments[rows])

    if (fewest := repeats(table)) > tolerance:
        return []
    enough = fewest + tolerance // 100
    alone = ([column] for column in table if repeats([column], _HEAD) <= enough)
    key = next((one for one in alone if one == table or repeats(one) <= enough), table)
    for column in key[::-1] if len(key) > 2 else []:
        if repeats(rest := without(key, [column])) <= enough:
            key = rest
    return key


def _key_of_blocks(table: Table, ticks: Ints) -> Table:
    """Series that hardly overlap: each has one block of rows, and the time jumps between the blocks."""
    if len(table) < 2 or not (usual := np.median(np.diff(ticks[:1000]))):
        return []
    steps = np.diff(ticks)
    if 0 <= steps.min() / usual <= 5 and 0 <= steps.max() / usual <= 5:
        return []
    named, others = _candidates(table)
    for column in named + [column for column in others if not column.numeric]:
        jumps = steps[np.diff(column.codes) != 0] / usual
        if 0 < len(jumps) == column.codes.max() < len(ticks) / 4 and ((jumps < -3) | (jumps > 5)).all():
            return [column]
    return []
