"""Our tables in the form that the user's table had: its library, and the types of its ids and times."""

from dataclasses import dataclass, field
from os import PathLike
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import pandas as pd
import pyarrow as pa

from ssmcast.data_provider.growing.table import GrowingTable
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables.ids import as_typed

Table: TypeAlias = Any  # a path, or a frame of pandas, polars or Arrow
Frame: TypeAlias = Any  # of the library that the user's table came from; of pandas for a path
Named: TypeAlias = SeriesSet | GrowingTable  # what knows the types of a table's ids
TIMES = ("ds", "cutoff", "first_ds", "last_ds")


def with_typed_ids(table: pd.DataFrame, series: Named) -> pd.DataFrame:
    """Inside, ids are text. Users get them as their DataFrame or Parquet file had them."""
    columns = _id_columns(table, series)
    return table.assign(**{own: as_typed(table[own], series.key_values[key]) for own, key in columns.items()})


@dataclass(frozen=True)
class FrameKind:
    backend: Any = None  # as narwhals names it; None for pandas
    schema: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table) -> "FrameKind":
        """Of a table that the reader has taken."""
        if isinstance(table, str | PathLike | pd.DataFrame | pd.Series):
            return cls()
        frame = nw.from_native(table, allow_series=True)
        frame = frame.to_frame() if isinstance(frame, nw.Series) else frame
        empty = frame.head(0).lazy().collect()
        return cls(empty.implementation, dict(empty.schema))

    def returned(self, table: pd.DataFrame, series: Named) -> Frame:
        """One of our tables about `series`, ready to be joined to the user's own."""
        table = with_typed_ids(table, series)
        if self.backend is None:
            return table
        frame = nw.from_arrow(pa.Table.from_pandas(table, preserve_index=False), backend=self.backend)
        types = {  # what the way through pandas loses
            own: self.schema[key]
            for own, key in _id_columns(table, series).items()
            if self.schema.get(key) == nw.Enum and frame.schema[own] != nw.String
        }
        time = self.schema.get((series.reading.time or [""])[0])
        for name, own in frame.schema.items():
            if name in TIMES and isinstance(own, nw.Datetime):
                if isinstance(time, nw.Datetime):
                    types[name] = nw.Datetime(time.time_unit, own.time_zone)
                elif time == nw.Date and (table[name].dt.normalize() == table[name]).all():
                    types[name] = nw.Date()
        return frame.with_columns(nw.col(name).cast(dtype) for name, dtype in types.items()).to_native()


def _id_columns(table: pd.DataFrame, series: Named) -> dict[str, str]:
    """Each column of the table that stands for one of the user's that is no plain text, with that one."""
    if len(series.keys) == 1:
        columns = dict.fromkeys(["unique_id"], *series.keys)
    else:
        columns = {f"{key} (id)" if f"{key} (id)" in table else key: key for key in series.keys}
    return {own: key for own, key in columns.items() if own in table and key in series.key_values}
