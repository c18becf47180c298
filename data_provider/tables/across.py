"""Tables in which time runs across the columns: a row per country, per year or per day."""

from itertools import chain, compress

import numpy as np
import pyarrow as pa

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Column, Table, filled, text_cells, without
from ssmcast.data_provider.tables.reading import Reading, count, quote, unique_names
from ssmcast.data_provider.tables.time.months import in_english
from ssmcast.data_provider.tables.time.spellings import is_date, is_time_of_day
from ssmcast.errors import InputError


def turn_down(table: Table, candidates: list[Table], reading: Reading) -> Table | None:
    """The same table with one row per value, or None if time runs down the rows already."""
    layout = reading.option("layout")
    if layout == "down" or (reading.options.layout is None and reading.options.time is not None):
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
    span = f"{count(len(timed), 'column')}, from '{timed[0]}' to '{timed[-1]}'"
    reading.note(f"Time runs across {span}." + (f" Left out: {quote(extras)}." if extras else ""))
    reading.conclude(layout="across")
    return _melt(without(table, timed + extras), timed, label)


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
    months = list(compress(table, (text.lower().rstrip(".") in vocabulary.MONTHS for text in english)))
    parts = months if len(months) >= 6 else list(compress(table, map(is_time_of_day, names)))
    return "month" if parts is months else "time", parts if candidates and len(parts) >= 6 else []


def _melt(kept: Table, timed: Table, label: str) -> Table:
    values = pa.chunked_array([chunk for column in timed for chunk in column.text.chunks], pa.string())
    rows, headings = np.nonzero(filled(values).reshape(len(timed), -1).T)
    cells = [column.cells.take(rows) for column in kept]
    cells += [text_cells(map(str, timed)).take(headings), values.take(headings * len(timed[0].rows) + rows)]
    label, value, *names = unique_names([label, "value", *map(str, kept)])
    numbers = timed[0].rows[rows]
    return [Column(name, each, numbers) for name, each in zip([*names, label, value], cells, strict=True)]
