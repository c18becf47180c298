"""Finds the row of column names among titles, comments, group names and units."""

import re
from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache
from itertools import accumulate, dropwhile, islice, pairwise, takewhile
from typing import NamedTuple

import numpy as np

from ssmcast.data_provider.names import as_seen
from ssmcast.data_provider.tables import limits, vocabulary
from ssmcast.data_provider.tables.numerals import is_number
from ssmcast.data_provider.tables.reading import Reading, count, quote
from ssmcast.data_provider.tables.sheet import Row, Sheet
from ssmcast.data_provider.tables.time.spellings import is_date
from ssmcast.errors import InputError

_JUDGED_COLUMNS = 40
_HEADING_ROWS = 12  # the most between the column names and the data


class Section(NamedTuple):
    """A table's rows in a sheet: a heading from `start`, and roughly from `first` on its data."""

    start: int
    first: int
    end: int
    names: Row
    title: str

    @property
    def middle(self) -> int:
        return min((self.first + self.end) // 2, self.end - 1)


class Kind(Enum):
    BLANK = auto()
    NUMBER = auto()
    DATE = auto()
    WORD = auto()


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> Kind:
    text = cell.strip()
    if text.lower() in vocabulary.MISSING:
        return Kind.BLANK
    return Kind.NUMBER if is_number(text) else Kind.DATE if _is_any_date(text) else Kind.WORD


def _is_any_date(text: str) -> bool:
    """Also by its shape alone: the language of a month is known only once the whole column is."""
    return bool(re.fullmatch(r"\d\d?[ .-]+[^\W\d]+[ .,-]+\d{4}( [\w .:]*)?", text)) or is_date(text)


def has_values(row: Row) -> bool:
    """Whether it has a date or a number. One with a word, as in '30 days', can be a column's name."""
    return not row[0].startswith("#") and any(
        kind is Kind.DATE or (kind is Kind.NUMBER and not re.search(r" [^\W\d]{3}", row[place]))
        for place, kind in _kinds(row).items()
    )


def find_header(sheet: Sheet, table: Section, since: int, reading: Reading) -> tuple[list[str], int]:
    """The names of all columns, blank where there is none, and the index of the first row below them.

    The rows `since` the end of the table before are its heading.
    """
    body = _typical_rows(sheet, table)
    top = max(since, table.start - _HEADING_ROWS)
    first = _first_data_row(sheet, range(top, table.end), body)
    time = set(reading.option("time") or [None])
    header = reading.option("header", lambda n: top < n <= first and time <= set(map(as_seen, sheet[n - 1])))
    if header is None:
        header = _choose_header(sheet, range(top, first), body)
    if not 0 <= header <= table.end:
        raise InputError(f"--header takes a row from 1 to {table.end}, or 0 for none, not {header}.")
    reading.conclude(header=header)
    above = (sheet[index] for index in range(since, header - 1 if header else first))
    if skipped := [" ".join(" ".join(row).split()) for row in above if _width(row)]:
        reading.note(f"Skipped {count(len(skipped), 'row')} above the table, from {quote(skipped[:1])}.")
    if not header:
        return [""] * max(map(len, [*body, sheet[min(first, table.end - 1)]])), first
    names = _names(sheet, header - 1, range(top, first))
    usual_width, _ = Counter(map(_width, body)).most_common(1)[0]
    if usual_width == len(names) + 1 and not vocabulary.is_time(names[0]):
        names = ["", *names]  # R leaves its row names without a heading
    return names + [""] * (min(map(len, body)) - len(names) if usual_width <= len(names) else 0), header


def _typical_rows(sheet: Sheet, table: Section) -> list[Row]:
    """From the last two thirds; fewer of a wide table, and in pairs, as every other row may be blank."""
    pairs = max(2, min(12, 1000 // len(sheet[table.middle])))
    spots = np.linspace(table.first + (table.end - table.first) // 3, table.end - 1, pairs, dtype=int)
    indexes = sorted({max(table.start, int(spot) - back) for spot in spots for back in (0, 1)})
    if not (rows := [sheet[index] for index in indexes if _width(sheet[index])]):
        rows = list(islice(filter(_width, map(sheet.__getitem__, range(table.start, table.end))), 100))
    if not rows:
        raise InputError("The file is empty.")
    return [row for row in rows if has_values(row)] or rows


def _width(row: Row) -> int:
    return next((index for index in range(len(row), 0, -1) if row[index - 1].strip()), 0)


def _kinds(row: Row) -> dict[int, Kind]:
    kinds = enumerate(map(kind_of, row[:_JUDGED_COLUMNS]))
    return {index: kind for index, kind in kinds if kind is not Kind.BLANK}


def _first_data_row(sheet: Sheet, rows: range, body: list[Row]) -> int:
    """The first row that has dates, or else numbers, where the rows further down have them."""
    votes = Counter(pair for row in body for pair in _kinds(row).items())
    dates = [index for (index, kind), n in votes.items() if kind is Kind.DATE and 2 * n >= len(body)]
    numbers = [
        index for (index, kind), n in votes.items() if kind is Kind.NUMBER and n >= votes[index, Kind.WORD]
    ]

    def is_data(index: int) -> bool:
        kinds = _kinds(row := sheet[index])
        found = [kinds[place] for place in numbers if place in kinds]
        if not kinds or row[0].startswith("#"):
            return False
        if dates:  # "From, 2024-01-01" has a date too, but no number beside it, and few rows like it
            alike = 1 if min(dates) == 0 or Kind.NUMBER in found or not numbers else 5
            cells = ("".join(sheet[each][min(dates) :][:1]) for each in range(index, rows.stop)[:alike])
            return all(_is_any_date(cell.strip()) for cell in cells)
        twin = len(kinds) > 2 and kinds == _kinds(sheet[min(index + 1, rows.stop - 1)])
        leads = min(numbers) > 0 or kinds.get(0) is Kind.NUMBER or twin
        return leads and 2 * found.count(Kind.NUMBER) > len(found) and not counts_up(row)

    for index in rows if dates or numbers else ():
        limits.check("rows above the table", index - rows.start)
        if is_data(index):
            return index
    return min(rows.start + 1, rows.stop)


def counts_up(row: Row) -> bool:
    """Names can be numbers too: years across the top, or the 0, 1, 2 of unnamed columns."""
    numbers = [int(cell) for cell in map(str.strip, row) if cell.isdecimal() and len(cell) <= 6]
    years = [number for number in numbers if 1800 <= number <= 2200 or 180001 <= number <= 220012]
    steps = [abs(b - a) for a, b in pairwise(years)]
    in_order = len(years) >= 3 and len(years) == len(numbers) and (steps.count(1) >= 0.75 * len(steps))
    return in_order or (len(numbers) >= max(2, len(row) - 1) and numbers == list(range(len(numbers))))


def _choose_header(sheet: Sheet, above: range, body: list[Row]) -> int:
    """Of the rows just above the data, the number of the one that names most columns; 0 if none does."""
    used = sorted({place for row in body for place, cell in enumerate(row) if cell.strip()})

    def merit(index: int) -> tuple[bool, bool, int, bool, int]:
        row = sheet[index]
        cells = [row[i].strip() for i in used if i < len(row) and row[i].strip() not in vocabulary.MISSING]
        names, unnamed_index = set(cells), len(cells) == len(used) - 1 and not row[0].strip()
        values = sum(kind_of(name) is not Kind.WORD for name in row[:_JUDGED_COLUMNS] if name in names)
        about_time = any(map(vocabulary.is_time, row[:_JUDGED_COLUMNS])) and not values
        units = sum(bool(vocabulary.UNIT.fullmatch(name.lower())) for name in names)
        complete = len(cells) + unnamed_index == len(used) and not values
        return not row[0].startswith("#"), complete, len(names) + unnamed_index, about_time, -units - values

    def is_title(row: Row) -> bool:
        if row[0].startswith("#"):
            return len(row) not in set(map(len, body))
        # Above two columns, a lone word can be the name of one: a series' index has none.
        lone_word = len(row) == 1 and len(row[0].split()) == 1
        return _width(row) <= used[0] + 1 and len(used) > (2 if lone_word else 1)

    upwards = list(islice(dropwhile(lambda index: not _width(sheet[index]), reversed(above)), _HEADING_ROWS))
    adjoining = takewhile(lambda index: _width(sheet[index]), upwards)
    block = [index for index in adjoining if not is_title(sheet[index])]
    # Beyond a blank row, only a row that names every column is a rival to those that do not.
    if block and not any(merit(index)[1] for index in block):
        block += [index for index in upwards if len(used) > 2 and all(merit(index)[:2])]
    return max(block, key=merit) + 1 if block else 0


def _names(sheet: Sheet, header: int, heading: range) -> list[str]:
    """The header's cells. Where they repeat, the row of the heading that tells them apart best is added."""
    names = [cell.strip() for cell in sheet[header]]
    names[0] = names[0].lstrip("# ") if names[0] != "#" else names[0]
    repeated = {name for name, n in Counter(names).items() if name and n > 1}
    choices = [names]
    near = [other for other in range(header - 1, header + 4) if other != header and other in heading]
    for other in near if repeated else ():
        cells = [cell.strip() for cell in sheet[other]]
        if len(cells) == len(names) and _width(cells) > 1:
            groups: Iterable[str] = accumulate(cells, lambda left, cell: cell or left)  # merged cells
            pairs = zip(groups, names, strict=True) if other < header else zip(names, cells, strict=True)
            choices.append(
                [" ".join(p).strip() if n in repeated else n for p, n in zip(pairs, names, strict=True)]
            )
    return max(choices, key=lambda choice: len(set(choice)))
