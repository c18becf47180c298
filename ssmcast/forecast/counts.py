"""Counts get whole-number quantiles, and small or intermittent ones a mean to add up in place of a median."""

from dataclasses import dataclass, replace

import numpy as np

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.series import last_observed
from ssmcast.forecast.demand import Demand, Flags
from ssmcast.forecast.intermittent import SlowMovers
from ssmcast.forecast.outlook import Ints, Outlook

SMALL_COUNT = 10  # below this mean, a whole-number median can be off by more than a twentieth
NEW_STEPS = 8  # a shorter history need not show a slow mover's zeros yet
NEW_SIZE = 3  # times the panel's typical sale: a new item that sells more is not like the others
FITTED_CELLS = 1_000_000  # of a large panel's past; more would not move a handful of pooled numbers


@dataclass(frozen=True)
class Counts:
    """The last stage of a forecast, whichever model made it. It looks at nothing after a cutoff."""

    slow_movers: SlowMovers | None = None  # None if the table had none
    mostly_slow: bool = False  # if so, a new or unsold item is taken for one more of them
    holidays: str | None = None

    @classmethod
    def fit(cls, data: Dataset, seen: Ints, horizon: int, holidays: str | None = None) -> "Counts":
        """From the first `seen` rows of each series."""
        demand = _every_target(data, seen)
        slow, unsold = np.zeros((2, len(demand.seen)), dtype=bool)
        for rows, part in demand.in_batches(0):
            slow[rows], unsold[rows] = part.intermittent, part.unsigned & ~part.sold.any(axis=1)
        if not slow.any():
            return cls()
        mostly_slow = bool(2 * slow.sum() > (~unsold & (demand.seen > 0)).sum() and len(data.lengths) > 1)
        pool = np.flatnonzero(slow | (unsold & mostly_slow))
        pool = pool[:: 1 + len(pool) * demand.width // FITTED_CELLS]
        demand = replace(demand, holidays=holidays).select(np.union1d(pool, slow.argmax()))
        return cls(SlowMovers.fit(demand, horizon), mostly_slow, holidays)

    def needs_no_model(self, data: Dataset, seen: Ints) -> Flags:
        """`[series, targets]`: those whose forecast `apply` replaces altogether, whatever it holds."""
        parts = [self._is_slow(part) for _, part in _every_target(data, seen).in_batches(0)]
        return np.concatenate(parts).reshape(len(seen), -1)

    def apply(self, outlook: Outlook, data: Dataset, aim: str = "median") -> Outlook:
        demand = Demand(data, outlook.series, outlook.target, outlook.seen, self.holidays)
        whole, horizon = _all_whole(data, outlook), outlook.mean.shape[1]
        mean, quantiles, slow = outlook.mean.copy(), outlook.quantiles.copy(), np.zeros_like(whole)
        quantiles[whole] = quantiles[whole].round() + 0.0
        mean[whole] = mean[whole].clip(quantiles[whole, :, 0], quantiles[whole, :, -1])
        has_zeros = np.logical_or.reduceat(data.raw[:, data.layout.target_columns] == 0, data.bounds[:-1])
        resting, closed = has_zeros[outlook.series, outlook.target], np.zeros(mean.shape, dtype=bool)
        for rows, part in demand.in_batches(horizon * quantiles.shape[2]):
            slow[rows] = found = self._is_slow(part)
            if self.slow_movers and found.any():
                mean[rows][found], quantiles[rows][found] = self.slow_movers.forecast(
                    part.select(found), whole[rows][found], horizon, outlook.probabilities
                )
            if resting[rows].any():
                closed[rows][resting[rows]] = part.select(resting[rows]).closed(horizon)
        by_mean = slow | (whole & (np.abs(mean).mean(axis=1) < SMALL_COUNT)) | (aim == "mean")
        median = np.where(whole[:, None], outlook.forecast.round() + 0.0, outlook.forecast)
        forecast = np.where(by_mean[:, None], mean, median)
        for values in (forecast, mean, quantiles):
            values[closed] = 0
        return replace(outlook, forecast=forecast, mean=mean, quantiles=quantiles)

    def _is_slow(self, demand: Demand) -> Flags:
        if self.slow_movers is None:
            return np.zeros(len(demand.seen), dtype=bool)
        modest = demand.sizes.max(axis=1) <= NEW_SIZE * self.slow_movers.size
        untried = (demand.since_first_sale.sum(axis=1) < NEW_STEPS) & modest
        return demand.intermittent | (self.mostly_slow & untried & demand.unsigned)


def discontinued(data: Dataset, horizon: int) -> Flags:
    """`[series]`: those that stopped over a horizon before the panel did, so that their next steps are past.

    A table may also gather series from different periods. So the panel's end is only taken for the present
    if at least twice as many series reach it as stopped together with this one.
    """
    ends = data.series.positions[data.bounds[:-1]] + data.lengths
    current = ends >= ends.max() - horizon
    _, cohort, sizes = np.unique(ends, return_inverse=True, return_counts=True)
    return ~current & (np.count_nonzero(ends == ends.max()) >= 2 * sizes[cohort])


def _every_target(data: Dataset, seen: Ints) -> Demand:
    series, target = np.indices((len(seen), len(data.layout.targets))).reshape(2, -1)
    return Demand(data, series, target, seen[series])


def _all_whole(data: Dataset, outlook: Outlook) -> Flags:
    """`[rows]`: whether all that the row has seen is whole."""
    values = data.raw[:, data.layout.target_columns]
    other = values > np.floor(values)
    # The last one from the end is the first one.
    from_end = last_observed(other[::-1], data.bounds[-1] - data.bounds[::-1])[::-1]
    counts_until = np.diff(data.bounds)[:, None] - from_end
    return outlook.seen <= counts_until[outlook.series, outlook.target]
