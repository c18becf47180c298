"""A table that comes in parts. It keeps the rows as they came, so that it reads as the whole file would."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import Frequency, Ints, every
from ssmcast.data_provider.growing import matching
from ssmcast.data_provider.growing.compact import bounds_of, narrowed, of_series, widened
from ssmcast.data_provider.growing.merging import Merge, merged, row_name
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Mask, places_of
from ssmcast.data_provider.tables.ids import Keys, typed_values
from ssmcast.data_provider.tables.observations import NoRowsError, Observations
from ssmcast.data_provider.tables.options import ReadOptions
from ssmcast.data_provider.tables.read import Source, naming, on_one_axis, read_rows
from ssmcast.data_provider.tables.reading import Reading, count, quote
from ssmcast.errors import InputError, listed

OF_ALL_ROWS = ("freq", "duplicates", "missing", "timezone")  # options that hold for every part, once given
FINER = 0.6  # of a step: rows that usually come sooner after each other are of another frequency
NAMED = 3  # rows or series in a finding


@dataclass(frozen=True)
class Columns:
    """What a table is wanted for."""

    needed: list[str]
    ahead: list[str]  # those that are known ahead
    flags: list[str]  # those of them in which a blank is a value, such as "no promotion"


@dataclass(frozen=True)
class Habits:
    """What the parts so far have shown of how the table is written."""

    like: ReadOptions
    frequency: Frequency
    options: ReadOptions = field(default_factory=ReadOptions)
    typed: bool = True
    units: dict[str, str] = field(default_factory=dict)

    def reading(self, options: ReadOptions) -> Reading:
        return Reading(_overlaid(self.options, options), self.like, self.frequency)

    def after(self, reading: Reading) -> "Habits":
        return replace(
            self,
            like=_overlaid(self.like, reading.concluded()),
            options=ReadOptions(**{name: getattr(reading.options, name) for name in OF_ALL_ROWS}),
            typed=self.typed and reading.typed,
            units=reading.units | self.units,
        )


@dataclass(frozen=True)
class Intake:
    """How many rows of a part changed the table, and how many were there already."""

    taken: int = 0
    repeated: int = 0
    revised: int = 0
    late: int = 0
    new_series: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class GrowingTable:
    rows: Observations  # compact
    habits: Habits
    key_values: dict[str, pd.Series]  # as in SeriesSet

    @property
    def keys(self) -> Keys:
        return self.rows.keys

    @property
    def reading(self) -> ReadOptions:
        return self.habits.like

    @property
    def lengths(self) -> Ints:
        return np.diff(bounds_of(self.rows))

    @classmethod
    def read(cls, source: Source, options: ReadOptions, habits: Habits) -> tuple["GrowingTable", Intake]:
        reading = habits.reading(options)
        with naming(source):
            rows = read_rows(source, reading)
            _require_times(reading)
        table = cls(narrowed(rows), habits.after(reading), typed_values(rows.keys, reading))
        return table, Intake(len(rows.series), findings=reading.findings)

    def grown(self, source: Source, options: ReadOptions, columns: Columns) -> tuple["GrowingTable", Intake]:
        reading = self.habits.reading(options)
        with naming(source):
            try:
                new = read_rows(source, reading)
            except NoRowsError:
                return self, Intake()
            _require_times(reading)
            matching.require_like_times(self.rows, new)
            _require_same_step(new, reading, self.habits.frequency)
            typed = dict(zip(self.rows.keys, map(reading.typed_values, new.keys), strict=False))
            needed, ahead, flags = map(self._as_spelled, (columns.needed, columns.ahead, columns.flags))
            old, new = matching.with_same_columns(*matching.with_all_series(self.rows, new), needed)
            summed = reading.option("duplicates") == "sum"
            merge = merged(old, new, ahead, set(flags) & set(new.names), summed)
            limits.check("rows of a panel", len(merge.rows.series))
        joined = [] if old.ids is self.rows.ids else sorted({*(old.ids or ())} - {*(self.rows.ids or ())})
        table = GrowingTable(merge.rows, self.habits.after(reading), self._key_values(typed, old.keys))
        return table, _intake(merge, joined, reading.findings)

    def series(self, ahead: bool, chosen: Mask | None = None) -> SeriesSet:
        """As `read_series` gives them from all rows, or from those of the `chosen` series."""
        reading = self.habits.reading(ReadOptions())
        reading.typed, reading.units, reading.typed_values = (
            self.habits.typed,
            self.habits.units,
            self.key_values.get,
        )
        rows = widened(self.rows if chosen is None else of_series(self.rows, chosen))
        return on_one_axis(rows, reading, ahead=ahead)

    def _as_spelled(self, names: list[str]) -> list[str]:
        return [self.rows.names[place] for place in places_of(names, self.rows.names) if place >= 0]

    def _key_values(self, later: dict[str, pd.Series | None], keys: Keys) -> dict[str, pd.Series]:
        """Ids keep the type that the first part gave them, also those that came as text since."""
        found = dict(self.key_values)
        for name, values in self.key_values.items():
            if len(texts := pd.Index(keys[name]).unique().difference(values.index)):
                own = pd.Series(texts, texts) if (typed := later[name]) is None else typed
                with suppress(ValueError, TypeError):
                    found[name] = _appended(values, own.loc[texts])
        return found


def _appended(values: pd.Series, more: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.CategoricalDtype):
        more = more.astype(object).astype(values.cat.categories.dtype)
        values = values.cat.add_categories(more[~more.isin(values.cat.categories)])
    return pd.concat([values, more.astype(values.dtype)])


def _overlaid(earlier: ReadOptions, later: ReadOptions) -> ReadOptions:
    return replace(earlier, **{name: value for name, value in vars(later).items() if value is not None})


def _require_times(reading: Reading) -> None:
    if not reading.conclusions["time"]:
        raise InputError(
            "The table has no column of times, so a new row cannot be told from one that has come before. "
            "Add a column of dates or step numbers, and name it with --time."
        )


def _require_same_step(new: Observations, reading: Reading, frequency: Frequency) -> None:
    """Among many earlier rows, the reader would take these for a few duplicates and average them."""
    steps = np.diff(new.times.instants)[np.diff(new.series) == 0]
    steps = steps[steps > 0]
    if len(steps) > 1 and not reading.option("duplicates") and np.median(steps) < FINER * frequency.duration:
        found = every(int(np.median(steps))) if frequency.dated else "numbered more densely"
        raise InputError(
            f"These rows are {found}, but the earlier ones are {frequency}. Send rows of that step, or say "
            "how to combine them: --duplicates sum or mean."
        )


def _intake(merge: Merge, joined: list[str], findings: list[str]) -> Intake:
    findings = list(findings)
    for what, flags in (("revised", merge.revised), ("late", merge.late)):
        if len(rows := np.flatnonzero(flags)):
            names = listed(row_name(merge.new, row) for row in rows[:NAMED])
            findings.append(
                f"Took in {count(len(rows), f'{what} row')}: {names}{', ...' * (len(rows) > NAMED)}."
            )
    if joined:
        findings.append(f"{count(len(joined), 'new series')}: {quote(joined, NAMED)}.")
    taken, revised, late = (int(flags.sum()) for flags in (merge.changed, merge.revised, merge.late))
    return Intake(taken, len(merge.changed) - taken, revised, late, joined, findings)
