"""How events go on after their onset: when they pass, and the level that they would leave if they lasted."""

from dataclasses import dataclass

import numpy as np

from ssmcast.forecast.unusual.arrays import Flags, Floats, Ints, filled, lagged, median, trailing
from ssmcast.forecast.unusual.baseline import Baseline

NEAR = 2.5  # standard deviations, within which a value is like the usual ones
FADED = 0.4  # of an event's size: a value under it is closer to the old level than to the new
RECENT = 15  # at most so many rows set the new level, so that it can keep up with a recovery
# The chance that a level lasts, by its age over the patience. It starts where an 80% band just holds it.
AGES, CHANCES = (0, 1, 2, 3), (0.12, 0.55, 0.92, 1.0)
OUTAGE_PATIENCE = 2  # times the usual: most runs of zeros end
CLEARLY = 0.7  # a sum must fit so much better than a factor, the usual form of a change in sales


@dataclass(frozen=True)
class Course:
    """`[n, steps]` from the onset. If an event lasts, `y` becomes `scale * y + offset`."""

    length: Ints  # [n]: the rows before it passed; all steps if it has not
    scale: Floats
    offset: Floats
    cleaned: Floats  # the values at the level before the event


def follow(values: Floats, baseline: Baseline, deviation: Floats, proven: Ints, patience: int) -> Course:
    """Each step reads only the steps up to it. The first `proven` are known to belong to the event."""
    expected, recent = baseline.expected, min(max(patience, 3), RECENT)
    errors = baseline.working(values) - baseline.ahead
    errors *= np.sign(errors[:, :1])
    near, age = NEAR * deviation[:, None], np.arange(1, values.shape[1] + 1)
    size = lagged(_running(errors, recent), 1)
    passed = (errors <= np.minimum(near, FADED * size)) & (age > proven[:, None])
    length = np.where(passed.any(axis=1), passed.argmax(axis=1), len(age))

    factor = _running(values / np.where((expected > 0) & (values > 0), expected, np.nan), recent)
    step = _running(values - expected, recent)
    by_factor, by_step = (
        np.nancumsum(np.abs(values - lagged(form, 1) * times - plus), axis=1)
        for form, times, plus in ((factor, expected, 0), (step, 1, expected))
    )
    # A step down could take a series below zero that cannot go there.
    adds = np.isnan(baseline.cushion) | np.isnan(factor)
    adds |= (by_step < CLEARLY * by_factor) & (age >= patience) & (step > 0)
    scale, offset = np.where(adds, 1, factor), np.where(adds, step, 0)
    moved = (values - offset) / scale
    fits: Flags = (np.abs(baseline.working(moved) - baseline.ahead) <= near) & (age >= patience)
    return Course(length, scale, offset, np.where(fits, moved, expected))


def chance_of_lasting(age: Ints, outage: Flags, patience: int) -> Floats:
    wait = np.where(outage, OUTAGE_PATIENCE, 1) * patience
    return np.interp((age - 1) / (wait - 1), AGES, CHANCES)


def _running(values: Floats, rows: int) -> Floats:
    return filled(median(trailing(values, rows)))
