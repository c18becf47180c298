"""The rows of a text file or a worksheet, before it is known which of them make the table."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Cells, Mask, text_cells

Row = list[str]


class Sheet:
    """The rows of the usual width lie in Arrow columns, and the `others` in lists, by their index."""

    def __init__(self, usual: list[Cells], others: dict[int, Row]) -> None:
        self.usual, self._others, self._indexes = usual, others, list(others)
        self._cells = cache(lambda place: [column[place].as_py() or "" for column in usual])

    def __len__(self) -> int:
        return len(self._others) + (len(self.usual[0]) if self.usual else 0)

    def __getitem__(self, index: int) -> Row:
        if index in self._others:
            return self._others[index] or [""]
        return self._cells(index - bisect_left(self._indexes, index))

    def where(self, among_usual: Mask, among_others: Callable[[Row], bool]) -> list[int]:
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
        others = zip_longest([None] * width, *(self[index] for index in odd))
        joined = [
            pa.chunked_array(column.chunks + text_cells(cells[1:]).chunks)
            for column, cells in zip(usual, others, strict=False)
        ]
        if odd[0] == end - len(odd):  # footnotes are in their place already
            return joined
        order = np.isin(np.arange(start, end), odd).argsort(kind="stable").argsort(kind="stable")
        return [column.take(order) for column in joined]
