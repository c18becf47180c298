"""The cutoffs from which held-out rows are forecast: enough to judge by, and no more than that costs."""

import math

import numpy as np

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.splits import Cutoffs, RollingSplits, rolling
from ssmcast.forecast.outlook import Ints

PER_HORIZON = 8  # forecasts from cutoffs that lie closer than this allows err much alike
MOST_ROWS, MOST_VALUES = 6000, 150_000  # in a split, unless that leaves a series fewer than FEWEST
MOST_OF_ONE = 36_000  # values of one series in a split: a causal model pays for each as for a row read
FEWEST = 3
# Weights and bands pool a panel's errors: once a split has so many rows, so many of each series will do.
ENOUGH_ROWS, ENOUGH_OF_EACH = 2048, 16


def held_out_splits(data: Dataset, horizon: int, min_history: int, in_step: bool) -> RollingSplits:
    """`in_step` holds out the same dates of every series, as those that must add up need."""
    splits = rolling(data, horizon, min_history)
    if not in_step:
        return splits
    longest = data.observations.argmax()
    train_end, val_end = (
        (data.lengths - (data.ends - data.ends[longest]) - (data.lengths - end)[longest]).clip(
            0, data.lengths
        )
        for end in (splits.train_end, splits.val_end)
    )
    return RollingSplits(train_end, val_end, data.lengths, min_history)


def spread_cutoffs(
    starts: Ints,
    stops: Ints,
    data: Dataset,
    horizon: int,
    earliest: int,
    in_step: bool,
    most_rows: float = math.inf,
) -> Cutoffs:
    """Between these rows of each series: the first, and one at random from each equal stretch after it."""
    lengths = (stops - starts).clip(0)[:, None]
    channels = max(int(np.count_nonzero(lengths)), 1) * len(data.layout.targets)
    affordable = int(min(most_rows, MOST_ROWS, MOST_VALUES // horizon)) // channels
    enough = max(ENOUGH_ROWS // channels, ENOUGH_OF_EACH)
    affordable = max(min(affordable, enough, MOST_OF_ONE // horizon), FEWEST)
    each = np.minimum(np.minimum(lengths, affordable), PER_HORIZON * -(-lengths // horizon))
    number = np.arange(each.max())
    jitter = np.random.default_rng(0).random((1 if in_step else len(starts), len(number))) * (number > 0)
    first, after = (edge * lengths // each.clip(1) for edge in (number, number + 1))
    seen = starts[:, None] + first + (jitter * (after - first)).astype(np.int64)
    series, place = np.nonzero((number < each) & (seen >= earliest))
    return Cutoffs(series, seen[series, place], data.lengths)


def last_cutoffs(splits: RollingSplits, horizon: int, earliest: int, count: int) -> Cutoffs:
    """The last few horizons of the test rows, which do not overlap."""
    tested = (splits.test_end - splits.val_end)[:, None]
    left = np.minimum(horizon, tested) * np.arange(count, 0, -1)
    seen = splits.test_end[:, None] - left
    series, place = np.nonzero((left > 0) & (left <= tested) & (seen >= earliest))
    return Cutoffs(series, seen[series, place], splits.test_end)
