"""Cells from tables that have names and types already: DataFrames and Parquet files."""

import re
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ssmcast.data_provider.clock import Clock
from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Cells, Table, named, text_cells
from ssmcast.data_provider.tables.reading import Reading
from ssmcast.errors import InputError

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset

PARQUET_SUFFIXES = (".parquet", ".pq")
pa.array(pd.array([], "period[D]"))  # teaches Arrow pandas' periods, which it would read as whole numbers


def read_parquet(raw: bytes, reading: Reading) -> Table:
    from pyarrow.parquet import ParquetFile

    with limits.unless_damaged():
        file = ParquetFile(pa.BufferReader(raw))
        limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        return read_frame(from_arrow(file.read()), reading)


def parquet_files(path: Path) -> "Dataset":
    """One file, or all below a folder as one table. A folder named `store=A` gives its rows that column."""
    from pyarrow.dataset import dataset

    found = (file for file in sorted(path.rglob("*")) if file.suffix in PARQUET_SUFFIXES and file.is_file())
    files = [str(file) for file in found if not re.search(r"(^|/)[._]", file.relative_to(path).as_posix())]
    if path.is_dir() and not files:
        raise InputError("The folder holds no .parquet file. Name a file in it, or a folder that has some.")
    opened = partial(dataset, files or path, partitioning="hive", partition_base_dir=str(path))
    with limits.unless_damaged():
        first = opened()
        schemas = [first.schema, *(fragment.physical_schema for fragment in first.get_fragments())]
        return opened(schema=pa.unify_schemas(schemas, promote_options="permissive"))


def read_parquet_folder(path: Path, reading: Reading) -> Table:
    files = parquet_files(path)
    with limits.unless_damaged():
        limits.check_shape(files.count_rows(), len(files.schema))
        return read_frame(from_arrow(files.to_table()), reading)


def as_pandas(source: object) -> pd.DataFrame:
    """A frame or series of pandas, polars, Arrow or another library that narwhals knows."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return source.to_frame(source.name or "value") if source.ndim == 1 else source
    import narwhals.stable.v2 as nw

    frame: Any = nw.from_native(source, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        frame = frame.alias(frame.name or "value").to_frame()
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise InputError(
            f"The table is of type {type(source).__name__}. Pass a path, "
            "or a DataFrame of pandas, polars or Arrow."
        )
    return from_arrow(frame.lazy().collect().to_arrow())


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Without pandas' metadata a stored index is a column like any other. Whole numbers stay whole."""
    unnamed = {field.name: "Unnamed: 0" if field.type == pa.int64() else "index" for field in table.schema}
    names = [unnamed[name] if name.startswith("__index_level_") else name for name in table.column_names]
    gappy = {one.type for one in table.columns if one.null_count and pa.types.is_integer(one.type)}
    nullable = {kind: pd.array(np.empty(0, kind.to_pandas_dtype())).dtype for kind in gappy}
    frame = table.replace_schema_metadata().to_pandas(date_as_object=False, types_mapper=nullable.get)
    return frame.set_axis(names, axis="columns")


def read_frame(frame: pd.DataFrame, reading: Reading) -> Table:
    limits.check_shape(*frame.shape)
    reading.typed, reading.units = True, dict(frame.attrs.get("units", {}))
    if changes := frame.attrs.get("utc_offsets"):
        reading.clock = Clock(changes=changes)
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    columns = [_to_arrow(column) for _, column in frame.items()]
    reading.typed_values = lambda name: _by_text(frame.iloc[:, names.index(name)]) if name in names else None
    return named(names, columns, np.arange(1, len(frame) + 1), reading)


def _by_text(column: pd.Series) -> pd.Series | None:
    """Its distinct values under the text that the reader makes of them; None if they are that text."""
    if pd.api.types.infer_dtype(column) == "string":
        return None
    values = column.drop_duplicates()
    values.index = _to_arrow(values).cast(pa.string()).fill_null("").to_pylist()
    return values[~values.index.duplicated()]


def _to_arrow(column: pd.Series) -> Cells:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.array.codes
        return _to_arrow(column.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    if column.dtype.kind == "b":
        return text_cells(["False", "True"]).take(pa.array(column).cast(pa.int8()))
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if pd.api.types.infer_dtype(column) == "string":
        return pa.chunked_array(pa.array(column, from_pandas=True).cast(pa.string()))
    if column.dtype.kind in "iufM":
        return pa.chunked_array(pa.array(column))
    return text_cells(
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
