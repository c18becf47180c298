"""Puts each series on a regular grid: one row for every step from its first to its last."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import DAY, HOUR, Frequency, Ints
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Floats, Mask
from ssmcast.data_provider.tables.reading import Reading, count, moment, quote
from ssmcast.errors import InputError


def regularise(rows: SeriesSet, inside: Mask, reading: Reading, ahead: bool) -> SeriesSet:
    """`rows` are in time order within each series; only those `inside` the time axis are kept."""
    rows = _keep(rows, inside & _between_first_and_last_entry(rows, ahead), reading)
    events = reading.duplicates == "sum" and _are_events(rows)
    return _open_gaps(_merge_duplicates(rows, reading), reading, events)


def _starts_a_step(rows: SeriesSet) -> Mask:
    fresh = np.r_[True, np.diff(rows.positions) != 0]
    fresh[rows.bounds[:-1]] = True
    return fresh


def _are_events(rows: SeriesSet) -> bool:
    """Orders come in any number to a step. A meter's readings do not, and its gaps are outages."""
    per_step = np.diff(np.flatnonzero(_starts_a_step(rows)), append=len(rows.positions))
    usual = np.median(per_step)
    if usual == 1:
        return bool(np.count_nonzero(per_step > 1) > max(2, len(per_step) / 50))
    return bool(np.mean(np.abs(per_step / usual - 1) < 0.2) < 0.7)


def _series_of(rows: SeriesSet) -> Ints:
    return np.repeat(np.arange(len(rows.bounds) - 1), np.diff(rows.bounds))


def _where(rows: SeriesSet, row: int | np.integer, ahead: int = 0) -> str:
    stamp = moment(rows.frequency.ticks([rows.positions[row] + ahead])[0], rows.frequency.dated)
    return stamp if rows.ids is None else f"{stamp} in {quote([rows.ids[_series_of(rows)[row]]])}"


def _between_first_and_last_entry(rows: SeriesSet, ahead: bool) -> Mask:
    """Dates typed in ahead, with nothing beside them, are not the series' end, unless they are asked for."""
    edges = np.r_[rows.bounds[:-1], rows.bounds[1:] - 1]
    if not np.isnan(rows.values[edges]).all(axis=1).any():
        return np.ones(len(rows.values), bool)
    measured = ~np.isnan(rows.values).all(axis=1)
    series = _series_of(rows)
    # A label that changes within a series can be an input; one that names the series is none.
    entered = measured | ahead
    for labels in rows.labels.values():
        if (labels != labels[rows.bounds[series]]).any():
            entered |= pd.notna(labels)
    before, after = np.r_[0, np.cumsum(measured)], np.r_[0, np.cumsum(entered)]
    return (before[1:] > before[rows.bounds[series]]) & (after[:-1] < after[rows.bounds[series + 1]])


def _keep(rows: SeriesSet, kept: Mask, reading: Reading) -> SeriesSet:
    if kept.all():
        return rows
    if not kept.any():
        raise InputError(f"The columns {quote(rows.columns)} hold no values.")
    bounds = np.r_[0, np.cumsum(kept)][rows.bounds]
    ids = rows.ids
    if ids is not None and (empty := [ids[index] for index in np.flatnonzero(np.diff(bounds) == 0)]):
        reading.note(f"Left out {count(len(empty), 'series')} without values: {quote(empty)}.")
        ids = [ids[index] for index in np.flatnonzero(np.diff(bounds))]
    labels = {name: labels[kept] for name, labels in rows.labels.items()}
    return replace(
        rows,
        values=rows.values[kept],
        labels=labels,
        positions=rows.positions[kept],
        bounds=np.unique(bounds),
        ids=ids,
        keys={name: list(compress(texts, np.diff(bounds))) for name, texts in rows.keys.items()},
    )


