"""Tables that stand one below the other in a sheet, and the cells of the one that is meant."""

import re
from itertools import groupby, pairwise

import numpy as np

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Cells, Mask, Table, as_text, filled, first_bytes, named, sample
from ssmcast.data_provider.tables.header import Section, find_header
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.sheet import JUDGED_COLUMNS, Kind, Row, Sheet, kind_of
from ssmcast.errors import InputError

_MOST_HEADING_ROWS = 1000  # looked at one by one
_PREAMBLE_RATIO = 100  # a table so many times shorter than a later one only describes that
_KEYS, _LABELS = vocabulary.KEY | vocabulary.TIME, (Kind.WORD, Kind.DATE)  # what tells rows apart


def read_sheet(sheet: Sheet, reading: Reading) -> Table:
    tables = _find_tables(sheet)
    default = next((n for n, table in enumerate(tables, 1) if (reading.options.header or 0) <= table.end), 1)
    titles = {str(n): table.title for n, table in enumerate(tables, 1)}
    number = int(reading.choose("table", titles, str(default)))
    table = tables[number - 1]
    names, start = find_header(sheet, table, tables[number - 2].end if number > 1 else 0, reading)
    _refuse_long_rows(sheet, range(start, table.end), len(names))
    columns = sheet.columns(start, table.end, len(names))
    found = named(names, columns, np.arange(start, table.end) + 1, reading)
    if len(found) == 1 and re.search("[,;\t]", found[0].name) and not found[0].numeric:
        raise InputError(f"Each row is one cell, like {quote(found[0])}. Split it up, or pass --sep.")
    return found


def _find_tables(sheet: Sheet) -> list[Section]:
    """From the first table of times on. What stands above that is its preamble."""
    sections = _find_sections(sheet)
    tables = sections[:1]
    for before, section in pairwise(sections):
        goes_on = _goes_on(sheet, before._replace(names=tables[-1].names, across=tables[-1].across), section)
        tables.append(tables.pop()._replace(end=section.end) if goes_on else section)
    lengths = [_length(sheet, each) for each in tables]
    sizes = [length * _has_times(sheet, each) for length, each in zip(lengths, tables, strict=True)]
    # Without times, only its length tells a table from a preamble.
    sizes, ratio = (lengths, 2) if max(sizes) < 2 else (sizes, _PREAMBLE_RATIO)
    return tables[next((n for n, size in enumerate(sizes) if size >= max(2, max(sizes) / ratio)), 0) :]


def _find_sections(sheet: Sheet) -> list[Section]:
    """A section begins with each run of rows without values in which one row could name columns."""
    end, across = len(sheet), sheet.names_times(0)
    found = {0: Section(0, int(across), end, sheet[0] if across else Row(), "", across)}
    wordy = [index for index in _without_digits(sheet)[:_MOST_HEADING_ROWS] if not sheet[index].has_values()]
    wordy += [index for index in range(min(end - 1, 12)) if _heads_times(sheet, index + 1)][:1]
    for _, pairs in groupby(enumerate(sorted(set(wordy))), lambda pair: pair[1] - pair[0]):
        start, *rest = (index for _, index in pairs)
        first = start + 1 + len(rest)
        first += first < end and _heads_times(sheet, first)
        rows = [(sheet.names_times(n), sheet[n]) for n in range(start, first) if not sheet[n].is_comment()]
        across, names = max(rows, key=lambda row: (row[0], len(row[1].filled)), default=(False, Row()))
        if first < end and len(names.filled) > 1:
            titles = [", ".join(names.filled), *(row.filled[0] for _, row in rows if len(row.filled) == 1)]
            found[start] = Section(start, first, end, names, titles[-1], across)
    return [found[start]._replace(end=following) for start, following in pairwise([*found, end])]


def _heads_times(sheet: Sheet, index: int) -> bool:
    """As against a row of data that has several dates, like the one below it."""
    return sheet.names_times(index) and sheet[min(index + 1, len(sheet) - 1)].kinds.count(Kind.DATE) < 3


