"""How far the search for odd values looks back and ahead, which depends on the frequency."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import DAY, MONTH, WEEK, Frequency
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
    patience: int

    @classmethod
    def of(cls, layout: Layout) -> "Rhythm":
        frequency, season = layout.frequency, layout.season
        cycles = sorted({*layout.cycles, season} - {1})
        # A year of days has too few repeats for a shape, and hides the week.
        periods = [n for n in cycles if n == season or (n <= LONGEST_PERIOD and not _is_year(n, frequency))]
        patience = next((rows for step, rows in PATIENCE.items() if frequency.duration >= step), None)
        return cls(frequency, tuple(cycles), (1, *periods), patience or max(season, PATIENCE[DAY]))

    @property
    def window(self) -> int:
        return max(CYCLES * self.periods[-1], SHORTEST_WINDOW)

    @property
    def followed(self) -> int:
        return FOLLOWED * self.patience

    def repeats(self, positions: Ints, direction: int) -> Ints:
        """`[n, k]`: the steps to where an event would have come before (-1), or will come again (1)."""
        steps = [np.full(len(positions), direction * cycle) for cycle in self.cycles]
        frequency = self.frequency
        if frequency.dated and frequency.duration < 3 * WEEK and frequency.duration >= DAY // 1440:
            stamps = frequency.stamps(positions)
            for gap in (pd.DateOffset(months=1), pd.DateOffset(years=1), pd.DateOffset(weeks=52)):
                then = frequency.positions(stamps + direction * gap) - positions
                steps += [then - 1, then, then + 1]  # dates drift against weeks and months' ends
        return np.array(steps, dtype=np.int64).reshape(len(steps), len(positions)).T


def _is_year(cycle: int, frequency: Frequency) -> bool:
    return frequency.unit == "days" and cycle * frequency.duration >= 11 * MONTH
