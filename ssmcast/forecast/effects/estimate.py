"""Effects as estimated from a table: taken out of its targets, and put back into forecasts of the rest."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects import leads
from ssmcast.forecast.effects.clock import Clock, cycle_steps
from ssmcast.forecast.effects.closures import Closures
from ssmcast.forecast.effects.design import BATCH_ROWS, Batch
from ssmcast.forecast.effects.learning import Learnt, Memory
from ssmcast.forecast.effects.levels import late_rows
from ssmcast.forecast.effects.smoothing import profile_of, recent_mean
from ssmcast.forecast.effects.terms import DATES, FEASTS, HOLIDAYS, LEAD, MONTH, WEEK, YEAR, Singles, total

BASE, SEASON, CALENDAR = "base", "season", "calendar"
PARTS = {WEEK: SEASON, YEAR: SEASON, DATES: CALENDAR, FEASTS: CALENDAR, MONTH: CALENDAR}
RECENT_CYCLES = 6  # enough to tell a season from noise, and few enough to be of its present size
TAKEN = (BASE, SEASON, CALENDAR, "unique_id", "target", "ds", "forecast")  # by other columns of effects.csv


class Estimate:
    """Of no effect. Forecasts are `[n, h]`, each of a `series` and a `target` after `seen` rows."""

    def __init__(self, rest: Dataset, closures: Closures | None = None) -> None:
        self.rest = rest  # the data without the effects, in the file's own units
        self._closures = closures
        self.findings: list[str] = []
        self.memory: Memory = {}  # what `Effects.estimate` needs to go on from here with another table

    def gain_and_offset(self, series: Ints, target: Ints, seen: Ints, steps: int) -> tuple[Floats, Floats]:
        """`[n, steps]` each: a value is gain x rest + offset. The gain is positive."""
        return np.ones((len(series), steps)), np.zeros((len(series), steps))

    def swing(self, series: Ints, target: Ints, seen: Ints, steps: int) -> tuple[Floats, Floats]:
        """`[n, steps]` each: the growth and the size of the effects' change since the last rows."""
        return np.zeros((len(series), steps)), np.zeros((len(series), steps))

    def restore(self, values: np.ndarray, series: Ints, target: Ints, seen: Ints) -> Floats:
        """Forecasts of the rest, or their quantiles or paths on further axes, with the effects put back."""
        return self._closures.applied(values, series, target, seen) if self._closures else values

    def explain(self, forecast: Floats, series: Ints, target: Ints, seen: Ints) -> dict[str, Floats]:
        """From a forecast of the rest: the parts that add up to the restored one."""
        season = self._cycle(series, target, seen, forecast.shape[1])
        return {
            BASE: self.restore(forecast, series, target, seen) - season,
            SEASON: season,
            CALENDAR: np.zeros_like(forecast),
        }

    def _cycle(self, series: Ints, target: Ints, seen: Ints, steps: int) -> Floats:
        """`[n, steps]`: the season that the models find in the rest, as its last cycles show it."""
        data, found = self.rest, np.zeros((len(series), steps))
        back = min(RECENT_CYCLES * cycle_steps(data.layout), int(seen.max()))
        size = max(BATCH_ROWS // (back + steps), 1)
        for some in (slice(start, start + size) for start in range(0, len(series), size)):
            start, rows = data.bounds[series[some]], seen[some, None] + np.arange(-back, steps)
            clock = Clock(data.layout, data.series.positions[start] + rows[:, 0], back + steps)
            values = data.raw[
                start[:, None] + rows.clip(0, seen[some, None] - 1),
                len(data.layout.past) + target[some, None],
            ]
            values[(rows < 0) | (rows >= seen[some, None])] = np.nan
            profile = profile_of(values, clock, robust=np.zeros(len(rows), bool))
            found[some] = np.take_along_axis(profile, clock.slot[:, back:], axis=1)
        return found


class Removal(Estimate):
    def __init__(self, learnt: Learnt, findings: list[str]) -> None:
        table, data = learnt.table, learnt.table.data
        self._learnt, self._starts = learnt, np.append(0, np.repeat(table.reach, table.targets).cumsum())
        # One unit after another. A lead's effect is kept apart, as a forecast knows only the start of it.
        self._known = np.zeros(self._starts[-1], np.float32)
        self._irregular = np.zeros_like(self._known)  # the same without the usual week
        self._leads = {
            name: (np.zeros_like(self._known), np.zeros_like(self._known), np.zeros(len(learnt.units)))
            for name in learnt.priors.effects
            if name.startswith(LEAD)
        }
        raw = data.raw.copy()
        for units in table.batches(learnt.units):
            self._take_out(learnt.batch(units), raw)
        super().__init__(replace(data, raw=raw), None if table.design.frozen else Closures.find(learnt.known))
        self.findings, self.memory = findings, learnt.memory

    def _take_out(self, batch: Batch, raw: Floats) -> None:
        rows, values = batch.rows, self._learnt.values(batch)
        gain, offset = batch.scales.gain_and_offset(total(values))
        column = len(rows.table.data.layout.past) + np.broadcast_to(rows.target[:, None], rows.inside.shape)
        raw[rows.source[rows.inside], column[rows.inside]] = ((rows.y - offset) / gain)[rows.inside]
        reached = rows.row < rows.table.reach[rows.series, None]
        places = (self._starts[rows.units, None] + rows.row)[reached]
        for name, (effect, level, kept) in self._leads.items():
            lead = values.pop(name)
            effect[places], level[places] = lead[reached], recent_mean(lead, leads.LEVEL_HALF_LIFE)[reached]
            kept[rows.units] = leads.persistence(lead, rows.row < rows.taught[:, None])
        self._known[places] = total(values)[reached]
        self._irregular[places] = self._known[places] - (values[WEEK][reached] if WEEK in values else 0)

    def _places(self, unit: Ints, seen: Ints, steps: int) -> Ints:
        first = self._starts[unit] + seen
        return np.minimum(first[:, None] + np.arange(steps), self._starts[unit + 1, None] - 1)

    def _foreseen(self, unit: Ints, seen: Ints, steps: int) -> dict[str, Floats]:
        places, lags = self._places(unit, seen, steps), self._learnt.table.design.leads
        return {
            name: leads.foreseen(
                effect, level, kept[unit], places, places[:, :1] + lags[name[len(LEAD) :]] - 1
            )
            for name, (effect, level, kept) in self._leads.items()
        }

    def _units(self, series: Ints, target: Ints) -> Ints:
        return series * self._learnt.table.targets + target

    def _effect(self, unit: Ints, seen: Ints, steps: int) -> np.ndarray:
        known = self._known[self._places(unit, seen, steps)]
        return sum(self._foreseen(unit, seen, steps).values(), known)

    def gain_and_offset(self, series: Ints, target: Ints, seen: Ints, steps: int) -> tuple[Floats, Floats]:
        unit = self._units(series, target)
        return self._learnt.scales.of(unit).gain_and_offset(self._effect(unit, seen, steps))

    def swing(self, series: Ints, target: Ints, seen: Ints, steps: int) -> tuple[Floats, Floats]:
        unit, learnt = self._units(series, target), self._learnt
        back, weights = late_rows(self.rest, steps, learnt.table.design.half_life)
        lately = self._irregular[self._starts[unit, None, None] + (seen[:, None, None] + back).clip(0)]
        change = self._irregular[self._places(unit, seen, steps)] - lately @ weights
        return learnt.scales.of(unit).growth_and_size(change, learnt.priors.left)

    def restore(self, values: np.ndarray, series: Ints, target: Ints, seen: Ints) -> Floats:
        gain, offset = self.gain_and_offset(series, target, seen, values.shape[1])
        return super().restore((values.T * gain.T + offset.T).T, series, target, seen)

    def explain(self, forecast: Floats, series: Ints, target: Ints, seen: Ints) -> dict[str, Floats]:
        """Effects that multiply share the change by their logarithms (the logarithmic mean Divisia index)."""
        unit, steps = self._units(series, target), forecast.shape[1]
        values, holiday = self._values_at(unit, seen[:, None] + np.arange(steps))
        values |= self._foreseen(unit, seen, steps)
        effect = sum(values.values(), np.zeros(forecast.shape))
        effect = np.where(np.abs(effect) < 1e-6, 1e-6, effect)  # effects that cancel still have a worth
        gain, offset = self._learnt.scales.of(unit).gain_and_offset(effect)
        worth = ((gain - 1) * forecast + offset) / effect
        parts = super().explain(forecast, series, target, seen)
        del parts[BASE]
        for name, value in values.items():
            if name == HOLIDAYS:
                parts |= {one: worth * value * (holiday == one) for one in pd.unique(holiday[value != 0])}
            else:
                column = name.partition(":")[2]
                part = PARTS.get(name, f"{column} (driver)" if column in TAKEN else column)
                parts[part] = parts.get(part, 0) + worth * value
        return {BASE: self.restore(forecast, series, target, seen) - sum(parts.values())} | parts

    def _values_at(self, unit: Ints, rows: Ints) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each effect on the working scale at `rows[n, h]`, and the name of the nearest holiday."""
        values: dict[str, Singles] = {}
        holiday = np.full(rows.shape, "", dtype=object)
        for units in self._learnt.table.batches(np.unique(unit)):
            batch, place = self._learnt.batch(units), pd.Index(units).get_indexer(unit)
            asked = place >= 0
            at = place[asked, None], rows[asked].clip(max=len(batch.rows.row) - 1)
            for name, value in self._learnt.values(batch).items():
                values.setdefault(name, np.zeros(rows.shape, np.float32))[asked] = value[at]
            if HOLIDAYS in values:
                holiday[asked] = batch.days_off.nearest()[at]
        return values, holiday
