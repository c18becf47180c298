"""The cutoffs that the user asks for, as positions on the table's time axis."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.config.schema import Count
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.frequency import Frequency, to_ticks
from ssmcast.data_provider.timetable import Timetable
from ssmcast.errors import InputError
from ssmcast.forecast.unusual.listing import time_of
from ssmcast.forecast.unusual.masks import moments
from ssmcast.validation import parse


@dataclass(frozen=True)
class Schedule:
    """So many cutoffs, `step` apart and ending a horizon before the table does; or else those at `times`."""

    count: int
    step: int
    times: list[str]

    @classmethod
    def of(cls, cutoffs: Any, step: int | None, horizon: int) -> "Schedule":
        if isinstance(cutoffs, Integral):
            step = horizon if step is None else parse(Count, step, "step")
            return cls(parse(Count, int(cutoffs), "cutoffs"), step, [])
        if step is not None:
            raise InputError("--step spaces a number of cutoffs. Leave it out where you name their times.")
        times = list(map(str, cutoffs if pd.api.types.is_list_like(cutoffs) else [cutoffs]))
        if not times:
            raise InputError("There are no cutoffs. Give their number, or their times.")
        return cls(len(times), horizon, times)

    def positions(self, table: Timetable, data: Dataset, horizon: int) -> list[int]:
        """Ascending. Each is the last step that its forecast sees."""
        first, last = int(data.series.positions.min()), int(data.ends[data.lengths > 0].max()) - 1
        if not self.times:
            if (earliest := last - horizon - (self.count - 1) * self.step) < first:
                raise InputError(
                    f"{self.count:,} cutoffs {self.step:,} steps apart and the horizon take "
                    f"{last - earliest:,} steps, and the table has {last + 1 - first:,}. Ask for fewer "
                    "--cutoffs or a smaller --step, or name their dates, as in --cutoffs 2024-01-31."
                )
            return list(range(earliest, last - horizon + 1, self.step))
        found = {time: _last_step(time, table) for time in self.times}
        for time, position in found.items():
            if not first <= position < last:
                start, end = (spelled(table.frequency, one) for one in (first, last))
                raise InputError(
                    f"The cutoff {time} needs values before and after it, and the table's run from {start} "
                    f"to {end}. Choose a time between them."
                )
        return sorted(set(found.values()))


def spelled(frequency: Frequency, position: int) -> str:
    return time_of(frequency.stamps([position])[0])


def _last_step(time: str, table: Timetable) -> int:
    """The last step without a row after that time. A month or a day counts in full."""
    end = [moments(time, table.frequency, "cut off at")[1]]
    position = int(table.frequency.positions(end)[0])
    times = table.found.times
    own = (times.instants if getattr(end[0], "tz", None) else times.ticks)[table.positions == position]
    return position - bool(np.any(own > to_ticks(end)))
