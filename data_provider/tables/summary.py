"""What was read, for people and for programs."""

import shlex
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables.reading import count, quote


def summarise(series: SeriesSet) -> dict[str, Any]:
    """Plain values, ready for JSON."""
    first, last = _extent(series)
    lengths = np.diff(series.bounds)
    by_column = np.ascontiguousarray(series.values.T)
    return {
        "rows": len(series.values),
        "series": len(lengths),
        "ids": series.ids,
        "shortest": int(lengths.min()),
        "longest": int(lengths.max()),
        "frequency": str(series.frequency),
        "season": series.frequency.season,
        "start": first,
        "end": last,
        "columns": {name: _figures(values) for name, values in zip(series.columns, by_column, strict=True)},
        "labels": {
            name: int(pd.Series(labels, dtype=object).nunique()) for name, labels in series.labels.items()
        },
        "reading": {name: value for name, value in asdict(series.reading).items() if value is not None},
        "findings": series.findings,
    }


def _extent(series: SeriesSet) -> list[str]:
    return list(series.frequency.stamps([series.positions.min(), series.positions.max()]).astype(str))


def _figures(values: np.ndarray) -> dict[str, Any]:
    missing = np.isnan(values)
    seen = values[~missing] if missing.any() else values
    figures = [float(seen.min()), float(seen.max()), float(seen[-1])] if len(seen) else [None] * 3
    return {"missing": int(missing.sum())} | dict(zip(("min", "max", "last"), figures, strict=True))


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
        f"{count(len(series.values), 'row')}{panel}, {series.frequency}, from {first} to {last}.",
        f"Read as: {' '.join(options)}",
    ]
