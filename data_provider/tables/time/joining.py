"""The time that several columns spell together."""

import numpy as np
import pyarrow.compute as pc

from ssmcast.data_provider.frequency import DAY, HOUR, MINUTE, SECOND
from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Column, Floats, Table, without
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.time import serials, spellings
from ssmcast.data_provider.tables.time.dates import (
    NO_TIME,
    Times,
    month_start,
    read_clocks,
    read_dates,
    whole_ticks,
)
from ssmcast.data_provider.tables.time.parts import calendar_roles
from ssmcast.data_provider.tables.time.roles import holds, is_clock, is_half_of_day, number, part_of, roles_of
from ssmcast.errors import InputError


def read_time(time: Table, reading: Reading) -> Times:
    calendar = calendar_roles(time, reading.frequency)
    rest = without(time, calendar.values())
    rest = sorted(rest, key=_fineness) if rest[1:] else rest
    days = _read_calendar(calendar) if calendar else _read_column(rest.pop(0), reading)
    after_month = [*calendar][-1:] == ["month"] and rest and not rest[0].words & vocabulary.HOUR
    if rest and days.dated and ("day" in roles_of(rest[0]) or (after_month and holds(rest[0], "day"))):
        days = _add_day(days, rest.pop(0))
    return _with_late_midnights(_add_clock(days, rest, reading) if rest else days, reading)


def _with_late_midnights(times: Times, reading: Reading) -> Times:
    """Intervals that are stamped with their end close the day with 00:00, which is meant as 24:00."""
    if not times.dated:
        return times
    ticks = times.ticks[:5000]
    ticks = ticks[np.r_[True, ticks[1:] != ticks[:-1]]]
    before, at = ticks[:-1], ticks[1:]
    late = (at % DAY == 0) & (before > at + DAY // 2) & (before < at + DAY)
    # The next series of a single day begins so too, but then the next day does not follow.
    closing = 2 * np.sum(late[:-1] & (at[1:] > at[:-1] + DAY)) > np.sum(at % DAY == 0)
    if not (closing or (late[-1:].any() and ticks[0] % DAY and len(times.ticks) < 5000)):
        return times
    reading.note("Each day's rows end with 00:00, which is read as the next midnight.")
    return times.plus(DAY * (times.ticks % DAY == 0))


def _read_column(column: Column, reading: Reading) -> Times:
    if not column.numeric or "%" in (reading.options.date_format or ""):
        return read_dates(column, reading)
    times = serials.read(column, reading)
    # In a row or two, the likes of 10.2024 pass for numbers.
    expected = not times.dated and reading.frequency and reading.frequency.dated
    return read_dates(column, reading) if expected and any(map(spellings.is_date, column.glimpse)) else times


def _fineness(column: Column) -> tuple[bool, ...]:
    """Orders the parts of a time: a date, a day, a time of day, minutes, seconds, AM or PM."""
    roles = roles_of(column)
    return is_half_of_day(column), "second" in roles, "minute" in roles, is_clock(column), "day" in roles


def _read_calendar(roles: dict[str, Column]) -> Times:
    part, (*_, last) = {role: part_of(column, role) for role, column in roles.items()}, roles
    if "month" in part:
        _refuse_fiscal_years(part["year"], part["month"], roles["year"])
    century = np.select([part["year"] < spellings.CENTURY_PIVOT, part["year"] < 100], [2000, 1900])
    month = part["month"] - 1 if "month" in part else 3 * part.get("quarter", 1) - 3
    starts = month_start(part["year"] + century, month)
    if last == "week":
        return starts.plus(whole_ticks(spellings.into_year(starts.ticks, part[last])))
    return _add_day(starts, roles[last], last) if last in ("day", "yearday") else starts


def _refuse_fiscal_years(years: Floats, months: Floats, column: Column) -> None:
    """FY2024 begins in 2023 in one country, and in 2024 in another."""
    months = months[(years == years[len(years) // 2]) & (months > 0)]
    for run in (months, months[::-1]):
        if set(np.diff(run)) - {0} == {1, -11} and run[-1] < run[0]:
            first, last = (vocabulary.MONTH_NAMES[int(month) - 1].title() for month in run[[0, -1]])
            raise InputError(
                f"The months run from {first} to {last}, so each {quote(column)} holds parts of two years. "
                "Give each month its calendar year, or write it like 2024-01."
            )


def _add_day(starts: Times, column: Column, role: str = "day") -> Times:
    """To the starts of months, or of years if the role is 'yearday'. 30 February is no time."""
    since = whole_ticks((part_of(column, role) - 1) * DAY)
    ends = starts.ticks.view("M8[us]").astype("M8[M]") + (1 if role == "day" else 12)
    return starts.plus(np.where((starts.ticks + since).view("M8[us]") < ends, since, NO_TIME))


def _add_clock(days: Times, parts: Table, reading: Reading) -> Times:
    if not days.dated or not (is_clock(parts[0]) or holds(parts[0], "clock")) or len(parts) > 3:
        raise InputError(
            f"{quote(parts)} cannot be joined to a date. --time takes a date and a time of day, "
            "or columns named like year, month, day, week, quarter, hour and minute."
        )
    if is_half_of_day(parts[-1]):
        return days.plus(read_clocks(pc.binary_join_element_wise(*(c.text for c in parts), " ")).ticks)
    if any(spellings.parse_clock(text) for text in parts[0].sample if np.isnan(number(text))):
        clocks = read_clocks(parts[0].text)
        return days.plus(clocks.ticks) if clocks.offsets is None else clocks.plus(days.ticks)
    clock = _counted_clock(parts[0], days, reading)
    for column, role, unit in zip(parts[1:], ("minute", "second"), (MINUTE, SECOND), strict=False):
        clock = clock + part_of(column, role) * unit
    return days.plus(whole_ticks(clock))


def _counted_clock(column: Column, days: Times, reading: Reading) -> Floats:
    """Hours, where 24 is the next midnight; 930 for 09:30; or the day's half hours, counted from 1."""
    numbers = np.where(days.ticks == NO_TIME, np.nan, part_of(column, "clock"))  # a total has no say
    top = np.nanmax(numbers, initial=0)
    for slots in (48, 96, 288) if column.words & vocabulary.PERIOD else ():
        known = reading.frequency and reading.frequency.duration * slots == DAY
        if known or slots * 23 / 24 <= top <= slots * 25 / 24:
            return (numbers - np.nanmin(numbers, initial=1)) * (DAY / slots)
    if top <= 25:
        return numbers * HOUR
    hours, rest = np.divmod(numbers * (100 if top <= 2400 else 1), 10_000)
    minutes, seconds = np.divmod(rest, 100)
    return np.where(minutes < 60, hours * HOUR + minutes * MINUTE + seconds * SECOND, np.nan)
