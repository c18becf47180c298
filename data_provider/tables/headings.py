"""Column names that stand for times: dates, months, times of day, or numbers such as Q1 and d_17."""

import re
from collections import defaultdict
from itertools import compress

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Column, Table, without
from ssmcast.data_provider.tables.time.months import in_english
from ssmcast.data_provider.tables.time.roles import has_clock, is_year_alone, variety
from ssmcast.data_provider.tables.time.spellings import is_date, is_time_of_day, parse_day

Headings = dict[Column, str]  # the time that each column's name spells
# The words before a number that make it a part of a year or of a day, and how many such parts there are.
_OF_A_YEAR = {
    **dict.fromkeys(vocabulary.QUARTER | {"q"}, (4,)),
    **dict.fromkeys(vocabulary.MONTH | {"", "m", "p"}, (12,)),
    **dict.fromkeys(vocabulary.WEEK | {"w"}, (52, 53)),
}
_OF_A_DAY = {**dict.fromkeys(vocabulary.HOUR | {"sp"}, (24, 25, 48, 50)), "h": (24,)}
_NO_QUANTITY = vocabulary.KEY | vocabulary.TOTAL
_COUNTER = {"t", "step", "index"}
_STEPS = {"d", "day", "week", "wk", "month", "period", "step"}


def time_headings(table: Table, time: Table, asked: bool, typed: bool) -> tuple[str, Headings]:
    """What such names stand for, and the columns. `time` is what spells a date down the rows, if anything."""
    names = [column.name for column in table]
    dates = list(compress(table, map(is_date, in_english(names, search=not time))))
    # Beside a column of dates or among other numbers, names like 2001 and 2002 are shops.
    numerals = all(column.name.isdigit() or parse_day(column.name).months == 12 for column in dates)
    numbered = numerals and (time or sum(map(str.isdigit, names)) > len(dates))
    if len(dates) >= (1 if asked else 3 if time or table[0].words & _COUNTER else 2) and not numbered:
        return _dated({column: column.name for column in dates})
    if not time:
        return _whole_times(table, asked) if asked or table[0].holds_names else ("", {})
    if len(names) <= 4:  # too few for a date and the parts of a year or a day
        return "", {}
    yearly = is_year_alone(time)
    english = in_english(names, bare=True, search=len(names) > 12) if yearly else names
    months = list(compress(table, (name.lower().rstrip(".") in vocabulary.MONTHS for name in english)))
    for label, found in ("month", months), ("time", list(compress(table, map(is_time_of_day, names)))):
        if len(found) >= 6:
            return label, {column: column.name for column in found}
    return "period", _numbered_parts(table, time, yearly, asked, typed)


def _numbered_parts(table: Table, time: Table, yearly: bool, asked: bool, typed: bool) -> Headings:
    """Q1 to Q4 beside years, H1 to H24 beside days."""
    stem, found = _numbered_alike(table)
    if not found or has_clock(time[-1]) or not all(map(str.isdecimal, found.values())):
        return {}
    if yearly:
        whole = len(found) in _OF_A_YEAR.get(stem, ()) and bool(stem or not typed)
    else:  # beside a quantity they may be its lags
        rest = (c for c in without(table, [*found, *time]) if not c.words & _NO_QUANTITY)
        whole = len(found) in _OF_A_DAY.get(stem, ()) and not any(column.numeric for column in rest)
    return found if asked or (whole and min(map(int, found.values())) <= 1) else {}


def _whole_times(table: Table, asked: bool) -> tuple[str, Headings]:
    """Dates behind a word, as in X2010; steps, as in d_17; or a spreadsheet's serial days."""
    stem, found = _numbered_alike(table)
    enough = len(found) > 3 or (found and (asked or variety(table[:1]) == len(table[0].rows)))
    if enough and all(map(is_date, found.values())):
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
