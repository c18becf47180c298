"""Tables that stand one below the other in a sheet, and the cells of the one that is meant."""

from itertools import groupby, pairwise

import numpy as np
import pyarrow.compute as pc

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Table, as_text, filled, named, sample
from ssmcast.data_provider.tables.header import Kind, Section, counts_up, find_header, has_values, kind_of
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.sheet import Row, Sheet
from ssmcast.errors import InputError

_MOST_HEADING_ROWS = 1000  # looked at one by one
_PREAMBLE_RATIO = 100  # a table so many times shorter than a later one only describes that
_KEYS = vocabulary.KEY | vocabulary.TIME


def read_sheet(sheet: Sheet, reading: Reading) -> Table:
    tables = _find_tables(sheet)
    default = next((n for n, table in enumerate(tables, 1) if (reading.options.header or 0) <= table.end), 1)
    number = int(
        reading.choose("table", {str(n): table.title for n, table in enumerate(tables, 1)}, str(default))
    )
    table = tables[number - 1]
    names, start = find_header(sheet, table, tables[number - 2].end if number > 1 else 0, reading)
    _refuse_long_rows(sheet, range(start, table.end), len(names))
    columns = sheet.columns(start, table.end, len(names))
    return named(names, columns, np.arange(start, table.end) + 1, reading)


def _find_tables(sheet: Sheet) -> list[Section]:
    """From the first table of times on. What stands above that is its preamble."""
    sections = _find_sections(sheet)
    tables = sections[:1]
    for before, section in pairwise(sections):
        goes_on = _goes_on(sheet, before._replace(names=tables[-1].names), section)
        tables.append(tables.pop()._replace(end=section.end) if goes_on else section)
    sizes, ratio = [(each.end - each.first) * _has_times(sheet, each) for each in tables], _PREAMBLE_RATIO
    if max(sizes) < 2:  # without times, only its length tells a table from a preamble
        sizes, ratio = [each.end - each.first for each in tables], 2
    return tables[next((n for n, size in enumerate(sizes) if size >= max(2, max(sizes) / ratio)), 0) :]


def _find_sections(sheet: Sheet) -> list[Section]:
    """A section begins with each run of rows without values in which one row could name columns."""
    end = len(sheet)
    found = {0: Section(0, 1, end, sheet[0], "") if _names_times(sheet[0]) else Section(0, 0, end, [], "")}
    wordy = [index for index in _without_digits(sheet)[:_MOST_HEADING_ROWS] if not has_values(sheet[index])]
    for _, pairs in groupby(enumerate(wordy), lambda pair: pair[1] - pair[0]):
        start, *rest = (index for _, index in pairs)
        first = start + 1 + len(rest)
        first += first < end and _names_times(sheet[first])
        rows = [sheet[index] for index in range(start, first) if not sheet[index][0].startswith("#")]
        names = max(rows, key=lambda row: len(_filled(row)), default=[])
        if first < end and len(_filled(names)) > 1:
            titles = [cells[0] for cells in map(_filled, rows) if len(cells) == 1]
            title = titles[-1] if titles else ", ".join(_filled(names))
            found[start] = Section(start, first, end, names, title)
    return [found[start]._replace(end=following) for start, following in pairwise([*found, end])]


def _without_digits(sheet: Sheet) -> list[int]:
    """The rows that lack a number or date in the first column of such. In ASCII, those begin below ':'."""
    samples = enumerate(sample(column, 8) for column in sheet.usual)
    place = next((n for n, cells in samples if 2 * sum(cell < ":" for cell in cells) > len(cells)), None)
    if place is None:
        return []
    cells = sheet.usual[place]
    lacking = pc.or_(pc.greater_equal(cells, ":"), pc.starts_with(cells, "#")).fill_null(True).to_numpy()
    return sheet.where(lacking, lambda row: not "".join(row[place:])[:1].isdigit())


def _filled(row: Row) -> Row:
    return [cell.strip() for cell in row if cell.strip().lower() not in vocabulary.MISSING]


def _names_times(row: Row) -> bool:
    kinds = [kind_of(cell) for cell in row[:12]]
    return (kinds[0] is not Kind.NUMBER and counts_up(row)) or (
        kinds.count(Kind.DATE) > 2 and Kind.NUMBER not in kinds and kinds[0] is not Kind.DATE
    )


def _has_times(sheet: Sheet, section: Section) -> bool:
    kinds = [kind_of(cell) for cell in sheet[section.middle][:40]]
    timed = (kind for name, kind in zip(section.names, kinds, strict=False) if vocabulary.is_time(name))
    return (
        any(kind is not Kind.WORD for kind in timed)
        or Kind.DATE in kinds[: None if section.end - section.first > 12 else 1]
        or (bool(section.names) and _names_times(section.names))
    )


def _goes_on(sheet: Sheet, before: Section, section: Section) -> bool:
    """Files joined end to end, pages and notes interrupt a table. A new one starts its rows over."""
    same_names = _filled(section.names) == _filled(before.names)
    rows = sheet[before.middle], sheet[section.middle]
    alike = len({(len(row), kind_of(row[0])) for row in rows}) == 1
    heading = section.names[:1] == before.names[:1] or any(map(vocabulary.is_time, section.names))
    if section.first == section.start + 1 and (same_names or (alike and not heading)):
        return True
    if not same_names and (heading or not alike or not _has_times(sheet, before)):
        return False
    keys = [
        place
        for place, (name, cell) in enumerate(zip(before.names or [""], rows[0], strict=False))
        if not place or kind_of(cell) in (Kind.WORD, Kind.DATE) or vocabulary.is_named(name, _KEYS)
    ]
    old, new = (
        set(zip(*(columns[place].to_pylist() for place in keys), strict=True))
        for columns in (sheet.columns(part.first, part.end, keys[-1] + 1) for part in (before, section))
    )
    return 2 * len(old & new) <= min(len(old), len(new))


def _refuse_long_rows(sheet: Sheet, rows: range, width: int) -> None:
    spilled = np.any([filled(as_text(column)) for column in sheet.usual[width:]], axis=0)
    for index in sheet.where(spilled, lambda row: any(map(str.strip, row[width:]))):
        if index in rows and has_values(sheet[index][:width]):
            raise InputError(
                f"Row {index + 1:,} has {len(sheet[index])} cells where the header has {width}: "
                f"{quote(sheet[index], 6)}. Put quotes around cells that hold the separator, "
                "or pass --sep or --header."
            )
