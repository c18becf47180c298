"""Numbers as people write them: 1.234,5  $1,200  (35)  12%  1.2M  7 kWh."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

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
    once,
    sample,
)
from ssmcast.data_provider.tables.reading import Reading, count, quote

_LARGEST = 1e100  # its square is still finite; programs write 1.8e308 for infinity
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
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def _style(decimal: str) -> re.Pattern[str]:
    """Digits with this decimal mark, grouped in thousands or in lakhs."""
    group = f"[{',' if decimal == '.' else '.'}{_SPACES}]"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal == "." else ""
    return re.compile(
        rf"^(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+{lakhs})(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?$"
    )


_STYLES = {decimal: _style(decimal) for decimal in ".,"}


class _Affix(NamedTuple):
    sign: float
    exponent: int
    unit: str


def is_number(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text) or fitting_marks(text))


def fitting_marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number."""
    cell = _CELL.match(text) if len(text) < 100 else None
    if not cell or _affix(cell["before"], cell["after"] or "") is None:
        return []
    return [mark for mark, style in _STYLES.items() if style.match(cell["digits"])]


@once
def holds_numbers(cells: Cells, name: str) -> bool:
    """Whether a sample of the column is mostly numbers; an empty column counts as numeric."""
    column = cells.columns[name]
    if not is_text(column):
        return not pa.types.is_temporal(column.type)
    if _looks_plain(column):
        return True
    # Each distinct cell counts once, so that an unknown word for 'missing' cannot outvote the numbers.
    texts = [text for text in set(sample(column)) if not _is_missing(text)]
    return 2 * sum(map(is_number, texts)) >= len(texts)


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


def read_numbers(cells: Cells, name: str, decimal: str, reading: Reading) -> Floats | None:
    """The column's values, or None if it turns out to be text."""
    column = cells.columns[name]
    values = _ordinary_numbers(column, decimal)
    if values is None:
        values = _dressed_numbers(cells, name, decimal, reading)
    if values is not None and (infinite := (values > _LARGEST) | (values < -_LARGEST)).any():
        found = count(infinite.sum(), "value")
        reading.note(
            f"{quote([name])} has {found} beyond the limit of 1e100, read as missing. Use a larger unit."
        )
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
    """Digits with signs, scales, units or flags around them. Each distinct dress is interpreted once."""
    text = as_text(pc.utf8_normalize(cells.columns[name].cast(pa.string()), "NFKC"))
    parts = pc.extract_regex(text, _CELL.pattern)
    before, digits, after = (pc.struct_field(parts, field) for field in range(3))
    codes, dresses = distinct(pc.binary_join_element_wise(before, after, "\n"))
    affixes = [(dress and _affix(*dress.split("\n", 1))) or _Affix(np.nan, 0, "") for dress in dresses]
    if len(units := sorted({affix.unit for affix in affixes} - {""})) > 1:
        reading.note(f"{quote([name])} mixes the units {quote(units)}, so it is read as text.")
        return None
    if units:
        reading.units[name] = units[0]
    if any(dress and dress[0] in "<>" for dress in dresses):
        reading.note(f"{quote([name])} has bounds such as '<1', each read as the number itself.")
    signs, exponents = np.array([(affix.sign, affix.exponent) for affix in affixes])[codes].T
    values = signs * _digits(digits, name, decimal, reading)
    with np.errstate(over="ignore", invalid="ignore"):  # rounding makes 1.1K exactly 1100
        values = np.where(exponents > 0, np.round(values * 10.0**exponents, 3), values)
    values[matches(text, rf"^(?:{_CURRENCY} *-|- *{_CURRENCY})$")] = 0  # an accountant's zero
    return values if _account_for_words(cells, name, text, values, reading) else None


def _account_for_words(cells: Cells, name: str, text: Column, values: Floats, reading: Reading) -> bool:
    """Reports the cells that are neither numbers nor missing. False if they make the column one of text."""
    unread = np.flatnonzero(np.isnan(values) & filled(text))
    codes, words = distinct(text.take(unread))
    declared = reading.missing(name)
    odd = [not _is_missing(word) and word not in declared for word in words]
    strays = unread[np.array(odd, bool)[codes]]
    if not len(strays):
        return True
    example = f"{quote([text[strays[0]].as_py()])} in row {cells.rows[strays[0]]:,}"
    numbers = len(np.unique(values[~np.isnan(values)]))
    if sum(odd) > numbers or (numbers == 1 and len(strays) > 2):  # 0 and a
        reading.note(f"{quote([name])} is read as text, since it has words such as {example}.")
        return False
    reading.note(
        f"{quote([name])} has {count(len(strays), 'cell')} without a number, read as missing: {example}."
    )
    return True


def _digits(digits: Column, name: str, decimal: str, reading: Reading) -> Floats:
    """A cell that only the other decimal mark can explain is read with that one."""
    values = np.full(len(digits), np.nan)
    for mark in (decimal, "," if decimal == "." else "."):
        todo = np.flatnonzero(np.isnan(values) & filled(digits))
        todo = todo[matches(digits.take(todo), _STYLES[mark].pattern)]
        bare = pc.replace_substring_regex(digits.take(todo), rf"[^\d{mark}eE+-]", "")
        values[todo] = pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy()
        if mark != decimal and len(todo):  # then the column's 1,234 may have been meant either way
            reading.note(
                f"{quote([name])} mixes the decimal marks. {quote([digits[todo[0]].as_py()])} is read as it "
                f"must be, and cells such as 1{decimal}234 as a little over 1."
            )
    return values


@lru_cache(maxsize=1024)
def _affix(before: str, after: str) -> _Affix | None:
    """What the text around the digits stands for; None if it is no part of a number."""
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
    return None if vocabulary.fold(unit) in vocabulary.MONTHS else _Affix(-1 if negative else 1, scale, unit)


def _is_missing(cell: str) -> bool:
    """A word for 'missing', a spreadsheet's error, or Eurostat's colon with a flag."""
    return cell.lower() in vocabulary.MISSING or bool(re.fullmatch(r"#[A-Z/0]+[!?]?|: ?[a-z]+", cell))
