"""The weekdays and the hours that are no part of a time axis."""

from dataclasses import replace

import numpy as np

from ssmcast.data_provider.frequency import DAY, HOUR, SECOND, Frequency, Ints
from ssmcast.data_provider.tables.cells import Mask

_NEVER = 0.03  # of the busiest weekday or time of day
_CHANCE = 1e-3  # at most, that rows which are missing at random leave such a hole
_WEEKS, _DAYS = 4, 14  # to show a new pattern: more than a holiday season, and two of each weekday
RECENT = 4 * _WEEKS * 7 * DAY


def with_breaks(frequency: Frequency, ticks: Ints, recent: Ints) -> Frequency:
    """Takes out the weekdays and hours that hardly ever have a stamp, or that have ceased to have any."""
    step = frequency.duration
    if frequency.months or DAY % step or step % SECOND:
        return frequency
    slots = np.arange(DAY // step)
    places, late_places = (frequency.positions(some + step // 2) for some in (ticks, recent))
    days, late_days = places // len(slots), late_places // len(slots)
    age = late_days.max() - late_days
    weekdays = _open_weekdays(days, _presence(age // 7, _weekday(late_days), 7))
    if step == DAY:
        return replace(frequency, weekdays=weekdays)
    if days.max() - days.min() >= 2:
        rows = np.bincount(places - days * len(slots), minlength=len(slots))
        slots = _open_slots(rows, _presence(age, late_places - late_days * len(slots), len(slots)), step)
    if not weekdays and len(slots) == DAY // step:
        return frequency
    seconds, offset = np.divmod(slots * step + frequency.offset, SECOND)
    return replace(frequency, offset=int(offset[0]), weekdays=weekdays, times=tuple(seconds.tolist()))


def _weekday(days: Ints) -> Ints:
    """Monday is 0. NumPy divides many times faster than it takes a remainder."""
    return days + 3 - (days + 3) // 7 * 7


def _presence(age: Ints, slot: Ints, slots: int) -> Mask:
    """`[weeks or days, slots]`: which have a row, the newest first, and without the wholly empty ones."""
    present = np.zeros((age.max() + 1, slots), bool)
    present[age, slot] = True
    return present[present.any(axis=1)]


def _ceased(present: Mask, least: int) -> Mask:
    """The slots that have been empty for too long to be chance, given how often the others are."""
    for span in (least, 2 * least, 4 * least):
        used = present[:span].any(axis=0)
        if len(present) >= span and (1 - present[:span, used].mean()) ** span < _CHANCE:
            return np.logical_not(used)
    return np.zeros(present.shape[1], bool)


def _open_weekdays(days: Ints, present: Mask) -> tuple[int, ...]:
    """Empty if every day counts. One empty weekend is proof enough; another day must be empty three times."""
    rows = np.bincount(_weekday(days), minlength=7)
    passed = np.bincount(_weekday(np.arange(days.min(), days.max())[:21]), minlength=7)
    unused = (rows <= _NEVER * rows.max()) & (present[:_WEEKS].sum(axis=0) <= 1)
    closed = (unused & (passed >= 3) & (len(present) >= 3)) | _ceased(present, _WEEKS)
    closed[5:] |= unused[5:].all() and passed[5:].all()
    return tuple(np.flatnonzero(~closed).tolist()) if closed.any() else ()


def _open_slots(rows: Ints, present: Mask, step: int) -> Ints:
    """The steps of the day that count, from the number of rows at each. A short pause is missing data."""
    begun = present[:_DAYS].sum(axis=0) > 3
    used = np.flatnonzero(((rows > _NEVER * rows.max()) | begun) & ~_ceased(present, _DAYS))
    if not len(used) or np.median(rows[used]) < 3:
        return np.arange(len(rows))
    pauses = np.diff(used, append=used[0] + len(rows))
    lengths = np.where(pauses <= HOUR // step, pauses, 1)
    starts = np.repeat(used - np.cumsum(lengths) + lengths, lengths)
    return np.unique((starts + np.arange(lengths.sum())) % len(rows))
