"""Pivot tables and grouped reports, which name a group or a date only once for all of its rows."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Cells, Column, Table, distinct, filled, matches, only, without
from ssmcast.data_provider.tables.ids import combine
from ssmcast.data_provider.tables.reading import Reading, count, quote, unique_names
from ssmcast.data_provider.tables.sheet import Kind, kind_of
from ssmcast.data_provider.tables.time.columns import find_candidates
from ssmcast.data_provider.tables.time.spellings import is_date

_DEEPEST = 4  # levels of headings
_TOTAL = vocabulary.TOTAL | {"grand", "for"}
_LEVELS = {"year": r"(19|20)\d\d", "quarter": r"(q|qtr|quartal|trim)\W*[1-4]"}
_LEVELS["month"] = "|".join(vocabulary.MONTHS)


def unfolded(table: Table, reading: Reading) -> Table:
    """Where headings stand in the first column above their rows, each level gets a column of its own."""
    top = set(_levels(table[0].cells[: _DEEPEST + 2])) if table[0].is_text and not reading.typed else set()
    if len(top - {""}) < 2 or top.isdisjoint({"date", "year"}) or find_candidates(table[1:]):
        return table
    levels = _levels(table[0].cells)
    (column, *rest), levels = only(table, levels != ""), levels[levels != ""]
    inner = max(sorted(top), key=lambda level: np.count_nonzero(levels == level))
    rows, entries = np.arange(len(levels)), np.flatnonzero(levels == inner)
    heights = np.r_[entries, -1][np.searchsorted(entries, rows)] - rows  # above the next entry
    outer, inside = (pd.Index(column.codes[heights == height]) for height in (heights[0], 0))
    # Headings come once, and their entries again and again: not as the days do below a diary's months.
    if not 0 < heights[0] <= _DEEPEST or np.sum(heights == 1) < 2 or not outer.is_unique or inside.is_unique:
        return table
    names = [column.name if level == "date" else level for level in levels[: heights[0] + 1].tolist()]
    names, split = unique_names([*map(str, rest), *names])[len(rest) :], []
    for name, height in zip(names, range(heights[0], -1, -1), strict=True):
        own = pc.if_else(heights == height, column.text, None)
        split.append(Column(name, pc.fill_null_forward(own), column.rows))
    others = count(len(table[0].rows) - len(entries), "row")
    reading.note(f"Split {quote(column)} into {quote(split)}, and left out {others} of headings and totals.")
    return only(split + rest, heights == 0)


def _levels(cells: Cells) -> np.ndarray:
    stamps = matches(cells, r"\d[-/.:]\d+[-/.:]\d")  # too many to look at one by one
    codes, texts = distinct(pc.if_else(stamps, "2000-01-01", cells))
    names = set(texts := list(map(str.strip, texts)))
    return np.array([_level(text, names) for text in texts])[codes]


def _level(text: str, names: set[str]) -> str:
    """The name for a column of such cells; '' for a blank, 'Grand Total' or the total of one of `names`."""
    bare = " ".join(word for word in text.split() if not vocabulary.is_named(word, _TOTAL))
    if not bare or (bare != text and (bare in names or is_date(bare))):
        return ""
    named = (name for name, form in _LEVELS.items() if re.fullmatch(form, text.lower()))
    return next(named, "date" if kind_of(text) is Kind.DATE else "group")


def filled_down(table: Table, time: Table, reading: Reading) -> Table:
    """A blank repeats the cell above it: in a larger part of the time, or where that tells rows apart."""
    keys, outer = [c for c in table if c in time or c.words & vocabulary.KEY or not c.numeric], set(time)
    tried = time[:-1] + ([] if reading.typed else without(keys, time[:-1]))
    for column in (column for column in tried if column.cells.null_count):
        others, given = without(keys, [column]), filled(column.cells)
        # Headings and subtotals leave the innermost name blank.
        entries = filled(min(others or keys, key=lambda other: other.cells.null_count).cells)
        sure, named = column in time[:-1], given[0] and given[1:].any()
        if 2 * np.count_nonzero(given & entries) > entries.sum() or not (sure or named):
            continue
        whole = replace(column, cells=pc.if_else(entries, pc.fill_null_forward(column.cells), column.cells))
        # Further right a column may hold a rare remark, so there many rows must need it.
        least = 0 if outer.issuperset(table[: table.index(column)]) else entries.sum() / 4
        if sure or _repeats([column, *others], entries) > least + 4 * _repeats([whole, *others], entries):
            what = "time" if column in time else "name"
            reading.note(f"A blank in {quote(column)} is read as the {what} above it.")
            table, keys = ([whole if each == column else each for each in part] for part in (table, keys))
            outer.add(column)
    return table


def _repeats(keys: Table, rows: np.ndarray) -> int:
    return int(pd.Index(combine(column.codes for column in keys)[rows]).duplicated().sum())
