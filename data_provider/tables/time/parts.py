"""Finds a time that is split over columns: year, month and day; year and week; a date and an hour."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import WEEK, Frequency
from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Column, Table, without
from ssmcast.data_provider.tables.time import roles
from ssmcast.data_provider.tables.time.roles import by_role, holds, variety
from ssmcast.data_provider.tables.time.spellings import parse_day

Calendar = dict[str, Column]  # the columns that spell a date together, by role; empty if there are none
# The ways to split a date, the most exact first.
_CALENDARS = (("month", "day"), ("yearday",), ("week",), ("month",), ("quarter",))
# By how many different cells a column has. One may be a total.
_PARTS_OF_A_YEAR = {4: "quarter", 5: "quarter", 12: "month", 13: "month", 52: "week", 53: "week"}
_YEAR = re.compile(r"(19|20)\d\d")
_ANY_PERIOD = vocabulary.PERIOD | vocabulary.DATE | vocabulary.NAME_FILLER | {"column", "row", "labels"}


def find_calendar_parts(table: Table, likeliest: Table, undated: bool) -> Table:
    """By their names; else around years: those of the `likeliest` time, or any in an `undated` table."""
    named = _calendar(found := by_role(table))
    if named and "quarter" not in named:
        return list(named.values())
    others = (c for c in table if undated and (c == found.get("year") or _runs_through_years(c)))
    around = (_around(year, table, partial(_counts_through, year)) for year in chain(likeliest, others))
    return list(next(filter(None, around), named).values())


def calendar_roles(time: Table, run: Frequency | None) -> Calendar:
    """Among the columns of the time. A `run` knows what a few newer rows cannot show."""

    def part(column: Column) -> str:
        if run:
            return "week" if run.duration == WEEK else "quarter" if run.months == 3 else "month"
        return _counts_through(time[0], column) or "month"

    return _calendar(by_role(time)) or (_around(time[0], time, part) if time[1:] else {})


def _around(year: Column, table: Table, part: Callable[[Column], str]) -> Calendar:
    """The columns that are named like the year's; else those that `part` gives a role."""
    if not holds(year, "year"):
        return {}
    others, place = without(table, [year]), table.index(year)
    kin = by_role(others, year.words - vocabulary.YEAR) | {"year": year}
    if (named := _calendar(kin)) and "quarter" not in named:
        return named
    near = table[max(0, place - 1) : place + 2]
    beside = (c for c in others[::-1] if not c.numeric or c in near or c.words & vocabulary.PERIOD)
    return _calendar({role: c for c in beside if (role := part(c)) and holds(c, role)} | kin)


def _calendar(found: dict[str, Column]) -> Calendar:
    parts = next((parts for parts in _CALENDARS if {"year", *parts} <= set(found)), None)
    return {role: found[role] for role in ("year", *parts)} if parts else {}


def _runs_through_years(column: Column) -> bool:
    """Each of them in several rows, as against amounts of about 2,000."""
    if not any(map(_YEAR.fullmatch, column.glimpse)) or not all(map(_YEAR.fullmatch, roles.entries(column))):
        return False
    years = pd.Series(roles.part_of(column, "year")).dropna()
    return 1 < years.nunique() == years.max() - years.min() + 1 <= len(column.rows) / 3


def _counts_through(year: Column, column: Column) -> str:
    """The part of a year that a column shows by having them all."""
    role = _PARTS_OF_A_YEAR.get(variety([column]), "")
    if not role or not holds(column, role, share=0.8):
        return ""
    if role == "month" and not {"13", "P13"}.isdisjoint(column.spelled[1]):
        return ""  # periods of four weeks
    # Grades also go from 1 to 12, and quartiles from Q1 to Q4: their name must not say otherwise.
    spelled = re.fullmatch(r"(?i)\D+|(qtr|quarter|kw|week).*", column.sample[0])
    fitting = column.words <= _ANY_PERIOD | year.words and variety([year]) > 1
    return role if spelled or fitting or roles.is_called(column, role) else ""


def find_day_part(table: Table, date: Table) -> Table:
    """The column that gives the day to months: to 2024-01, or to a year and a month."""
    written = len(date) == 1 and all(parse_day(text).months == 1 for text in date[0].glimpse)
    if not written and len(date) != 2:
        return []
    others, beside = without(table, date), _next_to(date[-1], table)
    day = [c for c in others if "day" in roles.roles_of(c) or (c in beside and roles.is_called(c, "day"))][:1]
    monthly = day and (written or holds(date[1], "month"))
    return day if monthly and variety(date + day) > 2 * variety(date) else []


def find_clock_parts(table: Table, date: Table) -> Table:
    """The columns that add a time of day to a date. One time a day is a measurement: sunrise, say."""
    if roles.has_clock(date[-1]):
        return []
    others, beside = without(table, date), _next_to(date[-1], table)
    named = (c for c in others if (c.words & vocabulary.CLOCK or c in beside) and roles.is_clock(c))
    clock = next(chain(named, (c for c in without(beside, date) if roles.is_called(c, "hour"))), None)
    if not clock or roles.is_year_alone(date):
        return []
    found, parts = by_role(others), [clock]
    if clock == found.get("hour") and "minute" in found and ":" not in "".join(clock.sample):
        parts += [found[role] for role in ("minute", "second") if role in found]
    else:
        parts += filter(roles.is_half_of_day, _next_to(clock, table))
    one_a_day = len(clock.rows) > 2 and variety(date + parts) <= 1.2 * variety(date)
    return [] if one_a_day or _is_duration(clock) else parts


def _next_to(column: Column, table: Table) -> Table:
    """The column on its right, if there is one."""
    return table[table.index(column) + 1 :][:1]


def _is_duration(column: Column) -> bool:
    """Numbers under 'Time' that go back and forth are how long something took."""
    moves = np.diff(roles.part_of(replace(column, cells=column.cells[:1000]), "clock"))
    moves = np.sign(moves[np.abs(moves) > 0])
    return len(moves) > 20 and abs(moves.mean()) < 0.3 and "hour" not in roles.roles_of(column)
