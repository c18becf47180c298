"""Where each row stands on the local calendar: its days, its weekday and its time of day."""

from functools import cached_property

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import DAY, MINUTE, Frequency, Ints, to_ticks
from ssmcast.data_provider.layout import Layout
from ssmcast.forecast.effects.terms import Singles, Term, waves

FINEST_SLOT = 10 * MINUTE  # a week has 1,008 of these; a finer profile would be mostly noise
MOST_SLOTS = 1008
HARMONICS = 3  # of the day, by which an effect may vary: enough for a morning and an evening peak
MARGIN = 14  # days before and after the rows, so that a holiday just outside them is seen
YEAR_DAYS = 365.2425
THURSDAY = 3  # the weekday of 1970-01-01


def slots_per_day(frequency: Frequency) -> int:
    """0 where a step is longer than a day, or has no date."""
    if not frequency.dated or frequency.duration > DAY:
        return 0
    return -(-DAY // max(frequency.duration, FINEST_SLOT))


def days_per_step(frequency: Frequency) -> float:
    """On average, as a week may have days and hours without rows. 0 without dates."""
    if frequency.months or not (frequency.weekdays or frequency.times):
        return frequency.dated * frequency.duration / DAY
    return 7 / (len(frequency.weekdays) or 7) / (len(frequency.times) or 1)


def slot_count(layout: Layout) -> int:
    """The places in the cycle that a profile covers: the week, the year of months, or an undated cycle."""
    frequency = layout.frequency
    if frequency.months or not frequency.dated:
        return max((cycle for cycle in layout.cycles if cycle <= MOST_SLOTS), default=1)
    return 7 * slots_per_day(frequency) or 1


def cycle_steps(layout: Layout) -> int:
    """The rows in one turn of that cycle: fewer than its slots with breaks, and more with short steps."""
    return (
        round(7 / days_per_step(layout.frequency)) if slots_per_day(layout.frequency) else slot_count(layout)
    )


class Clock:
    def __init__(self, layout: Layout, first: Ints, length: int) -> None:
        """For `length` rows from each of the positions `first`."""
        self.frequency, self.slots = layout.frequency, slot_count(layout)
        self.per_day, self.cycle = slots_per_day(self.frequency), cycle_steps(layout)
        self._steps = np.unique(np.unique(first)[:, None] + np.arange(length))
        self._step = np.searchsorted(self._steps, first)[:, None] + np.arange(length)
        dated = self.frequency.dated
        ticks = to_ticks(self.frequency.local_stamps(self._steps)) if dated else self._steps
        self._day, self._time = np.divmod(ticks, DAY)

    @property
    def steps_per_day(self) -> float:
        return len(self.frequency.times) or (DAY / self.frequency.duration if self.per_day else 0)

    @property
    def short_cycle(self) -> int:
        """The steps in a day, or in a week of daily data; 0 for longer steps."""
        return self.frequency.cycles[0] if self.per_day and self.frequency.cycles else 0

    @cached_property
    def slot(self) -> Ints:
        """`[u, t]`: the place in the profile's cycle."""
        if not self.per_day:
            return (self._steps % self.slots)[self._step]
        weekday = (self._day + THURSDAY) % 7
        return (weekday * self.per_day + self._time * self.per_day // DAY)[self._step]

    @cached_property
    def daily_waves(self) -> Singles:
        """`[b, u, t]`: a constant, and as many harmonics of the day as its steps can tell apart."""
        table = waves(self._time / DAY, range(1, min(HARMONICS, self.per_day // 2) + 1))
        return np.vstack([np.ones(len(self._time), np.float32), table]).take(self._step, axis=1)

    @cached_property
    def _covered(self) -> tuple[Ints, Ints]:
        """Each step's first day, and the day after its last."""
        frequency = self.frequency
        if self.per_day:
            return self._day, self._day + 1
        if frequency.lead or (frequency.months and len(frequency.days) == 1):
            return frequency.starts(self._steps) // DAY, frequency.starts(self._steps + 1) // DAY
        # A week is stamped with its Monday, or else mostly with its last day.
        span = frequency.duration // DAY
        ends_it = frequency.unit == "weeks" and (self._day[0] + THURSDAY) % 7 != 0
        first = self._day - (span - 1) * ends_it
        return first, first + span

    @cached_property
    def days(self) -> pd.DatetimeIndex:
        """Every day that the rows touch, with a margin."""
        first, stop = self._covered
        days = np.arange(first.min() - MARGIN, stop.max() + MARGIN)
        return pd.DatetimeIndex(days.view("M8[D]").astype("M8[s]"))

    @property
    def year_phase(self) -> np.ndarray:
        """`[days]`, from 0 to 1."""
        return self.days.to_numpy("M8[D]").view(np.int64) / YEAR_DAYS % 1

    @cached_property
    def place(self) -> Ints:
        """`[u, t]`: each row's column in what `by_step` returns."""
        return (self._day - self._day.min() + MARGIN)[self._step] if self.per_day else self._step

    def by_step(self, table: np.ndarray) -> Singles:
        """From `[a, days]`: the table itself, or its mean over each step that is longer than a day."""
        if self.per_day:
            return table.astype(np.float32)
        first, stop = (day - self._covered[0].min() + MARGIN for day in self._covered)
        running = table.cumsum(axis=1, dtype=np.float64)
        return ((running[:, stop - 1] - running[:, first - 1]) / (stop - first)).astype(np.float32)

    def term(self, effect: str, name: str, table: np.ndarray) -> Term:
        return Term(effect, name, self.by_step(table), self.place)
