"""Cells from a spreadsheet workbook: xlsx, xlsm, xlsb, xls or ods."""

import re
import zipfile
from datetime import date
from io import BytesIO
from itertools import chain
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Table, text_cells
from ssmcast.data_provider.tables.formats.frames import spell
from ssmcast.data_provider.tables.reading import Reading
from ssmcast.data_provider.tables.sections import read_sheet
from ssmcast.data_provider.tables.sheet import Sheet
from ssmcast.errors import InputError


def read_workbook(raw: bytes, reading: Reading) -> Table:
    with limits.unless_damaged("The workbook cannot be read: it has a password, is damaged or was cut short"):
        if zipfile.is_zipfile(BytesIO(raw)):
            _check_size(zipfile.ZipFile(BytesIO(raw)))
        rows = _choose_sheet(CalamineWorkbook.from_filelike(BytesIO(raw)), reading)
    columns = [text_cells(map(spell, cells)) for cells in zip(*rows, strict=True)]
    return read_sheet(Sheet(columns, {}), reading)


def _check_size(archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away would exhaust the memory."""
    limits.check("bytes", sum(member.file_size for member in archive.infolist()))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            xml = archive.read(name)
            rows = max(map(int, re.findall(rb'<row r="(\d{1,9})"', xml)), default=0)
            letters = set(re.findall(rb'<c r="([A-Z]{1,3})\d+"[^>/]*>', xml))
            numbers = (sum((c - 64) * 26**place for place, c in enumerate(word[::-1])) for word in letters)
            limits.check_shape(rows, max(numbers, default=0))


def _choose_sheet(book: CalamineWorkbook, reading: Reading) -> list[list[Any]]:
    """The first visible sheet that is about as rich in numbers as any: notes come first as often as last."""
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    shown = {sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible}
    wanted = reading.option("sheet", names.__contains__)
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        for name in ([wanted] if wanted in names else names)
    }
    counted = None if len(sheets) > 1 else 1  # rows: a lone sheet has no rival
    sizes = {name: sum(map(_is_value, chain(*rows[:counted]))) for name, rows in sheets.items() if rows}
    if not sizes:
        raise InputError("The sheet is empty. Choose another with --sheet.")
    rivals = {name: size for name, size in sizes.items() if size and name in shown} or sizes
    default = next(name for name, size in rivals.items() if 2 * size >= max(rivals.values()))
    chosen = reading.choose("sheet", dict.fromkeys(sizes, ""), default)
    reading.conclusions.setdefault("sheet", chosen)
    return sheets[chosen]


def _is_value(cell: object) -> bool:
    return cell[:1].isdigit() if isinstance(cell, str) else isinstance(cell, float | int | date)
