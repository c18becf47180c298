"""A table as shards of whole series. Most tables are a single one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.data_provider.panels import dealing
from ssmcast.data_provider.panels.dealing import deal, named_rows
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables import ReadOptions, limits, read_series
from ssmcast.data_provider.tables.formats.frames import PARQUET_SUFFIXES, as_pandas, parquet_files
from ssmcast.data_provider.tables.read import naming

EXCERPT_ROWS = 500_000  # show the id columns, even if the rows go day by day through 200,000 series
FOLLOWED = 8  # ids: one might be sold in a single store
Read = Callable[..., SeriesSet]
Wanted = dict[str, list[Any]]  # the values that these columns may have


@dataclass(frozen=True)
class Panel:
    first: SeriesSet  # the first shard, which is also the sample that the others are read and fitted like
    shards: int
    rows: int
    series: int
    _other: Callable[[int], SeriesSet] | None = None

    @classmethod
    def whole(cls, series: SeriesSet) -> "Panel":
        return cls(series, 1, len(series.values), len(series.bounds) - 1)

    @classmethod
    def of(cls, series: SeriesSet, horizon: int) -> "Panel":
        rows = np.diff(series.bounds)
        columns = chain(series.values.T, series.labels.values())
        filled = (np.add.reduceat(pd.notna(cells), series.bounds[:-1], dtype=np.int64) for cells in columns)
        dealt = deal(series.ids or [""], rows, horizon, filled)
        if not dealt.any():
            return cls.whole(series)

        def shard(number: int) -> SeriesSet:
            return series.take(np.flatnonzero(dealt == number))

        return cls(shard(0), int(dealt.max()) + 1, int(rows.sum()), len(rows), shard)

    def shard(self, number: int) -> SeriesSet:
        return replace(self._other(number), is_shard=True) if number and self._other else self.first


@dataclass(frozen=True)
class Split:
    """A long table's rows, dealt into shards but not yet read."""

    frame: Callable[[int], pd.DataFrame]  # of a shard
    key: list[str]
    dealt: np.ndarray  # each series' shard
    rows: int

    @property
    def shards(self) -> int:
        return int(self.dealt.max()) + 1


def read_panel(table: Any, options: ReadOptions, horizon: int, **how: Any) -> Panel:
    """`how` holds keywords of `read_series`. Long Parquet files and frames are never read as a whole."""
    read: Read = partial(read_series, options=options, **how)
    table = table if isinstance(table, str | PathLike) else as_pandas(table)
    parts = split(table, read, horizon)
    return _read_by_shards(parts, read) if parts else Panel.of(read(table), horizon)


def split(table: Any, read: Read, horizon: int) -> Split | None:
    """None for a table that is read in one go."""
    if not isinstance(table, str | PathLike):
        return _of_a_frame(as_pandas(table), read, horizon)
    if (path := Path(table).expanduser()).is_dir() or (path.is_file() and path.suffix in PARQUET_SUFFIXES):
        with naming(table):
            return _of_parquet(path, read, horizon)
    return None


def _of_a_frame(frame: pd.DataFrame, read: Read, horizon: int) -> Split | None:
    if not is_long(len(frame)):
        return None
    frame = frame.copy(deep=False)  # shards are read again later, when the caller may have changed a column
    index = [str(name) for name in frame.index.names]

    def column(name: str) -> pd.Index:
        if name in index:
            return frame.index.get_level_values(index.index(name))
        return pd.Index(frame.iloc[:, [*map(str, frame.columns)].index(name)])

    def excerpt(wanted: Wanted) -> pd.DataFrame:
        kept = np.ones(len(frame), dtype=bool)
        for name, values in wanted.items():
            kept &= column(name).isin(values)
        return frame.iloc[np.flatnonzero(kept)[:EXCERPT_ROWS]]

    if not (key := _key(excerpt, read, [*index, *map(str, frame.columns)])):
        return None
    numbers, names = named_rows(pd.DataFrame({name: column(name) for name in key}))
    known = (cells.notna().to_numpy() for _, cells in frame.items() if cells.hasnans)
    filled = (np.bincount(numbers[rows], minlength=len(names)) for rows in known)
    dealt = deal(names, np.bincount(numbers), horizon, filled)
    of_rows = dealt.astype(np.min_scalar_type(dealt.max()))[numbers]
    return Split(lambda shard: frame.iloc[of_rows == shard], key, dealt, len(frame))


def _of_parquet(path: Path, read: Read, horizon: int) -> Split | None:
    from ssmcast.data_provider.panels.parquet import Spilled, counts_by_series, first_rows

    files = parquet_files(path)
    with limits.unless_damaged():
        total = files.count_rows()
    if not (
        is_long(total) and (key := _key(partial(first_rows, files, EXCERPT_ROWS), read, files.schema.names))
    ):
        return None
    counts = counts_by_series(files, key)
    rows, *filled = counts.to_numpy().T
    dealt = deal(counts.index.tolist(), rows, horizon, filled)
    spilled = Spilled(files, key, dict(zip(counts.index, dealt.tolist(), strict=True)))
    return Split(spilled.frame, key, dealt, total)


def is_long(rows: int) -> bool:
    limits.check("rows of a panel", rows)
    return round(rows / dealing.SHARD_CELLS) > 1


def _key(excerpt: Callable[[Wanted], pd.DataFrame], read: Read, columns: list[str]) -> list[str]:
    """The id columns. The first rows may all be of one store, so a few of their items are followed up."""
    head = excerpt({})
    key = list(read(head, repair=False).keys)
    if not key or not set(key) <= set(columns):
        return []
    head = head.reset_index(allow_duplicates=True).rename(columns=str)
    met = {name: head[name].dropna().unique().tolist() for name in key}
    wanted = {name: values[: min(-(-len(values) // 2), FOLLOWED)] for name, values in met.items()}
    key += read(excerpt(wanted), repair=False).keys
    return [name for name in columns if name in key]


def _read_by_shards(parts: Split, read: Read) -> Panel:
    frame, key = parts.frame, parts.key
    first = read(frame(0))
    if not set(key) <= set(first.keys):  # by chance, fewer columns tell these series apart
        first = read(frame(0), like=replace(first.reading, id=tuple(key)))

    def shard(number: int) -> SeriesSet:
        return read(frame(number), like=first.reading, frequency=first.frequency)

    return Panel(first, parts.shards, parts.rows, len(parts.dealt), shard)
