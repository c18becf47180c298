"""Numbers as people write them: 1.234,5  $1,200  (35)  12%  1.2M  7 kWh."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import (
    Cells,
    Column,
    Floats,
    as_text,
    distinct,
    filled,
    is_text,
    matches,
    may_hold,
    sample,
)
from ssmcast.data_provider.tables.reading import Reading, count, quote
from ssmcast.errors import InputError

_SPACES = " '\u2019\u00a0\u202f\u2009"
_CELL = re.compile(
    r"^(?P<before>[^\d.,]{0,8}(?:\. )?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,{_SPACES}]*\d)?\.?(?:[eE][-+]?\d+)?)"
    r"(?P<after>\D.{0,11})?$",
    re.ASCII,
)
_CURRENCY = (
    r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿₫]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|Rs\.?|Fr\.|zł|Kč)"
)
_BEFORE = re.compile(rf"[<>~=\"]*[-+(]?(?P<unit>{_CURRENCY})?[-+(]?")
_AFTER = re.compile(
    r"(?P<scale>[KMBTk]|bn|mn|Mio\.?|Mrd\.?)?-?\)?"
    rf"(?P<unit>{_CURRENCY}|%| (?:[^\W\d]|°)[\w/°]*|°\w?|[kMG]?Wh?|kg|[mck]m)??\)?"
    r"(?P<flag> [bcdefnprsuz]{1,3}| ?\*+| ?[(\[][a-zA-Z][)\]]| [EPR]|\")?"  # provisional, estimated, ...
)
_SCALES = {"k": 3, "m": 6, "mn": 6, "mio": 6, "b": 9, "bn": 9, "mrd": 9, "t": 12}
_AMBIGUOUS = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def _style(decimal: str) -> re.Pattern[str]:
    """Digits with this decimal mark, grouped in thousands or in lakhs."""
    group = f"[{',' if decimal == '.' else '.'}{_SPACES}]"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal == "." else ""
    return re.compile(
        rf"^(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+{lakhs})(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?$"
    )


_STYLES = {decimal: _style(decimal) for decimal in ".,"}


def is_number(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text) or _fitting_marks(text))


def _fitting_marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number."""
    cell = _CELL.match(text) if len(text) < 100 else None
    if not cell or _affix(cell["before"], cell["after"] or "") is None:
        return []
    return [mark for mark, style in _STYLES.items() if style.match(cell["digits"])]


def holds_numbers(column: Column) -> bool:
    """Whether a sample of the column is mostly numbers; an empty column counts as numeric."""
    if not is_text(column):
        return not pa.types.is_temporal(column.type)
    if _looks_plain(column):
        return True
    cells = [cell for cell in sample(column) if not _is_missing(cell)]
    return 2 * sum(map(is_number, cells)) >= len(cells)


def _looks_plain(column: Column) -> bool:
    cells = sample(column, 6)
    return bool(cells) and all(map(_PLAIN.fullmatch, cells))


def plain_numbers(column: Column) -> Floats | None:
    """The fast path: the column's values if a program wrote them, else None."""
    if is_text(column) and not _looks_plain(column) and column.null_count < len(column):
        return None  # a cast that fails on every cell is slow
    try:
        return column.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowException:
        return None


def find_decimals(columns: dict[str, Column], reading: Reading) -> dict[str, str]:
    """Each column's decimal mark. One that holds only the likes of 1,234 follows the rest of the file."""
    if reading.options.decimal:
        return dict.fromkeys(columns, reading.options.decimal)
    marks = {name: _decimal_of(column) for name, column in columns.items() if is_text(column)}
    votes = Counter(mark for mark in marks.values() if mark in _STYLES)
    decimal = votes.most_common(1)[0][0] if votes else reading.like.decimal
    for name, mark in marks.items():
        sep = reading.conclusions.get("sep")
        if decimal is None and mark and mark not in _STYLES and sep != "," and (sep == ";" or "," in mark):
            raise InputError(
                f"{quote([mark])} in column {quote([name])} can be a decimal number or thousands. "
                "Name the decimal mark: --decimal . or --decimal ,"
            )
    if any(marks.values()):
        reading.conclude(decimal=decimal or ".")
    return {name: marks[name] if marks.get(name) in _STYLES else decimal or "." for name in columns}


def _decimal_of(column: Column) -> str:
    """The mark that the cells prove; failing that a cell that can be read in two ways; failing that ''."""
    if not may_hold(column, ".,"):
        return ""
    if proven := _vote(sample(column, 6), least=3) or _vote(cells := sample(column, 300)):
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
    proofs = [marks[0] for marks in map(_fitting_marks, cells) if len(marks) == 1]
    return max(_STYLES, key=proofs.count) if len(proofs) >= least else ""


