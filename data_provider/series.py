"""What the reader hands to everything else: numeric series on one time axis."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ssmcast.data_provider.frequency import Frequency
from ssmcast.data_provider.tables.options import ReadOptions


@dataclass(frozen=True)
class SeriesSet:
    """One or many series with the same columns, stored one after another."""

    values: NDArray[np.float64]  # [rows, columns], NaN where missing
    columns: list[str]
    labels: dict[str, np.ndarray]  # text columns: one string per row, None where missing
    ids: list[str] | None  # None unless the table is a panel
    bounds: NDArray[np.int64]  # series i is rows bounds[i] to bounds[i + 1]
    positions: NDArray[np.int64]  # each row's step number; `frequency.stamps` turns them into stamps
    frequency: Frequency
    findings: list[str]  # what was found and mended, in plain sentences
    reading: ReadOptions  # what was concluded about the file
    keys: dict[str, list[str]] = field(default_factory=dict)  # each --id column: its text for each series
    units: dict[str, str] = field(default_factory=dict)  # of the columns whose cells carry one, such as %
    key_values: dict[str, pd.Series] = field(default_factory=dict)  # of the typed --id columns, by their text
