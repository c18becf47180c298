"""Which rows are observations, as against blank rows, totals, units and footnotes."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.tables.cells import Floats, Mask, Table, filled, matches, only, without
from ssmcast.data_provider.tables.reading import Reading, count, quote
from ssmcast.data_provider.tables.time.months import in_english
from ssmcast.data_provider.tables.time.spellings import is_date, parse_day
from ssmcast.data_provider.tables.vocabulary import TIME, TOTAL, is_named
from ssmcast.errors import InputError

_SPANS = {12: "yearly", 6: "half-yearly", 3: "quarterly", 1: "monthly"}
_MISTYPED_DATE = re.compile(r"(?=.*\d)[\d\W_TZ]{1,40}|\d\d?\W+[^\W\d]+\W+\d{4}")
_NUMBER = re.compile(r"\d+")
_A_TOTAL = rf"(?i)^({'|'.join(TOTAL)})\b"
_REMEDY = "pass --time, --date-order or --date-format"


def account_for_untimed(table: Table, time: Table, timed: Mask, reading: Reading) -> None:
    """Rows without a time are left out and named. A date that cannot be is for the user to correct."""
    usual = " ".join(_row(time, timed.argmax()))
    foreign = in_english(time[0].sample) is not time[0].sample  # then a month's name may be unknown
    table, time = only(table, ~timed), only(time, ~timed)
    rows, left = time[0].rows, has_content(table, len(time[0].rows))
    if timed.any() and len(time) == 1:  # whole years, quarters or months sum up the shorter steps around them
        codes, texts = time[0].spelled
        step = parse_day(usual).months
        spans = np.array([_span(text, step) for text in texts], int)[codes]
        found = [count(n, f"{kind} row") for span, kind in _SPANS.items() if (n := np.sum(spans == span))]
        if found:
            reading.note(f"Left out {' and '.join(found)}, as the other rows have shorter steps.")
        left &= spans == 0
    with_values = np.flatnonzero(left & has_content(without(table, time), len(rows)))
    for index in with_values[:1000]:
        stamp = " ".join(parts := _row(time, index))
        alike = foreign and len(_NUMBER.findall(stamp)) == len(_NUMBER.findall(usual))
        meant = _MISTYPED_DATE.fullmatch(stamp) or (alike and not is_named(stamp, TOTAL | TIME))
        if len(parts) == len(time) and (meant or not timed.any()):
            where = f"in row {rows[index]:,} of {quote(time)}"
            raise InputError(f"{quote(stamp)} {where} is not a date. Correct it, or {_REMEDY}.")
    if len(with_values) > timed.sum() + 2 or not timed.any():
        raise InputError(f"Most rows have no date in {quote(time)}. Fill them in, or {_REMEDY}.")
    if shown := [f"row {rows[n]:,} {quote(' '.join(_row(table, n)))}" for n in np.flatnonzero(left)[:2]]:
        reading.note(f"Left out {count(left.sum(), 'row')} without a time: {', '.join(shown)}.")


def _span(text: str, step: int) -> int:
    """The months that a row sums up, if more than the `step`. Among months, the 13th is the year."""
    months = parse_day(text).months if is_date(text) else 0
    return months if months > step else 12 * (months == 1 and text.endswith("13"))


def drop_blanks_and_total(table: Table, reading: Reading) -> Table:
    """For a table without times. There a blank row of a single column is a missing value."""
    if not (keep := has_content(table, len(table[0].rows))).any():
        raise InputError("The table has no rows of data.")
    first, last = np.flatnonzero(keep)[[0, -1]]
    if len(table) == 1 or not any(column.is_text for column in table):
        keep[first:last] = True
    if last > first and is_named("".join(_row(table, last)[:1]), TOTAL):
        reading.note(f"Left out row {table[0].rows[last]:,}, a total.")
        keep[last] = False
    return only(table, keep)


def find_totals(labels: Table, columns: Iterable[Floats], ticks: Ints) -> Ints:
    """Rows that share their time with others, and sum them up: those labelled so, the first or the last."""
    labelled = [np.flatnonzero(matches(column.cells, _A_TOTAL)) for column in labels if column.is_text]
    for values in islice(columns, 5 if len(ticks) > 6 else 0):
        # Among a few small counts, one row's being the sum could be chance.
        least = 50 + 3 * np.fmax.reduce(values[1:-1][:100])
        for rows in filter(len, labelled + [np.array([n]) for n in (0, len(ticks) - 1) if values[n] > least]):
            parts, times = np.delete(values, rows), np.delete(ticks, rows)
            summed = np.count_nonzero(parts > 0) > 3 and np.isclose(np.nansum(parts), np.nansum(values[rows]))
            if summed and np.ptp(times) and np.isin(ticks[rows], times).all():
                return rows
    return np.empty(0, np.int64)


def _row(table: Table, index: np.integer) -> list[str]:
    """Its filled cells."""
    cells = (column.cells[index].as_py() for column in table)
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]


def has_content(table: Table, rows: int) -> Mask:
    found = np.zeros(rows, bool)
    for column in table:
        if not found.all():
            found |= filled(column.text)
    return found
