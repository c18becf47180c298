"""Finds the frequency of stamps despite gaps, closed days and hours, month ends and jitter."""

from dataclasses import replace

import numpy as np

from ssmcast.data_provider.frequency import (
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    SECOND,
    WEEK,
    WORKWEEK,
    Frequency,
    Ints,
    every,
    every_months,
    split_months,
)

_ROUND_STEPS = np.array(
    [n * unit for unit in (1, 1000) for n in (1, 2, 5, 10, 20, 25, 40, 50, 100, 200, 250, 500)]
    + [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, WEEK, 2 * WEEK]
)
_NEVER = 0.03  # of the busiest weekday or time of day


def infer_frequency(ticks: Ints, steps: Ints, dated: bool) -> Frequency:
    """`steps` are the distances between neighbours in a series. Irregular stamps give a sparse grid."""
    usual, finest = mode(steps), int(np.gcd.reduce(steps))
    if not dated:
        step = int(np.gcd(finest, np.gcd.reduce(ticks - ticks[0])))
        return Frequency("rows", step, int(ticks[0] % step))
    if by_month := _by_month(ticks, steps):
        return by_month
    typical = _rounded(int(np.quantile(steps, 0.4, method="lower")))
    on_grid = np.mean(steps % usual == 0) >= 0.8 or np.mean(ticks % usual == mode(ticks % usual)) >= 0.6
    if on_grid and np.mean(steps == usual) >= (0.2 if usual in (typical, finest) else 0.5):
        step = usual
    else:
        multiples = steps / typical
        jittered = np.mean((np.abs(multiples - np.round(multiples)) < 0.3) & (multiples > 0.5)) >= 0.8
        if not jittered and finest < DAY and 0.7 < np.median(steps) / DAY < 1.4:
            return _with_breaks(every(DAY, offset=12 * HOUR), ticks)  # one entry a day, at any hour
        step = typical if jittered else finest
    return _with_breaks(anchor(every(step), ticks), ticks)


def anchor(frequency: Frequency, ticks: Ints) -> Frequency:
    """The same steps, shifted to where these stamps lie."""
    if frequency.months:
        return _anchor_in_month(frequency, ticks)
    step = frequency.duration
    phases = ticks % step
    offset = mode(phases)
    if np.mean(phases == offset) < 0.3 or (len(ticks) > 1 and np.count_nonzero(phases == offset) == 1):
        centre = np.angle(np.exp(2j * np.pi * phases / step).mean()) / (2 * np.pi) % 1 * step
        grain = max(1, min(step // 4, HOUR))
        offset = round(centre / grain) * grain % step
    return replace(frequency, offset=offset)


def mode(values: Ints) -> int:
    """The commonest value; the smallest of several."""
    if 2 * np.count_nonzero(values == values[0]) > len(values):
        return int(values[0])
    found, counts = np.unique(values, return_counts=True)
    return int(found[counts.argmax()])


def _rounded(step: int) -> int:
    nearest = int(_ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / step)).argmin()])
    return nearest if abs(nearest / step - 1) < 0.1 else step


def _by_month(ticks: Ints, steps: Ints) -> Frequency | None:
    typical = np.quantile(steps, 0.3, method="lower")
    if typical < 8 * DAY:
        return None
    day = split_months(ticks)[1]
    if typical < 20 * DAY:  # the 1st and the 15th; the 1st, 11th and 21st
        days = np.unique(day)
        return (
            Frequency("months", offset=mode(ticks % DAY), days=tuple(days.tolist()))
            if 2 <= len(days) <= 3 <= len(ticks) / 2
            else None
        )
    months = np.round(steps / MONTH).astype(np.int64)
    fixed = np.mean(steps == mode(steps)) > 0.8 and np.mean(day == mode(day)) < 0.8 and len(steps) > 2
    if fixed or np.mean((np.abs(steps / MONTH - months) < 0.3) & (months > 0)) < 0.8:
        return None
    months = months[months > 0]
    step = mode(months) if np.mean(months % mode(months) == 0) >= 0.8 else int(np.gcd.reduce(months))
    return _anchor_in_month(every_months(step), ticks)


def _anchor_in_month(frequency: Frequency, ticks: Ints) -> Frequency:
    """The day that explains most stamps: a date or the month's end, as it falls or moved off the weekend."""
    months, day = split_months(ticks[-2000:])
    base = replace(frequency, month=mode(months % frequency.months), offset=mode(ticks % DAY))
    rules = [replace(base, days=(d,), weekdays=open_) for open_ in ((), WORKWEEK) for d in (mode(day), 1, 31)]
    return max(
        rules,
        key=lambda rule: np.sum(rule.ticks(rule.positions(ticks[-2000:])) // DAY == ticks[-2000:] // DAY),
    )


def _with_breaks(frequency: Frequency, ticks: Ints) -> Frequency:
    """Takes out the weekdays and the hours in which there is next to never a stamp."""
    step = frequency.duration
    if DAY % step or step % SECOND:
        return frequency
    days, clock = np.divmod(frequency.ticks(frequency.positions(ticks + step // 2)), DAY)
    weekdays = _open_weekdays(days)
    if step == DAY:
        return replace(frequency, weekdays=weekdays)
    slots = np.arange(DAY // step)
    if days.max() - days.min() >= 2:
        slots = _open_slots(np.bincount(clock // step, minlength=len(slots)), step)
    if not weekdays and len(slots) == DAY // step:
        return frequency
    seconds, offset = np.divmod(slots * step + frequency.offset, SECOND)
    return replace(frequency, offset=int(offset[0]), weekdays=weekdays, times=tuple(seconds.tolist()))


def _open_weekdays(days: Ints) -> tuple[int, ...]:
    """Empty if every day counts. One empty weekend is proof enough; another day must be empty three times."""
    first, last = days.min(), days.max()
    rows, recent, passed = (
        np.bincount((some + 3) % 7, minlength=7)
        for some in (days, np.unique(days[days > last - 28]), np.arange(first, min(last, first + 21)))
    )
    unused = (rows <= _NEVER * rows.max()) & (recent <= 1)
    closed = unused & (passed >= 3)
    closed[5:] |= unused[5:].all() and passed[5:].all()
    return tuple(np.flatnonzero(~closed).tolist()) if closed.any() else ()


def _open_slots(rows: Ints, step: int) -> Ints:
    """The steps of the day that count, from the number of rows at each. A short pause is missing data."""
    used = np.flatnonzero(rows > _NEVER * rows.max())
    if np.median(rows[used]) < 3:
        return np.arange(len(rows))
    pauses = np.diff(used, append=used[0] + len(rows))
    lengths = np.where(pauses <= HOUR // step, pauses, 1)
    return np.unique(
        (np.repeat(used - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())) % len(rows)
    )
