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


def infer_frequency(ticks: Ints, steps: Ints, dated: bool) -> Frequency:
    """`steps` are the distances between neighbours in a series. Irregular stamps give a sparse grid."""
    usual, finest = mode(steps), int(np.gcd.reduce(steps))
    if not dated:
        step = int(np.gcd(finest, np.gcd.reduce(ticks - ticks[0])))
        return Frequency("rows", step, int(ticks[0] % step))
    if by_month := _by_month(ticks, steps):
        return by_month
    typical = rounded(int(np.quantile(steps, 0.4, method="lower")))
    on_grid = np.mean(steps % usual == 0) >= 0.8 or np.mean(ticks % usual == mode(ticks % usual)) >= 0.6
    if on_grid and np.mean(steps == usual) >= (0.2 if usual in (typical, finest) else 0.5):
        step = usual
    else:
        multiples = steps / typical
        jittered = np.mean((np.abs(multiples - np.round(multiples)) < 0.3) & (multiples > 0.5)) >= 0.8
        if not jittered and finest < DAY and 0.7 < np.median(steps) / DAY < 1.4:
            return every(DAY, offset=12 * HOUR)  # one entry a day, at any hour
        step = typical if jittered else finest
    return anchor(every(step), ticks)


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


def rounded(step: int) -> int:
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
    recent = ticks[-2000:]
    months, day = split_months(recent)
    base = replace(frequency, month=mode(months % frequency.months), offset=mode(ticks % DAY))
    if (day == day[0]).all():
        return replace(base, days=(int(day[0]),))
    days = dict.fromkeys((mode(day), 1, 31))
    rules = [replace(base, days=(d,), weekdays=open_) for open_ in ((), WORKWEEK) for d in days]
    return max(rules, key=lambda rule: np.sum(rule.ticks(rule.positions(recent)) // DAY == recent // DAY))
