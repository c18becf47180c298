"""A column's numbers, with their signs, scales and units."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmcast.data_provider.tables import cells
from ssmcast.data_provider.tables.cells import Cells, Column, Floats, distinct, filled, matches
from ssmcast.data_provider.tables.numerals import CELL, CURRENCY, STYLES, Affix, affix, is_missing
from ssmcast.data_provider.tables.reading import Reading, count, quote

_LARGEST = 1e100  # its square is still finite; programs write 1.8e308 for infinity
_MARKS = {"CR", "DR", "OD", "K", "MIL", "BIL"}  # signs or scales, unless every number has one


def read_numbers(column: Column, decimal: str, reading: Reading) -> Floats | None:
    """The column's values, or None if it turns out to be text."""
    values = _bare_numbers(column, decimal)
    if values is None:
        values = _dressed_numbers(column, decimal, reading)
    if values is not None and (infinite := (values > _LARGEST) | (values < -_LARGEST)).any():
        remedy = " Use a larger unit." if np.isfinite(values[infinite]).any() else ""
        reading.note(
            f"{quote(column)} has {count(infinite.sum(), 'value')} beyond the limit of 1e100, read as "
            f"missing, first in row {column.rows[infinite.argmax()]:,}.{remedy}",
            cause=True,
        )
        values = np.where(infinite, np.nan, values)
    return values


def _bare_numbers(column: Column, decimal: str) -> Floats | None:
    text = column.cells
    if decimal == "," and column.is_text:
        if cells.may_hold(text, b"."):
            return None
        text = pc.replace_substring(text, ",", ".")
    values = cells.plain_numbers(text)
    if values is None and (words := list(filter(is_missing, set(cells.sample(text, 200))))):
        return cells.plain_numbers(pc.if_else(pc.is_in(text, pa.array(words)), None, text))
    return values


def _dressed_numbers(column: Column, decimal: str, reading: Reading) -> Floats | None:
    """Digits with signs, scales, units or flags around them. Each distinct dress is interpreted once."""
    text = cells.as_text(pc.utf8_normalize(column.cells, "NFKC"))
    before, digits, after = pc.extract_regex(text, CELL.pattern).flatten()
    codes, dresses = distinct(pc.binary_join_element_wise(before, after, "\n"))
    affixes = [(dress and affix(*dress.split("\n", 1))) or Affix(np.nan, 0, "") for dress in dresses]
    if len(units := sorted({each.unit for each in affixes} - {""})) > 1:
        reading.note(f"{quote(column)} mixes the units {quote(units)}, so it is read as text.", cause=True)
        return None
    if units:
        reading.units[column.name] = units[0]
    if any(dress.startswith(("<", ">")) for dress in dresses):
        reading.note(f"{quote(column)} has bounds such as '<1', each read as the number itself.")
    signs, exponents = np.array([(each.sign, each.exponent) for each in affixes])[codes].T
    values = signs * _digits(digits, column, decimal, reading)
    with np.errstate(over="ignore", invalid="ignore"):  # rounding makes 1.1K exactly 1100
        values = np.where(exponents > 0, np.round(values * 10.0**exponents, 3), values)
    bare = np.array([not each.unit for each in affixes])
    if "".join(units).upper() in _MARKS and np.count_nonzero(values[bare[codes]] > 0) > 1:
        cause = f"{quote(column)} has {quote(units)} on only some numbers, so it is read as text."
        reading.note(f"{cause} Write them with their sign and all their digits.", cause=True)
        return None
    values[matches(text, rf"^(?:{CURRENCY} *-|- *{CURRENCY})$")] = 0  # an accountant's zero
    return values if _account_for_words(column, text, values, reading) else None


def _digits(digits: Cells, column: Column, decimal: str, reading: Reading) -> Floats:
    """A cell that only the other decimal mark can explain is read with that one."""
    values = np.full(len(digits), np.nan)
    for mark in (decimal, "," if decimal == "." else "."):
        todo = np.flatnonzero(np.isnan(values) & filled(digits))
        todo = todo[matches(digits.take(todo), STYLES[mark].pattern)]
        bare = pc.replace_substring_regex(digits.take(todo), rf"[^\d{mark}eE+-]", "")
        values[todo] = pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy()
        if mark != decimal and len(todo):  # then the column's 1,234 may have been meant either way
            reading.note(
                f"{quote(column)} mixes the decimal marks. {quote(digits[todo[0]])} is read as it "
                f"must be, and cells such as 1{decimal}234 as a little over 1."
            )
    return values


def _account_for_words(column: Column, text: Cells, values: Floats, reading: Reading) -> bool:
    """Reports the cells that are neither numbers nor missing. False if they make the column one of text."""
    unread = np.flatnonzero(np.isnan(values) & filled(text))
    (codes, words), declared = distinct(text.take(unread)), reading.missing(column.name)
    odd = [not is_missing(word) and word not in declared for word in words]
    if not len(strays := unread[np.array(odd, bool)[codes]]):
        return True
    example = f"{quote(text[strays[0]])} in row {column.rows[strays[0]]:,}"
    numbers = len(np.unique(values[~np.isnan(values)]))
    if sum(odd) > numbers or (numbers == 1 and len(strays) > 2):  # 0 and a
        reading.note(f"{quote(column)} is read as text, since it has words such as {example}.", cause=True)
        return False
    found = count(len(strays), "cell")
    reading.note(f"{quote(column)} has {found} without a number, read as missing: {example}.")
    return True
