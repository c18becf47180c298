"""A table's cells before they have a meaning: named Arrow columns, mostly of text."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ssmcast.data_provider.frequency import Ints
from ssmcast.errors import unknown

Column: TypeAlias = pa.ChunkedArray
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Cells:
    columns: dict[str, Column]
    rows: Ints  # each row's number in the file, for messages
    _coded: dict[str, tuple[Ints, list[str]]] = field(default_factory=dict)

    @classmethod
    def named(cls, names: Sequence[str], columns: Sequence[Column], rows: Ints) -> "Cells":
        """Tidies the names and makes them unique. A column with neither name nor content is dropped."""
        tidy = [" ".join(unicodedata.normalize("NFC", name).split()) for name in names]
        kept = [
            (name or f"column {number}", column)
            for number, (name, column) in enumerate(zip(tidy, columns, strict=True), 1)
            if name or as_text(column).null_count < len(column)
        ]
        return cls(dict(zip(unique_names(name for name, _ in kept), (c for _, c in kept), strict=True)), rows)

    def take(self, indices: Ints) -> "Cells":
        return Cells(
            {name: column.take(indices) for name, column in self.columns.items()}, self.rows[indices]
        )

    def without(self, names: Iterable[str]) -> "Cells":
        gone = set(names)
        return Cells({name: column for name, column in self.columns.items() if name not in gone}, self.rows)

    def find(self, name: str) -> str:
        """The column that the user means, whatever the letter case."""
        matches = (
            [name] if name in self.columns else [n for n in self.columns if n.lower() == name.strip().lower()]
        )
        if len(matches) != 1:
            raise unknown("column", name, self.columns)
        return matches[0]

    def coded(self, name: str) -> tuple[Ints, list[str]]:
        """Each cell's index into the column's distinct texts, which are trimmed and may be blank."""
        if name not in self._coded:
            codes, values = distinct(self.columns[name].cast(pa.string()))
            texts = [unicodedata.normalize("NFKC", value or "").strip() for value in values]
            numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
            if len(numbers) < len(texts):
                codes = np.array([numbers[text] for text in texts])[codes]
            self._coded[name] = codes, list(numbers)
        return self._coded[name]

    def variety(self, names: Sequence[str]) -> int:
        """How many distinct rows these columns have."""
        table = pa.table({name: self.columns[name] for name in names})
        return len(table.group_by(list(range(len(names))), use_threads=False).aggregate([]))

    def row(self, index: int | np.integer) -> list[str]:
        """The filled cells of one row."""
        cells = (column[int(index)].as_py() for column in self.columns.values())
        return [text for cell in cells if cell is not None and (text := str(cell).strip())]


def unique_names(names: Iterable[str]) -> list[str]:
    """Numbers the repeats: sales, sales.1, sales.2."""
    repeats: dict[str, int] = {}
    for name in names:
        free = name
        while free in repeats:
            repeats[name] += 1
            free = f"{name}.{repeats[name]}"
        repeats[free] = 0
    return list(repeats)


def text_column(cells: Iterable[str | None]) -> Column:
    return pa.chunked_array([pa.array([cell or None for cell in cells], pa.string())])


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type))


def as_text(column: Column) -> Column:
    """The cells as trimmed text, null where blank."""
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    blank = pc.equal(text, "")
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def sample(column: Column, size: int = 24) -> list[str]:
    """The text of a few filled cells from all over the column."""
    filled = column.drop_null() if column.null_count > len(column) // 4 else column
    spots = range(0, len(filled), max(1, len(filled) // size))
    return [
        text for spot in spots if (cell := filled[spot].as_py()) is not None and (text := str(cell).strip())
    ]


def distinct(column: Column) -> tuple[Ints, list[Any]]:
    """Each cell's index into the distinct values, so that slow work is done once per value."""
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary.to_pylist()


def matches(column: Column, pattern: str) -> Mask:
    return pc.match_substring_regex(column, pattern).fill_null(False).to_numpy()


def may_hold(column: Column, letters: str) -> bool:
    """False only if no cell has any of these ASCII letters. Many times quicker than a search by cell."""
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in column.chunks)
    return any(ord(letter) in text for text in texts for letter in letters)


def filled(column: Column) -> Mask:
    return column.is_valid().to_numpy()
