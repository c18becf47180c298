"""What was read, for people and for programs."""

import shlex
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import to_ticks
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables.grid import gaps_after
from ssmcast.data_provider.tables.reading import count, quote


def summarise(series: SeriesSet) -> dict[str, Any]:
    """Plain values, ready for JSON."""
    first, last = _extent(series)
    lengths, absent = _lengths(series), int(gaps_after(series)[1].sum())
    by_column = np.ascontiguousarray(series.values.T)
    return {
        "rows": int(lengths.sum()),
        "series": len(lengths),
        "ids": series.ids,
        "shortest": int(lengths.min()),
        "longest": int(lengths.max()),
        "frequency": str(series.frequency),
        "season": series.frequency.season,
        "start": first,
        "end": last,
        "columns": {
            name: _figures(values, absent) for name, values in zip(series.columns, by_column, strict=True)
        },
        "labels": {
            name: int(pd.Series(labels, dtype=object).nunique()) for name, labels in series.labels.items()
        },
        "reading": {name: value for name, value in asdict(series.reading).items() if value is not None},
        "findings": series.findings,
    }


def _lengths(series: SeriesSet) -> np.ndarray:
    """In steps, whether or not the gaps have been opened, and as they pass if the clock changes."""
    frequency, ends = series.frequency, series.positions[[series.bounds[:-1], series.bounds[1:] - 1]]
    if frequency.clock and frequency.within_hours and not frequency.times:
        ends = to_ticks(frequency.stamps(ends.ravel())).reshape(2, -1) // frequency.duration
    return ends[1] - ends[0] + 1


def _extent(series: SeriesSet) -> list[str]:
    return list(series.frequency.stamps([series.positions.min(), series.positions.max()]).astype(str))


def _figures(values: np.ndarray, absent: int) -> dict[str, Any]:
    missing = np.isnan(values)
    seen = values[~missing] if missing.any() else values
    figures = [float(seen.min()), float(seen.max()), float(seen[-1])] if len(seen) else [None] * 3
    return {"missing": int(missing.sum()) + absent} | dict(zip(("min", "max", "last"), figures, strict=True))


def describe(series: SeriesSet) -> list[str]:
    """Two lines: the table's extent, and the options that would read it in the same way."""
    first, last = _extent(series)
    panel = f" in {count(len(series.ids), 'series')} ({quote(series.ids, 3)})" if series.ids else ""
    options = [
        f"--{name.replace('_', '-')} {shlex.quote(str(item))}"
        for name, value in asdict(series.reading).items()
        if value is not None and (name, value) != ("id", ())
        for item in ((value or ["none"]) if isinstance(value, tuple) else [value])
    ]
    return [
        f"{count(_lengths(series).sum(), 'row')}{panel}, {series.frequency}, from {first} to {last}.",
        f"Read as: {' '.join(options)}",
    ]
