"""A table's cells before they have a meaning: a list of named Arrow columns, mostly of text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.names import as_seen, match_names
from ssmcast.data_provider.tables import numerals, vocabulary
from ssmcast.data_provider.tables.reading import Reading
from ssmcast.errors import unknown

Cells: TypeAlias = pa.ChunkedArray
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
_LARGE = 5_000_000  # rows: some hundred megabytes


@dataclass(frozen=True)
class Column:
    """Known by its name. What the rules ask about it is worked out once."""

    name: str
    cells: Cells = field(compare=False)
    rows: NDArray[np.integer] = field(compare=False)  # each cell's row in the file, for messages

    def __str__(self) -> str:
        return self.name

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_string(self.cells.type))

    @cached_property
    def words(self) -> set[str]:
        return set(vocabulary.name_words(self.name))

    @cached_property
    def text(self) -> Cells:
        return as_text(self.cells)

    @cached_property
    def sample(self) -> list[str]:
        return list(sample(self.cells, 24))

    @cached_property
    def glimpse(self) -> list[str]:
        """All that most columns of a wide table need to be looked at."""
        return list(sample(self.cells, 6))

    @cached_property
    def numeric(self) -> bool:
        if not self.is_text:
            return not pa.types.is_temporal(self.cells.type)
        plain = self.glimpse and all(map(numerals.PLAIN.fullmatch, self.glimpse))
        return bool(plain) or numerals.mostly_numbers(self.sample)

    @property
    def holds_names(self) -> bool:
        return not self.numeric and any(map(str.isalpha, "".join(self.glimpse)))

    @cached_property
    def plain(self) -> Floats | None:
        return plain_numbers(self.cells)

    @cached_property
    def spelled(self) -> tuple[Ints, list[str]]:
        return distinct(self.cells)

    @cached_property
    def codes(self) -> Ints:
        """A number from 0 for each cell, the same for those that look the same."""
        codes, texts = self.spelled
        seen = list(map(as_seen, texts))
        return codes if seen == texts else distinct(text_cells(seen))[0][codes]


Table = list[Column]  # or some of its columns, such as those of the time


def named(names: Sequence[str], cells: Sequence[Cells], rows: Ints, reading: Reading) -> Table:
    """Makes the names unique. A column with neither name nor content is dropped."""
    kept = [n for n, each in enumerate(cells) if names[n] or filled(as_text(each)).any()]
    unique = reading.unique([names[n] or f"column {n + 1}" for n in kept])
    return [Column(name, cells[n], rows) for name, n in zip(unique, kept, strict=True)]


def only(table: Table, wanted: Mask) -> Table:
    if wanted.all() or not table:
        return table
    rows = table[0].rows[wanted]
    return [Column(column.name, column.cells.filter(wanted), rows) for column in table]


def without(table: Table, columns: Iterable[Column]) -> Table:
    gone = set(columns)
    return [column for column in table if column not in gone]


def chosen(table: Table, option: str, reading: Reading) -> Table | None:
    """The columns that --time or --id names, whatever the letter case; None if that is left open."""
    own = [column.name for column in table]
    if (names := reading.option(option, lambda earlier: -1 not in places_of(earlier, own))) is None:
        return None
    if -1 in (places := places_of(names, own)):
        raise unknown("column", names[places.index(-1)], own)
    return [table[place] for place in dict.fromkeys(places)]


def places_of(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """As `match_names`, but a name that is not found may differ in case."""
    exact = match_names(names, known)
    loose = match_names(*([name.casefold() for name in part] for part in (names, known)))
    return [one if one >= 0 or other in exact else other for one, other in zip(exact, loose, strict=True)]


def text_cells(texts: Iterable[str | None]) -> Cells:
    return pa.chunked_array([pa.array([text or None for text in texts], pa.string())])


def as_text(cells: Cells) -> Cells:
    """Trimmed, and null where blank."""
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    blank = pc.equal(text, "")
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def plain_numbers(cells: Cells) -> Floats | None:
    """The fast path: the values if a program wrote them, else None."""
    try:
        cells[:50].cast(pa.float64(), safe=False)  # a cast that fails on every cell is slow
        return cells.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowException:
        return None


def sample(cells: Cells, size: int) -> Iterator[str]:
    """The text of a few filled cells from all over the column. An odd stride falls in with few cycles."""
    cells = cells.drop_null() if cells.null_count > len(cells) // 4 else cells
    some = (cells[spot].as_py() for spot in range(0, len(cells), len(cells) // size | 1))
    return (text for cell in some if cell is not None and (text := str(cell).strip()))


def distinct(cells: Cells) -> tuple[Ints, list[str]]:
    """Each cell's index into the distinct texts, so that slow work is done once for each. A blank is ''."""
    cells = cells.fill_null("") if cells.null_count and pa.types.is_string(cells.type) else cells
    encoded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
    texts = encoded.dictionary.cast(pa.string()).fill_null("")
    return encoded.indices.to_numpy().astype(np.int64), texts.to_pylist()


def matches(cells: Cells, pattern: str) -> Mask:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy()


def may_hold(cells: Cells, letters: bytes) -> bool:
    """Whether any cell has one of these letters. Many times quicker than a search by cell."""
    texts = (text[bounds[0] : bounds[-1]].tobytes() for text, bounds in map(_bytes, cells.chunks))
    return any(letter in text for text in texts for letter in letters)


def first_bytes(cells: Cells) -> NDArray[np.uint8]:
    """Of each cell; a blank one's is that of the next."""
    return np.concatenate([text.take(bounds[:-1], mode="clip") for text, bounds in map(_bytes, cells.chunks)])


def _bytes(chunk: pa.StringArray) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    _, bounds, text = chunk.buffers()
    own = np.frombuffer(bounds, np.int32, len(chunk) + 1, 4 * chunk.offset)
    return np.frombuffer(text or b" ", np.uint8), own


def give_back_memory(rows: int) -> None:
    """Arrow keeps what it has freed, which speeds up the next small table and adds to a large one's peak."""
    if rows > _LARGE:
        pa.default_memory_pool().release_unused()


def filled(cells: Cells) -> Mask:
    return cells.is_valid().to_numpy() if cells.null_count else np.ones(len(cells), bool)
