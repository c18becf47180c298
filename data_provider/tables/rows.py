"""Which rows are observations, as against blank rows, totals, units and footnotes."""

import re

import numpy as np

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Cells, Mask, as_text, filled, is_text
from ssmcast.data_provider.tables.reading import Reading, count, quote
from ssmcast.data_provider.tables.time.spellings import is_date, parse_day
from ssmcast.errors import InputError

_SPANS = {12: "yearly", 6: "half-yearly", 3: "quarterly", 1: "monthly"}
_REMEDY = "pass --time, --date-order or --date-format"


def account_for_untimed(cells: Cells, time: tuple[str, ...], timed: Mask, reading: Reading) -> None:
    """Rows without a time are left out and named. A date that cannot be is for the user to correct."""
    if timed.all():
        return
    untimed = cells.take(np.flatnonzero(~timed))
    untimed = untimed.take(np.flatnonzero(_has_content(untimed)))
    untimed = _without_summaries(untimed, time, reading) if timed.any() else untimed
    stamps = Cells({name: untimed.columns[name] for name in time}, untimed.rows)
    with_values = np.flatnonzero(_has_content(untimed.without(time)))
    for index in with_values[:1000]:
        parts = stamps.row(index)
        mistyped = re.fullmatch(r"(?=.*\d)[\d\W_TZ]{1,40}|\d\d?\W+[^\W\d]+\W+\d{4}", " ".join(parts))
        if len(parts) == len(time) and (mistyped or not timed.any()):
            raise InputError(
                f"{quote([' '.join(parts)])} in row {stamps.rows[index]:,} of {quote(time)} is not a date. "
                f"Correct it, or {_REMEDY}."
            )
    if len(with_values) > timed.sum() + 2 or not timed.any():
        raise InputError(f"Most rows have no date in {quote(time)}. Fill them in, or {_REMEDY}.")
    if len(untimed.rows):
        shown = [f"row {row:,} {quote([' '.join(untimed.row(i))])}" for i, row in enumerate(untimed.rows[:2])]
        reading.note(f"Left out {count(len(untimed.rows), 'row')} without a time: {', '.join(shown)}.")


def _without_summaries(untimed: Cells, time: tuple[str, ...], reading: Reading) -> Cells:
    """Whole years, quarters or months among shorter steps sum up the rows around them."""
    codes, texts = untimed.coded(time[0])
    months = [parse_day(text).months if len(time) == 1 and is_date(text) else 0 for text in texts]
    spans = np.array(months, int)[codes]
    if found := [count(n, f"{kind} row") for span, kind in _SPANS.items() if (n := np.sum(spans == span))]:
        reading.note(f"Left out {' and '.join(found)}, as the other rows have shorter steps.")
    return untimed.take(np.flatnonzero(spans == 0))


def drop_blanks_and_total(cells: Cells, reading: Reading) -> Cells:
    """For a table without times. There a blank row of a single column is a missing value."""
    keep = _has_content(cells)
    if not keep.any():
        raise InputError("The table has no rows of data.")
    first, last = np.flatnonzero(keep)[[0, -1]]
    if len(cells.columns) == 1 or not any(map(is_text, cells.columns.values())):
        keep[first:last] = True
    lead = "".join(cells.row(last)[:1])
    if last > first and vocabulary.is_named(lead, vocabulary.TOTAL):
        reading.note(f"Left out row {cells.rows[last]:,}, a total.")
        keep[last] = False
    return cells if keep.all() else cells.take(np.flatnonzero(keep))


def _has_content(cells: Cells) -> Mask:
    found = np.zeros(len(cells.rows), bool)
    for column in cells.columns.values():
        if not found.all():
            found |= filled(as_text(column))
    return found
