"""Which part of a time one column can be, by its name and its cells: a year, a month, an hour."""

import re
from collections.abc import Set

import numpy as np
import pyarrow as pa

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Column, Floats, Table
from ssmcast.data_provider.tables.time.months import in_english, is_word_for
from ssmcast.data_provider.tables.time.spellings import is_time_of_day

_NUMBER = re.compile(r"(?:[mqwhp]|he|fy|kw|wk|qtr|week)? ?([0-9]{1,6})(?:\.0*| utc| ?[-/] ?([0-9]{1,4}))?")


def by_role(table: Table, shared: Set[str] = frozenset()) -> dict[str, Column]:
    """Each part's first column. 'mm' is the month until that is taken, and then the minute."""
    roles: dict[str, Column] = {}
    for column in table:
        free = [role for role in roles_of(column, shared) if role not in roles]
        roles |= dict.fromkeys(free[:1], column)
    return roles


def roles_of(column: Column, shared: Set[str] = frozenset()) -> list[str]:
    """The `shared` words stand in the names of all parts, as in order_year and order_month."""
    idle = vocabulary.NAME_FILLER | shared if shared else vocabulary.NAME_FILLER
    words = [word for word in vocabulary.name_words(column.name) if word not in idle]
    words = words[words.index("date") + 1 :] if "date" in words[:-1] else words  # arrival_date_year
    words = words[:1] if words[1:2] == ["of"] and words[-1] == "date" else words  # Year of Order Date
    roles = []
    if (joined := "".join(words)) in ("dayofyear", "dayofmonth", "ofmonth"):  # the last from date_of_month
        roles = ["yearday" if joined == "dayofyear" else "day"]
    elif words and set(words) <= vocabulary.PERIOD | {"column"}:  # M01, Q1 or Jan say what they are
        first = vocabulary.fold("".join(in_english(column.sample, bare=True, search=False)[:1])).rstrip(".")
        letter = "m" if first in vocabulary.MONTHS else first.rstrip("0123456789")
        roles = [role for role in ("month", "quarter", "week") if role[0] == letter]
    elif words and words[1:] in ([], ["of", "year"], ["of", "month"], ["of", "day"]):
        roles = [role for role, (*_, names) in vocabulary.PARTS.items() if words[0] in names]
    return [role for role in roles if holds(column, role)]


def is_clock(column: Column) -> bool:
    """Times of day; or whole numbers under a name such as 'Hour' or 'Period', or that fill a day."""
    if 2 * sum(map(is_time_of_day, column.sample)) > len(column.sample):
        return True
    words = column.words - vocabulary.NAME_FILLER
    named = words - {"day"} and words <= vocabulary.CLOCK | {"day", "of"}
    hourly = words & vocabulary.HOUR or re.fullmatch(r"\d\d\s?-\s?\d\d", "".join(column.sample[:1]))
    return bool(named or (hourly and 24 <= variety([column]) <= 26)) and holds(column, "clock", share=0.7)


def is_half_of_day(column: Column) -> bool:
    return set() < set(map(str.lower, column.glimpse)) <= {"am", "pm"}


def is_year_alone(date: Table) -> bool:
    return len(date) == 1 and holds(date[0], "year")


def has_clock(date: Column) -> bool:
    return bool(re.search(r"[1-9]\d?:|:0?[1-9]", " ".join(date.sample)))


def variety(table: Table) -> int:
    """How many distinct rows these columns have."""
    cells = pa.table([column.cells for column in table], [column.name for column in table])
    return len(cells.group_by(list(range(len(table))), use_threads=False).aggregate([]))


def entries(column: Column) -> list[str]:
    """Its sample, less the subtotals."""
    return [text for text in column.sample if not vocabulary.is_named(text, vocabulary.TOTAL)]


def is_called(column: Column, role: str) -> bool:
    """Whether it counts one by one, under the word for that part in any language."""
    if column.words & vocabulary.KEY or not holds(column, role, share=0.8):
        return False
    moves = np.diff(_numbers(list(map(str, column.cells[:5000].unique().to_pylist())), role))
    return len(moves) > 2 and bool(np.mean(np.abs(moves) == 1) > 0.8) and is_word_for(role, column.name)


def holds(column: Column, role: str, share: float = 0.6) -> bool:
    numbers = _numbers(entries(column), role)
    fitting = (numbers < 100) | (numbers >= 1500) if role == "year" else ~np.isnan(numbers)
    return bool(fitting.sum() > share * len(numbers))


def part_of(column: Column, role: str) -> Floats:
    codes, texts = column.spelled
    return _numbers([text.strip() for text in texts], role)[codes]


def _numbers(texts: list[str], role: str) -> Floats:
    """NaN for what that part of a time cannot be."""
    if role == "day":  # a pivot table's 7-Jan
        texts = [re.sub(rf"(?i)[-. ]+({vocabulary.ANY_MONTH})$", "", text) for text in texts]
    numbers = np.array(list(map(number, in_english(texts, bare=True) if role == "month" else texts)), float)
    low, high, _ = vocabulary.PARTS[role]
    return np.where((low <= numbers) & (numbers <= high), numbers, np.nan)


def number(text: str) -> float:
    """7 from 7, 07, 7.0, M07, Week 7, July or the hour 7-8; 2019 from the season 2019/20."""
    found = _NUMBER.fullmatch(word := vocabulary.fold(text).rstrip("."))
    if found and (not found[2] or (int(found[2]) - int(found[1])) % 100 == 1 or found[1] == "23"):
        return float(found[1])
    return vocabulary.MONTHS.get(word, np.nan)
