"""Puts each series on a regular grid: one row for every step from its first to its last."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import DAY, HOUR, Frequency, Ints
from ssmcast.data_provider.series import SeriesSet, last_observed
from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Mask
from ssmcast.data_provider.tables.reading import Reading, count, moment, quote
from ssmcast.errors import InputError

# Gaps become rows, so they may multiply a table only so far: a narrow one by more than a wide one.
_STEPS_PER_ROW, _WIDE = 100, 10
_ANY_STEPS, _ANY_CELLS = 10**5, 10**7  # what any table may grow to


def regularise(rows: SeriesSet, inside: Mask, reading: Reading, ahead: bool, gaps: bool) -> SeriesSet:
    """`rows` are in time order within each series; only those `inside` the time axis are kept."""
    rows = _keep(rows, inside, reading)
    events = reading.option("duplicates") == "sum" and _are_events(rows)
    rows = _merge_duplicates(rows, reading, events)
    rows = _keep(rows, _between_first_and_last_entry(rows, ahead), reading)
    lengths = _measure_gaps(rows, reading, events, opening=gaps or events)
    return _open_gaps(rows, lengths, events, ahead) if lengths.any() and (gaps or events) else rows


def _starts_a_step(rows: SeriesSet) -> Mask:
    fresh = np.r_[True, rows.positions[1:] != rows.positions[:-1]]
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
    return stamp if rows.ids is None else f"{stamp} in {quote(rows.ids[_series_of(rows)[row]])}"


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
        raise InputError(f"No values are left in {quote(rows.columns)}. {reading.cause}".strip())
    labels = {name: labels[kept] for name, labels in rows.labels.items()}
    bounds, positions = np.r_[0, np.cumsum(kept)][rows.bounds], rows.positions[kept]
    rows = replace(rows, values=rows.values[kept], labels=labels, positions=positions, bounds=bounds)
    if empty := list(compress(rows.ids or (), np.diff(bounds) == 0)):
        reading.note(f"Left out {count(len(empty), 'series')} without values: {quote(empty)}.")
    return rows.take(np.flatnonzero(np.diff(bounds))) if empty else rows


def _merge_duplicates(rows: SeriesSet, reading: Reading, events: bool) -> SeriesSet:
    fresh = _starts_a_step(rows)
    if fresh.all():
        return rows
    repeats = np.flatnonzero(~fresh)
    differ = (np.abs(rows.values[repeats] - rows.values[repeats - 1]) > 0).any(axis=1)
    rule = reading.option("duplicates")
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
    grouped = pd.DataFrame(rows.values).groupby(groups)
    values = grouped.sum(min_count=1) if rule == "sum" else grouped.agg(rule or "mean")
    labels = {
        name: pd.Series(texts, dtype=object).groupby(groups).first().to_numpy(object, na_value=None)
        for name, texts in rows.labels.items()
    }
    combined = np.array(values, np.float64, order="C")
    if rule == "sum" and not events:
        stops, columns = _stops_within_a_step(rows, fresh, reading)
        combined[groups[stops] - 1, columns] = np.nan
    return replace(_keep(rows, fresh, reading), values=combined, labels=labels)


def _stops_within_a_step(rows: SeriesSet, fresh: Mask, reading: Reading) -> tuple[Ints, Ints]:
    """The rows from which a well-filled column is blank, and those columns. Its sum would pass for a fall."""
    seen, starts = ~np.isnan(rows.values), rows.bounds[:-1, None]
    lengths = last_observed(seen, rows.bounds)
    well_filled = np.add.reduceat(seen, starts[:, 0], dtype=np.int64) > 0.9 * lengths
    series, columns = np.nonzero(well_filled & ~np.r_[fresh, True][starts + lengths])
    if len(stops := (starts + lengths)[series, columns]):
        where = f"{quote(rows.columns[columns[0]])} at {_where(rows, stops[0])}"
        reading.note(f"Left out {count(len(stops), 'sum')} of only a part of a step, as in {where}.")
    return stops, columns


def gaps_after(rows: SeriesSet) -> tuple[Ints, Ints]:
    """The steps without a row that follow each row: all, and those that the clock does not skip."""
    gaps = np.ediff1d(rows.positions, to_end=1) - 1
    gaps[rows.bounds[1:] - 1] = 0
    real, at = gaps.copy() if rows.frequency.clock else gaps, np.flatnonzero(gaps > 0)
    real[at[rows.frequency.skipped(rows.positions[at] + [np.ones_like(at), gaps[at]]).all(axis=0)]] = 0
    return gaps, real


def _measure_gaps(rows: SeriesSet, reading: Reading, events: bool, opening: bool) -> Ints:
    """Among `events`, a step without a row sums to zero, up to the table's last full row."""
    (gaps, real), lasts = gaps_after(rows), rows.bounds[1:] - 1
    if events and (full := ~np.isnan(rows.values).any(axis=1)).any():
        gaps[lasts] = real[lasts] = np.maximum(rows.positions[full].max() - rows.positions[lasts], 0)
    if not real.any():
        return gaps
    longest = int(real.argmax())
    where = f"{count(gaps[longest], 'step')} from {_where(rows, longest, ahead=1)}"
    size, width = len(gaps) + gaps.sum(dtype=np.float64), len(rows.columns) + len(rows.labels)
    steps = max(_STEPS_PER_ROW * len(gaps), _ANY_STEPS)
    room = max((_STEPS_PER_ROW if width < _WIDE else _WIDE) * len(gaps), _ANY_CELLS // width)
    if size > (limit := min(steps, room, limits.LIMITS["cells"] // len(rows.columns))):
        too_long = (
            f"{count(len(gaps), 'row')} would be spread over {size:,.0f} steps ({rows.frequency}), where the "
            f"limit is {limit:,}; the longest gap is {where}. Correct a mistyped date, remove the "
            "rows before that gap, or pass a coarser --freq."
        )
        if opening or size > steps:
            raise InputError(too_long)
        reading.note(f"Too long to forecast: {too_long}")
    short = gaps[longest] * rows.frequency.duration <= HOUR
    cause = _clock_change(rows.frequency, rows.positions[gaps > 0] + 1) if short else ""
    reading.note(
        f"No row for {count(real.sum(), 'step')} in {count(np.count_nonzero(real), 'gap')}, "
        f"treated as {'a sum of 0' if events else 'missing'}. The longest gap is {where}{cause}."
    )
    return gaps


def _open_gaps(rows: SeriesSet, gaps: Ints, events: bool, ahead: bool) -> SeriesSet:
    places = np.r_[0, np.cumsum(gaps + 1)]
    positions = np.arange(places[-1]) + np.repeat(rows.positions - places[:-1], gaps + 1)
    values = np.full((places[-1], len(rows.columns)), 0.0 if events else np.nan)
    values[places[:-1]] = rows.values
    labels = {name: np.full(places[-1], None, object) for name in rows.labels}
    for name in labels:
        labels[name][places[:-1]] = rows.labels[name]
    # A step that the clock skips has no value. In the future it takes what is known of the next one.
    skipped = np.flatnonzero(rows.frequency.skipped(positions))
    following = places[np.searchsorted(places[:-2], skipped)]
    known = np.isnan(values[following]).any(axis=1) & ahead
    values[skipped] = np.nan
    for column in (values, *labels.values()):
        column[skipped[known]] = column[following[known]]
    return replace(rows, values=values, labels=labels, positions=positions, bounds=places[rows.bounds])


def _clock_change(frequency: Frequency, positions: Ints) -> str:
    """Clocks change in the small hours of a Sunday in spring or autumn."""
    if not frequency.dated or frequency.utc or frequency.zone or frequency.duration >= DAY:
        return ""
    stamps = pd.DatetimeIndex(frequency.stamps(positions[:100]))
    likely = (stamps.day_of_week == 6) & (stamps.hour <= 3) & stamps.month.isin([3, 4, 9, 10, 11])
    return " (probably a clock change)" if likely.any() else ""
