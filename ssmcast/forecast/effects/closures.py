"""Weekdays, hours or months in which a series has always been zero, as when a shop is shut."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ssmcast.data_provider.frequency import Ints
from ssmcast.forecast.effects.clock import Clock, slot_count
from ssmcast.forecast.effects.design import Rows, Table
from ssmcast.forecast.effects.smoothing import sum_by

LEAST_ZEROS = 8  # Sundays without a sale, say
CHANCE = 1e-6  # of so many zeros in a row at the series' other times: a slow mover has them by luck


@dataclass(frozen=True)
class Closures:
    table: Table
    closed: NDArray[np.bool_]  # [units, slots]

    @classmethod
    def find(cls, table: Table) -> "Closures":
        data, slots = table.data, slot_count(table.data.layout)
        zeros = np.add.reduceat(
            data.raw[:, data.layout.target_columns] == 0, data.bounds[:-1], dtype=np.int32
        )
        closed = np.zeros((zeros.size, slots), bool)
        for units in table.batches(np.flatnonzero((zeros >= LEAST_ZEROS) & (slots > 1))):
            rows = Rows(table, units)
            y = np.where(rows.row < rows.taught[:, None], np.abs(rows.y), np.nan)
            idle, busy = (sum_by(flags, rows.clock.slot, slots) for flags in (y == 0, y > 0))
            idle_when_open = ((idle * (busy > 0)).sum(axis=1) + 1) / (
                ((idle + busy) * (busy > 0)).sum(axis=1) + 1
            )
            closed[units] = (busy == 0) & (idle >= LEAST_ZEROS) & (idle_when_open[:, None] ** idle < CHANCE)
        return cls(table, closed)

    def applied(self, values: np.ndarray, series: Ints, target: Ints, seen: Ints) -> np.ndarray:
        """Forecasts `[n, h, ...]`, with zeros at those times."""
        data, closed = self.table.data, self.closed[series * self.table.targets + target]
        if not closed.any():
            return values
        clock = Clock(data.layout, data.series.positions[data.bounds[series]] + seen, values.shape[1])
        return np.where(np.take_along_axis(closed, clock.slot, axis=1).T, 0, values.T).T
