"""Which clock a table's times go by."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ssmcast.data_provider.clock import Clock, changes_of
from ssmcast.data_provider.frequency import DAY, HOUR, ROWS, Frequency, Ints
from ssmcast.data_provider.tables.reading import Reading
from ssmcast.data_provider.tables.time.dates import Times
from ssmcast.data_provider.tables.time.spacing import rounded

_UTC = ((0, 0),)


def in_zone(times: Times, series: Ints, reading: Reading) -> Times:
    """Stamps with offsets are converted to the named zone, and those without are taken to be in it."""
    if not times.dated or not (zone := reading.zone):
        return times
    if times.offsets is not None:
        offsets = Clock(zone).offsets(times.instants)
        return Times(times.instants + offsets, offsets, zone=zone)
    first, last = Clock(zone).passes(times.ticks)
    twice = np.flatnonzero(first < last)[:: 1 if times.ticks[0] <= times.ticks[-1] else -1]
    earlier = twice[pd.MultiIndex.from_arrays([series[twice], last[twice]]).duplicated("last")]
    instants = np.maximum(first, last)
    instants[earlier] = first[earlier]
    return Times(times.ticks, times.ticks - instants, zone=zone)


def choose_clock(times: Times, asked: Frequency | None, reading: Reading) -> tuple[Frequency, Ints]:
    """A frequency that holds only the clock, and the times on it: local ones, where they lie evenly."""
    if reading.frequency and times.dated:
        return _clock_of_the_run(times, reading.frequency, reading)
    if times.offsets is None or not (times.offsets.any() or times.zone):
        return replace(ROWS, utc=times.offsets is not None), times.ticks
    changes = changes_of(times.instants, times.offsets)
    steps = np.abs(np.diff(times.instants[:10_000]))
    step = asked.duration if asked else rounded(int(np.median(steps[steps > 0] if steps.any() else DAY)))
    local = step >= DAY if asked else _keeps_local_clock(times)
    # Steps of three hours or of seven minutes lie evenly on only one of the two clocks.
    whole = HOUR % step == 0 or bool(asked and step % HOUR == 0)
    fits = local or len(changes) == 1 or (whole and np.ptp(times.instants) > DAY)  # less has no cycle
    if times.zone:
        clock = replace(ROWS, zone=times.zone, changes=() if fits else _UTC)
    else:
        clock = replace(ROWS, utc=not local, changes=changes if fits and not local else ())
        reading.note(
            "Times follow the local clock, so their offsets are dropped."
            if local
            else "Times are converted to UTC. For local times, and the clock's next change, pass --timezone."
        )
    return clock, times.ticks if fits else times.instants


def _keeps_local_clock(times: Times) -> bool:
    """Calendar dates and trading hours do."""
    local, universal = (len(pd.unique(ticks % DAY)) for ticks in (times.ticks, times.instants))
    return not (times.ticks % DAY).any() or local <= min(0.98 * universal, len(times.ticks) / 3)


def _clock_of_the_run(times: Times, run: Frequency, reading: Reading) -> tuple[Frequency, Ints]:
    on_utc = run.changes == _UTC or (run.utc and not run.clock)
    if reading.zone:
        clock = replace(run, zone=reading.zone, changes=_UTC if on_utc else ())
        return clock, times.instants if on_utc else times.ticks
    if run.utc and times.offsets is None:
        reading.note(
            "The run's times are in UTC. This file names no time zone, so its times are read as UTC."
        )
    if not run.clock:
        return run, times.instants if run.utc else times.ticks
    expected = run.clock.offsets(times.instants)
    # A file on the run's clock knows of newer changes. One in UTC, or from elsewhere, is converted.
    own = times.offsets is not None and (times.offsets.any() or 0 in dict(run.changes).values())
    if own and np.abs(times.ticks - times.instants - expected).max() <= HOUR:
        return replace(run, changes=changes_of(times.instants, times.ticks - times.instants)), times.ticks
    return run, times.instants + expected
