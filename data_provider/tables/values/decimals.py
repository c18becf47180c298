"""Whether the point or the comma is a file's decimal mark."""

import re
from itertools import filterfalse

import numpy as np

from ssmcast.data_provider.tables.cells import Column, is_text, matches, may_hold, sample
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.values.numbers import fitting_marks, is_number
from ssmcast.errors import InputError

_MARKS = (".", ",")
_AMBIGUOUS = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")


def find_decimals(columns: dict[str, Column], dotted_dates: bool, reading: Reading) -> dict[str, str]:
    """Each column's decimal mark. One that holds only the likes of 1,234 follows the rest of the file."""
    if reading.options.decimal:
        return dict.fromkeys(columns, reading.options.decimal)
    found = {name: _decimal_of(column) for name, column in columns.items() if is_text(column)}
    proven = {name: mark for name, mark in found.items() if mark in _MARKS}
    decimal = max(_MARKS, key=list(proven.values()).count) if proven else reading.option("decimal")
    doubtful = next(((name, cell) for name, cell in found.items() if cell and name not in proven), None)
    if decimal is None and doubtful:
        decimal = _by_convention(*doubtful, reading.conclusions.get("sep"), dotted_dates)
    if doubtful and len(set(proven.values())) > 1:
        raise _doubt(*doubtful, "The other columns use both decimal marks. ")
    # Stored as an option it would hold for every column, so a file that mixes the marks stores none.
    if any(found.values()) and len(set(proven.values())) < 2:
        reading.conclude(decimal=decimal)
    return {name: proven.get(name, decimal or ".") for name in columns}


def _by_convention(name: str, cell: str, sep: str | None, dotted_dates: bool) -> str:
    if sep == "," or (sep != ";" and "." in cell):
        return "."
    if dotted_dates and "," in cell:  # where dates are written 31.01.2024, commas never group thousands
        return ","
    raise _doubt(name, cell)


def _doubt(name: str, cell: str, cause: str = "") -> InputError:
    return InputError(
        f"{quote([cell])} in column {quote([name])} can be a decimal number or thousands. {cause}"
        "Name the decimal mark: --decimal . or --decimal ,"
    )


def _decimal_of(column: Column) -> str:
    """The mark that the cells prove; failing that a cell that can be read in two ways; failing that ''."""
    if not may_hold(column, ".,"):
        return ""
    for size in (6, 30, 300):
        if proven := _vote(cells := sample(column, size), least=2 if size < 300 else 1):
            return proven
    if not any(map(_AMBIGUOUS.fullmatch, cells)):  # marks are rare: look for them
        marked = sample(column.filter(matches(column, r"\d[.,]\d")), 300)
        if proven := _vote(marked):
            return proven
        cells += marked
    doubtful = [cell for cell in cells if _AMBIGUOUS.fullmatch(cell) and is_number(cell)]
    if not doubtful:
        return ""
    # Beside 850 and 990, 1.020 is a thousand and twenty.
    bare = [int(cell) for cell in cells if re.fullmatch(r"[1-9]\d{0,2}", cell)]
    leading = [int(re.findall(r"\d+", cell)[0]) for cell in doubtful]
    if bare and np.median(bare) >= max(100, 10 * np.median(leading)):
        return "." if "," in doubtful[0] else ","
    return doubtful[0]


def _vote(cells: list[str], least: int = 1) -> str:
    proofs = [
        marks[0] for marks in map(fitting_marks, filterfalse(_AMBIGUOUS.fullmatch, cells)) if len(marks) == 1
    ]
    return max(_MARKS, key=proofs.count) if len(proofs) >= least else ""
