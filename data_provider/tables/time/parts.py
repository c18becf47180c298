"""Time split over columns: year, month and day; year and week; a date and an hour."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from ssmcast.data_provider.frequency import DAY, HOUR, MINUTE, SECOND
from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Column, Floats, Table, filled, without
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.time import spellings
from ssmcast.data_provider.tables.time.dates import NO_TIME, Times, month_start, read_clocks, whole_ticks
from ssmcast.data_provider.tables.time.months import in_english
from ssmcast.errors import InputError

# The ways to split a date, the most exact first.
_CALENDARS = (("month", "day"), ("yearday",), ("week",), ("month",), ("quarter",))


def variety(table: Table) -> int:
    """How many distinct rows these columns have."""
    cells = pa.table([column.cells for column in table], [column.name for column in table])
    return len(cells.group_by(list(range(len(table))), use_threads=False).aggregate([]))


def find_calendar_parts(table: Table, years: Table) -> Table:
    """By the columns' names, or else a column of the twelve months beside one that may hold `years`."""
    months = [column for column in table if years and not column.numeric and variety([column]) in (12, 13)]
    found = map(calendar_roles, [table, *([*years, month] for month in months)])
    return next((list(roles.values()) for roles in found if roles), [])


def calendar_roles(table: Table) -> dict[str, Column]:
    """The columns that spell a date together, by role; empty if there are none."""
    roles = _roles(table)
    if len(table) == 2 > len(roles) and not table[1].numeric:
        roles = {
            role: column
            for role, column in zip(("year", "month"), table, strict=True)
            if _holds(column, role)
        }
    parts = next((parts for parts in _CALENDARS if {"year", *parts} <= set(roles)), None)
    return {role: roles[role] for role in ("year", *parts)} if parts else {}


def find_day_part(table: Table, month: Column) -> Table:
    """The column that gives the day to one of months such as 2024-01."""
    day = [column for column in without(table, [month]) if is_day(column)][:1]
    monthly = day and all(spellings.parse_day(text).months == 1 for text in month.glimpse)
    return day if monthly and variety([month, *day]) > 2 * variety([month]) else []


def find_clock_parts(table: Table, date: Table) -> Table:
    """The columns that add a time of day to a date. One time a day is a measurement: sunrise, say."""
    others, beside = without(table, date), table[table.index(date[-1]) + 1 :][:1]
    clock = next((c for c in others if (c.words & vocabulary.CLOCK or c in beside) and is_clock(c)), None)
    if not clock or re.search(r"[1-9]\d?:|:0?[1-9]", " ".join(date[-1].sample)):
        return []
    roles, parts = _roles(others), [clock]
    if clock == roles.get("hour") and "minute" in roles and ":" not in "".join(clock.sample):
        parts += [roles[role] for role in ("minute", "second") if role in roles]
    one_a_day = len(clock.rows) > 2 and variety(date + parts) <= 1.2 * variety(date)
    return [] if one_a_day or _is_duration(clock) else parts


def _is_duration(column: Column) -> bool:
    """Numbers under 'Time' that go back and forth are how long something took."""
    moves = np.diff(_numbers([str(cell) for cell in column.cells[:1000].to_pylist()], "clock"))
    moves = np.sign(moves[np.abs(moves) > 0])
    return len(moves) > 20 and abs(moves.mean()) < 0.3 and not column.words & vocabulary.HOUR


def fineness(column: Column) -> tuple[bool, ...]:
    """Orders the parts of a time: a date, a day, a time of day, minutes, seconds."""
    roles = [role for role in _roles_by_name(column) if _holds(column, role)]
    return "second" in roles, "minute" in roles, is_clock(column), "day" in roles


def is_day(column: Column) -> bool:
    return "day" in _roles([column])


def is_clock(column: Column) -> bool:
    """Times of day, or whole numbers under a name such as 'Hour' or 'Period'."""
    words = column.words - vocabulary.NAME_FILLER
    named = words - {"day"} and words <= vocabulary.CLOCK | {"day", "of"}
    times = sum(map(spellings.is_time_of_day, column.sample))
    return 2 * times > len(column.sample) or bool(named and _holds(column, "clock", share=0.7))


def read_calendar(roles: dict[str, Column]) -> Times:
    part, (*larger, last) = {role: _part(column, role) for role, column in roles.items()}, roles
    for role in larger:  # merged cells leave the year blank after its first row
        part[role] = np.where(filled(roles[role].text), part[role], pd.Series(part[role]).ffill())
    century = np.select([part["year"] < spellings.CENTURY_PIVOT, part["year"] < 100], [2000, 1900])
    month = part["month"] - 1 if "month" in part else 3 * part.get("quarter", 1) - 3
    starts = month_start(part["year"] + century, month)
    if last == "week":
        return starts.plus(whole_ticks(spellings.into_year(starts.ticks, part[last])))
    return add_day(starts, roles[last], last) if last in ("day", "yearday") else starts


