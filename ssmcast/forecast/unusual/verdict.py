"""Whether a suspect is odd: far outside both the spread of the series' errors and their tail."""

from dataclasses import dataclass

import numpy as np

from ssmcast.forecast.unusual.arrays import Flags, Floats, Ints, counted, lagged, ranked, trailing
from ssmcast.forecast.unusual.baseline import Baseline
from ssmcast.forecast.unusual.suspects import MOSTLY_ZERO, STRETCH

DEVIATIONS = 5.0  # normal noise gets this far once in two million rows
BULK, BULK_DEVIATIONS = 0.8, 1.28  # this quantile of the errors' sizes is so many standard deviations
TAIL_SHARE = 0.02  # what happens in more than this share of the rows is a habit, such as a monthly peak
TAIL_MARGIN = 2.0  # over the errors of that share: heavy tails seldom double them
FEWEST_ERRORS = 6  # fewer say nothing of the spread
CAUTION = 10  # limits widen by this over the number of errors, as Student's quantiles do
LEAST_CHANGE = 0.1  # in logarithms: a smaller event does no harm to a plan, however calm the series


@dataclass(frozen=True)
class Verdict:
    odd: Flags  # [n]
    deviation: Floats  # [n]: the standard deviation of the usual errors


def judge(baseline: Baseline, errors: Floats, rows: Ints, earlier: Floats, patience: int) -> Verdict:
    """Tests the mean of the first `rows` (one, or a stretch) of `errors[n, steps]`.

    The yardstick is the baseline's error `patience` rows ahead, so a series that wanders must jump further
    than a steady one. `earlier[n, window]` has the sizes of the events that were cleaned out of the window.
    """
    adjusted, level, single = baseline.adjusted, baseline.level, (rows == 1)[:, None]
    usual = adjusted - lagged(level, min(patience, adjusted.shape[1] // 8))
    stretches = trailing(adjusted, STRETCH).mean(axis=2) - lagged(level, max(patience, STRETCH))
    deviation, _ = _limit(usual, earlier)
    _, limit = _limit(np.where(single, usual, stretches), earlier)
    first = errors[:, :STRETCH]
    # Every row of a stretch must take part, or it is a spike that was too small by itself.
    together = (first * first.mean(axis=1, keepdims=True)).min(axis=1) > first.mean(axis=1) ** 2 / 3
    size = np.abs(np.where(rows == 1, errors[:, 0], first.mean(axis=1) * together))
    least = np.where(np.isnan(baseline.cushion[:, 0]), 0, LEAST_CHANGE)
    return Verdict(size > np.maximum(limit, least), deviation)


def beyond_slow_sales(past: Floats, value: Floats) -> Flags:
    """False where the window is mostly zeros, unless the value dwarfs the few sales in it."""
    sales = (np.abs(past) > 0).sum(axis=1)
    largest = np.nan_to_num(np.abs(past)).max(axis=1)
    return (sales > MOSTLY_ZERO * counted(past)) | ((sales >= 3) & (np.abs(value) > 8 * largest))


def _limit(errors: Floats, earlier: Floats) -> tuple[Floats, Floats]:
    """A robust standard deviation of the errors, and the size from which a new one is odd."""
    sizes, count = np.abs(errors), counted(errors)
    deviation = ranked(np.sort(sizes), (BULK * count).astype(np.int64)) / BULK_DEVIATIONS
    habit = np.maximum(np.ceil(TAIL_SHARE * count), 2).astype(np.int64)
    tail = ranked(np.sort(np.maximum(sizes, np.nan_to_num(earlier))), count - habit)
    limit = np.maximum(DEVIATIONS * deviation, TAIL_MARGIN * tail) * (1 + CAUTION / count.clip(1))
    return deviation, np.where(count >= FEWEST_ERRORS, limit, np.inf)
