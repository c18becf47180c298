"""From cells to observations: each row's time and series, its numbers and its labels."""

import re
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeAlias

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.tables import outline, panel, rows, vocabulary
from ssmcast.data_provider.tables.across import Across, find_across
from ssmcast.data_provider.tables.cells import (
    Cells,
    Column,
    Floats,
    Mask,
    Table,
    give_back_memory,
    only,
    without,
)
from ssmcast.data_provider.tables.ids import Keys, read_ids
from ssmcast.data_provider.tables.reading import Reading, count, quote
from ssmcast.data_provider.tables.time import columns as timing
from ssmcast.data_provider.tables.time.dates import NO_TIME, Times
from ssmcast.data_provider.tables.time.joining import read_time
from ssmcast.data_provider.tables.time.zones import in_zone
from ssmcast.data_provider.tables.values.decimals import find_decimals
from ssmcast.data_provider.tables.values.numbers import read_numbers
from ssmcast.errors import InputError

Columns: TypeAlias = dict[str, Floats | Cells]
_NEARLY_A_NUMBER = re.compile(r"\D{0,4}\d+([.,:]\d+)+\D{0,4}")
_TRIED_ROWS = 32  # of a table with time across: they show whether its rows add a month or an hour


class NoRowsError(InputError):
    """No fault in a night's new rows."""


@dataclass(frozen=True)
class Observations:
    times: Times
    series: Ints  # each row's index into `ids`; all 0 in a single series
    ids: list[str] | None
    keys: Keys
    numbers: dict[str, Floats]
    labels: dict[str, Cells]
    names: list[str]  # of numbers and labels together, in the file's order

    @classmethod
    def of(
        cls, times: Times, series: Ints, ids: list[str] | None, keys: Keys, columns: Columns
    ) -> "Observations":
        numbers = {name: column for name, column in columns.items() if isinstance(column, np.ndarray)}
        labels = {name: column for name, column in columns.items() if name not in numbers}
        return cls(times, series, ids, keys, numbers, labels, list(columns))

    def take(self, indices: Ints) -> "Observations":
        numbers = {name: values[indices] for name, values in self.numbers.items()}
        labels = {name: column.take(indices) for name, column in self.labels.items()}
        times, series = self.times.take(indices), self.series[indices]
        return replace(self, times=times, series=series, numbers=numbers, labels=labels)

    def renumbered(self, chosen: Mask) -> "Observations":
        """With only the `chosen` series, to which all of its rows belong."""
        ids = self.ids and list(compress(self.ids, chosen))
        keys = {name: list(compress(texts, chosen)) for name, texts in self.keys.items()}
        return replace(self, series=(chosen.cumsum() - 1)[self.series], ids=ids, keys=keys)


def observe(table: Table, reading: Reading) -> Observations:
    if not table or not len(table[0].rows):
        raise NoRowsError("The table has no rows of data.")
    candidates = timing.find_candidates(table := outline.unfolded(table, reading))
    if across := find_across(table, candidates, reading):
        if found := _observe_across(across, reading):
            return found
        table = across.melted()
        candidates = timing.find_candidates(table)
    time = timing.choose_time(table, candidates, reading)
    table = outline.filled_down(table, time, reading) if time else table
    time = [table[table.index(column)] for column in time]
    # A year or a second date beside the time is a label, not a quantity to forecast.
    quantities = without(table, sum(candidates, time) if time else [])
    numeric = [column for column in quantities if column.numeric and column.name not in reading.labels]
    # Before a total row goes: its large numbers are good evidence.
    decimals = find_decimals(numeric, time, reading)
    if indexed := time and _index_by_time(table, time, reading):
        table, times, key = indexed
    else:  # a counter that proved to be none is a quantity again
        decimals |= dict.fromkeys(time, ".")
        table, time, times = rows.drop_blanks_and_total(table, reading), [], None
        key = panel.choose_key(table, None, reading)
    reading.conclude(time=tuple(map(str, time)), id=tuple(map(str, key)))
    series, ids, keys = read_ids(key, times.instants if times else np.arange(len(table[0].rows)), reading)
    if not (times and times.dated):
        timing.explain_lack_of_dates(without(table, key), time, reading)
    columns = _read_columns(without(table, key), decimals, reading)
    if not any(isinstance(column, np.ndarray) for column in columns.values()):
        raise _no_numbers(time, table, reading)
    times = times or Times(pd.Series(series).groupby(series).cumcount().to_numpy(), dated=False)
    found = Observations.of(in_zone(times, series, reading), series, ids, keys, columns)
    return found if reading.typed else _without_totals(found, table, reading)


def _without_totals(found: Observations, table: Table, reading: Reading) -> Observations:
    labels = [c for c in table if c.name in found.labels] if reading.option("duplicates") else []
    if not len(totals := rows.find_totals(labels, found.numbers.values(), found.times.ticks)):
        return found
    first = table[0].rows[totals[0]]
    reading.note(f"Left out {count(len(totals), 'row')} with the total of the others, from row {first:,}.")
    kept = found.take(np.delete(np.arange(len(found.series)), totals))
    return kept.renumbered(np.bincount(kept.series, minlength=found.series.max() + 1) > 0)


