"""Time split over columns: year, month and day; year and week; a date and an hour."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from ssmcast.data_provider.frequency import DAY, HOUR, MINUTE, SECOND, WEEK, Ints
from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Cells, Column, Floats, as_text, distinct, sample, text_column
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.time.dates import NO_TIME, Times, add, read_clocks, whole_ticks
from ssmcast.data_provider.tables.time.months import in_english
from ssmcast.data_provider.tables.time.spellings import (
    CENTURY_PIVOT,
    is_time_of_day,
    parse_clock,
    parse_day,
    week_start,
)
from ssmcast.data_provider.tables.values.numbers import holds_numbers
from ssmcast.errors import InputError

_RANGES = {
    "year": (0, 2500),
    "month": (1, 12),
    "day": (1, 31),
    "yearday": (1, 366),
    "quarter": (1, 4),
    "week": (0, 53),
    "hour": (0, 25),
    "minute": (0, 59),
    "second": (0, 60),
}
# The ways to split a date, the most exact first.
_CALENDARS = (("month", "day"), ("yearday",), ("week",), ("month",), ("quarter",))
_LAST_CLOCK = 240_000  # 24:00:00 as one number
_CLOCK_UNITS = {"hour": HOUR, "minute": MINUTE, "second": SECOND}


def find_calendar_parts(cells: Cells, years: list[tuple[str]]) -> tuple[str, ...]:
    """By the columns' names, or else a column of the twelve months beside one that may hold `years`."""
    texts = [name for name in cells.columns if years and not holds_numbers(cells, name)]
    pairs = ([*years[0], name] for name in texts if len(cells.coded(name)[1]) in (12, 13))
    found = (calendar_roles(cells, names) for names in chain([list(cells.columns)], pairs))
    return next((tuple(roles.values()) for roles in found if roles), ())


def calendar_roles(cells: Cells, names: Sequence[str]) -> dict[str, str]:
    """The columns among `names` that spell a date together, by role; empty if there are none."""
    roles = _roles(cells, names)
    if len(names) == 2 > len(roles) and not any(re.search(r"\d", t) for t in sample(cells.columns[names[1]])):
        unnamed = {"year": names[0], "month": names[1]}
        roles = {role: name for role, name in unnamed.items() if _holds(cells, name, role)}
    parts = next((parts for parts in _CALENDARS if {"year", *parts} <= set(roles)), None)
    return {role: roles[role] for role in ("year", *parts)} if parts else {}


def find_day_part(cells: Cells, month: str) -> tuple[str, ...]:
    """The column that gives the day to one of months such as 2024-01."""
    day = _roles(cells, [name for name in cells.columns if name != month]).get("day")
    if day is None or not all(parse_day(text).months == 1 for text in sample(cells.columns[month], 6)):
        return ()
    return (day,) if cells.variety([month, day]) > 2 * cells.variety([month]) else ()


def add_day(starts: Ints, column: Column, role: str = "day") -> Ints:
    """To the starts of months, or of years if the role is 'yearday'. 30 February is no time."""
    ticks = add(starts, whole_ticks((_numbers(column, *_RANGES[role]) - 1) * DAY))
    ends = starts.view("M8[us]").astype("M8[M]") + (1 if role == "day" else 12)
    return np.where(ticks.view("M8[us]") < ends, ticks, NO_TIME)


def is_day(cells: Cells, name: str) -> bool:
    return "day" in _roles(cells, [name])


def find_clock_parts(cells: Cells, date: tuple[str, ...]) -> tuple[str, ...]:
    """The columns that add a time of day to a date. One time a day is a measurement: sunrise, say."""
    others = [name for name in cells.columns if name not in date]
    beside = list(cells.columns).index(date[-1]) + 1
    clocks = [
        name
        for name in others
        if (vocabulary.is_named(name, vocabulary.CLOCK) or name in list(cells.columns)[beside : beside + 1])
        and is_clock(cells, name)
    ]
    if not clocks or any(re.search(r"[1-9]\d?:|:0?[1-9]", text) for text in sample(cells.columns[date[-1]])):
        return ()
    roles, parts = _roles(cells, others), tuple(clocks[:1])
    if clocks[0] == roles.get("hour") and not any(":" in text for text in sample(cells.columns[clocks[0]])):
        parts += tuple(roles[role] for role in ("minute", "second") if role in roles and "minute" in roles)
    one_a_day = len(cells.rows) > 2 and cells.variety([*date, *parts]) <= 1.2 * cells.variety(date)
    return () if one_a_day or _is_duration(cells, clocks[0]) else parts


def _is_duration(cells: Cells, name: str) -> bool:
    """Numbers under 'Time' that go back and forth are how long something took."""
    moves = np.diff(_numbers(cells.columns[name][:1000], 0, _LAST_CLOCK))
    moves = np.sign(moves[np.abs(moves) > 0])
    to_and_fro = len(moves) > 20 and abs(moves.mean()) < 0.3
    return to_and_fro and not vocabulary.is_named(name, vocabulary.PARTS["hour"])


def names_a_part(name: str) -> bool:
    words = set(vocabulary.name_words(name)) - vocabulary.NAME_FILLER
    return bool(words) and words <= vocabulary.CLOCK.union(*vocabulary.PARTS.values())


def is_clock(cells: Cells, name: str) -> bool:
    """Times of day, or whole numbers under a name such as 'Hour' or 'Period'."""
    texts = sample(cells.columns[name])
    if 2 * sum(map(is_time_of_day, texts)) > len(texts):
        return True
    words = set(vocabulary.name_words(name)) - vocabulary.NAME_FILLER
    named = bool(words) and words <= vocabulary.CLOCK | {"day", "of"} and words != {"day"}
    return named and sum(0 <= _number(text) <= _LAST_CLOCK for text in texts) > 0.7 * len(texts)


