"""Cells from delimited text. The first and last lines decide the separator; Arrow splits the rest."""

import csv
import re
from collections import Counter
from io import BytesIO, StringIO, TextIOWrapper

import chardet
import pyarrow as pa
import pyarrow.csv

from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Table
from ssmcast.data_provider.tables.formats.aligned import RULER, cut_along
from ssmcast.data_provider.tables.numerals import is_number
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.sections import read_sheet
from ssmcast.data_provider.tables.sheet import Kind, Sheet, kind_of
from ssmcast.errors import InputError

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_SEPARATORS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}
_PROBE = 2**15  # bytes at either end of the file
_HEADING = 4  # lines of a single column that may be its title and name
csv.field_size_limit(max(csv.field_size_limit(), limits.LIMITS["bytes"]))


def to_utf8(raw: bytes, reading: Reading) -> bytes:
    telling = _PROBE if raw.isascii() else len(raw)  # the only accent may be in the last row
    found = chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=telling)["encoding"]
    named = reading.option("encoding", lambda earlier: "utf" not in f"{found} {earlier}".lower())
    if (encoding := named or found) is None:
        raise InputError("The file is not CSV, Excel or Parquet. If it is text, name its --encoding.")
    reading.conclude(encoding=encoding.lower().replace("ascii", "utf-8"))
    # Any bytes can be read as Windows-1252, also Cyrillic or Polish ones.
    if not named and "1252" in encoding and (accent := re.search(rb"[\x80-\xff][\w\x80-\xff]*", raw)):
        word = accent[0].decode(encoding, "replace")
        reading.note(f"Read as Windows-1252. If {quote(word)} is garbled, name the --encoding.", cause=True)
    try:
        return raw if encoding == found == "ascii" else raw.decode(encoding).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"The file cannot be read as {encoding} ({error}). Name its --encoding.") from error


def read_delimited(raw: bytes, reading: Reading) -> Table:
    if not (lines := _outer_lines(raw)):
        raise InputError("The file is empty.")
    ruled = len(lines) > 2 and RULER.fullmatch(lines[1]) and not reading.options.sep
    if ruled and (sheet := cut_along(lines[1], raw)):
        return read_sheet(sheet, reading)
    sep = reading.option(
        "sep", lambda own: own not in _SEPARATORS and 2 * sum(own in line for line in lines) > len(lines)
    ) or _find_separator(lines)
    reading.conclude(sep="tab" if sep == "\t" else sep)
    mark = _SEPARATORS.get(sep, sep.replace("\\t", "\t"))
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        raise InputError(f"--sep takes one character, 'tab' or 'space', not {quote(sep)}.")
    # Between spaces, a blank cell shows only in how the others are lined up.
    counts = {len(line.split()) for line in lines[1:]} if mark == " " else set()
    if len(counts) > 1 and max(counts) == len(lines[0].split()) and (sheet := cut_along(lines[0], raw)):
        return read_sheet(sheet, reading)
    quoted = rf'(?<![^{re.escape(mark)}])"[^"]*"'
    if mark == " " or any(f'{mark} "' in re.sub(quoted, "", line) for line in lines if ' "' in line):
        raw, mark = _without_padding(raw, mark), "\t"
        lines = _outer_lines(raw)
    widths = Counter(len(_split(line, mark)) for line in lines[len(lines) // 3 :: len(lines) // 64 + 1])
    return read_sheet(_to_sheet(raw, mark, max(widths, key=lambda width: width * widths[width])), reading)


def _outer_lines(raw: bytes) -> list[str]:
    """Whole lines from both ends, without blank ones and comments."""
    head, tail = (TextIOWrapper(BytesIO(raw), "utf-8", "replace") for _ in range(2))
    lines = head.readlines(_PROBE) + [head.readline() for _ in range(4)]
    if len(raw) > 2 * _PROBE:
        tail.buffer.seek(len(raw) - _PROBE)
        lines += tail.readlines()[1:]
    lines = list(filter(str.strip, lines))
    return [line for line in lines if line[0] != "#"] or lines


def _split(line: str, mark: str) -> list[str]:
    return next(csv.reader([line], delimiter=mark), [])


def _without_padding(raw: bytes, mark: str) -> bytes:
    """Arrow knows neither aligned columns nor a space before a quote, so such text is written anew."""
    if b'"' not in raw:
        return b"\n".join(b"\t".join(line.split()) for line in raw.splitlines())
    lines, tidy = StringIO(raw.decode(), newline=None), StringIO()
    rows = csv.reader((line.strip(" \n") + "\n" for line in lines), delimiter=mark, skipinitialspace=True)
    csv.writer(tidy, delimiter="\t").writerows(rows)
    return tidy.getvalue().encode()


def _find_separator(lines: list[str]) -> str:
    """The separator that turns the most text into numbers and dates."""
    if declared := re.match(r'"?sep=(.)', lines[0]):
        return declared[1]
    heading = min(_HEADING, len(lines) // 2)
    body = [line for line in lines[1:heading] if "," in line] + lines[heading:500]
    if heading and "," not in lines[0] and all(is_number(line.strip()) for line in body):
        return ";"  # a single column, whose commas belong to its numbers
    probe = [line[:300] for line in lines[:: len(lines) // 16 + 1] + lines[-8:]]
    scores = dict.fromkeys(_SEPARATORS, 0)
    for name, mark in _SEPARATORS.items():
        cells = (cell for line in probe if len(row := _split(line, mark)) > 1 for cell in row)
        scores[name] = sum(len(cell) for cell in cells if kind_of(cell.strip()) in (Kind.NUMBER, Kind.DATE))
    # Spaces also stand inside dates, numbers and names, so they are the last resort.
    everywhere = [name for name, mark in _SEPARATORS.items() if all(mark in line for line in probe)]
    scores["space"] = 0 if set(everywhere) - {"space"} or len(lines) < 2 else scores["space"] // 2
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _to_sheet(raw: bytes, mark: str, width: int) -> Sheet:
    # Counting the lines costs time, and only wide rows can blow a small file up.
    limits.check_shape(max(raw.count(b"\n"), raw.count(b"\r")) if width > 1000 else 0, width)
    keys, others = [str(place) for place in range(width)], {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        others[row.number - 1] = _split(row.text, mark)
        return "skip"

    parsing = pa.csv.ParseOptions(delimiter=mark, newlines_in_values=b'"' in raw, ignore_empty_lines=False)
    parsing.invalid_row_handler = set_aside
    types = pa.csv.ConvertOptions(check_utf8=False, null_values=[""], strings_can_be_null=True)
    types.column_types = dict.fromkeys(keys, pa.string())
    blocks = pa.csv.ReadOptions(use_threads=False, block_size=max(2**20, 2**13 * width), column_names=keys)
    try:
        sheet = Sheet(pa.csv.read_csv(pa.BufferReader(raw), blocks, parsing, types).columns, others)
    except pa.ArrowInvalid as error:
        cause = "A quote is never closed" if raw.count(b'"') % 2 else "A row is over the limit of 1 MiB"
        raise InputError(f"{cause}. Correct or remove that row.") from error
    if any("\n" in cell for cell in sheet[len(sheet) - 1]) and raw.count(b'"') % 2:
        raise InputError(f"A quote in row {len(sheet):,} is never closed. Close it or remove it.")
    return sheet
