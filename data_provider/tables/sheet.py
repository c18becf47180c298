"""The rows of a text file or a worksheet, before it is known which of them make the table."""

import re
from bisect import bisect_left
from collections.abc import Callable
from enum import Enum
from functools import cached_property, lru_cache
from itertools import compress, islice, pairwise, zip_longest
from statistics import median_high

import numpy as np
import pyarrow as pa

from ssmcast.data_provider.tables import limits, vocabulary
from ssmcast.data_provider.tables.cells import Cells, Mask, text_cells
from ssmcast.data_provider.tables.numerals import is_number
from ssmcast.data_provider.tables.time.spellings import is_date

Kind = Enum("Kind", "BLANK NUMBER DATE WORD")
_NUMBERED = re.compile(r"([0-9]{1,6})( [^\W\d]{4,})?")  # 2024, 2024 Sales
_WORD = re.compile(r" [^\W\d]{3}")
JUDGED_COLUMNS = 40  # enough to tell a heading from data


@lru_cache(maxsize=4096)
def kind_of(text: str) -> Kind:
    if text.lower() in vocabulary.MISSING:
        return Kind.BLANK
    return Kind.NUMBER if is_number(text) else Kind.DATE if is_any_date(text) else Kind.WORD


def is_any_date(text: str) -> bool:
    """Also by its shape alone: the language of a month is known only once the whole column is."""
    return bool(re.fullmatch(r"\d\d?[ .-]+[^\W\d]+[ .,-]+\d{4}( [\w .:]*)?", text)) or is_date(text)


class Row(list[str]):
    """A row's trimmed cells, and what they look like."""

    @cached_property
    def width(self) -> int:
        return next((place for place in range(len(self), 0, -1) if self[place - 1]), 0)

    @cached_property
    def kinds(self) -> list[Kind]:
        """Up to its last judged cell. Blanks do not count, as a series across may begin late."""
        beyond = islice(compress(range(len(self)), self), JUDGED_COLUMNS, None)
        return list(map(kind_of, self[: next(beyond, None)]))

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self if cell.lower() not in vocabulary.MISSING]

    @cached_property
    def values(self) -> list[str]:
        """Its dates and numbers. One with a word, as in '30 days', can be a column's name."""
        return [
            cell
            for cell, kind in zip(self, self.kinds, strict=False)
            if kind is Kind.DATE or (kind is Kind.NUMBER and not (" " in cell and _WORD.search(cell)))
        ]

    def is_comment(self) -> bool:
        """With values beside it, #1001 is a name."""
        return self[0].startswith("#") and not (re.match(r"#[^\W_]", self[0]) and self.values)

    def has_values(self) -> bool:
        return bool(self.values) and not self.is_comment()

    def counts_up(self) -> bool:
        """Names can be numbers too: the 0, 1, 2 of unnamed columns, or months, hours or serial days."""
        numbers = [int(cell) for cell in self if cell.isdecimal() and len(cell) <= 6]
        if len(numbers) < max(12, len(self) - 4):
            return len(numbers) >= max(2, len(self) - 1) and numbers == list(range(len(numbers)))
        step = median_high(steps := [b - a for a, b in pairwise(numbers)])
        even = sum(abs(each - step) <= step / 10 for each in steps)
        return step in (1, 7, 30, 31) and even >= 0.75 * len(steps)

    @cached_property
    def years(self) -> list[int]:
        """Its whole numbers, if all are years such as 2024 or months such as 202401."""
        numbers = [int(found[1]) for found in map(_NUMBERED.fullmatch, self) if found]
        return numbers if all(1800 <= n <= 2200 or 180001 <= n <= 220012 for n in numbers) else []


class Sheet:
    """The rows of the usual width lie in Arrow columns, and the `others` in lists, by their index."""

    def __init__(self, usual: list[Cells], others: dict[int, list[str]]) -> None:
        self.usual, self._others, self._indexes = usual, others, list(others)
        self._seen: dict[int, Row] = {}

    def __len__(self) -> int:
        return len(self._others) + (len(self.usual[0]) if self.usual else 0)

    def __getitem__(self, index: int) -> Row:
        if index not in self._seen:
            place = index - bisect_left(self._indexes, index)
            cells = self._others.get(index, (column[place].as_py() or "" for column in self.usual))
            self._seen[index] = Row(map(str.strip, cells or [""]))
        return self._seen[index]

    def names_times(self, index: int) -> bool:
        """Whether the row heads columns with dates or years."""
        row, below = self[index], self[min(index + 1, len(self) - 1)]
        corner, *others = row.kinds[:12] or [Kind.BLANK]
        if corner is Kind.NUMBER:
            return False
        if others.count(Kind.DATE) > 2 and Kind.NUMBER not in others and corner is not Kind.DATE:
            return True
        if len(row.years) < 2:
            return False
        steps = np.diff(row.years)
        if len(steps) > 1 and np.mean(np.abs(steps) == 1) >= 0.75:
            return True
        # Two years, or every fifth, could be amounts: so nothing else may head them, or look like them.
        ordered = len(set(np.sign(steps))) == 1 and steps.all() and len(row.years) >= len(row.values)
        tops = ordered and (not index or len(self[index - 1].filled) < len(row.filled))
        alike = any(re.match(r"(1[5-9]|2[0-4])\d\d\b", cell) for cell in below.values)
        return bool(tops and below.values and (not alike or row[0].lower() in vocabulary.TIME))

    def where(self, among_usual: Mask, among_others: Callable[[list[str]], bool]) -> list[int]:
        """The indexes of the rows that pass a test, which is given in both forms."""
        places = np.flatnonzero(among_usual)
        places += np.searchsorted(self._indexes - np.arange(len(self._indexes)), places, side="right")
        return sorted(places.tolist() + [index for index, row in self._others.items() if among_others(row)])

    def columns(self, start: int, end: int, width: int) -> list[Cells]:
        """These rows as a rectangle: short ones are filled up, and long ones cut."""
        limits.check_shape(end - start, width)
        before, until = (bisect_left(self._indexes, index) for index in (start, end))
        odd = self._indexes[before:until]
        usual = [column[start - before : end - until] for column in self.usual[:width]]
        if lacking := width - len(usual):
            usual += [pa.chunked_array([pa.nulls(end - start - len(odd), pa.string())])] * lacking
        if not odd:
            return usual
        others = zip_longest([None] * width, *map(self._others.__getitem__, odd))
        pairs = zip(usual, others, strict=False)
        joined = [pa.chunked_array(column.chunks + text_cells(cells[1:]).chunks) for column, cells in pairs]
        if odd[0] == end - len(odd):  # footnotes are in their place already
            return joined
        order = np.isin(np.arange(start, end), odd).argsort(kind="stable").argsort(kind="stable")
        return [column.take(order) for column in joined]
