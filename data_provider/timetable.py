"""A table as it stood at an earlier time. It is parsed once; all else is decided from the rows so far."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from ssmcast.data_provider.frequency import Frequency, Ints
from ssmcast.data_provider.names import match_names
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables.observations import Observations
from ssmcast.data_provider.tables.options import ReadOptions
from ssmcast.data_provider.tables.read import Source, naming, on_one_axis, read_rows
from ssmcast.data_provider.tables.reading import Reading
from ssmcast.data_provider.tables.time.axis import find_axis
from ssmcast.errors import InputError


@dataclass(frozen=True)
class Timetable:
    found: Observations
    reading: Reading
    known_ahead: list[str]  # the columns that may be read beyond a cutoff
    frequency: Frequency  # of the whole table: cutoffs are positions on this axis
    positions: Ints  # of the observations

    @classmethod
    def read(cls, source: Source, options: ReadOptions, future: list[str]) -> "Timetable":
        reading = Reading(options, ReadOptions())
        with naming(source):
            found = read_rows(source, reading)
            frequency, positions, _ = find_axis(found.times, found.series, _copy(reading), strict=True)
        known_ahead = [found.names[place] for place in match_names(future, found.names) if place >= 0]
        return cls(found, reading, known_ahead, frequency, positions)

    def whole(self, frequency: Frequency | None = None) -> SeriesSet:
        found = replace(self.found, numbers=dict(self.found.numbers))
        return on_one_axis(found, _copy(self.reading, frequency=frequency), ahead=bool(self.known_ahead))

    def until(
        self, cutoff: int, horizon: int, like: ReadOptions | None = None, frequency: Frequency | None = None
    ) -> SeriesSet:
        """The rows up to that position, and for the `horizon` after it only the columns known ahead.

        `like` and `frequency` are as for `read_series`.
        """
        started = np.bincount(self.found.series, self.positions <= cutoff) > 0
        if not started.any():
            raise InputError("The table has no rows yet.")
        last = cutoff + horizon * bool(self.known_ahead)
        rows = np.flatnonzero((self.positions <= last) & started[self.found.series])
        found, later = self.found.take(rows).renumbered(started), self.positions[rows] > cutoff
        for name in set(found.names).difference(self.known_ahead) if later.any() else ():
            if name in found.numbers:
                found.numbers[name][later] = np.nan
            else:
                found.labels[name] = pc.if_else(later, None, found.labels[name])
        reading = _copy(self.reading, _earlier=like or ReadOptions(), frequency=frequency)
        series = on_one_axis(found, reading, ahead=bool(self.known_ahead))
        if later.any():  # in a list of orders, the steps without a row have become zeros
            beyond = series.positions > series.frequency.positions(self.frequency.stamps([cutoff]))
            series.values[np.ix_(beyond, ~np.isin(series.columns, self.known_ahead))] = np.nan
        return series


def _copy(reading: Reading, **changes: object) -> Reading:
    own = {"findings": list(reading.findings), "conclusions": dict(reading.conclusions)}
    return replace(reading, **own, **changes)  # type: ignore[arg-type]
