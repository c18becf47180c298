"""Cells from delimited text. The first lines decide the separator and the header; Arrow splits the rest."""

import csv
import re
from collections.abc import Iterable, Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice, zip_longest

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Cells, text_column
from ssmcast.data_provider.tables.header import HEAD_ROWS, Kind, find_header, kind_of
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.values.numbers import is_number
from ssmcast.errors import InputError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_SEPARATORS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}


def read_delimited(raw: bytes, reading: Reading) -> Cells:
    raw = _to_utf8(raw, reading)
    if re.match(rb'\s*(\[?\s*\{\s*"|<!doctype|<html|<\?xml)', raw[:100], re.IGNORECASE):
        raise InputError("The file is JSON, XML or a web page. Save the table as CSV, Excel or Parquet.")
    lines = _first_lines(raw)
    try:
        sep = reading.options.sep or _find_separator(lines, reading.like.sep)
        reading.conclude(sep="tab" if sep == "\t" else sep)
        mark = _SEPARATORS.get(sep, sep.replace("\\t", "\t"))
        if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
            raise InputError(f"--sep takes one character, 'tab' or 'space', not {quote([sep])}.")
        head = "".join(lines)
        if mark == " " or (f'{mark} "' in head and f'{mark}"' not in head):
            raw = _close_up(raw, mark)
            lines = _first_lines(raw)
        names, start = find_header(list(_split(lines, mark)), reading)
        return _read_body(raw, mark, names, start, lines)
    except csv.Error as error:
        raise InputError(
            f"The text is not a table ({error}). Look for a quote that is never closed."
        ) from error


def _to_utf8(raw: bytes, reading: Reading) -> bytes:
    encoding, earlier = reading.options.encoding, reading.like.encoding or "utf"
    is_ascii = raw.isascii()
    if encoding is None:
        telling = 4096 if is_ascii else len(raw)  # the only accent may be in the last row
        encoding = chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=telling)["encoding"]
        if "utf" not in f"{encoding} {earlier}".lower():
            encoding = earlier  # what the user named for an earlier file
        if is_ascii and encoding == "Windows-1252":
            encoding = "utf-8"  # the same text, and no need to convert it
    if encoding is None:
        raise InputError("The file is not CSV, Excel or Parquet. If it is text, name its --encoding.")
    reading.conclude(encoding=encoding.lower())
    try:
        return (
            raw if is_ascii and encoding == "utf-8" else raw.decode(encoding).removeprefix("\ufeff").encode()
        )
    except (UnicodeError, LookupError) as error:
        raise InputError(f"The file cannot be read as {encoding} ({error}). Name its --encoding.") from error


def _first_lines(raw: bytes) -> list[str]:
    """Enough lines to get past any preamble, and fewer of them in a very wide file."""
    lines, size = [], 0
    for line in islice(TextIOWrapper(BytesIO(raw), "utf-8", newline=""), HEAD_ROWS):
        lines.append(line)
        size += len(line)
        if size > 2**16 and len(lines) >= 12:
            break
    return lines


def _split(lines: Iterable[str], mark: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=mark)


def _close_up(raw: bytes, mark: str) -> bytes:
    """Removes the padding of aligned columns, and the space that hides an opening quote from the parser."""
    if mark != " ":
        return raw.replace(f'{mark} "'.encode(), f'{mark}"'.encode())
    return b"\n".join(b" ".join(line.split()) for line in raw.splitlines())


def _find_separator(lines: list[str], earlier: str | None) -> str:
    """The separator that turns the most text into numbers and dates."""
    if lines and (declared := re.match(r'"?sep=(.)', lines[0])):
        return declared[1]
    if earlier and earlier not in _SEPARATORS and 2 * sum(earlier in line for line in lines) > len(lines):
        return earlier
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    if (
        lines
        and "," not in lines[0]
        and all(is_number(line.strip()) for line in lines[1:])
        and len(lines) > 1
    ):
        return ";"  # a single column, whose commas belong to its numbers
    probe = [line[:300] for line in lines[:: len(lines) // 16 + 1]]
    scores = {
        name: sum(len(cell) for row in _split(probe, mark) if len(row) > 1 for cell in row if _is_value(cell))
        for name, mark in _SEPARATORS.items()
    }
    # Spaces also stand inside dates, numbers and names, so they are the last resort.
    everywhere = [name for name, mark in _SEPARATORS.items() if all(mark in line for line in probe)]
    scores["space"] = 0 if set(everywhere) - {"space"} or len(lines) < 2 else scores["space"] // 2
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _is_value(cell: str) -> bool:
    return kind_of(cell) in (Kind.NUMBER, Kind.DATE)


def _read_body(raw: bytes, mark: str, names: list[str], start: int, lines: list[str]) -> Cells:
    """The rows from `start` on. Arrow sets rows of another width aside; they are fitted and put back."""
    preamble = csv.reader(lines, delimiter=mark)
    list(islice(preamble, start))
    body = pa.py_buffer(raw)[len("".join(lines[: preamble.line_num]).encode()) :]
    if not body.size:
        return Cells({}, np.arange(0))
    # Counting the lines costs time, and only a wide header can blow a small file up.
    limits.check_shape(max(raw.count(b"\n"), raw.count(b"\r")) if len(names) > 1000 else 0, len(names))
    keys = [str(index) for index in range(len(names))]
    ragged: dict[int, str] = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    table = pa.csv.read_csv(
        pa.BufferReader(body),
        pa.csv.ReadOptions(column_names=keys, use_threads=False, block_size=max(2**20, 2**13 * len(keys))),
        pa.csv.ParseOptions(
            delimiter=mark,
            newlines_in_values=b'"' in raw,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pa.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(keys, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    limits.check_shape(len(table) + len(ragged), len(keys))
    if ragged:
        table = _put_back(table, ragged, mark, start)
    cells = Cells.named(names, table.columns, np.arange(start + 1, start + 1 + len(table)))
    if len(table) and any("\n" in cell for cell in cells.row(-1)) and raw.count(b'"') % 2:
        raise InputError(f"A quote in row {cells.rows[-1]:,} is never closed. Close it or remove it.")
    return cells


def _put_back(table: pa.Table, ragged: dict[int, str], mark: str, start: int) -> pa.Table:
    width = table.num_columns
    rows = [next(_split([text], mark), []) for text in ragged.values()]
    for index, row in zip(ragged, rows, strict=True):
        if (
            any(cell.strip() for cell in row[width:])
            and any(map(_is_value, row[:width]))
            and row[0][:1] != "#"
        ):
            raise InputError(
                f"Row {start + index + 1:,} has {len(row)} cells where the header has {width}: "
                f"{quote([ragged[index]])}. Put quotes around cells that hold the separator, "
                "or pass --sep or --header."
            )
    columns = [text_column(cells) for cells in islice(zip_longest(*rows), width)]
    columns += [pa.nulls(len(rows), pa.string())] * (width - len(columns))
    order = np.full(len(table) + len(rows), -1)
    order[list(ragged)] = np.arange(len(table), len(order))
    order[order < 0] = np.arange(len(table))
    return pa.concat_tables([table, pa.table(columns, names=table.column_names)]).take(order)
