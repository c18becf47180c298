"""Which columns tell the series of a long table apart."""

import re

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.tables import limits, vocabulary
from ssmcast.data_provider.tables.cells import Cells, as_text, distinct, sample, unique_names
from ssmcast.data_provider.tables.numbers import holds_numbers
from ssmcast.data_provider.tables.reading import Reading

_MOST_CANDIDATES = 10


def choose_key(cells: Cells, ticks: Ints | None, reading: Reading) -> tuple[str, ...]:
    """`cells` are the columns beside the time, and `ticks` is None in a table that has no time."""
    if reading.options.id is not None:
        return tuple(dict.fromkeys(map(cells.find, reading.options.id)))
    if reading.like.id and set(reading.like.id) <= set(cells.columns):
        return reading.like.id
    for name in cells.columns:
        if name.lower() in vocabulary.SERIES and len(cells.columns[name].unique()) < max(2, len(cells.rows)):
            if ticks is None or _repeats([_codes(cells, name)], pd.factorize(ticks)[0]) < len(ticks) / 4:
                return (name,)
    if ticks is None or len(ticks) < 3 or ((np.diff(ticks) > 0).all() and _is_unbroken(ticks)):
        return ()
    moments = np.unique(ticks, return_inverse=True)[1]
    candidates = _candidates(cells, moments)
    in_blocks = next(((name,) for name, codes in candidates.items() if _splits_at_breaks(codes, ticks)), ())
    repeats = _repeats([], moments)
    if repeats <= max(2, len(ticks) / 20):  # a clock change or a row entered twice is no second series
        return in_blocks
    return _smallest_key(candidates, moments, tolerance=repeats // 20)


def read_key(cells: Cells, key: tuple[str, ...]) -> tuple[Ints, list[str]]:
    """Each row's series, and the series' names in natural order: H2 before H10."""
    parts = [distinct(as_text(cells.columns[name])) for name in key]
    series = _combine([codes for codes, _ in parts])
    limits.check("series", int(series.max()) + 1)
    firsts = np.empty(series.max() + 1, np.int64)
    firsts[series] = np.arange(len(series))
    columns = ([texts[code] or "(blank)" for code in codes[firsts]] for codes, texts in parts)
    names = unique_names(map("/".join, zip(*columns, strict=True)))
    order = sorted(
        range(len(names)), key=lambda index: re.sub(r"\d+", lambda m: m[0].zfill(20), names[index])
    )
    return np.argsort(order)[series], [names[index] for index in order]


def _codes(cells: Cells, name: str) -> Ints:
    return distinct(as_text(cells.columns[name]))[0]


def _combine(columns: list[Ints]) -> Ints:
    combined = columns[0]
    for codes in columns[1:]:
        combined = pd.factorize(combined * (codes.max() + 1) + codes)[0]
    return combined


def _repeats(key: list[Ints], moments: Ints) -> int:
    """How many rows share both their series and their time with an earlier row."""
    pairs = moments if not key else _combine(key) * (moments.max() + 1) + moments
    return int(np.count_nonzero(np.diff(np.sort(pairs)) == 0))


def _candidates(cells: Cells, moments: Ints) -> dict[str, Ints]:
    """Text, and whole numbers that are named or behave like codes. The likeliest come first."""
    numeric = [name for name, column in cells.columns.items() if holds_numbers(column)]
    named = {name for name in cells.columns if vocabulary.is_named(name, vocabulary.KEY)}
    whole = [
        name
        for name in numeric[:_MOST_CANDIDATES]
        + [name for name in numeric[_MOST_CANDIDATES:] if name in named]
        if len(numeric) > 1 and all(re.fullmatch(r"\w+(\.0)?", text) for text in sample(cells.columns[name]))
    ]
    names = [name for name in cells.columns if name not in numeric] + whole
    candidates = {}
    for name in sorted(names, key=lambda name: name not in named)[: 2 * _MOST_CANDIDATES]:
        codes = _codes(cells, name)
        if 0 < codes.max() < len(codes) / 2 and (
            name in named or _coverage(codes, moments) > (name in whole) * 0.7
        ):
            candidates[name] = codes
    return candidates


def _coverage(series: Ints, moments: Ints) -> float:
    """The share of the table's times, between each series' first and last, at which it has a row."""
    spans = pd.Series(moments).groupby(series).agg(["min", "max"])
    seen = len(series) - _repeats([series], moments)
    return float((seen - len(spans)) / max(1, (spans["max"] - spans["min"]).sum()))


def _smallest_key(candidates: dict[str, Ints], moments: Ints, tolerance: int) -> tuple[str, ...]:
    """One column if one will do; else all of them, less each that the others make needless."""
    if not candidates:
        return ()
    fewest = _repeats(list(candidates.values()), moments)
    if fewest > 5 * tolerance:
        return ()
    enough = fewest + tolerance // 5
    key = next(
        ([name] for name, codes in candidates.items() if _repeats([codes], moments) <= enough),
        list(candidates),
    )
    for name in key[::-1] if len(key) > 1 else []:
        if _repeats([candidates[other] for other in key if other != name], moments) <= enough:
            key.remove(name)
    # In a list of orders, customer and product tell the rows apart too, but make no series.
    series = _combine([candidates[name] for name in key])
    return tuple(key) if series.max() < len(series) / 2 and _coverage(series, moments) > 0.2 else ()


def _is_unbroken(ticks: Ints) -> bool:
    steps = np.diff(ticks)
    return bool(steps.max() <= 5 * np.median(steps[:1000]))


def _splits_at_breaks(codes: Ints, ticks: Ints) -> bool:
    """Whether each value has one block of rows, with the time starting afresh or far off in the next."""
    borders = np.diff(codes) != 0
    if np.count_nonzero(borders) != codes.max():
        return False
    steps = np.diff(ticks)
    jumps = steps[borders] / (np.median(steps[~borders]) or np.inf)
    return bool(((jumps < 0) | (jumps > 5)).all())
