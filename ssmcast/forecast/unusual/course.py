"""How events go on after their onset: when they pass, and the level that they would leave if they lasted."""

from dataclasses import dataclass

import numpy as np

from ssmcast.forecast.unusual.arrays import Columns, Flags, Floats, Ints, filled, lagged, median, trailing
from ssmcast.forecast.unusual.baseline import Baseline

NEAR = 2.5  # standard deviations, within which a value is like the usual ones
FADED = 0.4  # of an event's size: a value under it is closer to the old level than to the new
GONE = 0.15  # of its size: what is left then may as well be the error of a trend
RECENT = 15  # at most so many rows set the new level, so that it can keep up with a recovery
CLEARLY = 0.7  # a sum must fit so much better than a factor, the usual form of a change in sales


@dataclass(frozen=True)
class Course(Columns):
    """From the onset on. If an event lasts, a usual `y` becomes `scale * y + offset`."""

    length: Ints  # [n]: the rows before it passed; all steps if it has not
    change: Floats  # [n, steps, 2]: scale and offset, as known after each step
    cleaned: Floats  # [n, steps]: the values at the level before the event


def follow(values: Floats, baseline: Baseline, deviation: Floats, proven: Ints, patience: int) -> Course:
    """Each step reads only the steps up to it. The first `proven` are known to belong to the event."""
    expected, units, recent = baseline.expected, baseline.units, min(patience, RECENT) | 1
    near, age = NEAR * deviation[:, None], np.arange(1, values.shape[1] + 1)
    errors = units.working(values) - baseline.ahead
    errors *= np.sign(errors[:, :1])
    size = _running(errors, recent)
    passed = _passed(errors, lagged(size, 1), near, age > patience)
    passed &= age > proven[:, None]
    length = np.where(passed.any(axis=1), passed.argmax(axis=1), len(age))

    # A median lags behind a recovery, so a value well on its way back sets the level by itself.
    recovers = (errors < size - near) & (errors > 0)
    factor, step = (
        np.where(recovers, change, _running(change, recent))
        for change in (values / np.where((expected > 0) & (values > 0), expected, np.nan), values - expected)
    )
    by_factor = np.nancumsum(np.abs(values - expected * lagged(factor, 1)), axis=1)
    by_step = np.nancumsum(np.abs(values - expected - lagged(step, 1)), axis=1)
    # A step down could take a series below zero that cannot go there.
    adds = (
        units.signed | np.isnan(factor) | ((by_step < CLEARLY * by_factor) & (age >= patience) & (step > 0))
    )
    scale, offset = np.where(adds, 1, factor), np.where(adds, step, 0)
    # Once the level is believed, the models get the real values' ups and downs.
    moved = (values - offset) / scale
    fits = (np.abs(units.working(moved) - baseline.ahead) <= near) & (age >= patience)
    return Course(length, np.stack([scale, offset], axis=2), np.where(fits, moved, expected))


def _passed(errors: Floats, size: Floats, near: Floats, established: Flags) -> Flags:
    """Where values are back at the old level. Noise or a glitch must not end an established event."""
    back = errors <= near.clip(GONE * size, FADED * size)
    plainly = (size - errors > 2 * near) & (errors > -near)
    return back & (~established | plainly | np.roll(back, 1, axis=1))


def _running(values: Floats, rows: int) -> Floats:
    return filled(median(trailing(values, rows)))
