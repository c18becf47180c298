"""Cells from tables that have names and types already: DataFrames and Parquet files."""

import re
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from ssmcast.data_provider.frequency import to_ticks
from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Cells, Column, text_column
from ssmcast.data_provider.tables.time.dates import Times

_OFFSETS = "utc_offsets"


def read_parquet(raw: bytes) -> Cells:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(raw))
    limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
    # Without pandas' metadata a stored index is a column like any other.
    table = file.read().replace_schema_metadata()
    names = [re.sub(r"^__index_level_\d+__$", "index", name) for name in table.column_names]
    return read_frame(table.to_pandas(date_as_object=False).set_axis(names, axis="columns"))


def read_frame(frame: pd.DataFrame) -> Cells:
    limits.check_shape(*frame.shape)
    offsets = frame.attrs.get(_OFFSETS)
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    if offsets and isinstance(getattr(frame.get("ds"), "dtype", None), pd.DatetimeTZDtype):
        frame = frame.assign(ds=_on_local_clock(frame["ds"], offsets))
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    return Cells.named(
        names, [_to_arrow(column) for _, column in frame.items()], np.arange(1, len(frame) + 1)
    )


def remember_local_clock(table: pd.DataFrame, times: Times) -> None:
    """In UTC, 1 March in Tokyo is in February. Each change of offset is kept, so that it is read as March."""
    instants, rows = np.unique(times.instants, return_index=True)
    offsets = times.ticks[rows] - instants
    changes = np.r_[True, np.diff(offsets) != 0]
    table.attrs[_OFFSETS] = {"from": instants[changes].tolist(), "offset": offsets[changes].tolist()}


def _on_local_clock(stamps: pd.Series, offsets: dict[str, list[int]]) -> pd.Series:
    period = np.searchsorted(offsets["from"][1:], to_ticks(stamps), side="right")
    return stamps.dt.tz_convert(None) + np.array(offsets["offset"], "m8[us]")[period]


def _to_arrow(column: pd.Series) -> Column:
    if isinstance(column.dtype, pd.CategoricalDtype | pd.SparseDtype):
        column = column.astype(object).infer_objects()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if isinstance(column.dtype, pd.StringDtype):
        return pa.chunked_array(pa.array(column).cast(pa.string()))
    if column.dtype.kind in "iufM":
        return pa.chunked_array(pa.array(column))
    return text_column(
        None if blank else spell(cell) for cell, blank in zip(column, column.isna(), strict=True)
    )


def spell(cell: object) -> str:
    """A typed cell as text that can be read in one way only."""
    if isinstance(cell, float):
        text = repr(float(cell)).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and text[-3:].isdigit() else text  # 1.234 could be a thousand
    if isinstance(cell, timedelta):  # a spreadsheet's 24:00
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)
