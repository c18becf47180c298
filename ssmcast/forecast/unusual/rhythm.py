"""How far the search for odd values looks back and ahead, which depends on the frequency."""

from dataclasses import dataclass

import numpy as np

from ssmcast.data_provider.frequency import DAY, MINUTE, MONTH, WEEK, Frequency, split_months
from ssmcast.data_provider.layout import Layout
from ssmcast.forecast.unusual.arrays import Ints

LONGEST_PERIOD = 720  # rows; a week of quarter hours fits, and longer cycles are only checked for repeats
CYCLES = 5  # in the window, so that a median over them outvotes two odd ones
SHORTEST_WINDOW = 112  # rows: enough to know the spread to a tenth, and to hold three months' ends
# The rows that a new level must last to be believed, by the least length of a step. Holidays and promotions
# are over sooner. Data finer than daily needs a day.
PATIENCE = {2 * MONTH: 2, 3 * WEEK: 3, WEEK: 4, DAY: 7}
FOLLOWED = 4  # times the patience: by then a new level is the usual one, and a return is a shift of its own


@dataclass(frozen=True)
class Rhythm:
    frequency: Frequency
    cycles: tuple[int, ...]
    periods: tuple[int, ...]  # the cycles whose shape is estimated, after 1 for none
    season: int
    patience: int

    @classmethod
    def of(cls, layout: Layout) -> "Rhythm":
        frequency, season = layout.frequency, layout.season
        cycles = sorted({*layout.cycles, season} - {1})
        # A year of days has too few repeats for a shape, and would hide the week.
        periods = [n for n in cycles if n == season or (n <= LONGEST_PERIOD and not _is_year(n, frequency))]
        patience = next((rows for step, rows in PATIENCE.items() if frequency.duration >= step), None)
        return cls(frequency, tuple(cycles), (1, *periods), season, patience or max(season, PATIENCE[DAY]))

    @property
    def window(self) -> int:
        return max(CYCLES * self.periods[-1], SHORTEST_WINDOW)

    @property
    def followed(self) -> int:
        return FOLLOWED * self.patience

    @property
    def yearly(self) -> bool:
        return _is_year(self.season, self.frequency)

    def repeats(self, positions: Ints) -> Ints:
        """`[n, k]`: the steps, back and ahead, to where an event that recurs would be."""
        frequency, (positions, place) = self.frequency, np.unique(positions, return_inverse=True)
        steps = [np.full(len(positions), way * cycle) for cycle in self.cycles for way in (-1, 1)]
        if frequency.dated and MINUTE <= frequency.duration < 3 * WEEK:
            ticks = frequency.ticks(positions)
            months, day = split_months(ticks)
            for way in (-1, 1):
                for then in (
                    _same_day(months + way, day) + ticks % DAY,
                    _same_day(months + 12 * way, day) + ticks % DAY,
                    ticks + way * 52 * WEEK,
                ):
                    step = frequency.positions(then) - positions
                    steps += [step - 1, step, step + 1]  # dates drift against the days of the week
        return np.array(steps, dtype=np.int64).reshape(len(steps), len(positions)).T[place]


def _same_day(months: Ints, day: Ints) -> Ints:
    """The ticks of that day of each month, or of its last."""
    first, following = ((months + later).view("M8[M]").astype("M8[D]").view(np.int64) for later in (0, 1))
    return np.minimum(first + day - 1, following - 1) * DAY


def _is_year(cycle: int, frequency: Frequency) -> bool:
    return frequency.dated and cycle * frequency.duration >= 11 * MONTH