def _without_digits(sheet: Sheet) -> list[int]:
    """The rows that lack a number or date in the first column of such."""
    initials = enumerate([cell[0].isalpha() for cell in sample(column, 8)] for column in sheet.usual)
    place = next((n for n, letters in initials if letters and np.mean(letters) <= 0.5), None)
    if place is None:
        return []
    blank = ~filled(sheet.usual[place])
    for column in sheet.usual[:JUDGED_COLUMNS:-JUDGED_COLUMNS]:  # with time across, a series may begin late
        blank &= ~filled(column) | _begins_with_a_word(column)
    lacking = blank | _begins_with_a_word(sheet.usual[place])
    return sheet.where(lacking, lambda row: not "".join(row[place:])[:1].isdigit())


def _length(sheet: Sheet, section: Section) -> int:
    """Less the blank rows and titles among its first ones, which are all that a preamble has."""
    rows = range(section.first, section.end)
    idle = sum(len(sheet[n].filled) < 2 or Kind.NUMBER not in sheet[n].kinds for n in rows[:12])
    return (len(rows) - idle) * (2 if section.across else 1)  # one row across is a whole series


def _begins_with_a_word(cells: Cells) -> Mask:
    """Or with #. In UTF-8, digits lie below ':', and signs such as £, € and minus begin with C2 or E2."""
    first = first_bytes(cells)
    return (((first >= ord(":")) & (first != 0xC2) & (first != 0xE2)) | (first == ord("#"))) & filled(cells)


def _has_times(sheet: Sheet, section: Section) -> bool:
    kinds = sheet[section.middle].kinds
    timed = (kind for name, kind in zip(section.names, kinds, strict=False) if vocabulary.is_time(name))
    return (
        any(kind is not Kind.WORD for kind in timed)
        or Kind.DATE in kinds[: None if section.end - section.first > 12 else 1]
        or section.across
    )


def _goes_on(sheet: Sheet, before: Section, section: Section) -> bool:
    """Files joined end to end, pages and notes interrupt a table. A new one starts its rows over."""
    across, adjoins = section.across, section.first == section.start + 1
    if before.across and not across:  # series without values have no words below the times
        below = zip(section.names, before.names.kinds, strict=False)
        worded = any(kind_of(cell) is Kind.WORD for cell, kind in below if kind in (Kind.DATE, Kind.NUMBER))
        return len(sheet[section.start].filled) > 1 or not worded
    # With time across, the corner may hold a title.
    old_names, new_names = (list(map(str.lower, filter(None, s.names[across:]))) for s in (before, section))
    rows = sheet[before.middle], sheet[section.middle]
    heading = across or new_names[:1] == old_names[:1] or any(map(vocabulary.is_time, new_names))
    note = not heading and len({(len(row), row.kinds[0]) for row in rows}) == 1
    if adjoins and (new_names == old_names or note):
        return True
    extended = adjoins and bool(old_names) and new_names[: len(old_names)] == old_names
    resumes = (extended or (note and _has_times(sheet, before))) and _length(sheet, before) > 1
    return (resumes or new_names == old_names) and not _starts_over(sheet, before, section)


def _starts_over(sheet: Sheet, before: Section, section: Section) -> bool:
    """Whether most of its times and names have come before."""
    first = enumerate(zip(before.names, sheet[before.middle].kinds, strict=False))
    keys = [0, *(n for n, (name, kind) in first if kind in _LABELS or vocabulary.is_named(name, _KEYS))]
    old, new = (
        set(zip(*(columns[place].to_pylist() for place in keys), strict=True))
        for columns in (sheet.columns(part.first, part.end, keys[-1] + 1) for part in (before, section))
    )
    return 2 * len(old & new) > min(len(old), len(new))


def _refuse_long_rows(sheet: Sheet, rows: range, width: int) -> None:
    spilled = np.any([filled(as_text(column)) for column in sheet.usual[width:]], axis=0)
    for index in sheet.where(spilled, lambda row: any(map(str.strip, row[width:]))):
        is_total = vocabulary.is_named(" ".join(sheet[index][width:]), vocabulary.TOTAL)
        if index in rows and Row(sheet[index][:width]).has_values() and not is_total:
            raise InputError(
                f"Row {index + 1:,} has {len(sheet[index])} cells where the header has {width}: "
                f"{quote(sheet[index], 6)}. Put quotes around cells that hold the separator, "
                "or pass --sep or --header."
            )
