"""Rows that are no history: periods that the user names, and the zeros before a launch."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.frequency import Frequency, to_ticks
from ssmcast.errors import InputError
from ssmcast.forecast.unusual.arrays import Flags, Floats, run_lengths
from ssmcast.forecast.unusual.lanes import Lanes

CHANCE_OF_LATE_START = 1e-3  # that sales spread at random all miss the first rows; under it, a launch
FEWEST_SALES = 2  # one sale after many zeros is what a slow mover looks like
YEAR_FIRST = re.compile(r"\d{4}(-?Q[1-4]|-\d\d?(-\d\d?([ T].+)?)?)?", re.IGNORECASE)


def masked(data: Dataset, ignore: Sequence[Any] = ()) -> Dataset:
    """Blanks the targets in those rows. `lengths` stays, so a forecast still starts after the last row."""
    frequency, columns = data.series.frequency, data.layout.target_columns
    if periods := [period_ticks(period, frequency) for period in ignore]:
        ticks, raw = frequency.ticks(data.series.positions), data.raw.copy()
        for start, end in periods:
            raw[(ticks >= start) & (ticks <= end), columns] = np.nan
        if np.isnan(raw[:, columns]).all():
            raise InputError("The periods to ignore cover every value. Shorten them.")
        data = replace(data, raw=raw)
    raw = data.raw
    for lanes in Lanes.batches(data, data.lengths):
        raw = lanes.written(raw, np.where(_before_launch(lanes.values), np.nan, lanes.values))
    return replace(data, raw=raw)


def period_ticks(period: Any, frequency: Frequency) -> tuple[int, int]:
    """The first and last moment of `(FROM, TO)` or `"FROM..TO"`. A month or a day counts in full."""
    ends = period.split("..") if isinstance(period, str) else period
    if not isinstance(ends, Sequence) or len(ends) != 2:
        raise InputError(f"Cannot ignore {period!r}. Give a first and a last time, as in 2020-03..2020-06.")
    start, end = _moments(ends[0], frequency)[0], _moments(ends[1], frequency)[1]
    if start > end:
        raise InputError(f"The period to ignore, {ends[0]}..{ends[1]}, ends before it starts. Swap the two.")
    return start, end


def _moments(time: Any, frequency: Frequency) -> tuple[int, int]:
    text = str(time).strip()
    if not frequency.dated:
        if not re.fullmatch(r"-?\d+", text):
            raise InputError(f"Cannot ignore from or to '{text}': the table has no dates. Give row numbers.")
        return int(text), int(text)
    try:
        if not YEAR_FIRST.fullmatch(text):
            raise ValueError(text)
        stamp, whole = pd.Timestamp(text), pd.Period(text)
    except ValueError:
        raise InputError(
            f"Cannot ignore from or to '{text}'. Write it year first, as in 2020, 2020Q2, 2020-03, "
            "2020-03-15 or 2020-03-15 08:00."
        ) from None
    start = int(to_ticks([stamp if frequency.utc else stamp.tz_localize(None)])[0])
    return start, start + (whole.end_time - whole.start_time) // pd.Timedelta(microseconds=1)


def _before_launch(values: Floats) -> Flags:
    """Leading zeros that are too many for chance, and more than any later run, such as a night's."""
    before = np.zeros(values.shape, dtype=bool)
    first = np.isnan(values).argmin(axis=1)
    lanes = np.flatnonzero(values[np.arange(len(values)), first] == 0)
    zero, sold = values[lanes] == 0, np.abs(values[lanes]) > 0
    leading = ~np.logical_or.accumulate(sold, axis=1)
    zeros, sales, later = (zero & leading).sum(axis=1), sold.sum(axis=1), zero & ~leading
    since = sales + later.sum(axis=1)
    unlikely = (since / (since + zeros)) ** sales < CHANCE_OF_LATE_START
    certain = (since == sales) & (sales > zeros)  # a series that is never zero again
    launched = (unlikely | certain) & (sales >= FEWEST_SALES) & (zeros > 2 * run_lengths(later).max(axis=1))
    before[lanes] = leading & zero & launched[:, None]
    return before
