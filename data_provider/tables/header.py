"""Finds the row of column names among titles, comments, group names and units."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import accumulate, dropwhile, islice, takewhile
from statistics import median_high
from typing import NamedTuple

import numpy as np

from ssmcast.data_provider.names import as_seen
from ssmcast.data_provider.tables import limits, vocabulary
from ssmcast.data_provider.tables.reading import Reading, count, quote
from ssmcast.data_provider.tables.sheet import JUDGED_COLUMNS, Kind, Row, Sheet, is_any_date, kind_of
from ssmcast.errors import InputError

_HEADING_ROWS = 12  # the most between the column names and the data


class Section(NamedTuple):
    """A table's rows in a sheet: a heading from `start`, and roughly from `first` on its data."""

    start: int
    first: int
    end: int
    names: Row
    title: str
    across: bool  # whether the names are times

    @property
    def middle(self) -> int:
        return min((self.first + self.end) // 2, self.end - 1)


def find_header(sheet: Sheet, table: Section, since: int, reading: Reading) -> tuple[list[str], int]:
    """The names of all columns, blank where there is none, and the index of the first row below them.

    The rows `since` the end of the table before are its heading.
    """
    body = _typical_rows(sheet, table)
    top = max(since, table.start - _HEADING_ROWS)
    first = _first_data_row(sheet, range(table.start, table.end), body)
    if table.across:  # its first series may have no values
        first = min(max(first, table.first), table.first + 3)
    time = set(reading.option("time") or [None])
    header = reading.option("header", lambda n: top < n <= first and time <= set(map(as_seen, sheet[n - 1])))
    if header is None:
        header = _choose_header(sheet, range(top, first), body)
    if not 0 <= header <= table.end:
        raise InputError(f"--header takes a row from 1 to {table.end}, or 0 for none, not {header}.")
    reading.conclude(header=header)
    above = (sheet[index] for index in range(since, header - 1 if header else first))
    if skipped := [" ".join(" ".join(row).split()) for row in above if row.width]:
        reading.note(f"Skipped {count(len(skipped), 'row')} above the table, from {quote(skipped[0])}.")
    if not header:
        return [""] * max(map(len, [*body, sheet[min(first, table.end - 1)]])), first
    names = _names(sheet, header - 1, range(top, first))
    usual_width, _ = Counter(row.width for row in body).most_common(1)[0]
    shifted = not vocabulary.is_time(names[0]) or body[-1].kinds[:2] == [Kind.NUMBER, Kind.DATE]
    if usual_width == len(names) + 1 and shifted:
        names = ["", *names]  # R leaves its row names without a heading
    return names + [""] * (min(map(len, body)) - len(names) if usual_width <= len(names) else 0), header


def _typical_rows(sheet: Sheet, table: Section) -> list[Row]:
    """From the last two thirds; fewer of a wide table, and in pairs, as every other row may be blank."""
    pairs = max(2, min(12, 1000 // len(sheet[table.middle])))
    spots = np.linspace(table.first + (table.end - table.first) // 3, table.end - 1, pairs, dtype=int)
    indexes = sorted({max(table.start, int(spot) - back) for spot in spots for back in (0, 1)})
    rows = [sheet[index] for index in indexes if sheet[index].width]
    rows = rows or list(islice((sheet[n] for n in range(table.start, table.end) if sheet[n].width), 100))
    if not rows:
        raise InputError("The file is empty.")
    return list(filter(Row.has_values, rows)) or rows


def _first_data_row(sheet: Sheet, rows: range, body: list[Row]) -> int:
    """The first row that has dates, or else numbers, where the rows further down have them."""
    votes = Counter(pair for row in body for pair in enumerate(row.kinds))
    dates = [place for (place, kind), n in votes.items() if kind is Kind.DATE and 2 * n >= len(body)]
    numbers = {at for (at, kind), n in votes.items() if kind is Kind.NUMBER and n >= votes[at, Kind.WORD]}

    def is_data(index: int, row: Row) -> bool:
        found = [kind for place, kind in enumerate(row.kinds) if place in numbers and kind is not Kind.BLANK]
        if dates:  # "From, 2024-01-01" has a date too, but no number beside it, and few rows like it
            alike = 1 if Kind.NUMBER in found or not numbers else 5
            return all(
                is_any_date("".join(sheet[n][min(dates) :][:1])) for n in range(index, rows.stop)[:alike]
            )
        below = sheet[min(index + 1, rows.stop - 1)]
        twin = len(row.filled) > 2 and row.kinds == below.kinds
        leads = 0 not in numbers or twin or (row[0] != "" and row.kinds[0] is not Kind.WORD)
        above_months = below.kinds.count(Kind.DATE) > 2 or (row.years and below.counts_up())
        heads = row.counts_up() or sheet.names_times(index) or above_months
        return leads and not heads and 2 * found.count(Kind.NUMBER) > len(found)

    for index in rows if dates or numbers else ():
        limits.check("rows above the table", index - rows.start)
        if not sheet[index].is_comment() and is_data(index, sheet[index]):
            return index
    return min(rows.start + 1, rows.stop)


def _choose_header(sheet: Sheet, above: range, body: list[Row]) -> int:
    """Of the rows just above the data, the number of the one that names most columns; 0 if none does."""
    width = median_high(map(len, body))
    used = sorted({place for row in body for place, cell in enumerate(row[:width]) if cell})

    @cache
    def merit(index: int) -> tuple[bool, int, int, bool, int]:
        """No comment; names times or every column; how many; names the time; has few blemishes."""
        row = sheet[index]
        cells = [row[place] for place in used if place < len(row) and row[place] not in vocabulary.MISSING]
        names = set(cells)
        values = sum(kind_of(name) is not Kind.WORD for name in cells[:JUDGED_COLUMNS])
        about_time = any(map(vocabulary.is_time, cells[:JUDGED_COLUMNS])) and not values
        units = sum(bool(vocabulary.UNIT.fullmatch(name.lower())) for name in names)
        unnamed_index = len(cells) == len(used) - 1 and not row[0] and (len(names) == len(cells) or not units)
        across = sheet.names_times(index) and Kind.DATE not in body[-1].kinds and 3 * len(cells) > len(used)
        complete = 2 if across else len(cells) + unnamed_index == len(used) and not values
        blemishes = units + values + max(0, row.width - width)
        return not row.is_comment(), complete, len(names) + unnamed_index, about_time, -blemishes

    def is_title(row: Row) -> bool:
        if row.is_comment():
            return len(row) not in set(map(len, body))
        # Above two columns, a lone word can be the name of one: a series' index has none.
        lone_word = len(row) == 1 and len(row[0].split()) == 1
        return row.width <= used[0] + 1 and len(used) > (2 if lone_word else 1)

    upwards = list(islice(dropwhile(lambda index: not sheet[index].width, reversed(above)), _HEADING_ROWS))
    block = [index for index in takewhile(lambda n: sheet[n].width, upwards) if not is_title(sheet[index])]
    # Beyond a blank row, only a row that names every column is a rival to those that do not.
    if block and not any(merit(index)[1] for index in block):
        block += [index for index in upwards if len(used) > 2 and all(merit(index)[:2])]
    # Of equals the nearest is the header, unless they list facts about one series: 'Unit, Index'.
    best = max(block, key=merit, default=-1)
    listing = len(used) == 2 and any(Kind.DATE in sheet[index].kinds for index in block if index > best)
    return (max(block[::-1], key=merit) if listing else best) + 1


def _names(sheet: Sheet, header: int, heading: range) -> list[str]:
    """The header's cells. Where they repeat, the row of the heading that tells them apart best is added."""
    names, width = list(sheet[header]), sheet[header].width
    names[0] = names[0].lstrip("# ") or names[0]
    rows = {n: sheet[n] for n in heading if abs(n - header) <= 3 and len(sheet[n]) == len(names)}
    # pandas names its index in a row of its own, below the other names.
    above = [row for n, row in rows.items() if n < header and not any(row[:width]) and any(row[width:][:1])]
    if above and sheet[min(heading.stop, len(sheet) - 1)].width > width:
        names[width:] = [" ".join(parts) for parts in zip(*map(_unmerged, above), strict=True)][width:]
    repeated, choices = {name for name, n in Counter(names).items() if name and n > 1}, [names]
    for n, row in rows.items() if repeated else ():
        if n >= header - 1 and n != header and row.width > 1:
            pairs = zip(_unmerged(row), names, strict=True) if n < header else zip(names, row, strict=True)
            both = zip(names, (" ".join(pair).strip() for pair in pairs), strict=True)
            choices.append([long if name in repeated else name for name, long in both])
    return max(choices, key=lambda choice: len(set(choice)))


def _unmerged(row: Row) -> Iterable[str]:
    return accumulate(row, lambda left, cell: cell or left)