def _merge_duplicates(rows: SeriesSet, reading: Reading) -> SeriesSet:
    fresh = _starts_a_step(rows)
    if fresh.all():
        return rows
    repeats = np.flatnonzero(~fresh)
    differ = (np.abs(rows.values[repeats] - rows.values[repeats - 1]) > 0).any(axis=1)
    rule = reading.duplicates
    if rule is None and differ.sum() > max(1, len(fresh) / 5):
        raise InputError(
            f"{count(len(repeats), 'row')} of {len(fresh):,} fall on the same step ({rows.frequency}) "
            f"as another, such as {_where(rows, repeats[differ][0])}. If they are different series, "
            "name their column with --id. "
            "Otherwise say how to combine them: --duplicates sum, mean, first or last."
        )
    how = f"combined by taking the {rule or 'mean'}" if differ.any() or rule else "identical, and kept once"
    reading.note(
        f"Duplicate times in {count(len(repeats), 'row')}, first at {_where(rows, repeats[0])}"
        f"{_clock_change(rows.frequency, rows.positions[repeats])}: {how}."
    )
    groups = np.cumsum(fresh, dtype=np.int64)
    merged = _keep(rows, fresh, reading)
    labels = {name: _first_filled(labels, groups) for name, labels in rows.labels.items()}
    return replace(merged, values=_combine(rows.values, groups, rule or "mean"), labels=labels)


def _combine(values: Floats, groups: Ints, rule: str) -> Floats:
    grouped = pd.DataFrame(values).groupby(groups)
    return np.array(grouped.sum(min_count=1) if rule == "sum" else grouped.agg(rule), np.float64, order="C")


def _first_filled(labels: np.ndarray, groups: Ints) -> np.ndarray:
    return pd.Series(labels, dtype=object).groupby(groups).first().to_numpy(object, na_value=None)


def _open_gaps(rows: SeriesSet, reading: Reading, events: bool) -> SeriesSet:
    """Among `events`, a step without a row sums to zero, up to the table's last full row."""
    gaps, lasts = np.r_[np.diff(rows.positions) - 1, 0], rows.bounds[1:] - 1
    gaps[lasts] = 0
    if events and (full := ~np.isnan(rows.values).any(axis=1)).any():
        gaps[lasts] = np.maximum(rows.positions[full].max() - rows.positions[lasts], 0)
    if not gaps.any():
        return rows
    longest = int(gaps.argmax())
    where = f"{count(gaps[longest], 'step')} from {_where(rows, longest, ahead=1)}"
    size = len(gaps) + gaps.sum(dtype=np.float64)
    if size > max(100 * len(gaps), 10**5) or size * len(rows.columns) > limits.LIMITS["cells"]:
        raise InputError(
            f"{count(len(gaps), 'row')} would be spread over {size:,.0f} steps ({rows.frequency}); "
            f"the longest gap is {where}. Correct a mistyped date, or pass a coarser --freq."
        )
    cause = (
        _clock_change(rows.frequency, rows.positions[gaps > 0] + 1)
        if gaps[longest] * rows.frequency.duration <= HOUR
        else ""
    )
    reading.note(
        f"No row for {count(gaps.sum(), 'step')} in {count(np.count_nonzero(gaps), 'gap')}, "
        f"treated as {'a sum of 0' if events else 'missing'}. The longest gap is {where}{cause}."
    )
    places = np.r_[0, np.cumsum(gaps + 1)]
    values = np.full((places[-1], len(rows.columns)), 0.0 if events else np.nan)
    values[places[:-1]] = rows.values
    labels = {name: np.full(places[-1], None, object) for name in rows.labels}
    for name in labels:
        labels[name][places[:-1]] = rows.labels[name]
    positions = np.arange(places[-1]) + np.repeat(rows.positions - places[:-1], gaps + 1)
    return replace(rows, values=values, labels=labels, positions=positions, bounds=places[rows.bounds])


def _clock_change(frequency: Frequency, positions: Ints) -> str:
    """Clocks change in the small hours of a Sunday in spring or autumn."""
    if not frequency.dated or frequency.utc or frequency.duration >= DAY:
        return ""
    stamps = pd.DatetimeIndex(frequency.stamps(positions[:100]))
    likely = (stamps.day_of_week == 6) & (stamps.hour <= 3) & stamps.month.isin([3, 4, 9, 10, 11])
    return " (probably a clock change)" if likely.any() else ""