def _observe_across(across: Across, reading: Reading) -> Observations | None:
    """Where the headings are the whole time, a row's series is found once, and not for each of its cells."""
    headings = across.headings
    head = across.only(np.arange(len(across.timed[0].rows)) < _TRIED_ROWS).melted()
    if timing.choose_time(head, timing.find_candidates(head), reading) != [headings]:
        return None
    values, present = across.values()
    if not values.numeric or NO_TIME in (times := read_time([headings], reading)).ticks:
        return None
    kept = outline.filled_down(across.kept, [], reading)
    key = panel.choose_key_of_rows(kept, reading)
    reading.conclude(time=(headings.name,), id=tuple(map(str, key)))
    series, ids, keys = read_ids(key, np.zeros(len(present), np.int64), reading)
    rest = [*without(kept, key), values]
    decimals = find_decimals([column for column in rest if column.numeric], [headings], reading)
    columns = _read_columns(rest, decimals, reading)
    if not isinstance(numbers := columns.pop("value"), np.ndarray):
        raise _no_numbers([], across.timed, reading)
    order = series.argsort(kind="stable")
    present = present[order]
    numbers, counts = across.by_row(numbers)[order][present], present.sum(axis=1)
    give_back_memory(len(numbers))
    columns = {name: column.take(order.repeat(counts)) for name, column in columns.items()}
    times, series = times.spread(present), series[order].repeat(counts)
    return Observations.of(in_zone(times, series, reading), series, ids, keys, columns | {"value": numbers})


def _no_numbers(time: Table, others: Table, reading: Reading) -> InputError:
    remedy = "Give a column one number a row." if reading.typed else "Check --sep and --header."
    examples = [text for column in others for text in column.glimpse if _NEARLY_A_NUMBER.fullmatch(text)]
    if time and examples and not reading.typed:  # then the cells are split as they should be
        remedy = f"Write cells like {quote(examples[-1])} as plain numbers."
    return InputError(f"No column holds numbers among {quote(time + others, 8)}. {reading.cause or remedy}")


def _index_by_time(table: Table, time: Table, reading: Reading) -> tuple[Table, Times, Table] | None:
    """The rows that have a time, without its columns; their times; and the key of their series."""
    times, rest = read_time(time, reading), without(table, time)
    if not (timed := times.ticks != NO_TIME).all():
        times, rest = times.take(np.flatnonzero(timed)), without(only(table, timed), time)
    key = panel.choose_key(rest, times.instants, reading) if timed.any() else []
    if not times.dated and reading.options.time is None and not key:  # a counter, by our own guess
        entries = len(timed) if timed.all() else rows.has_content(table, len(timed)).sum()
        if len(pd.unique(times.ticks)) < 0.9 * entries:
            return None  # it goes round, like a month without its year
    if not timed.all():
        rows.account_for_untimed(table, time, timed, reading)
    return rest, times, key


def _read_columns(table: Table, decimals: dict[Column, str], reading: Reading) -> Columns:
    """Numbers for the columns that have a decimal mark and bear it out, and text for the others."""
    columns: Columns = {}
    headed = bool(reading.conclusions.get("header"))
    several = sum(column in decimals for column in table) > 1
    for column, name in zip(table, reading.unique(["ds", "unique_id", *map(str, table)])[2:], strict=True):
        values = read_numbers(column, decimals[column], reading) if column in decimals else None
        if values is not None and several and _counts_rows(column, values, headed):
            reading.note(f"{quote(column)} only counts the rows, and is left out.")
        elif values is None or (several and _holds_codes(column)):
            columns[name] = column.text
        else:
            columns[name] = values
            if reading.typed and _is_padded(column):
                reading.note(f"The text in {quote(column)} is read as numbers, without its leading zeros.")
    return columns


def _holds_codes(column: Column) -> bool:
    """The postcode 01067 is not 1,067. Under another name, zeros may pad an amount."""
    last = "".join(vocabulary.name_words(column.name)[-1:])
    return last == "id" or (last in vocabulary.CODE and _is_padded(column))


def _is_padded(column: Column) -> bool:
    return column.is_text and any(re.match(r"0\d", text) for text in column.sample)


def _counts_rows(column: Column, values: Floats, headed: bool) -> bool:
    """By its name. A frame's index has none, and may have been filtered, shuffled or joined to others."""
    named = column.name == "#" or set() < column.words <= (vocabulary.COUNTER | {"id"}) - {"t"}
    if not named or len(values) < 3:
        return False
    if column.name == "Unnamed: 0" or (column.name == "column 1" and (np.diff(values) > 0).all() and headed):
        return not (values[:1000] % 1).any() and pd.Index(values[:1000]).is_unique
    if column.name == "column 1" and headed and values.min() == 0 and 5 < values.max() < len(values):
        return not (values % 1).any() and bool((np.diff(np.bincount(values.astype(int))) <= 0).all())
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())