def add_day(starts: Times, column: Column, role: str = "day") -> Times:
    """To the starts of months, or of years if the role is 'yearday'. 30 February is no time."""
    since = whole_ticks((_part(column, role) - 1) * DAY)
    ends = starts.ticks.view("M8[us]").astype("M8[M]") + (1 if role == "day" else 12)
    return starts.plus(np.where((starts.ticks + since).view("M8[us]") < ends, since, NO_TIME))


def add_clock(days: Times, parts: Table, reading: Reading) -> Times:
    if not days.dated or not is_clock(parts[0]) or len(parts) > 3:
        raise InputError(
            f"{quote(parts)} cannot be joined to a date. --time takes a date and a time of day, "
            "or columns named like year, month, day, week, quarter, hour and minute."
        )
    if any(spellings.parse_clock(text) for text in parts[0].sample if np.isnan(_number(text))):
        clocks = read_clocks(parts[0].text)
        return days.plus(clocks.ticks) if clocks.offsets is None else clocks.plus(days.ticks)
    clock = _counted_clock(parts[0], days, reading)
    for column, role, unit in zip(parts[1:], ("minute", "second"), (MINUTE, SECOND), strict=False):
        clock = clock + _part(column, role) * unit
    return days.plus(whole_ticks(clock))


def _counted_clock(column: Column, days: Times, reading: Reading) -> Floats:
    """Hours, where 24 is the next midnight; 930 for 09:30; or the day's half hours, counted from 1."""
    numbers = np.where(days.ticks == NO_TIME, np.nan, _part(column, "clock"))  # a total has no say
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


def _roles(table: Table) -> dict[str, Column]:
    """Each part's first column. 'mm' is the month until that is taken, and then the minute."""
    roles: dict[str, Column] = {}
    for column in table:
        free = [role for role in _roles_by_name(column) if role not in roles and _holds(column, role)]
        roles |= dict.fromkeys(free[:1], column)
    return roles


def _roles_by_name(column: Column) -> list[str]:
    words = [word for word in vocabulary.name_words(column.name) if word not in vocabulary.NAME_FILLER]
    words = words[words.index("date") + 1 :] if "date" in words[:-1] else words  # arrival_date_year
    words = words[:1] if words[1:2] == ["of"] and words[-1] == "date" else words  # Year of Order Date
    if words == ["day", "of", "year"]:
        return ["yearday"]
    if words and set(words) <= vocabulary.PERIOD | {"column"}:  # M01, Q1 or Jan say themselves what they are
        first = vocabulary.fold("".join(in_english(column.sample, bare=True, search=False)[:1])).rstrip(".")
        letter = "m" if first in vocabulary.MONTHS else first.rstrip("0123456789")
        return {"m": ["month"], "q": ["quarter"], "w": ["week"]}.get(letter, [])
    named = words and words[1:] in ([], ["of", "year"], ["of", "month"], ["of", "day"])
    return [role for role, (*_, names) in vocabulary.PARTS.items() if words[0] in names] if named else []


def _holds(column: Column, role: str, share: float = 0.6) -> bool:
    numbers = _numbers(column.sample, role)
    fitting = (numbers < 100) | (numbers >= 1500) if role == "year" else ~np.isnan(numbers)
    return bool(fitting.sum() > share * len(numbers))


def _part(column: Column, role: str) -> Floats:
    codes, texts = column.spelled
    return _numbers([text.strip() for text in texts], role)[codes]


def _numbers(texts: list[str], role: str) -> Floats:
    """NaN for what that part of a time cannot be."""
    numbers = np.array(list(map(_number, in_english(texts, bare=True) if role == "month" else texts)), float)
    low, high, _ = vocabulary.PARTS[role]
    return np.where((low <= numbers) & (numbers <= high), numbers, np.nan)


def _number(text: str) -> float:
    """7 from 7, 07, 7.0, M07, Week 7 or July."""
    word = vocabulary.fold(text).rstrip(".")
    digits = re.fullmatch(r"(?:[mqwh]|he|fy|kw|wk|qtr|week)? ?([0-9]{1,6})(?:\.0*)?", word)
    return float(digits[1]) if digits else vocabulary.MONTHS.get(word, np.nan)
