"""A table as shards of whole series. Most tables are a single one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.data_provider.panels import dealing
from ssmcast.data_provider.panels.dealing import deal, named_rows, shard_count
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables import ReadOptions, limits, read_series
from ssmcast.data_provider.tables.formats.frames import PARQUET_SUFFIXES, as_pandas, from_arrow, parquet_files
from ssmcast.data_provider.tables.read import naming

EXCERPT_ROWS = 500_000  # show the id columns, even if the rows go day by day through 200,000 series
Read = Callable[..., SeriesSet]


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
        if not series.ids or (shards := shard_count(rows.sum(), len(rows), horizon)) == 1:
            return cls.whole(series)
        dealt = deal(series.ids, rows, shards)

        def shard(number: int) -> SeriesSet:
            return series.take(np.flatnonzero(dealt == number))

        return cls(shard(0), shards, int(rows.sum()), len(rows), shard)

    def shard(self, number: int) -> SeriesSet:
        return self._other(number) if number and self._other else self.first


def read_panel(table: Any, options: ReadOptions, horizon: int, **how: Any) -> Panel:
    """`how` holds keywords of `read_series`. Long Parquet files and frames are never read as a whole."""
    read: Read = partial(read_series, options=options, **how)
    if not isinstance(table, str | PathLike):
        table = as_pandas(table)
        panel = _of_a_frame(table, read, horizon)
    elif (path := Path(table).expanduser()).is_dir() or (path.is_file() and path.suffix in PARQUET_SUFFIXES):
        with naming(table):
            panel = _of_parquet(path, read, horizon)
    else:
        panel = None
    return panel or Panel.of(read(table), horizon)


def _of_a_frame(frame: pd.DataFrame, read: Read, horizon: int) -> Panel | None:
    if not _is_long(len(frame)) or not (key := _key(frame.iloc[:EXCERPT_ROWS], read)):
        return None
    columns = (frame.index.to_frame(index=False), frame.reset_index(drop=True))
    keys = {str(name): part[name] for part in columns for name in part if str(name) in key}
    if len(keys) < len(key):
        return None
    numbers, names = named_rows(pd.DataFrame(keys))
    dealt = _dealt(names, np.bincount(numbers), horizon)
    of_rows = dealt.astype(np.min_scalar_type(dealt.max()))[numbers]
    return _read_by_shards(lambda shard: frame.iloc[of_rows == shard], dealt, len(frame), read)


def _of_parquet(path: Path, read: Read, horizon: int) -> Panel | None:
    from ssmcast.data_provider.panels.parquet import Spilled, rows_by_series

    files = parquet_files(path)
    with limits.unless_damaged():
        total = files.count_rows()
        excerpt = from_arrow(files.head(EXCERPT_ROWS, use_threads=False)) if _is_long(total) else None
    if excerpt is None or not (key := _key(excerpt, read)) or not set(key) <= set(files.schema.names):
        return None
    rows = rows_by_series(files, key)
    dealt = _dealt(list(rows), np.array(list(rows.values())), horizon)
    spilled = Spilled(files, key, dict(zip(rows, dealt.tolist(), strict=True)))
    return _read_by_shards(spilled.frame, dealt, total, read)


def _is_long(rows: int) -> bool:
    limits.check("rows of a panel", rows)
    return round(rows / dealing.SHARD_CELLS) > 1


def _key(excerpt: pd.DataFrame, read: Read) -> list[str]:
    """It may lack a column that is constant in the excerpt. A shard still holds whole series then."""
    return list(read(excerpt, repair=False).keys)


def _dealt(names: list[str], rows: np.ndarray, horizon: int) -> np.ndarray:
    limits.check("series", len(names))
    return deal(names, rows, shard_count(rows.sum(), len(names), horizon))


def _read_by_shards(frame: Callable[[int], pd.DataFrame], dealt: np.ndarray, rows: int, read: Read) -> Panel:
    first = read(frame(0))

    def shard(number: int) -> SeriesSet:
        return read(frame(number), like=first.reading, frequency=first.frequency)

    return Panel(first, int(dealt.max()) + 1, rows, len(dealt), shard)
