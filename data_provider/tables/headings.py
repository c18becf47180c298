"""Column names that stand for times: dates, months, times of day, or numbers such as Q1 and d_17."""

import re
from collections import defaultdict
from itertools import compress

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Column, Table
from ssmcast.data_provider.tables.time.months import in_english
from ssmcast.data_provider.tables.time.roles import has_clock, holds
from ssmcast.data_provider.tables.time.spellings import is_date, is_time_of_day

Headings = dict[Column, str]  # the time that each column's name spells
# The words before a number that make it a part of a year or of a day, and how many such parts there are.
_OF_A_YEAR = {
    **dict.fromkeys(vocabulary.QUARTER | {"q"}, (4,)),
    **dict.fromkeys(vocabulary.MONTH | {"", "m", "p"}, (12,)),
    **dict.fromkeys(vocabulary.WEEK | {"w"}, (52, 53)),
}
_OF_A_DAY = dict.fromkeys(vocabulary.CLOCK | {"", "h", "p", "sp"}, (24, 25, 48, 50, 96))
_STEPS = {"d", "day", "week", "wk", "month", "period", "step"}


def time_headings(table: Table, time: Table, asked: bool, typed: bool) -> tuple[str, Headings]:
    """What such names stand for, and the columns. `time` is what spells a date down the rows, if anything."""
    names = [column.name for column in table]
    dates = list(compress(table, map(is_date, in_english(names, search=not time))))
    # Beside a column of dates or among other numbers, names like 2001 and 2002 are shops.
    numbered = all(c.name.isdigit() for c in dates) and (time or sum(map(str.isdigit, names)) > len(dates))
    if len(dates) >= (1 if asked else 3 if time else 2) and not numbered:
        return _dated({column: column.name for column in dates})
    if not time:
        return _whole_times(table, asked) if asked or not table[0].numeric else ("", {})
    yearly = len(names) > 4 and holds(time[0], "year") and len(time) == 1
    english = in_english(names, bare=True, search=len(names) > 12) if yearly else names
    months = list(compress(table, (name.lower().rstrip(".") in vocabulary.MONTHS for name in english)))
    for label, found in ("month", months), ("time", list(compress(table, map(is_time_of_day, names)))):
        if len(found) >= 6:
            return label, {column: column.name for column in found}
    stem, numbers = _numbered_alike(table) if len(names) > 4 and not has_clock(time[-1]) else ("", {})
    whole = len(numbers) in (_OF_A_YEAR if yearly else _OF_A_DAY).get(stem, ()) and (stem or not typed)
    if not all(map(str.isdecimal, numbers.values())):
        return "", {}
    return "period", numbers if asked or (whole and min(map(int, numbers.values())) <= 1) else {}


def _whole_times(table: Table, asked: bool) -> tuple[str, Headings]:
    """Dates behind a word, as in X2010; steps, as in d_17; or a spreadsheet's serial days."""
    stem, found = _numbered_alike(table)
    if found and all(map(is_date, found.values())):
        return _dated(found)
    serial = not stem and all(re.fullmatch(r"[34]\d{4}", text) for text in found.values())
    plain = asked or (len(found) >= 12 and (stem in _STEPS or serial))
    return "period", found if plain and all(map(str.isdecimal, found.values())) else {}


def _dated(headings: Headings) -> tuple[str, Headings]:
    return "year" if all(len(text) == 4 for text in headings.values()) else "date", headings


def _numbered_alike(table: Table) -> tuple[str, Headings]:
    """The one run of names that differ only in a number, as X2010 and X2011 do; and the words they share."""
    runs: dict[tuple[str, str], Headings] = defaultdict(dict)
    for column in table:
        if (name := re.fullmatch(r"(\D*)(\d.*?)(\D*)", column.name)) and column.numeric:
            runs[name[1], name[3]][column] = name[2]
    long = [stem for stem, run in runs.items() if len(run) > 2]
    return (" ".join(vocabulary.name_words(" ".join(long[0]))), runs[long[0]]) if len(long) == 1 else ("", {})
