"""The recent past of series that may be slow movers, side by side, each up to its own cutoff."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import gammaln

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.frequency import WEEK
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects.clock import Clock, slots_per_day
from ssmcast.forecast.effects.days_off import DaysOff, regions_of
from ssmcast.forecast.outlook import Ints, batches

Flags = NDArray[np.bool_]

WINDOW = 2048  # steps: at one sale in fifty, that is enough for the rate within a sixth
IDLE_SHARE = 0.2  # of the steps after a sale; a Poisson count is idle so often up to a mean of 1.6
LAUNCH_CHANCE = 0.01  # leading zeros are history unless steady demand would leave them more rarely than this
LONE_ORDER = 10  # times the next largest: beyond any spread of order sizes that a few sales can show
FEW_SALES = 4  # too few to tell an odd order from a usual one
RETURN_SHARE = 0.1  # of the sales: more negative values than that are part of the series, as with a balance
CLOSED_SALES = 7  # due at one place in the cycle: by chance, none comes once in a thousand times
YEAR = 365  # days: too many classes to learn, so months stand in for them
DRIVER_EDGES = (-1.5, -0.5, 0, 0.5, 1.5)  # in the series' own deviations; 0 parts a flag's two values


@dataclass(frozen=True)
class Demand:
    data: Dataset
    series: Ints  # [rows]
    target: Ints
    seen: Ints
    holidays: str | None = None  # as the option of that name

    @property
    def width(self) -> int:
        return int(self.seen.max(initial=1).clip(1, WINDOW))

    def select(self, rows: Flags | Ints | slice) -> "Demand":
        """With their part of the arrays that have been worked out, all of which are `[rows, width]`."""
        some = replace(self, series=self.series[rows], target=self.target[rows], seen=self.seen[rows])
        cached = vars(self).keys() - vars(some).keys()
        vars(some).update({name: vars(self)[name][rows, -some.width :] for name in cached})
        return some

    def in_batches(self, horizon: int) -> Iterator[tuple[slice, "Demand"]]:
        return ((rows, self.select(rows)) for rows in batches(len(self.seen), self.width + horizon))

    def _cells(self, column: Ints | int, before: int, after: int) -> Floats:
        """So many steps of `data.raw` on either side of the cutoff, blank outside the series."""
        starts, ends = self.data.bounds[self.series], self.data.bounds[self.series + 1]
        first, cells = starts + self.seen - before, np.full((len(starts), before + after), np.nan)
        low, high = (edge.clip(starts, ends) for edge in (first, first + before + after))
        runs = np.stack(np.broadcast_arrays(low, high, low - first, column), axis=1).tolist()
        for row, (start, stop, offset, own) in zip(cells, runs, strict=True):  # far quicker than a gather
            row[offset : offset + stop - start] = self.data.raw[start:stop, own]
        return cells

    def latest(self, steps: int) -> Floats:
        return self._cells(len(self.data.layout.past) + self.target, steps, 0)

    @cached_property
    def values(self) -> Floats:
        return self.latest(self.width)

    @cached_property
    def sold(self) -> Flags:
        return self.values > 0

    @cached_property
    def since_first_sale(self) -> Flags:
        return np.logical_or.accumulate(self.sold, axis=1) & ~np.isnan(self.values)

    @cached_property
    def on_sale(self) -> Flags:
        """The observed steps, less the zeros before a launch."""
        observed, sales = ~np.isnan(self.values), self.sold.sum(axis=1)
        late, anywhere = (_log_ways(steps.sum(axis=1), sales) for steps in (self.since_first_sale, observed))
        return np.where((late - anywhere < np.log(LAUNCH_CHANCE))[:, None], self.since_first_sale, observed)

    @cached_property
    def sizes(self) -> Floats:
        """What was sold, and 0 elsewhere. A lone huge order counts as the next largest."""
        sizes = np.fmax(self.values, 0)
        place = np.arange(len(sizes)), sizes.argmax(axis=1)
        largest, sizes[place] = sizes[place], 0
        second = sizes.max(axis=1)
        lone = (largest > LONE_ORDER * second) & (self.sold.sum(axis=1) > FEW_SALES)
        sizes[place] = np.where(lone, second, largest)
        return sizes

    @cached_property
    def relative_sizes(self) -> Floats:
        """Over the item's mean size, so that items in any unit can be pooled."""
        total = self.sizes.sum(axis=1, keepdims=True)
        return self.sizes * self.sold.sum(axis=1, keepdims=True) / np.where(total > 0, total, 1)

    @property
    def unsigned(self) -> Flags:
        """Whether it has values, and no negative ones but for rare returns, which count as no sale."""
        returns, returned = (self.values < 0).sum(axis=1), -np.fmin(self.values, 0).sum(axis=1)
        rare = (returns <= 1 + RETURN_SHARE * self.sold.sum(axis=1)) & (
            2 * returned <= self.sizes.sum(axis=1)
        )
        return rare & self.on_sale.any(axis=1)

    @property
    def intermittent(self) -> Flags:
        """Whether a sale is often followed by none, both a step later and each cycle later.

        Zeros that come in runs or by the clock, as in a stock-out or at night, are for the models to foresee.
        """
        idle, layout = self.values <= 0, self.data.layout
        erratic = self.unsigned & (idle & self.since_first_sale).any(axis=1)
        for lag in {1, layout.season, *layout.cycles}:
            stopped = (self.sold[:, :-lag] & idle[:, lag:]).sum(axis=1)
            went_on = (self.sold[:, :-lag] & self.sold[:, lag:]).sum(axis=1)
            # A long cycle leaves few pairs, which may all be sales by chance.
            erratic &= (stopped >= IDLE_SHARE * (stopped + went_on)) | (went_on < FEW_SALES)
        return erratic

    def closed(self, horizon: int) -> Flags:
        """`[rows, horizon]`: the steps whose place in a cycle has only ever had 0, as on Sundays."""
        layout, closed = self.data.layout, np.zeros((len(self.seen), horizon), dtype=bool)
        chance = self.sold.sum(axis=1, keepdims=True) / self.on_sale.sum(axis=1, keepdims=True).clip(1)
        for cycle in {layout.season, *layout.cycles}:
            flags = np.stack([self.on_sale, self.on_sale & (self.values != 0)])
            flags = np.pad(flags, [(0, 0), (0, 0), (-self.width % cycle, 0)])
            steps, busy = flags.reshape(2, len(self.seen), -1, cycle).sum(axis=2)
            closed |= ((busy == 0) & (chance * steps >= CLOSED_SALES))[:, np.arange(horizon) % cycle]
        return closed

    def circumstances(self, horizon: int) -> Iterator[tuple[str, Ints]]:
        """What may move demand, each as a name and a class for every step: `[rows, width + horizon]`."""
        layout = self.data.layout
        for column in range(layout.n_future):
            cells = np.ma.masked_invalid(self._cells(len(layout.inputs) + column, self.width, horizon))
            past = cells[:, : self.width]
            scores = (cells - past.mean(axis=1, keepdims=True)) / past.std(axis=1, keepdims=True)
            yield f"driver {column}", np.digitize(scores.filled(0), DRIVER_EDGES, right=True)
        yield from self._calendar(horizon)

    def _calendar(self, horizon: int) -> Iterator[tuple[str, Ints]]:
        layout, frequency, length = self.data.layout, self.data.layout.frequency, self.width + horizon
        first = self.data.series.positions[self.data.bounds[self.series]] + self.seen - self.width
        cycles = {layout.season, *layout.cycles} - {1, YEAR}
        if slots_per_day(frequency) > 1:  # on the local clock, which may jump against the steps
            distinct, place = np.unique(first, return_inverse=True)
            clock, cycles = Clock(layout, distinct, length), cycles - set(frequency.cycles)
            yield "time of day", clock.slot[place] % clock.per_day
            yield "weekday", clock.slot[place] // clock.per_day
            yield "hour of the week", clock.slot[place] * 24 // clock.per_day
        for cycle in sorted(cycles):
            yield (
                f"cycle {cycle}",
                sliding_window_view(np.arange(length + cycle) % cycle, length)[first % cycle],
            )
        if self.holidays and frequency.duration <= WEEK:
            regions = np.array(regions_of(self.data.series, self.holidays))[self.series].tolist()
            yield "holiday", (DaysOff(Clock(layout, first, length), regions).holiday > 0).astype(int)
        if slots_per_day(frequency) == 1:
            stamps = pd.DatetimeIndex(frequency.local_stamps(np.arange(first.min(), first.max() + length)))
            day = np.where(stamps.is_month_end, 0, stamps.day)
            for name, classes in ("day of the month", day), ("month", stamps.month.to_numpy()):
                yield name, sliding_window_view(classes, length)[first - first.min()]


def _log_ways(steps: Ints, sales: Ints) -> Floats:
    """In which so many sales can fall on so many steps."""
    return gammaln(steps + 1) - gammaln(steps - sales + 1)
