"""Cells from tables that have names and types already: DataFrames and Parquet files."""

import re
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from ssmcast.data_provider.clock import Clock
from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Cells, Column, text_column
from ssmcast.data_provider.tables.reading import Reading


def read_parquet(raw: bytes, reading: Reading) -> Cells:
    from pyarrow.parquet import ParquetFile

    with limits.unless_damaged():
        file = ParquetFile(pa.BufferReader(raw))
        limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        # Without pandas' metadata a stored index is a column like any other.
        table = file.read().replace_schema_metadata()
        names = [re.sub(r"^__index_level_\d+__$", "index", name) for name in table.column_names]
        frame = table.to_pandas(date_as_object=False).set_axis(names, axis="columns")
    return read_frame(frame, reading)


def read_frame(frame: pd.DataFrame, reading: Reading) -> Cells:
    limits.check_shape(*frame.shape)
    reading.typed, reading.units = True, dict(frame.attrs.get("units", {}))
    if changes := frame.attrs.get("utc_offsets"):
        reading.clock = Clock(changes=changes)
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    columns = [_to_arrow(column) for _, column in frame.items()]
    return Cells.named(names, columns, np.arange(1, len(frame) + 1), reading)


def _to_arrow(column: pd.Series) -> Column:
    if isinstance(column.dtype, pd.CategoricalDtype | pd.SparseDtype):
        column = column.astype(object).infer_objects()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if pd.api.types.infer_dtype(column) == "string":
        return pa.chunked_array(pa.array(column, from_pandas=True).cast(pa.string()))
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
