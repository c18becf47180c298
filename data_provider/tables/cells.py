"""A table's cells before they have a meaning: named Arrow columns, mostly of text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.names import as_seen, match_names
from ssmcast.data_provider.tables.reading import Reading
from ssmcast.errors import unknown

Column: TypeAlias = pa.ChunkedArray
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
_Answer = TypeVar("_Answer")


def once(question: Callable[["Cells", str], _Answer]) -> Callable[["Cells", str], _Answer]:
    """For what several rules ask about one column: the table keeps the answer."""

    @wraps(question)
    def ask(cells: "Cells", name: str) -> _Answer:
        if (question, name) not in cells.answers:
            cells.answers[question, name] = question(cells, name)
        return cells.answers[question, name]

    return ask


@dataclass(frozen=True)
class Cells:
    columns: dict[str, Column]
    rows: Ints  # each row's number in the file, for messages
    answers: dict[tuple[Callable, str], Any] = field(default_factory=dict)

    @classmethod
    def named(cls, names: Sequence[str], columns: Sequence[Column], rows: Ints, reading: Reading) -> "Cells":
        """Makes the names unique. A column with neither name nor content is dropped."""
        kept = [n for n, column in enumerate(columns) if names[n] or as_text(column).null_count < len(column)]
        unique = reading.unique([names[n] or f"column {n + 1}" for n in kept])
        return cls(dict(zip(unique, (columns[n] for n in kept), strict=True)), rows)

    def take(self, indices: Ints) -> "Cells":
        return Cells(
            {name: column.take(indices) for name, column in self.columns.items()}, self.rows[indices]
        )

    def without(self, names: Iterable[str]) -> "Cells":
        gone = set(names)
        return Cells({name: column for name, column in self.columns.items() if name not in gone}, self.rows)

    def find(self, name: str) -> str:
        """The column that the user means, whatever the letter case."""
        if found := self.match([name]):
            return found[0]
        raise unknown("column", name, self.columns)

    def match(self, names: Sequence[str]) -> tuple[str, ...]:
        """The columns of these names; empty unless there is one for each."""
        own = list(self.columns)
        places = match_names(names, own)
        if -1 in places:
            places = match_names([name.lower() for name in names], [name.lower() for name in own])
        return () if -1 in places else tuple(own[place] for place in places)

    @once
    def spelled(self, name: str) -> tuple[Ints, list[str]]:
        """Each cell's index into the column's distinct texts."""
        return distinct(self.columns[name].cast(pa.string()).fill_null(""))

    @once
    def coded(self, name: str) -> tuple[Ints, list[str]]:
        """The same, with one index for the spellings that look the same."""
        codes, texts = self.spelled(name)
        if (seen := list(map(as_seen, texts))) == texts:
            return codes, texts
        places, texts = distinct(pa.chunked_array([seen]))
        return places[codes], texts

    def variety(self, names: Sequence[str]) -> int:
        """How many distinct rows these columns have."""
        table = pa.table({name: self.columns[name] for name in names})
        return len(table.group_by(list(range(len(names))), use_threads=False).aggregate([]))

    def row(self, index: int | np.integer) -> list[str]:
        """The filled cells of one row."""
        cells = (column[int(index)].as_py() for column in self.columns.values())
        return [text for cell in cells if cell is not None and (text := str(cell).strip())]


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
    """Whether any cell has one of these ASCII letters. Many times quicker than a search by cell."""
    texts = (text[bounds[0] : bounds[-1]].tobytes() for text, bounds in map(_bytes, column.chunks))
    return any(ord(letter) in text for text in texts for letter in letters)


def first_bytes(column: Column) -> NDArray[np.uint8]:
    """Of each cell; a blank one's is that of the next."""
    chunks = map(_bytes, column.chunks)
    return np.concatenate([text.take(bounds[:-1], mode="clip") for text, bounds in chunks])


def _bytes(chunk: pa.StringArray) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    _, bounds, text = chunk.buffers()
    own = np.frombuffer(bounds, np.int32, len(chunk) + 1, 4 * chunk.offset)
    return np.frombuffer(text or b" ", np.uint8), own


def filled(column: Column) -> Mask:
    return column.is_valid().to_numpy()
