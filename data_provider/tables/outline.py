"""Pivot tables and grouped reports, which name a group or a date only once for all of its rows."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Cells, Column, Table, distinct, filled, only, without
from ssmcast.data_provider.tables.reading import Reading, count, quote, unique_names
from ssmcast.data_provider.tables.sheet import Kind, kind_of
from ssmcast.data_provider.tables.time.columns import find_candidates
from ssmcast.data_provider.tables.time.roles import holds, variety
from ssmcast.data_provider.tables.time.spellings import is_date

_DEEPEST = 4  # levels of headings
_MOST_NAMES = 20_000  # of headings and entries, which are looked at one by one
_TOTAL = vocabulary.TOTAL | {"grand", "for"}
_LEVELS = {"year": r"(19|20)\d\d", "quarter": r"(q|qtr|quartal|trim)\W*[1-4]"}
_LEVELS |= {"month": vocabulary.ANY_MONTH, "day": rf"\d\d?[-. ]+({vocabulary.ANY_MONTH})"}


def unfolded(table: Table, reading: Reading) -> Table:
    """Where headings stand in the first column above their rows, each level gets a column of its own."""
    if reading.typed or not table[0].is_text:
        return table
    top = set(_levels(table[0].cells[: _DEEPEST + 2]))
    mixed = len(top - {""}) > 1 and top & {"date", "year"}
    if not mixed or find_candidates(table[1:]) or variety(table[:1]) > _MOST_NAMES:
        return table
    levels = _levels(table[0].cells)
    (column, *rest), levels = only(table, levels != ""), levels[levels != ""]
    inner = max(sorted(top), key=lambda level: np.count_nonzero(levels == level))
    rows, entries = np.arange(len(levels)), np.flatnonzero(levels == inner)
    heights = np.r_[entries, -1][np.searchsorted(entries, rows)] - rows  # above the next entry
    outer, inside = (pd.Index(column.codes[heights == height]) for height in (heights[0], 0))
    # Headings come once, and their entries again and again: not as the days do below a diary's months.
    recurring = inner in ("month", "day") or not inside.is_unique
    nested = np.sum(heights == 1) > 1 and outer.is_unique and recurring
    known = "group" in (reading.option("id") or ()) or "year" in (reading.option("time") or ())
    if not 0 < heights[0] <= _DEEPEST or not (nested or known):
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
    codes, texts = distinct(cells)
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
    """A blank repeats the cell above it: in the time, and in a name where that tells rows apart."""
    keys, outer = [c for c in table if c in time or c.words & vocabulary.KEY or not c.numeric], set(time)
    gappy = [c for c in (time[:-1] if reading.typed else time + without(keys, time)) if c.cells.null_count]
    if not gappy:
        return table
    # Headings and subtotals leave the innermost name blank.
    entries = filled(min(keys, key=lambda key: key.cells.null_count).cells)
    gappy = [c for c in gappy if not filled(c.cells)[entries].all() and _is_merged(c, time, entries)]
    if not gappy or (outer.isdisjoint(gappy) and not _repeats(without(keys, gappy), entries)):
        return table
    for column in gappy:
        above = pc.fill_null_forward(column.text if column.is_text else column.cells)
        whole = replace(column, cells=pc.if_else(entries, above, column.cells))
        outermost = outer.issuperset(table[: table.index(column)])
        if column in time or _tells_rows_apart(column, whole, without(keys, [column]), entries, outermost):
            what = "time" if column in time else "name"
            reading.note(f"A blank in {quote(column)} is read as the {what} above it.")
            table, keys = ([whole if each == column else each for each in part] for part in (table, keys))
            outer.add(column)
    return table


def _is_merged(column: Column, time: Table, entries: np.ndarray) -> bool:
    if column in time[:-1] and (holds(column, "year") or holds(column, "month")):
        return True
    given = filled(column.cells)
    sparse = 2 * given[entries].sum() <= entries.sum()
    begun = given[: entries.argmax() + 1].any()
    return bool(sparse and begun and (given.sum() > 1 or column in time))


def _tells_rows_apart(gappy: Column, whole: Column, others: Table, rows: np.ndarray, outermost: bool) -> bool:
    """Further right a column may hold a rare remark, so there many rows must need it."""
    before, after = _repeats([gappy, *others], rows), _repeats([whole, *others], rows)
    return before > 4 * after + (0 if outermost else rows.sum() / 4)


def _repeats(keys: Table, rows: np.ndarray) -> int:
    return int(rows.sum()) - variety(only(keys, rows))
