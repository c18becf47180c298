"""Tables in which time runs across the columns: a row per country, per year or per day."""

import re
from dataclasses import replace
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import (
    Column,
    Mask,
    Table,
    as_text,
    filled,
    matches,
    only,
    text_cells,
    without,
)
from ssmcast.data_provider.tables.reading import Reading, count, quote, unique_names
from ssmcast.data_provider.tables.time.months import in_english
from ssmcast.data_provider.tables.time.spellings import is_date, is_time_of_day
from ssmcast.errors import InputError


class Across(NamedTuple):
    kept: Table
    timed: Table  # the columns that are named for a time
    label: str  # what those names are: year, date, month or time

    def headings(self) -> Column:
        return Column(self.label, text_cells(map(str, self.timed)), np.arange(len(self.timed)))

    def values(self) -> tuple[Column, Mask]:
        """The cells of the timed columns, one column after the other; and which are filled, row by row."""
        chunks = [chunk for column in self.timed for chunk in as_text(column.cells).chunks]
        rows = np.tile(self.timed[0].rows.astype(np.int32), len(self.timed))
        values = Column("value", pa.chunked_array(chunks, pa.string()), rows)
        return values, self.by_row(filled(values.cells))

    def by_row(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(len(self.timed), -1).T

    def only(self, rows: Mask) -> "Across":
        return Across(only(self.kept, rows), only(self.timed, rows), self.label)

    def melted(self) -> Table:
        """The same table with one row per value."""
        values, present = self.values()
        rows, places = np.nonzero(present)
        picks = [(column, rows) for column in self.kept]
        picks += [(self.headings(), places), (values, places * len(present) + rows)]
        numbers = self.timed[0].rows[rows]
        return [Column(column.name, column.cells.take(picked), numbers) for column, picked in picks]


def find_across(table: Table, candidates: list[Table], reading: Reading) -> Across | None:
    """None if time runs down the rows."""
    layout = reading.option("layout")
    by_time = reading.options.time is not None or (not layout and reading.option("time") == ())
    if layout == "down" or (by_time and not reading.options.layout):
        return None
    label, timed = _time_headings(table, candidates, least=1 if layout else 3)
    if not timed and reading.options.layout:
        raise InputError(
            "--layout across needs dates, months or times of day as column names. Is --header right?"
        )
    if not timed:
        return None
    numeric = [column for column in without(table, chain(timed, *candidates)) if column.numeric]
    extras = [c for c in numeric if not c.words & vocabulary.KEY and c.name not in (reading.options.id or ())]
    if extras[:1] == table[:1] and len(extras + timed) == len(table):
        del extras[0]  # nothing else names the rows
    span = f"{count(len(timed), 'column')}, from '{timed[0]}' to '{timed[-1]}'"
    reading.note(f"Time runs across {span}." + (f" Left out: {quote(extras)}." if extras else ""))
    reading.conclude(layout="across")
    kept = without(table, timed + extras)
    names = unique_names([label, "value", *map(str, kept)])[2:]
    across = Across([replace(one, name=name) for one, name in zip(kept, names, strict=True)], timed, label)
    return across.only(_with_numbers(timed, reading))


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


def _time_headings(table: Table, candidates: list[Table], least: int) -> tuple[str, Table]:
    """What the columns that are named for a time stand for, and those columns."""
    names = [column.name for column in table]
    dates = list(compress(table, map(is_date, in_english(names, search=not candidates))))
    # Beside a column of dates or among other numbers, names like 2001 and 2002 are shops.
    numerals = sum(map(str.isdigit, names))
    numbered = all(column.name.isdigit() for column in dates) and (candidates or numerals > len(dates))
    if len(dates) >= least and not numbered:
        return "year" if all(len(column.name) == 4 for column in dates) else "date", dates
    yearly = candidates and len(names) > 6 and len("".join(candidates[0][0].sample[:1])) < 8
    english = in_english(names, bare=True, search=len(names) > 12) if yearly else names
    numbers = [vocabulary.MONTHS.get(text.lower().rstrip(".")) for text in english]
    months = list(compress(table, numbers))
    if yearly and len(months) >= 6 and set(np.diff(list(filter(None, numbers)))) == {1, -11}:
        raise InputError(
            f"The months run from {quote(months[0])} to {quote(months[-1])}, so each row holds parts of two "
            "years. Give each calendar year a row, or each month a row with its date."
        )
    parts = months if len(months) >= 6 else list(compress(table, map(is_time_of_day, names)))
    return "month" if parts is months else "time", parts if candidates and len(parts) >= 6 else []
