"""Tables in which time runs across the columns: a row per country, per year or per day."""

import re
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import (
    Column,
    Mask,
    Table,
    as_text,
    chosen,
    filled,
    matches,
    only,
    text_cells,
    without,
)
from ssmcast.data_provider.tables.headings import time_headings
from ssmcast.data_provider.tables.reading import Reading, count, quote, unique_names
from ssmcast.data_provider.tables.time.roles import is_clock, roles_of
from ssmcast.errors import InputError


class Across(NamedTuple):
    kept: Table
    timed: Table  # the columns that are named for a time
    headings: Column  # those times, called year, date, month, time or period

    def values(self) -> tuple[Column, Mask]:
        """The cells of the timed columns, one column after the other; and which are filled, row by row."""
        chunks = [chunk for column in self.timed for chunk in column.cells.cast(pa.string()).chunks]
        rows = np.tile(self.timed[0].rows.astype(np.int32), len(self.timed))
        values = Column("value", as_text(pa.chunked_array(chunks, pa.string())), rows)
        return values, self.by_row(filled(values.cells))

    def by_row(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(len(self.timed), -1).T

    def only(self, rows: Mask) -> "Across":
        return Across(only(self.kept, rows), only(self.timed, rows), self.headings)

    def melted(self) -> Table:
        """The same table with one row per value."""
        values, present = self.values()
        rows, places = np.nonzero(present)
        picks = [(column, rows) for column in self.kept]
        picks += [(self.headings, places), (values, places * len(present) + rows)]
        numbers = self.timed[0].rows[rows]
        return [Column(column.name, column.cells.take(picked), numbers) for column, picked in picks]


def find_across(table: Table, candidates: list[Table], reading: Reading) -> Across | None:
    """None if time runs down the rows."""
    layout = reading.option("layout")
    by_time = reading.options.time is not None or (not layout and reading.option("time") == ())
    if layout == "down" or (by_time and not reading.options.layout):
        return None
    label, times = time_headings(table, next(iter(candidates), []), bool(layout), reading.typed)
    if label == "period" and not layout and chosen(table, "time", reading):
        return None  # a run has these numbers as the names of its columns
    if not (timed := list(times)) and reading.options.layout:
        raise InputError(
            "--layout across needs dates, months, times of day or numbers as column names. Is --header right?"
        )
    if not timed:
        return None
    numeric = [column for column in without(table, chain(timed, *candidates)) if column.numeric]
    numeric = [c for c in numeric if not (c.words & vocabulary.ANY_PART and (roles_of(c) or is_clock(c)))]
    extras = [c for c in numeric if not c.words & vocabulary.KEY and c.name not in (reading.options.id or ())]
    if extras[:1] == table[:1] and len(extras + timed) == len(table):
        del extras[0]  # nothing else names the rows
    between = set(table[table.index(timed[0]) : table.index(timed[-1])])
    if sum(column.words == {"column"} for column in between.intersection(extras)) >= max(2, len(timed) - 1):
        raise InputError(
            f"{quote(timed[0])} and the other times head several columns each. "
            "Keep one column for each time, and give each kind of value a row."
        )
    span = f"{count(len(timed), 'column')}, from '{timed[0]}' to '{timed[-1]}'"
    reading.note(f"Time runs across {span}." + (f" Columns left out: {quote(extras)}." if extras else ""))
    reading.conclude(layout="across")
    kept = without(table, timed + extras)
    names = unique_names([label, "value", *map(str, kept)])[2:]
    kept = [replace(column, name=name) for column, name in zip(kept, names, strict=True)]
    headings = Column(label, text_cells(times.values()), np.arange(len(timed)))
    return Across(kept, timed, headings).only(_with_numbers(timed, reading))


def _with_numbers(timed: Table, reading: Reading) -> Mask:
    """The rows but for blank ones, repeats of the header, and words that go with it, such as 'Actual'."""
    others = np.arange(len(timed[0].rows))
    for column in timed:
        cells = column.cells.take(others).cast(pa.string())
        others = others[~matches(cells, r"\d") | matches(cells, rf"^{re.escape(column.name)}$")]
        if not len(others):
            break
    if len(others) == len(timed[0].rows):
        raise InputError(f"No column holds numbers among {quote(timed)}. Check --sep and --header.")
    for row in timed[0].rows[others[:1]]:
        reading.note(f"Left out {count(len(others), 'row')} without a number, from row {row:,}.")
    return np.isin(np.arange(len(timed[0].rows)), others, invert=True)
