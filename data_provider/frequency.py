"""The time axis: a two-way map between stamps and whole step numbers, anchored to the calendar."""

import calendar
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ssmcast.data_provider.clock import Changes, Clock, Ints

# Stamps and durations are counted in microseconds, from 1970-01-01 (a Thursday).
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
FIRST_MONDAY = 4 * DAY
MONTH = 2_629_746 * SECOND  # on average

DURATIONS = {
    "weeks": WEEK,
    "days": DAY,
    "hours": HOUR,
    "minutes": MINUTE,
    "seconds": SECOND,
    "milliseconds": 1000,
    "microseconds": 1,
}
MONTHS = {"years": 12, "quarters": 3, "months": 1}
WORKWEEK = (0, 1, 2, 3, 4)
_LETTERS = {
    "years": "a",
    "quarters": "q",
    "months": "m",
    "weeks": "w",
    "days": "d",
    "hours": "h",
    "minutes": "t",
}
ADVERBS = {
    "years": "yearly",
    "quarters": "quarterly",
    "months": "monthly",
    "weeks": "weekly",
    "days": "daily",
    "hours": "hourly",
}


@dataclass(frozen=True)
class Frequency:
    """A regular grid of stamps. Step numbers are absolute, so a cycle has the same phase in every file.

    With a `zone` or `changes` the grid lies on the local clock. Where that changes, one step of an hourly
    grid never happens (`skipped`) and one happens twice; `ahead` turns steps into the hours that do.
    """

    unit: str  # a key of DURATIONS or MONTHS, or "rows"
    units_per_step: int = 1
    offset: int = 0  # of the stamps from the round grid: a time of day, a weekday, a half past
    month: int = 0  # which month of a quarter or year carries the stamp, from 0
    days: tuple[int, ...] = (1,)  # of the month: usually one; 31 is the last day of any month
    weekdays: tuple[int, ...] = ()  # the days that count, Monday being 0; empty for all
    times: tuple[int, ...] = ()  # opening hours: the seconds of the day that carry a stamp; empty for all
    utc: bool = False  # whether stamps are given in UTC
    lead: int = 0  # by which a step begins before its round start: months, or else microseconds
    zone: str | None = None  # in which stamps are given
    changes: Changes = ()  # of the grid's clock, where that is not the zone's

    def __post_init__(self) -> None:
        for name in ("days", "weekdays", "times"):  # JSON gives lists
            object.__setattr__(self, name, tuple(getattr(self, name)))
        object.__setattr__(self, "changes", tuple((since, offset) for since, offset in self.changes))

    @property
    def clock(self) -> Clock | None:
        return Clock(self.zone, self.changes) if self.zone or self.changes else None

    @property
    def dated(self) -> bool:
        return self.unit != "rows"

    @property
    def months(self) -> int:
        """Calendar months in a step; 0 when steps are not counted in months."""
        return MONTHS.get(self.unit, 0) * self.units_per_step

    @property
    def duration(self) -> int:
        """The usual length of a step, in microseconds or rows."""
        return self.months * MONTH // len(self.days) or DURATIONS.get(self.unit, 1) * self.units_per_step

    @property
    def letter(self) -> str:
        """TSLib's name for the set of calendar marks that suits this frequency."""
        if not self.dated:
            return "h"
        return "b" if self.unit == "days" and self.weekdays else _LETTERS.get(self.unit, "s")

    @property
    def cycles(self) -> tuple[int, ...]:
        """The calendar's cycles in steps, shortest first."""
        lengths: list[float]
        if not self.dated:
            lengths = []
        elif self.months:
            lengths = [12 / self.months * len(self.days)]
        elif self._has_breaks:
            per_day = len(self.times) or 1
            lengths = [per_day, per_day * (len(self.weekdays) or 7)]
        elif self.unit == "weeks":
            lengths = [52 / self.units_per_step]
        else:
            spans = (7 * DAY, 365 * DAY) if self.unit == "days" else (DAY, WEEK)
            lengths = [
                span / self.duration for span in (spans if self.duration >= MINUTE else (MINUTE, HOUR))
            ]
        return tuple(int(length) for length in lengths if length > 1 and length == int(length))

    @property
    def season(self) -> int:
        """The steps that a seasonal naive forecast repeats."""
        market_days = self.unit == "days" and len(self.weekdays) == 5
        if market_days or self.duration < MINUTE or not self.cycles:
            return 1
        return self.cycles[0]

    def positions(self, stamps: Any) -> Ints:
        """The number of the step in which each stamp falls."""
        index = pd.Index(stamps, copy=False)
        ticks = to_ticks(index)
        if self.clock and getattr(index, "tz", None):
            ticks = ticks + self.clock.offsets(ticks)
        if self.months:
            months, day = split_months(ticks)
            within = np.searchsorted(self.days[1:], day, side="right")
            return (months + self.lead) // self.months * len(self.days) + within
        origin = self.offset - self.lead
        if not self._has_breaks:
            return (ticks - origin) // self.duration
        weeks, since_monday = np.divmod(ticks - (origin + FIRST_MONDAY), WEEK)
        slots = self._weekly_slots()
        return weeks * len(slots) + np.searchsorted(slots, since_monday, side="right") - 1

    def ticks(self, positions: Any) -> Ints:
        """The stamps of these steps as plain numbers: microseconds on the grid's clock, or rows."""
        positions = np.asarray(positions, dtype=np.int64)
        if self.months:
            periods, within = np.divmod(positions, len(self.days))
            months = (periods * self.months + self.month).astype("M8[M]")
            days = months.astype("M8[D]") + (np.array(self.days)[within] - 1)
            days = np.minimum(days, (months + 1).astype("M8[D]") - 1)
            if self.weekdays:
                days = np.busday_offset(days, 0, roll="modifiedfollowing")
            return days.view(np.int64) * DAY + self.offset
        if not self._has_breaks:
            return positions * self.duration + self.offset
        slots = self._weekly_slots()
        weeks, slot = np.divmod(positions, len(slots))
        return FIRST_MONDAY + weeks * WEEK + slots[slot] + self.offset

    def stamps(self, positions: Any) -> pd.Index:
        """The inverse of `positions`, for any step before, in or after the data."""
        ticks = self.ticks(positions)
        if not self.dated:
            return pd.Index(ticks)
        return self._shown(np.maximum(*self.clock.passes(ticks)) if self.clock else ticks)

    def local_stamps(self, positions: Any) -> pd.DatetimeIndex:
        """What the clock on the wall shows at these steps, with no zone: for holidays and cycles."""
        if self.zone and self.changes:
            return pd.DatetimeIndex(self.stamps(positions)).tz_localize(None)
        return pd.DatetimeIndex(self.ticks(positions).view("M8[us]"))

    def starts(self, positions: Ints) -> Ints:
        """The tick at which each step begins, wherever in it its stamp lies."""
        if not self.months:
            return self.ticks(positions) - self.lead
        return (positions * self.months - self.lead).astype("M8[M]").astype("M8[us]").view(np.int64)

    def skipped(self, positions: Any) -> NDArray[np.bool_]:
        """Whether each step is one that never happens, as the clock jumps over it."""
        if not (self.clock and self.within_hours):
            return np.zeros(np.shape(positions), bool)
        return np.greater(*self.clock.passes(self.ticks(np.ravel(positions)))).reshape(np.shape(positions))

    def ahead(self, firsts: Any, horizon: int) -> tuple[Ints, pd.Index]:
        """The `horizon` steps that really pass from each of the positions `firsts` on.

        Returns which of the grid's next `horizon` steps stands for each, `[firsts, horizon]`, and their
        stamps, flat. A skipped hour pushes the last ones past the horizon: they repeat the day before.
        """
        firsts, steps = np.asarray(firsts, np.int64), np.arange(horizon)
        if not (self.clock and self.within_hours):
            return np.tile(steps, (len(firsts), 1)), self.stamps((firsts[:, None] + steps).ravel())
        origins, which = np.unique(firsts, return_inverse=True)
        spare = np.arange(horizon + 2 * HOUR // self.duration)  # no clock jumps further than two hours
        steps, instants = self.clock.in_passing(self.ticks(origins[:, None] + spare), horizon)
        day = len(self.times) or DAY // self.duration
        steps = np.where(steps < horizon, steps, steps - day if horizon >= day else horizon - 1)
        return steps[which], self._shown(instants[which].ravel())

    @property
    def within_hours(self) -> bool:
        """Whether an hour holds whole steps, so that a change of the clock skips or repeats some."""
        return self.dated and HOUR % self.duration == 0

    def _shown(self, ticks: Ints) -> pd.DatetimeIndex:
        stamps = pd.DatetimeIndex(ticks.view("M8[us]"), tz="UTC" if self.utc or self.zone else None)
        return stamps.tz_convert(self.zone) if self.zone else stamps

    def __str__(self) -> str:
        if not self.dated:
            return (
                "row numbers" if self.units_per_step == 1 else f"numbered in steps of {self.units_per_step}"
            )
        if self.unit == "days" and self.weekdays == WORKWEEK:
            return "business-daily"
        words = f"every {self.units_per_step} {self.unit}"
        if self.units_per_step == 1:
            words = ADVERBS.get(self.unit, f"every {self.unit[:-1]}")
        if len(self.days) > 1:
            words = f"on days {', '.join(map(str, self.days))} of each month"
        if 0 < len(self.times) * self.duration < DAY:
            first, last = (
                f"{time // 3600:02}:{time // 60 % 60:02}" for time in (self.times[0], self.times[-1])
            )
            words += f" from {first} to {last}"
        if self.weekdays and not self.months:
            words += " on " + ", ".join(calendar.day_abbr[day] for day in self.weekdays)
        return words

    @property
    def _has_breaks(self) -> bool:
        return bool(self.weekdays or self.times)

    def _weekly_slots(self) -> Ints:
        days, times = np.array(self.weekdays or range(7)), np.array(self.times or (0,))
        return (days[:, None] * DAY + times * SECOND).ravel()


ROWS = Frequency("rows")


def to_ticks(stamps: Any) -> Ints:
    """Stamps as microseconds since 1970 (in UTC if they have a zone); row numbers as they are."""
    index = pd.Index(stamps, copy=False)
    if index.dtype.kind in "iu":
        return index.to_numpy(np.int64)
    moments = pd.DatetimeIndex(index)
    return (moments if moments.tz is None else moments.tz_convert(None)).to_numpy("M8[us]").view(np.int64)


def split_months(ticks: Ints) -> tuple[Ints, Ints]:
    """Each stamp's month since 1970 and its day of the month, with 31 for any month's last day."""
    days = (ticks // DAY).view("M8[D]")
    months = days.astype("M8[M]")
    day = np.where((days + 1).astype("M8[M]") > months, 31, (days - months).astype(np.int64) + 1)
    return months.view(np.int64), day


def every(duration: int, offset: int = 0) -> Frequency:
    """Steps of a fixed number of microseconds, in the largest unit that divides them."""
    unit = next(name for name, length in DURATIONS.items() if duration % length == 0)
    return Frequency(unit, duration // DURATIONS[unit], offset)


def every_months(months: int, **anchor: Any) -> Frequency:
    unit = next(name for name, length in MONTHS.items() if months % length == 0)
    return Frequency(unit, months // MONTHS[unit], **anchor)
