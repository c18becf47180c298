"""The reader's two results: a tidy DataFrame for users, and series on a time axis for training."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import compress
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ssmcast.data_provider.clock import changes_of
from ssmcast.data_provider.frequency import Frequency
from ssmcast.data_provider.series import SeriesSet, last_observed
from ssmcast.data_provider.tables.cells import Cells, distinct, give_back_memory
from ssmcast.data_provider.tables.formats.files import read_source
from ssmcast.data_provider.tables.grid import regularise
from ssmcast.data_provider.tables.ids import as_typed, typed_values
from ssmcast.data_provider.tables.observations import Observations, observe
from ssmcast.data_provider.tables.options import ReadOptions
from ssmcast.data_provider.tables.reading import Reading, count, quote
from ssmcast.data_provider.tables.time.axis import find_axis
from ssmcast.data_provider.tables.values.codes import mask_codes
from ssmcast.errors import InputError, unknown

Source: TypeAlias = str | PathLike[str] | pd.DataFrame | pd.Series
_NO_OPTIONS = ReadOptions()


def read_table(source: Source, **options: Any) -> pd.DataFrame:
    """A file's or DataFrame's rows in time order: `ds`, `unique_id` in a panel, then its own columns.

    Numbers are float64 with NaN for missing, and no row is added. `options` are the fields of `ReadOptions`.
    `attrs["findings"]` says what was mended.
    """
    known = [option.name for option in fields(ReadOptions)]
    for name in options.keys() - known:
        raise unknown("option", name, known)
    reading = Reading(ReadOptions(**options), _NO_OPTIONS)
    with naming(source):
        found = read_rows(source, reading)
        mask_codes(found.numbers, reading)
    times = found.times
    stamps: Any = times.instants.view("M8[us]") if times.dated else times.ticks
    if times.offsets is not None:
        stamps = pd.DatetimeIndex(stamps, tz="UTC").tz_convert(times.zone or "UTC")
    table = {"ds": stamps}
    if found.ids is not None:
        ids, typed = pd.Series(found.ids), typed_values(found.keys, reading)
        ids = as_typed(ids, *typed.values()) if typed and len(found.keys) == 1 else ids
        table["unique_id"] = ids.array.take(found.series)
    columns = found.numbers | {name: column.to_pandas() for name, column in found.labels.items()}
    frame = pd.DataFrame(table | {name: columns[name] for name in found.names})
    frame.attrs = {"findings": reading.findings, "units": reading.units}
    if times.offsets is not None and times.offsets.any() and not times.zone:
        # In UTC, 1 March in Tokyo is in February. Each change of offset is kept, so that it is read as March.
        frame.attrs["utc_offsets"] = changes_of(times.instants, times.offsets)
    return frame


def read_series(
    source: Source,
    options: ReadOptions = _NO_OPTIONS,
    *,
    repair: bool = True,
    ahead: bool = False,
    gaps: bool = True,
    like: ReadOptions | None = None,
    frequency: Frequency | None = None,
) -> SeriesSet:
    """The table as series on one time axis.

    `repair` sorts the rows, merges duplicates, opens gaps as rows of NaN and masks missing-value codes;
    without it the rows stay as they are. `like` and `frequency` come from an earlier file of the same data,
    and settle what this one leaves open. `ahead` keeps last rows that hold only a time: in a column that is
    known ahead, a blank can mean "no promotion". Without `gaps` those are reported, but not opened.
    """
    reading = Reading(options, like or _NO_OPTIONS, frequency)
    with naming(source):
        return on_one_axis(read_rows(source, reading, repair), reading, repair=repair, ahead=ahead, gaps=gaps)


def read_rows(source: Source, reading: Reading, by_time: bool = True) -> Observations:
    """The first half of `read_series`: the rows as they are, series by series."""
    found = observe(read_source(source, reading), reading)
    give_back_memory(len(found.series))
    return _in_order(found, reading, by_time)


def on_one_axis(
    found: Observations, reading: Reading, *, repair: bool = True, ahead: bool = False, gaps: bool = True
) -> SeriesSet:
    """The second half."""
    if repair or reading.options.missing:
        mask_codes(found.numbers, reading)
    frequency, positions, inside = find_axis(found.times, found.series, reading, strict=repair)
    series = SeriesSet(
        values=np.column_stack(list(found.numbers.values())),
        columns=list(found.numbers),
        labels={name: _as_objects(column) for name, column in found.labels.items()},
        ids=found.ids,
        keys=found.keys,
        key_values=typed_values(found.keys, reading),
        units=reading.units,
        bounds=np.searchsorted(found.series, np.arange(found.series[-1] + 2)),
        positions=positions,
        frequency=frequency,
        findings=reading.findings,
        reading=reading.options,
    )
    del found  # larger than the series
    _report_blanks(series, reading, ahead)
    series = regularise(series, inside, reading, ahead, gaps) if repair else series
    return replace(series, reading=reading.concluded())


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Puts the file's name before every message."""
    try:
        yield
    except InputError as error:
        if not isinstance(source, str | PathLike):
            raise
        raise InputError(f"{source}: {error}") from error.__cause__


def _in_order(found: Observations, reading: Reading, by_time: bool) -> Observations:
    """Series by series, and each by time if asked."""
    if (found.series[1:] < found.series[:-1]).any():
        small = found.series.astype(np.min_scalar_type(len(found.ids or ())))  # which NumPy sorts by radix
        found = found.take(np.argsort(small, kind="stable"))
    ticks, within = found.times.instants, found.series[1:] == found.series[:-1]
    if not (backwards := np.count_nonzero(within & (ticks[1:] < ticks[:-1]))):
        return found
    newest_first = backwards > 3 * np.count_nonzero(within & (ticks[1:] > ticks[:-1]))
    disorder = f"The time runs backwards at {count(backwards, 'row')}"
    outcome = "they are put in time order" if by_time else "the order is kept"
    if not (by_time and reading.conclusions.get("layout")):  # years across are read month by month
        reading.note(f"{'The rows are newest first' if newest_first else disorder}; {outcome}.")
    if not by_time:
        return found
    rows = np.arange(len(ticks))[:: -1 if newest_first else 1]
    return found.take(rows[np.lexsort((ticks[rows], found.series[rows]))])


def _as_objects(cells: Cells) -> np.ndarray:
    codes, texts = distinct(cells)
    return np.array([text or None for text in texts], object)[codes]


def _report_blanks(series: SeriesSet, reading: Reading, ahead: bool) -> None:
    """With columns that are known `ahead`, the blanks after a series' last value are its future."""
    blank = np.isnan(series.values)
    if not blank.any():
        return
    counts = blank.sum(axis=0)
    if empty := list(compress(series.columns, counts == len(blank))):
        reading.note(f"No values in {quote(empty)}.")
    counts[counts == len(blank)] = 0
    if ahead:
        future = np.diff(series.bounds)[:, None] - last_observed(~blank, series.bounds)
        counts = np.maximum(counts - future.sum(axis=0), 0)
    if counts.any():
        reading.note(f"{count(counts.sum(), 'missing value')} in {quote(compress(series.columns, counts))}.")
