"""From cells to observations: each row's time and series, its numbers and its labels."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.tables import panel, rows, vocabulary
from ssmcast.data_provider.tables.across import turn_down
from ssmcast.data_provider.tables.cells import Cells, Column, Floats, as_text, sample
from ssmcast.data_provider.tables.ids import Keys, read_ids
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.time import columns as time_columns
from ssmcast.data_provider.tables.time.columns import Names
from ssmcast.data_provider.tables.time.dates import NO_TIME, Times
from ssmcast.data_provider.tables.time.zones import in_zone
from ssmcast.data_provider.tables.values.decimals import find_decimals
from ssmcast.data_provider.tables.values.numbers import holds_numbers, read_numbers
from ssmcast.errors import InputError


class NoRowsError(InputError):
    """No fault in a night's new rows."""


@dataclass(frozen=True)
class Observations:
    times: Times
    series: Ints  # each row's index into `ids`; all 0 in a single series
    ids: list[str] | None
    keys: Keys
    numbers: dict[str, Floats]
    labels: dict[str, Column]
    names: list[str]  # of numbers and labels together, in the file's order

    def take(self, indices: Ints) -> "Observations":
        numbers = {name: values[indices] for name, values in self.numbers.items()}
        labels = {name: column.take(indices) for name, column in self.labels.items()}
        return replace(
            self, times=self.times.take(indices), series=self.series[indices], numbers=numbers, labels=labels
        )


def observe(cells: Cells, reading: Reading) -> Observations:
    if not len(cells.rows) or not cells.columns:
        raise NoRowsError("The table has no rows of data.")
    candidates = time_columns.find_candidates(cells)
    if (turned := turn_down(cells, candidates, reading)) is not None:
        cells, candidates = turned, time_columns.find_candidates(turned)
    time = time_columns.choose_time(cells, candidates, reading)
    # A year or a second date beside the time is a label, not a quantity to forecast.
    calendar = [name for names in candidates for name in names if time and name not in time]
    dotted_dates = any(
        re.match(r"\d+\.\d+\.\d", text) for name in time for text in sample(cells.columns[name], 2)
    )
    numeric = [n for n in cells.without([*calendar, *reading.labels]).columns if holds_numbers(cells, n)]
    # Before a total row goes: its large numbers are good evidence.
    decimals = find_decimals({n: cells.columns[n] for n in numeric if n not in time}, dotted_dates, reading)

    cells, times, key = _index_by_time(cells, time, reading) or _index_by_row(cells, reading)
    series, ids, keys = read_ids(cells, key, times.instants if times else cells.rows, reading)
    if times is None or not times.dated:
        time_columns.explain_lack_of_dates(cells, reading)
    marks = {name: decimals.get(name, ".") for name in numeric if name in cells.columns and name not in key}
    columns = _read_columns(cells.without(key), marks, reading)
    numbers = {name: column for name, column in columns.items() if isinstance(column, np.ndarray)}
    if not numbers:
        raise InputError(
            f"No column holds numbers among {quote([*time, *cells.columns], 8)}. Check --sep and --header."
        )
    labels = {name: column for name, column in columns.items() if name not in numbers}
    times = times or Times(pd.Series(series).groupby(series).cumcount().to_numpy(), dated=False)
    return Observations(in_zone(times, series, reading), series, ids, keys, numbers, labels, list(columns))


def _index_by_time(cells: Cells, time: Names, reading: Reading) -> tuple[Cells, Times, Names] | None:
    """The rows that have a time, without its columns; their times; and the key of their series."""
    if not time:
        return None
    times, rest = time_columns.read_time(cells, time, reading), cells.without(time)
    timed = times.ticks != NO_TIME
    if not timed.all():
        rest, times = rest.take(np.flatnonzero(timed)), times.take(np.flatnonzero(timed))
    key = panel.choose_key(rest, times.instants, reading) if timed.any() else ()
    guessed_counter = not times.dated and reading.options.time is None
    if guessed_counter and not key and len(np.unique(times.ticks)) < 0.9 * len(timed):
        return None  # it goes round, like a month without its year
    rows.account_for_untimed(cells, time, timed, reading)
    reading.conclude(time=time, id=key)
    return rest, times, key


def _index_by_row(cells: Cells, reading: Reading) -> tuple[Cells, None, Names]:
    cells = rows.drop_blanks_and_total(cells, reading)
    key = panel.choose_key(cells, None, reading)
    reading.conclude(time=(), id=key)
    return cells, None, key


def _read_columns(cells: Cells, decimals: dict[str, str], reading: Reading) -> dict[str, Floats | Column]:
    """Numbers for the columns that have a decimal mark and bear it out, and text for the others."""
    columns: dict[str, Floats | Column] = {}
    public_names = reading.unique(["ds", "unique_id", *cells.columns])[2:]
    for name, public in zip(cells.columns, public_names, strict=True):
        values = read_numbers(cells, name, decimals[name], reading) if name in decimals else None
        words = vocabulary.name_words(name) if len(decimals) > 1 else ()
        if values is not None and _counts_rows(words, values):
            reading.note(f"{quote([name])} only counts the rows, and is left out.")
        elif values is None or words[-1:] == ("id",):
            columns[public] = as_text(cells.columns[name])
        else:
            columns[public] = values
    return columns


def _counts_rows(words: tuple[str, ...], values: Floats) -> bool:
    named = bool(words) and set(words) <= (vocabulary.COUNTER | {"id"}) - {"t"}
    return named and len(values) > 2 and values[0] in (0, 1) and bool((values[1:] == values[:-1] + 1).all())
