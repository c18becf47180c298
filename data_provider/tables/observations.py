"""From cells to observations: each row's time and series, its numbers and its labels."""

import re
from dataclasses import dataclass

import numpy as np

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.tables import panel, time_columns, vocabulary
from ssmcast.data_provider.tables.across import turn_down
from ssmcast.data_provider.tables.cells import (
    Cells,
    Column,
    Floats,
    Mask,
    as_text,
    filled,
    is_text,
    unique_names,
)
from ssmcast.data_provider.tables.dates import NO_TIME, Times
from ssmcast.data_provider.tables.numbers import find_decimals, holds_numbers, read_numbers
from ssmcast.data_provider.tables.reading import Reading, count, quote
from ssmcast.data_provider.tables.spellings import is_date
from ssmcast.errors import InputError


@dataclass(frozen=True)
class Observations:
    times: Times
    series: Ints  # each row's index into `ids`; all 0 in a single series
    ids: list[str] | None
    numbers: dict[str, Floats]
    labels: dict[str, Column]
    names: list[str]  # of numbers and labels together, in the file's order

    def take(self, rows: Ints) -> "Observations":
        numbers = {name: values[rows] for name, values in self.numbers.items()}
        labels = {name: column.take(rows) for name, column in self.labels.items()}
        return Observations(self.times.take(rows), self.series[rows], self.ids, numbers, labels, self.names)


def observe(cells: Cells, reading: Reading) -> Observations:
    if not len(cells.rows) or not cells.columns:
        raise InputError("The table has no rows of data.")
    candidates = time_columns.find_candidates(cells)
    if (turned := turn_down(cells, candidates, reading)) is not None:
        cells, candidates = turned, time_columns.find_candidates(turned)
    time = time_columns.choose_time(cells, candidates, reading)
    calendar = {name for names in candidates for name in names} if time else set()
    numeric = {
        name: column
        for name, column in cells.without([*time, *calendar]).columns.items()
        if holds_numbers(column)
    }
    decimals = find_decimals(numeric, reading)  # before a total row goes: its large numbers are good evidence
    cells, times, key = _index_rows(cells, time, reading)
    series, ids = panel.read_key(cells, key) if key else (np.zeros(len(cells.rows), np.int64), None)
    if times is None:
        time_columns.explain_row_numbers(cells, reading)
        times = Times(_count_within(series), dated=False)
    cells = cells.without(key)

    numbers, labels, names = {}, {}, []
    for name, public in zip(
        cells.columns, unique_names(["ds", "unique_id", *cells.columns])[2:], strict=True
    ):
        is_numeric = name in decimals or (name in time and holds_numbers(cells.columns[name]))
        values = read_numbers(cells, name, decimals.get(name, "."), reading) if is_numeric else None
        if values is not None and len(numeric) > 1 and _counts_rows(name, values):
            reading.note(f"{quote([name])} only counts the rows, and is left out.")
            continue
        if values is None or (len(numeric) > 1 and vocabulary.name_words(name)[-1:] == ["id"]):
            labels[public] = as_text(cells.columns[name])
        else:
            numbers[public] = values
        names.append(public)
    if not numbers:
        raise InputError(
            f"No column holds numbers. The columns are {quote([*time, *key, *labels], 8)}; if that is wrong, pass --sep or --header."
        )
    return Observations(times, series, ids, numbers, labels, names)


def _index_rows(
    cells: Cells, time: time_columns.Names, reading: Reading
) -> tuple[Cells, Times | None, tuple[str, ...]]:
    """The rows that are observations, without the time's columns; their times; and the series' key."""
    if time:
        times = time_columns.read_time(cells, time, reading)
        guessed_counter = not times.dated and reading.options.time is None
        timed = times.ticks != NO_TIME
        rest = cells.without(time)
        if not timed.all():
            rest, times = rest.take(np.flatnonzero(timed)), times.take(np.flatnonzero(timed))
        key = panel.choose_key(rest, times.instants, reading) if timed.any() else ()
        if key or not guessed_counter or len(np.unique(times.ticks)) > 0.9 * len(timed):
            _account_for_untimed(cells, time, timed, reading)
            reading.conclude(time=time, id=key)
            return rest, times, key
    cells = cells.take(np.flatnonzero(_is_observation(cells, reading)))
    if not len(cells.rows):
        raise InputError("The table has no rows of data.")
    key = panel.choose_key(cells, None, reading)
    reading.conclude(id=key)
    return cells, None, key


def _has_content(cells: Cells) -> Mask:
    return np.any([filled(as_text(column)) for column in cells.columns.values()], axis=0)


def _account_for_untimed(cells: Cells, time: time_columns.Names, timed: Mask, reading: Reading) -> None:
    """Totals, units and footnotes are left out and named. A date that cannot be is for the user to correct."""
    if timed.all():
        return
    untimed = cells.take(np.flatnonzero(~timed))
    untimed = untimed.take(np.flatnonzero(_has_content(untimed)))
    stamps = Cells({name: untimed.columns[name] for name in time}, untimed.rows)
    measured = (
        _has_content(untimed.without(time))
        if len(time) < len(cells.columns)
        else np.zeros(len(stamps.rows), bool)
    )
    for index in np.flatnonzero(measured)[:1000]:
        text = " ".join(parts := stamps.row(index))
        summary = len(time) == 1 and re.fullmatch(r"\d{4}(\W\d\d?)?", text) and is_date(text)
        mistyped = len(parts) == len(time) and re.fullmatch(r"[\d\W_TZ]*\d[\d\W_TZ]*", text) and not summary
        if mistyped or not timed.any():
            raise InputError(
                f"{quote([text])} in row {stamps.rows[index]:,} of {quote(time)} is not a date. "
                "Correct it, or pass --date-order or --date-format."
            )
    if measured.sum() > timed.sum() + 2 or not timed.any():
        raise InputError(
            f"Most rows have no date in {quote(time)}. Fill them in, or pass --time or --date-format."
        )
    if len(untimed.rows):
        examples = [
            f"row {untimed.rows[i]:,} {quote([' '.join(untimed.row(i))])}"
            for i in range(len(untimed.rows))[:2]
        ]
        reading.note(f"Left out {count(len(untimed.rows), 'row')} without a time: {', '.join(examples)}.")


def _is_observation(cells: Cells, reading: Reading) -> Mask:
    """Without a time to go by, a blank row in a single column is a missing value, and a total goes by its name."""
    keep = _has_content(cells)
    if not keep.any():
        return keep
    first, last = np.flatnonzero(keep)[[0, -1]]
    if len(cells.columns) == 1 or not any(map(is_text, cells.columns.values())):
        keep[first:last] = True
    if not vocabulary.TOTAL.isdisjoint(vocabulary.name_words(cells.row(last)[0])) and last > first:
        reading.note(f"Left out row {cells.rows[last]:,}, a total.")
        keep[last] = False
    return keep


def _count_within(series: Ints) -> Ints:
    order = np.argsort(series, kind="stable")
    counts = np.empty_like(series)
    counts[order] = np.arange(len(series)) - np.searchsorted(series[order], series[order])
    return counts


def _counts_rows(name: str, values: Floats) -> bool:
    words = set(vocabulary.name_words(name))
    named = bool(words) and words <= (vocabulary.COUNTER | {"id"}) - {"t"}
    return named and len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
