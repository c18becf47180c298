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
FEWEST = 2  # zeros, and sales: one zero may be a value, and one sale after many zeros a slow mover's
YEAR_FIRST = re.compile(r"\d{4}(-?Q[1-4]|-\d\d?(-\d\d?([ T].+)?)?)?", re.IGNORECASE)


def without_periods(data: Dataset, ignore: Sequence[Any]) -> Dataset:
    """Blanks the targets in those rows. `lengths` stays, so a forecast still starts after the last row."""
    if not (inside := _rows_inside(data, periods_of(ignore))):
        return data
    raw, columns = data.raw.copy(), data.layout.target_columns
    raw[np.any(inside, axis=0), columns] = np.nan
    if np.isnan(raw[:, columns]).all():
        raise InputError("The periods to ignore cover every value. Shorten them.")
    return replace(data, raw=raw)


def idle_periods(data: Dataset, ignore: Sequence[tuple[str, str]]) -> list[str]:
    """A finding for each period that touches no row, as after a slip of the year."""
    return [
        f"The period to ignore, {first}..{last}, touches no row."
        for (first, last), inside in zip(ignore, _rows_inside(data, ignore), strict=True)
        if not inside.any()
    ]


def from_launch(data: Dataset) -> Dataset:
    """Blanks the zeros before each series' launch."""
    raw = data.raw
    first = raw[data.bounds[:-1], data.layout.target_columns]
    for lanes in Lanes.batches(data, data.lengths, spared=np.abs(first) > 0):
        raw = lanes.written(raw, np.where(_before_launch(lanes.values), np.nan, lanes.values))
    return replace(data, raw=raw)


def periods_of(ignore: Sequence[Any] | None) -> list[tuple[str, str]]:
    """From the forms in which people give them: `"FROM..TO"` or `(FROM, TO)` each, or one such text."""
    periods = []
    for period in [ignore] if isinstance(ignore, str) else ignore or ():
        ends = period.split("..") if isinstance(period, str) else period
        if not isinstance(ends, list | tuple) or len(ends) != 2:
            raise InputError(
                f"Cannot ignore {period!r}. Give each period a first and a last time, as in "
                "2020-03..2020-06, or in Python ignore=[('2020-03', '2020-06')]."
            )
        periods.append((str(ends[0]), str(ends[1])))
    return periods


def _rows_inside(data: Dataset, periods: Sequence[tuple[str, str]]) -> list[np.ndarray]:
    spans, positions = (_steps_of(one, data.series.frequency) for one in periods), data.series.positions
    return [(positions >= first) & (positions <= last) for first, last in spans]


def _steps_of(ends: tuple[str, str], frequency: Frequency) -> tuple[int, int]:
    """The first and last step that a period touches. A month or a day counts in full."""
    start, end = (moments(ends[side], frequency, "ignore from or to")[side] for side in (0, 1))
    if to_ticks([start]) > to_ticks([end]):
        raise InputError(f"The period to ignore, {ends[0]}..{ends[1]}, ends before it starts. Swap the two.")
    (first,), (last,) = frequency.positions([start]), frequency.positions([end])
    if (frequency.weekdays or frequency.times) and not frequency.months:
        # A start on a weekend or at night falls to the step before it, which the period does not touch.
        first += frequency.positions([start - pd.Timedelta(frequency.duration, "us")])[0] == first
    return first, last


def moments(time: str, frequency: Frequency, purpose: str) -> list[Any]:
    """The first and last moment of a year, a month, a day and so on; without a zone, on the table's clock."""
    text = time.strip()
    if not frequency.dated:
        if not re.fullmatch(r"-?\d{1,18}", text):
            raise InputError(f"Cannot {purpose} '{text}': the table has no dates. Give row numbers.")
        return [int(text)] * 2
    try:
        if not YEAR_FIRST.fullmatch(text):
            raise ValueError(text)
        whole = pd.Period(text, "Q" if "Q" in text.upper() else None)
        zone = pd.Timestamp(text).tz if ":" in text else None
        ends = [whole.start_time, whole.end_time.floor("us")]
    except ValueError:
        raise InputError(
            f"Cannot {purpose} '{text}'. Write it year first, as in 2020, 2020Q2, 2020-03, "
            "2020-03-15 or 2020-03-15 08:00."
        ) from None
    zone = (zone or frequency.zone) if frequency.utc or frequency.clock else None
    return [moment.tz_localize(zone, ambiguous=True, nonexistent="shift_forward") for moment in ends]


def _before_launch(values: Floats) -> Flags:
    """Leading zeros that are too many for chance, and far more than any later run, such as a night's."""
    before = np.zeros(values.shape, dtype=bool)
    lanes = np.flatnonzero(values[np.arange(len(values)), np.isnan(values).argmin(axis=1)] == 0)
    zero, sold = values[lanes] == 0, np.abs(values[lanes]) > 0
    leading = ~np.logical_or.accumulate(sold, axis=1)
    zeros, sales, later = (zero & leading).sum(axis=1), sold.sum(axis=1), zero & ~leading
    since = sales + later.sum(axis=1)
    unlikely = (since / (since + zeros)) ** sales < CHANCE_OF_LATE_START
    never_again = (since == sales) & (sales > zeros)
    launched = (unlikely | never_again) & (np.minimum(sales, zeros) >= FEWEST)
    before[lanes] = leading & zero & (launched & (zeros > 2 * run_lengths(later).max(axis=1)))[:, None]
    return before
