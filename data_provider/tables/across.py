"""Tables in which time runs across the columns: a row per country, per year or per day."""

import numpy as np
import pyarrow as pa

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Cells, as_text, filled, sample, text_column
from ssmcast.data_provider.tables.reading import Reading, count, quote, unique_names
from ssmcast.data_provider.tables.time.columns import Names
from ssmcast.data_provider.tables.time.months import in_english
from ssmcast.data_provider.tables.time.spellings import is_date, is_time_of_day
from ssmcast.data_provider.tables.values.numbers import holds_numbers
from ssmcast.errors import InputError


def turn_down(cells: Cells, candidates: list[Names], reading: Reading) -> Cells | None:
    """The same table with one row per value, or None if time runs down the rows already."""
    layout = reading.option("layout")
    if layout == "down" or (reading.options.layout is None and reading.options.time is not None):
        return None
    label, names = _time_headings(cells, candidates, least=1 if layout else 3)
    if not names and reading.options.layout:
        raise InputError(
            "--layout across needs dates, months or times of day as column names. Is --header right?"
        )
    if not names:
        return None
    rest = cells.without(names)
    kept = {name for group in candidates for name in group} | set(reading.options.id or ())
    others = [name for name in rest.columns if name not in kept and holds_numbers(cells, name)]
    extras = [name for name in others if not vocabulary.is_named(name, vocabulary.KEY)]
    left_out = f" Left out: {quote(extras)}." if extras else ""
    reading.note(
        f"Time runs across {count(len(names), 'column')}, from '{names[0]}' to '{names[-1]}'.{left_out}"
    )
    reading.conclude(layout="across")
    return _melt(cells, rest.without(extras), names, label)


def _time_headings(cells: Cells, candidates: list[Names], least: int) -> tuple[str, list[str]]:
    """What the columns that are named for a time stand for, and their names."""
    names = list(cells.columns)
    english = in_english(names, search=not candidates)
    dates = [name for name, text in zip(names, english, strict=True) if is_date(text)]
    yearly = (
        candidates and len(names) > 6 and len("".join(sample(cells.columns[candidates[0][0]], 1)[:1])) < 8
    )
    english = in_english(names, bare=True, search=len(names) > 12) if yearly else names
    months = [
        n for n, text in zip(names, english, strict=True) if text.lower().rstrip(".") in vocabulary.MONTHS
    ]
    clocks = list(filter(is_time_of_day, names))
    # Beside a column of dates or among other numbers, names like 2001 and 2002 are shops.
    numbered = all(map(str.isdigit, dates)) and (candidates or sum(map(str.isdigit, names)) > len(dates))
    if len(dates) >= least and not numbered:
        return "year" if all(len(name) == 4 for name in dates) else "date", dates
    if candidates and len(months) >= max(least, 6):
        return "month", months
    return "time", clocks if candidates and len(clocks) >= max(least, 6) else []


def _melt(cells: Cells, rest: Cells, names: list[str], label: str) -> Cells:
    values = pa.chunked_array(
        [chunk for name in names for chunk in as_text(cells.columns[name]).chunks], pa.string()
    )
    rows, headings = np.divmod(np.arange(len(values)), len(names))
    order = headings * len(cells.rows) + rows
    keep = filled(values)[order]
    long = rest.take(rows[keep])
    columns = [*long.columns.values(), text_column(names).take(headings[keep]), values.take(order[keep])]
    own = [label, "value"]
    taken = unique_names([*own, *long.columns])[2:]
    return Cells(dict(zip([*taken, *own], columns, strict=True)), long.rows)
