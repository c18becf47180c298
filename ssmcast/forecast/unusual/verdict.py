"""Whether a suspect is odd: far outside both the spread of the series' errors and their tail."""

from dataclasses import dataclass

import numpy as np

from ssmcast.forecast.unusual.arrays import Columns, Flags, Floats, counted, lagged, quantile, ranked
from ssmcast.forecast.unusual.baseline import Baseline
from ssmcast.forecast.unusual.suspects import MOSTLY_ZERO, STRETCH, stretch_means

DEVIATIONS = 5.0  # normal noise gets this far once in two million rows
BULK, BULK_DEVIATIONS = 0.8, 1.28  # this quantile of the errors' sizes is so many standard deviations
HABIT = 0.02  # what happens in more than this share of the rows is a habit, such as a monthly peak
TAIL_MARGIN = 2.0  # over the errors of that share: heavy tails seldom double them
CAUTION = 10  # limits widen by this over the number of errors, as Student's quantiles do
FEWEST_ERRORS, ENOUGH_ERRORS = 4, 16  # to call a glaring value odd, and a lesser one
GROSS = 0.9  # in working units: about three times the usual value, or a quarter of it
GLARING = 1.5  # five times the usual value, or nothing
SLIGHT, SLIGHT_MARGIN = 0.1, 3  # a change under a tenth does little harm, and must be so much clearer
ABRUPT = 0.5  # of an event's size, which each of its first rows shows, against every view of the level
SLOW_MOVER_MARGIN = 8  # over the largest of a slow mover's sales, whose sizes vary widely
FEWEST_SALES = 3  # to know how large they are


@dataclass(frozen=True)
class Verdict(Columns):
    odd: Flags  # [n]
    gross: Flags  # [n]
    deviation: Floats  # [n]: the standard deviation of the usual errors


def judge(
    baseline: Baseline, past: Floats, values: Floats, single: Flags, earlier: Floats, patience: int
) -> Verdict:
    """Tests the first of `values[n, steps]` where `single`, or else the mean of a stretch of them.

    The yardstick is the baseline's error `patience` rows ahead, so a series that wanders must jump further
    than a steady one. `earlier[n, window]` has the sizes of the events that were cleaned out of `past`.
    """
    adjusted, level = baseline.adjusted, baseline.level
    misses = adjusted - lagged(level, patience)
    # A short history has too few errors so far ahead.
    misses = np.where(counted(misses)[:, None] < ENOUGH_ERRORS, adjusted - lagged(level, 1), misses)
    deviation, count = _deviation(misses), counted(misses)
    misses = np.where(single[:, None], misses, stretch_means(adjusted) - lagged(level, max(patience, STRETCH)))
    limit = _limit(misses, earlier)

    working = baseline.units.working(values[:, :STRETCH])
    errors = working - baseline.ahead[:, :STRETCH]
    errors = np.where(single[:, None], errors[:, :1], errors)
    error = errors.mean(axis=1, keepdims=True)
    abrupt = (np.hstack([errors, working[:, :1] - baseline.rivals]) * error > ABRUPT * error**2).all(axis=1)
    size = np.abs(error[:, 0])
    gross, varies = size > GROSS, deviation > 1e-9  # a tariff or a setting is constant until it is changed
    clear = size > limit * np.where(size < GLARING = 1.5  # five times the usual value, or nothing
SLIGHT, SLIGHT_MARGIN, 1)
    informed = (count >= ENOUGH_ERRORS) & (gross | varies) | (count >= FEWEST_ERRORS) & (size > GLARING)
    return Verdict(clear & abrupt & informed & _beyond_slow_sales(past, values[:, 0]), gross, deviation)


def _deviation(errors: Floats) -> Floats:
    return quantile(np.abs(errors), BULK) / BULK_DEVIATIONS


def _limit(errors: Floats, earlier: Floats) -> Floats:
    """The size from which a new error is odd. One precedent never makes a habit."""
    count = counted(errors)
    sizes = np.sort(np.maximum(np.abs(errors), np.fmax(earlier, 0)))
    tail = ranked(sizes, count - np.maximum(np.ceil(HABIT * count), 2))
    return np.maximum(DEVIATIONS * _deviation(errors), TAIL_MARGIN * tail) * (1 + CAUTION / count.clip(1))


def _beyond_slow_sales(past: Floats, value: Floats) -> Flags:
    """False where the window is mostly zeros, unless the value dwarfs the few sales in it."""
    sizes = np.fmax(np.abs(past), 0)
    sales, dwarfs = (sizes > 0).sum(axis=1), np.abs(value) > SLOW_MOVER_MARGIN * sizes.max(axis=1)
    return (sales > (1 - MOSTLY_ZERO) * counted(past)) | (dwarfs & (sales >= FEWEST_SALES))
