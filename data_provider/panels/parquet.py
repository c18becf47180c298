"""Parquet files that need not fit into memory, sorted into shards on the disk."""

import tempfile
import threading
from collections.abc import Iterator
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.dataset import Dataset, field, scalar

from ssmcast.data_provider.panels.dealing import named_rows
from ssmcast.data_provider.tables.formats.frames import from_arrow
from ssmcast.data_provider.tables.limits import unless_damaged
from ssmcast.errors import InputError

PIECE_ROWS = 2**20
ONE_AT_A_TIME = {"use_threads": False, "batch_readahead": 0, "fragment_readahead": 0}  # or memory fills up


def first_rows(files: Dataset, count: int, wanted: dict[str, list[Any]]) -> pd.DataFrame:
    """Of those whose columns have one of the `wanted` values."""
    tests = (field(name).isin(values) for name, values in wanted.items())
    with unless_damaged():
        return from_arrow(files.head(count, filter=reduce(and_, tests, scalar(True)), **ONE_AT_A_TIME))


def counts_by_series(files: Dataset, key: list[str]) -> pd.DataFrame:
    """By name: its rows, and then its values in each column."""
    total = pd.DataFrame()
    for piece in _pieces(files):
        numbers, names = _named(piece, key)
        rows, blanks = np.bincount(numbers), (one.is_null(nan_is_null=True).to_numpy() for one in piece)
        filled = (rows - np.bincount(numbers[blank], minlength=len(names)) for blank in blanks)
        counts = pd.DataFrame(np.column_stack([rows, *filled]), pd.Index(names, dtype=object))
        total = pd.concat([total, counts]).groupby(level=0, sort=False).sum()
    return total


class Spilled:
    """Each shard's rows, in a file without a name, which the system removes however the process ends."""

    def __init__(self, files: Dataset, key: list[str], shard_of: dict[str, int]) -> None:
        self._places: list[list[tuple[int, int]]] = [[] for _ in range(max(shard_of.values()) + 1)]
        self._turn = threading.Lock()
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            for piece in _pieces(files):
                numbers, names = _named(piece, key)
                self._add(piece, np.array([shard_of[name] for name in names], np.int32)[numbers])
        except OSError as error:
            raise InputError(
                f"The shards cannot be kept in {tempfile.gettempdir()} ({error.strerror}). Free some space "
                "there, or set TMPDIR to a folder that has room for a copy of the table."
            ) from error

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def frame(self, shard: int) -> pd.DataFrame:
        parts = []
        with self._turn:
            for start, size in self._places[shard]:
                self._file.seek(start)
                parts.append(pa.ipc.open_stream(self._file.read(size)).read_all())
        return from_arrow(pa.concat_tables(parts))

    def _add(self, piece: pa.Table, shards: np.ndarray) -> None:
        order, options = shards.argsort(kind="stable"), pa.ipc.IpcWriteOptions(compression="lz4")
        for shard, rows in enumerate(np.split(order, np.bincount(shards).cumsum()[:-1])):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, piece.schema, options=options) as stream:
                stream.write_table(piece.take(rows))
            self._places[shard].append((self._file.tell(), self._file.write(sink.getvalue())))


def _named(piece: pa.Table, key: list[str]) -> tuple[np.ndarray, list[str]]:
    return named_rows(piece.select(key).to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True))


def _pieces(files: Dataset) -> Iterator[pa.Table]:
    """Of about PIECE_ROWS each, however small or large the files are."""
    batches: list[pa.RecordBatch] = []
    with unless_damaged():
        for batch in files.to_batches(**ONE_AT_A_TIME):
            if sum(map(len, batches)) >= PIECE_ROWS and len(batch):
                yield pa.Table.from_batches(batches).combine_chunks()
                batches = []
            batches.append(batch)
    yield pa.Table.from_batches(batches).combine_chunks()
