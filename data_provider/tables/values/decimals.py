"""Whether the point or the comma is a file's decimal mark."""

import re
from collections.abc import Iterable
from itertools import filterfalse
from statistics import median

from ssmcast.data_provider.tables.cells import Column, Table, matches, may_hold, sample
from ssmcast.data_provider.tables.numerals import STYLES, fitting_marks, is_number
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.errors import InputError

_AMBIGUOUS = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")


def find_decimals(table: Table, time: Table, reading: Reading) -> dict[Column, str]:
    """Each column's decimal mark. One that holds only the likes of 1,234 follows the rest of the file."""
    if reading.options.decimal:
        return dict.fromkeys(table, reading.options.decimal)
    found = {column: _decimal_of(column) for column in table if column.is_text}
    proven = {column: mark for column, mark in found.items() if mark in STYLES}
    marks, sep = list(proven.values()), reading.conclusions.get("sep")
    decimal, mixed = max(STYLES, key=marks.count) if marks else reading.option("decimal"), len(set(marks)) > 1
    for column, cell in found.items():
        if cell and column not in proven and (mixed or not (decimal := decimal or _usual(cell, sep, time))):
            raise InputError(
                f"{quote(cell)} in column {quote(column)} can be a decimal number or thousands. "
                f"{'The other columns use both decimal marks. ' * mixed}"
                "Name the decimal mark: --decimal . or --decimal ,"
            )
    # Stored as an option it would hold for every column, so a file that mixes the marks stores none.
    if any(found.values()) and not mixed:
        reading.conclude(decimal=decimal)
    return {column: proven.get(column, decimal or ".") for column in table}


def _usual(cell: str, sep: str | None, time: Table) -> str:
    """The mark by convention, if there is one. Where dates are written 31.01.2024, commas never group."""
    if sep == "," or (sep != ";" and "." in cell):
        return "."
    dotted_dates = any(re.match(r"\d+\.\d+\.\d", text) for column in time for text in column.sample)
    return "," if dotted_dates and "," in cell else ""


def _decimal_of(column: Column) -> str:
    """The mark that the cells prove; failing that a cell that can be read in two ways; failing that ''."""
    if (proven := _vote(column.glimpse, sure=True)) or not may_hold(column.cells, b".,"):
        return proven
    if proven := _vote(sample(column.cells, 300)):
        return proven
    cells = list(sample(column.cells, 300))
    if not any(map(_AMBIGUOUS.fullmatch, cells)):  # marks are rare: look for them
        cells += sample(column.cells.filter(matches(column.cells, r"\d[.,]\d")), 300)
    doubtful = [cell for cell in cells if _AMBIGUOUS.fullmatch(cell) and is_number(cell)]
    if (proven := _vote(cells)) or not doubtful:
        return proven
    # Beside 850 and 990, 1.020 is a thousand and twenty.
    bare = [int(found[1]) for cell in cells if (found := re.fullmatch(r"[^\d-]*([1-9]\d{0,2})\D*", cell))]
    if bare and median(bare) >= max(100, 10 * median(int(re.findall(r"\d+", cell)[0]) for cell in doubtful)):
        return "." if "," in doubtful[0] else ","
    return doubtful[0]


def _vote(cells: Iterable[str], sure: bool = False) -> str:
    """The first mark that two cells prove. Unless it must be `sure`, one will do in the end."""
    proofs: list[str] = []
    for marks in map(fitting_marks, filterfalse(_AMBIGUOUS.fullmatch, cells)):
        if len(marks) == 1 and marks[0] in proofs:
            return marks[0]
        proofs += marks if len(marks) == 1 else []
    return "" if sure else "".join(proofs[:1])
