"""Whether a suspect is odd: far outside both the spread of the series' errors and their tail."""

from dataclasses import dataclass

import numpy as np

from ssmcast.forecast.unusual.arrays import (
    Columns,
    Flags,
    Floats,
    Ints,
    counted,
    lagged,
    mean,
    quantile,
    ranked,
)
from ssmcast.forecast.unusual.baseline import Baseline
from ssmcast.forecast.unusual.suspects import MOSTLY_ZERO, STRETCHES, stretch_means

DEVIATIONS = 5.0  # normal noise gets this far once in two million rows
BULK, BULK_DEVIATIONS = 0.8, 1.28  # this quantile of the errors' sizes is so many standard deviations
HABIT = 0.02  # what happens in more than this share of the rows is a habit, such as a monthly peak
PRECEDENTS = (2, 6)  # the least and most that a habit takes: one never makes it, one a week does
TAIL_MARGIN = 2.0  # over the errors of that share: heavy tails seldom double them
CAUTION = 10  # limits widen by this over the number of errors, as Student's quantiles do
FEWEST_ERRORS, ENOUGH_ERRORS = 4, 16  # to call a glaring value odd, and a lesser one
GROSS = 0.9  # in working units: about three times the usual value, or a quarter of it
GLARING = 1.5  # five times the usual value, or nothing
SLIGHT, SLIGHT_MARGIN = 0.1, 3  # a change under a tenth does little harm, and must be so much clearer
ABRUPT = 0.5  # of an event's size, which must show at once and against every view of the level
SLOW_MOVER_MARGIN = 8  # over the largest of a slow mover's sales, whose sizes vary widely
FEWEST_SALES = 3  # to know how large they are


@dataclass(frozen=True)
class Verdict(Columns):
    odd: Flags  # [n]
    error: Floats  # [n]: in working units
    deviation: Floats  # [n]: the standard deviation of the usual errors

    @property
    def gross(self) -> Flags:
        return np.abs(self.error) > GROSS


def judge(
    baseline: Baseline, past: Floats, values: Floats, rows: Ints, earlier: Floats, patience: int
) -> Verdict:
    """Tests the mean of the first `rows[n]` of `values[n, steps]`.

    The yardstick is the baseline's error `patience` rows ahead, so a series that wanders must jump further
    than a steady one. `earlier[n, window]` has the sizes of the events that were cleaned out of `past`.
    """
    adjusted, level = baseline.adjusted, baseline.level
    misses = adjusted - lagged(level, patience)
    # A short history has too few errors so far ahead.
    misses = np.where(counted(misses)[:, None] < ENOUGH_ERRORS, adjusted - lagged(level, 1), misses)
    deviation, count = _deviation(misses), counted(misses)
    for stretch, means in zip(STRETCHES[1:], stretch_means(adjusted)[1:], strict=True):
        misses = np.where(rows[:, None] == stretch, means - lagged(level, patience + stretch - 1), misses)

    errors = baseline.units.working(values) - baseline.ahead
    errors = np.where(np.arange(errors.shape[1]) < rows[:, None], errors, np.nan)[:, : STRETCHES[-1]]
    error = mean(errors)
    size, varies = np.abs(error), deviation > 1e-9  # a tariff or a setting is constant until it is changed
    # Logarithms make too much of a fall in small counts, so it is measured in square roots.
    reach = np.where((error < 0) & ~baseline.units.signed[:, 0], -2 * np.expm1(-size / 2), size)
    clear = reach > _limit(misses, earlier) * np.where(size < SLIGHT, SLIGHT_MARGIN, 1)
    least = np.interp(count, (FEWEST_ERRORS, ENOUGH_ERRORS), (GLARING, GROSS), left=np.inf)
    informed = (size > least) | ((count >= ENOUGH_ERRORS) & varies)
    odd = clear & informed & _abrupt(errors, error, baseline) & _beyond_slow_sales(past, values[:, 0])
    return Verdict(odd, error, deviation)


def _abrupt(errors: Floats, error: Floats, baseline: Baseline) -> Flags:
    """Whether the first row and most others show the `error`, and no rival view of the past explains it."""
    way = np.sign(error)[:, None]
    against_rivals = way * ((baseline.ahead[:, 0] + error)[:, None] - baseline.rivals)
    shown = np.column_stack([(way * errors)[:, 0], quantile(way * errors, 0.25), against_rivals])
    return np.fmin.reduce(shown, axis=1) > ABRUPT * np.abs(error)


def _deviation(errors: Floats) -> Floats:
    return quantile(np.abs(errors), BULK) / BULK_DEVIATIONS


def _limit(errors: Floats, earlier: Floats) -> Floats:
    """The size from which a new error is odd."""
    count = counted(errors)
    sizes = np.sort(np.maximum(np.abs(errors), np.fmax(earlier, 0)))
    tail = ranked(sizes, count - np.ceil(HABIT * count).clip(*PRECEDENTS))
    return np.maximum(DEVIATIONS * _deviation(errors), TAIL_MARGIN * tail) * (1 + CAUTION / count.clip(1))


def _beyond_slow_sales(past: Floats, value: Floats) -> Flags:
    """False where the window is mostly zeros, unless the value dwarfs the few sales in it."""
    sizes = np.fmax(np.abs(past), 0)
    sales, dwarfs = (sizes > 0).sum(axis=1), np.abs(value) > SLOW_MOVER_MARGIN * sizes.max(axis=1)
    return (sales > (1 - MOSTLY_ZERO) * counted(past)) | (dwarfs & (sales >= FEWEST_SALES))
