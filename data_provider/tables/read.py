"""From a clean file or DataFrame to a table and to series."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import DAY, MONTH, ROWS, Frequency, every, every_months, to_ticks
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables.options import ReadOptions

Source = str | PathLike[str] | pd.DataFrame


def read_table(source: Source, **options: Any) -> pd.DataFrame:
    table = source.copy() if isinstance(source, pd.DataFrame) else pd.read_csv(source, engine="pyarrow")
    time = "ds" if "ds" in table else table.columns[0]
    if table[time].dtype.kind in "if":
        table.insert(0, "ds", np.arange(len(table)))
    else:
        table.insert(0, "ds", pd.to_datetime(table.pop(time)))
    return table


def read_series(
    source: Source,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    repair: bool = True,
    like: ReadOptions | None = None,
    frequency: Frequency | None = None,
) -> SeriesSet:
    table = read_table(source)
    ticks = to_ticks(table.pop("ds"))
    panel = "unique_id" in table
    codes, ids = pd.factorize(table.pop("unique_id")) if panel else (np.zeros(len(table), int), [""])
    step = int(np.median(np.diff(ticks)))
    if frequency is None and step >= 28 * DAY:
        frequency = every_months(round(step / MONTH))
    frequency = frequency or (ROWS if step == 1 else every(step, int(ticks[0] % step)))
    numbers = table.select_dtypes("number")
    labels = {name: table[name].to_numpy(object, na_value=None) for name in table if name not in numbers}
    return SeriesSet(
        np.array(numbers.to_numpy(np.float64), order="C"),
        list(numbers.columns),
        labels,
        [str(name) for name in ids] if panel else None,
        np.searchsorted(codes, np.arange(len(ids) + 1)),
        frequency.positions(ticks),
        frequency,
        [],
        replace(options),
    )