def read_numbers(cells: Cells, name: str, decimal: str, reading: Reading) -> Floats | None:
    """The column's values, or None if it turns out to be text."""
    column = cells.columns[name]
    values = _ordinary_numbers(column, decimal)
    if values is None:
        values = _dressed_numbers(cells, name, decimal, reading)
    if values is not None and (infinite := np.isinf(values)).any():
        reading.note(f"{quote([name])} has {count(infinite.sum(), 'infinite value')}, read as missing.")
        values = np.where(infinite, np.nan, values)
    return values


def _ordinary_numbers(column: Column, decimal: str) -> Floats | None:
    if decimal == "," and is_text(column):
        if may_hold(column, "."):
            return None
        column = pc.replace_substring(column, ",", ".")
    values = plain_numbers(column)
    if values is None and (words := [cell for cell in set(sample(column, 200)) if _is_missing(cell)]):
        return plain_numbers(pc.if_else(pc.is_in(column, pa.array(words)), None, column))
    return values


def _dressed_numbers(cells: Cells, name: str, decimal: str, reading: Reading) -> Floats | None:
    text = as_text(cells.columns[name])
    parts = pc.extract_regex(text, _CELL.pattern)
    before, digits, after = (pc.struct_field(parts, field) for field in range(3))
    codes, affixes = distinct(pc.binary_join_element_wise(before, after, "\n"))
    meanings = [affix and _affix(*affix.split("\n", 1)) for affix in affixes]
    values = _digits(digits, decimal, np.array([m[1] if m else 0 for m in meanings])[codes])
    values = values * np.array([m[0] if m else np.nan for m in meanings])[codes]
    if len(units := sorted({m[2] for m in meanings if m and m[2]})) > 1:
        reading.note(f"{quote([name])} mixes the units {quote(units)}, so it is read as text.")
        return None
    if any(affix and affix[0] in "<>" for affix in affixes):
        reading.note(f"{quote([name])} has bounds such as '<1', each read as the number itself.")

    unread = np.flatnonzero(np.isnan(values) & filled(text))
    codes, words = distinct(text.take(unread))
    values[
        unread[
            np.array([bool(re.fullmatch(rf"{_CURRENCY} *-|- *{_CURRENCY}", w)) for w in words], bool)[codes]
        ]
    ] = 0
    declared = reading.options.missing or reading.like.missing or ()
    odd = np.array([not _is_missing(word) and word not in declared for word in words], bool)[codes]
    strays = unread[odd & np.isnan(values[unread])]
    if len(strays):
        example = f"{quote([text[strays[0]].as_py()])} in row {cells.rows[strays[0]]:,}"
        if len(strays) > np.count_nonzero(~np.isnan(values)):
            reading.note(
                f"{quote([name])} has more words than numbers, such as {example}, so it is read as text."
            )
            return None
        reading.note(
            f"{quote([name])} has {count(len(strays), 'cell')} without a number, read as missing: {example}."
        )
    return values


def _digits(digits: Column, decimal: str, exponents: np.ndarray) -> Floats:
    """A cell that only the other decimal mark can explain is read with that one."""
    values = np.full(len(digits), np.nan)
    for mark in (decimal, "," if decimal == "." else "."):
        todo = np.flatnonzero(np.isnan(values) & filled(digits))
        todo = todo[matches(digits.take(todo), _STYLES[mark].pattern)]
        bare = pc.replace_substring_regex(digits.take(todo), rf"[^\d{mark}eE+-]", "")
        values[todo] = pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy()
    with np.errstate(over="ignore", invalid="ignore"):  # rounding makes 1.1K exactly 1100
        return np.where(exponents > 0, np.round(values * 10.0**exponents, 3), values)


@lru_cache(maxsize=1024)
def _affix(before: str, after: str) -> tuple[int, int, str] | None:
    """The sign, the power of ten and the unit that the text around the digits stands for."""
    before, after = (
        re.sub("[\u2212\u2013]", "-", unicodedata.normalize("NFKC", side)) for side in (before, after)
    )
    after = re.sub(r" +(?=[-)%]|(?:[MB]|bn|Mio\.?|Mrd\.?)$)", "", re.sub(f" +(?={_CURRENCY})", "", after))
    left, right = _BEFORE.fullmatch(before.replace(" ", "")), _AFTER.fullmatch(after)
    if not left or not right or ("(" in before and ")" not in after):
        return None
    negative = "-" in before or "(" in before or "-" in after
    scale = _SCALES.get((right["scale"] or "").lower().rstrip("."), 0)
    unit = (left["unit"] or right["unit"] or "").strip()
    return None if vocabulary.fold(unit) in vocabulary.MONTHS else (-1 if negative else 1, scale, unit)


def _is_missing(cell: str) -> bool:
    """A word for 'missing', a spreadsheet's error, or Eurostat's colon with a flag."""
    return cell.lower() in vocabulary.MISSING or bool(re.fullmatch(r"#[A-Z/0]+[!?]?|: ?[a-z]+", cell))
