"""Rows that are kept for long, in the narrowest types that lose nothing: for daily sales, 14 bytes a row."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.series import spanned
from ssmcast.data_provider.tables.cells import Cells, Floats, Mask
from ssmcast.data_provider.tables.observations import Observations


def narrowed(rows: Observations) -> Observations:
    return replace(
        rows,
        series=rows.series.astype(series_type(rows.ids)),
        numbers={name: _single_if_exact(values) for name, values in rows.numbers.items()},
        labels={name: cells.dictionary_encode() for name, cells in rows.labels.items()},
    )


def widened(rows: Observations) -> Observations:
    return replace(
        rows,
        series=rows.series.astype(np.int64),
        numbers={name: values.astype(np.float64, copy=False) for name, values in rows.numbers.items()},
        labels={name: cells.cast(pa.string()) for name, cells in rows.labels.items()},
    )


def series_type(ids: list[str] | None) -> np.dtype:
    return np.min_scalar_type(len(ids or [""]))


def bounds_of(rows: Observations) -> Ints:
    """Series i is the rows from `bounds[i]` to `bounds[i + 1]`."""
    return np.searchsorted(rows.series, np.arange(len(rows.ids or [""]) + 1, dtype=rows.series.dtype))


def of_series(rows: Observations, chosen: Mask) -> Observations:
    bounds = bounds_of(rows)
    return rows.take(spanned(bounds[:-1][chosen], bounds[1:][chosen])).renumbered(chosen)


def spliced(old: Observations, gone: Ints, places: Ints, new: Observations) -> Observations:
    """Without the rows that are `gone`, and with the new ones before the old rows at `places`."""
    places, new = places - np.searchsorted(gone, places), narrowed(new)

    def splice(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        kept = np.delete(earlier, gone) if len(gone) else earlier
        return np.insert(kept.astype(np.result_type(earlier, later), copy=False), places, later)

    def splice_labels(earlier: Cells, later: Cells) -> Cells:
        both = pa.chunked_array([*earlier.chunks, *later.chunks]).combine_chunks()
        codes = splice(*np.split(both.indices.fill_null(-1).to_numpy(), [len(earlier)]))
        return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, both.dictionary, mask=codes < 0)])

    times = replace(old.times, ticks=splice(old.times.ticks, new.times.ticks))
    if old.times.offsets is not None and new.times.offsets is not None:
        times = replace(times, offsets=splice(old.times.offsets, new.times.offsets))
    return replace(
        old,
        times=times,
        series=splice(old.series, new.series),
        numbers={name: splice(values, new.numbers[name]) for name, values in old.numbers.items()},
        labels={name: splice_labels(cells, new.labels[name]) for name, cells in old.labels.items()},
    )


def _single_if_exact(values: Floats) -> np.ndarray:
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return single if np.array_equal(single, values, equal_nan=True) else values