def read_calendar(cells: Cells, roles: dict[str, str]) -> Times:
    part = {role: _numbers(cells.columns[name], *_RANGES[role]) for role, name in roles.items()}
    for role in list(roles)[:-1]:  # merged cells leave the year blank after its first row
        blank = as_text(cells.columns[roles[role]]).is_null().to_numpy()
        part[role] = np.where(blank, pd.Series(part[role]).ffill(), part[role])
    year = part["year"] + np.select([part["year"] < CENTURY_PIVOT, part["year"] < 100], [2000, 1900])
    month = part["month"] - 1 if "month" in part else 3 * part.get("quarter", 1) - 3
    ticks = whole_ticks((year - 1970) * 12 + month).view("M8[M]").astype("M8[us]").view(np.int64)
    last = list(roles)[-1]
    if last == "week":
        ticks = add(np.where(ticks == NO_TIME, ticks, week_start(ticks, 0)), whole_ticks(part[last] * WEEK))
    return Times(add_day(ticks, cells.columns[roles[last]], last) if last in ("day", "yearday") else ticks)


def add_clock(days: Times, cells: Cells, names: list[str], reading: Reading) -> Times:
    if not days.dated or not is_clock(cells, names[0]) or len(names) > len(_CLOCK_UNITS):
        raise InputError(
            f"{quote(names)} cannot be joined to a date. --time takes a date and a time of day, "
            "or columns named like year, month, day, week, quarter, hour and minute."
        )
    column = cells.columns[names[0]]
    if any(parse_clock(text) for text in sample(column) if np.isnan(_number(text))):
        clocks = read_clocks(as_text(column))
        offsets = days.offsets if clocks.offsets is None else clocks.offsets
        return Times(add(days.ticks, clocks.ticks), offsets)
    clock = _counted_clock(_numbers(column, 0, _LAST_CLOCK), names[0], reading)
    for name, role in zip(names[1:], ("minute", "second"), strict=False):
        clock = clock + _numbers(cells.columns[name], *_RANGES[role]) * _CLOCK_UNITS[role]
    return replace(days, ticks=add(days.ticks, whole_ticks(clock)))


def _counted_clock(numbers: Floats, name: str, reading: Reading) -> Floats:
    """Hours, where 24 is the next midnight; 930 for 09:30; or the day's half hours, counted from 1."""
    top = np.nanmax(numbers, initial=0)
    if vocabulary.is_named(name, vocabulary.PERIOD):
        for slots in (48, 96, 288):
            known = reading.frequency is not None and reading.frequency.duration * slots == DAY
            if known or slots * 23 / 24 <= top <= slots * 25 / 24:
                return (numbers - np.nanmin(numbers, initial=1)) * (DAY / slots)
    if top <= 25:
        return numbers * HOUR
    hours, rest = np.divmod(numbers * (100 if top <= 2400 else 1), 10_000)
    minutes, seconds = np.divmod(rest, 100)
    return np.where(minutes < 60, hours * HOUR + minutes * MINUTE + seconds * SECOND, np.nan)


def _roles(cells: Cells, names: Sequence[str]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for name in names:
        for role in _roles_by_name(name, cells.columns[name]):
            if role not in roles and _holds(cells, name, role):
                roles[role] = name
                break
    return roles


def _holds(cells: Cells, name: str, role: str) -> bool:
    numbers = _numbers(text_column(sample(cells.columns[name], 25)), *_RANGES[role])
    fitting = (numbers < 100) | (numbers >= 1500) if role == "year" else ~np.isnan(numbers)
    return bool(fitting.sum() > 0.6 * len(numbers))


def _roles_by_name(name: str, column: Column) -> list[str]:
    words = [word for word in vocabulary.name_words(name) if word not in vocabulary.NAME_FILLER]
    words = words[words.index("date") + 1 :] if "date" in words else words  # arrival_date_year
    if words == ["day", "of", "year"]:
        return ["yearday"]
    if words and set(words) <= vocabulary.PERIOD | {"column"}:  # M01, Q1 or Jan say themselves what they are
        first = vocabulary.fold("".join(in_english(sample(column), bare=True, search=False)[:1])).rstrip(".")
        letter = "m" if first in vocabulary.MONTHS else first.rstrip("0123456789")
        return {"m": ["month"], "q": ["quarter"], "w": ["week"]}.get(letter, [])
    if not words or words[1:] not in ([], ["of", "year"], ["of", "month"], ["of", "day"]):
        return []
    return [role for role, known in vocabulary.PARTS.items() if words[0] in known]


def _number(text: str) -> float:
    """7 from 7, 07, 7.0, M07, Week 7 or July."""
    word = vocabulary.fold(text).rstrip(".")
    digits = re.fullmatch(r"(?:[mqwh]|he|fy|kw|wk|qtr|week)? ?([0-9]{1,6})(?:\.0*)?", word)
    return float(digits[1]) if digits else vocabulary.MONTHS.get(word, np.nan)


def _numbers(column: Column, low: int, high: int) -> Floats:
    codes, texts = distinct(column.cast(pa.string()))
    words = [(text or "").strip() for text in texts]
    numbers = np.array(list(map(_number, in_english(words, bare=True) if high == 12 else words)), np.float64)
    return np.where((low <= numbers) & (numbers <= high), numbers, np.nan)[codes]
