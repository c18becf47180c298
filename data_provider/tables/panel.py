"""Which columns tell the series of a long table apart."""

import re

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Cells, sample
from ssmcast.data_provider.tables.ids import combine
from ssmcast.data_provider.tables.reading import Reading
from ssmcast.data_provider.tables.time.parts import names_a_part
from ssmcast.data_provider.tables.values.numbers import holds_numbers

_MOST_CANDIDATES = 12


def choose_key(cells: Cells, ticks: Ints | None, reading: Reading) -> tuple[str, ...]:
    """`cells` are the columns beside the time, and `ticks` is None in a table that has no time."""
    # An earlier file without a key binds this one only if its rows were combined on purpose.
    key = reading.option(
        "id", lambda earlier: cells.match(earlier) if earlier else reading.option("duplicates")
    )
    if key is not None:
        return tuple(dict.fromkeys(map(cells.find, key)))
    for name in cells.columns:
        if name.lower() in vocabulary.SERIES and _is_key(cells.coded(name)[0], ticks):
            return (name,)
    if ticks is None or len(ticks) < 3:
        return ()
    if (ticks[1:] > ticks[:-1]).all() or (ticks[1:] < ticks[:-1]).all():
        return _key_of_blocks(cells, ticks)
    moments = pd.factorize(ticks, sort=True)[0]
    repeats = len(moments) - moments.max() - 1
    # A clock change or a row entered twice is no second series.
    if repeats <= max(len(ticks) / 500, min(2, len(ticks) / 5)):
        return _key_of_blocks(cells, ticks)
    named, others = _candidates(cells)
    if key := _smallest_key(cells, named, moments, tolerance=0):
        return key
    codes = [name for name in others if _is_code(cells, name, moments)]
    return _smallest_key(cells, named + codes, moments, tolerance=repeats // 4)


def _is_key(series: Ints, ticks: Ints | None) -> bool:
    """A column that is named as the key is one, unless it numbers the rows or leaves the times repeating."""
    if 0 < series.max() == len(series) - 1:
        return False
    head = slice(20_000)
    return ticks is None or _repeats(series[head], pd.factorize(ticks[head])[0]) < len(ticks[head]) / 4


def _combine(cells: Cells, key: list[str]) -> Ints:
    return combine(cells.coded(name)[0] for name in key)


def _repeats(series: Ints, moments: Ints) -> int:
    """How many rows share both their series and their time with another."""
    pairs = series * (moments.max() + 1)
    pairs += moments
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


def _candidates(cells: Cells) -> tuple[list[str], list[str]]:
    """Columns of text or whole numbers: those that are named like a key, and the others. Text comes first."""
    numeric = [name for name in cells.columns if holds_numbers(cells, name)]
    whole = [n for n in numeric if all(re.fullmatch(r"\w+(\.0)?", t) for t in sample(cells.columns[n]))]
    names = [*cells.without(numeric).columns, *(whole if len(numeric) > 1 else [])]
    names = [name for name in names if not names_a_part(name)]
    named = [name for name in names if vocabulary.is_named(name, vocabulary.KEY)]
    return named[:_MOST_CANDIDATES], [name for name in names if name not in named][:_MOST_CANDIDATES]


def _is_code(cells: Cells, name: str, moments: Ints) -> bool:
    """Text, or numbers that turn up at nearly every time, as a shop's number does and its sales do not."""
    return not holds_numbers(cells, name) or _coverage(cells.coded(name)[0], moments) > 0.7


def _smallest_key(cells: Cells, names: list[str], moments: Ints, tolerance: int) -> tuple[str, ...]:
    """One column if one will do; else all of them, less each that the others make needless."""

    def repeats(key: list[str]) -> int:
        return _repeats(_combine(cells, key), moments)

    names = [name for name in names if 1 < len(cells.coded(name)[1]) <= len(moments) / 2]
    if not names or (fewest := repeats(names)) > tolerance:
        return ()
    enough = fewest + tolerance // 100
    key = next(([name] for name in names if len(names) == 1 or repeats([name]) <= enough), names)
    for name in key[::-1] if len(key) > 2 else []:
        if repeats(rest := [other for other in key if other != name]) <= enough:
            key = rest
    # In a list of orders, customer and product tell the rows apart too, but make no series.
    series = _combine(cells, key)
    long_enough = np.count_nonzero(np.bincount(series)) <= len(series) / 2
    least = 0.2 if any(vocabulary.is_named(name, vocabulary.KEY) for name in key) else 0.55
    in_file_order = tuple(name for name in cells.columns if name in key)
    return in_file_order if long_enough and _coverage(series, moments) > least else ()


def _key_of_blocks(cells: Cells, ticks: Ints) -> tuple[str, ...]:
    """Series that hardly overlap: each has one block of rows, and the time jumps between the blocks."""
    usual = np.median(np.diff(ticks[:1000]))
    if len(cells.columns) < 2 or not usual:
        return ()
    steps = np.diff(ticks) * np.sign(int(usual))
    if steps.min() >= 0 and steps.max() <= 5 * abs(usual):
        return ()
    named, others = _candidates(cells)
    for name in named + [name for name in others if not holds_numbers(cells, name)]:
        codes, texts = cells.coded(name)
        jumps = steps[codes[1:] != codes[:-1]] / abs(usual)
        if 0 < len(jumps) == len(texts) - 1 < len(codes) / 4 and ((jumps < -3) | (jumps > 5)).all():
            return (name,)
    return ()
