"""Which terms a table gets, and their values for a batch of its units."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects import dates, drivers, leads
from ssmcast.forecast.effects.clock import Clock
from ssmcast.forecast.effects.days_off import DaysOff, regions_of
from ssmcast.forecast.effects.drivers import Curve
from ssmcast.forecast.effects.scales import SHIFTS, Scales, fenced
from ssmcast.forecast.effects.terms import (
    DATES,
    DRIVER,
    FEASTS,
    HOLIDAYS,
    LEAD,
    MONTH,
    TREND,
    WEEK,
    YEAR,
    Singles,
    Term,
    effect_of,
)

BATCH_ROWS = 200_000  # keeps a batch's regression within a few hundred megabytes


@dataclass(frozen=True)
class Design:
    """What turns a table into terms."""

    half_life: float = 1  # in steps, of the recent mean that stands for the wandering level
    shift: float = SHIFTS[1]  # of the working scale
    curves: dict[str, Curve] = field(default_factory=dict)
    usual: dict[str, int] = field(default_factory=dict)  # a text column's commonest category; -1 for blank
    leads: dict[str, int] = field(default_factory=dict)  # by how many steps a past column runs ahead
    holidays: str | None = None
    holiday_names: list[str] = field(default_factory=list)
    special_dates: list[int] = field(default_factory=list)
    frozen: bool = False  # effects of the date alone, which stay as fitted: an exported table holds them

    def curves_in(self, effects: list[str]) -> dict[str, Curve]:
        """Those of the columns of numbers among these effects, without the flags."""
        return {name: one for name, one in self.curves.items() if one.knots and DRIVER + name in effects}


@dataclass(frozen=True)
class Table:
    """Data of which the first `rows` of each series teach. Unit i is target i % k of series i // k."""

    data: Dataset
    rows: Ints
    horizon: int
    design: Design
    inputs: Floats  # [series, 2, columns of data.raw]: means and deviations

    @property
    def targets(self) -> int:
        return len(self.data.layout.targets)

    @cached_property
    def reach(self) -> Ints:
        """Each series' rows, with those that a forecast adds."""
        return np.maximum(np.diff(self.data.bounds), self.data.lengths + self.horizon)

    @cached_property
    def regions(self) -> list[str]:
        option = self.design.holidays
        return regions_of(self.data.series, option) if option else [""] * len(self.rows)

    def batches(self, units: Ints) -> Iterator[Ints]:
        """Units of like length together, as each is padded to the longest."""
        reach = self.reach[units // self.targets]
        units, start = units[np.argsort(-reach, kind="stable")], 0
        while start < len(units):
            count = max(BATCH_ROWS // self.reach[units[start] // self.targets], 1)
            yield units[start : (start := start + count)]


class Rows:
    """Some units of a table, side by side as `[u, t]`."""

    def __init__(self, table: Table, units: Ints) -> None:
        self.table, self.units, data = table, units, table.data
        self.series, self.target = np.divmod(units, table.targets)
        self.row = np.arange(table.reach[self.series].max())
        self.first = data.series.positions[data.bounds[self.series]]
        self.clock = Clock(data.layout, self.first, len(self.row))
        self.taught = table.rows[self.series]
        start, stop = data.bounds[self.series, None], data.bounds[self.series + 1, None]
        self.inside, self.source = start + self.row < stop, np.minimum(start + self.row, stop - 1)

    def column(self, column: int | Ints) -> Floats:
        return np.where(self.inside, self.table.data.raw[self.source, column], np.nan)

    @cached_property
    def y(self) -> Floats:
        return self.column(len(self.table.data.layout.past) + self.target[:, None])

    @cached_property
    def history(self) -> Floats:
        """The values that may teach; NaN elsewhere."""
        return fenced(np.where(self.row < self.taught[:, None], self.y, np.nan))

    def fit_scales(self) -> Scales:
        design = self.table.design
        return Scales.fit(self.history, self.clock, design.shift, design.half_life)


class Batch:
    """The terms of some rows, given their units' scales."""

    def __init__(self, rows: Rows, scales: Scales) -> None:
        self.rows, self.scales, self.clock, self.design = rows, scales, rows.clock, rows.table.design
        self.days_off = DaysOff(self.clock, [rows.table.regions[one] for one in rows.series])
        self.profile = np.take_along_axis(scales.profile, self.clock.slot, axis=1)
        self._terms: dict[str, dict[str, Term]] = {}

    @cached_property
    def z(self) -> Singles:
        """What the terms are to explain: the history on the working scale, less the usual profile."""
        return self.scales.working(self.rows.history) - self.profile

    def terms_of(self, effect: str) -> dict[str, Term]:
        if effect not in self._terms:
            self._terms[effect] = {term.key: term for term in self._build(effect)}
        return self._terms[effect]

    def terms(self, keys: Collection[str]) -> list[Term]:
        return [self.terms_of(effect_of(key))[key] for key in keys]

    def _build(self, effect: str) -> Iterator[Term]:
        clock, design = self.clock, self.design
        if effect == WEEK:
            yield from dates.week_terms(clock, self.profile[None])
        elif effect == TREND:
            yield Term.of_rows(TREND, "line", np.broadcast_to(self.rows.row, (1, *clock.slot.shape)))
        elif effect == YEAR:
            yield from dates.year_terms(clock, self.profile[None], self._kinds)
        elif effect == DATES:
            yield from dates.date_terms(self.days_off, design.special_dates, self._rests[1:])
        elif effect == FEASTS:
            yield from dates.feast_terms(self.days_off, self._rests[1:])
        elif effect == MONTH:
            yield from dates.month_terms(clock)
        elif effect == HOLIDAYS:
            yield from self.days_off.terms(design.holiday_names, self._rests, self._kinds)
        elif effect.startswith(LEAD):
            yield self._lead(effect.removeprefix(LEAD))
        else:
            yield from self._driver(effect.removeprefix(DRIVER))

    def _driver(self, name: str) -> Iterator[Term]:
        rows, data = self.rows, self.rows.table.data
        columns = drivers.driver_columns(data)[name]
        if curve := self.design.curves.get(name):
            own_mean = rows.table.inputs[rows.series, 0, columns]
            x = curve.standard(rows.column(columns.start), own_mean)
            if curve.knots:
                return drivers.number_terms(name, curve.tamed(x), curve, self.clock, self._kinds)
            flags = curve.tamed(np.nan_to_num(x))[None]
            return drivers.flag_terms(name, flags, flags, self.clock, self._kinds, self._rests)
        flags = (data.raw[:, columns].T[:, rows.source] * rows.inside).astype(np.float32)
        some = flags.sum(axis=0)
        if name in data.series.labels:  # a new category gets what the known ones have in common
            some = (pd.notna(data.series.labels[name][rows.source]) & rows.inside).astype(np.float32)
        if (usual := self.design.usual[name]) >= 0:
            some, flags = some - flags[usual], np.delete(flags, usual, axis=0)
        return drivers.flag_terms(name, flags, some[None], self.clock, self._kinds, self._rests)

    def past_input(self, name: str) -> Singles:
        """A past-only column, standardised and without its own profile."""
        rows, column = self.rows, self.rows.table.data.layout.past.index(name)
        mean, deviation = rows.table.inputs[rows.series, :, column].T[:, :, None]
        x = (rows.column(column) - mean) / deviation
        return leads.departures(x, rows.row < rows.taught[:, None], self.clock)

    def _lead(self, name: str) -> Term:
        return leads.lead_term(name, self.past_input(name), self.design.leads[name])

    @cached_property
    def _rests(self) -> Singles:
        """`[2, u, t]`: what would change if the day were a Saturday, and a Sunday."""
        if not (per_day := self.clock.per_day):
            return np.zeros((2, *self.profile.shape), np.float32)
        hour = self.clock.slot % per_day
        rests = [np.take_along_axis(self.scales.profile, day * per_day + hour, axis=1) for day in (5, 6)]
        return np.array(rests) - self.profile

    @cached_property
    def _kinds(self) -> Singles:
        """`[b, u, t]`: the harmonics of the day, and the same again for free days alone."""
        if not self.clock.per_day:
            return np.ones((1, *self.profile.shape), np.float32)
        harmonics = self.clock.daily_waves
        return np.concatenate([harmonics, harmonics * self.days_off.free])
