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
    if times.offsets is None:
        return ROWS, times.ticks
    changes = changes_of(times.instants, times.offsets)
    if not (times.offsets.any() or times.zone):  # UTC, unless a later file shows that it was London's winter
        return replace(ROWS, utc=True, changes=changes), times.ticks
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
    """A zone or a file that agrees with the run's clock knows of newer changes. Any other is converted."""
    zone, changes = reading.zone, run.changes or (_UTC if run.utc else ())
    if run.utc and times.offsets is None:
        reading.note("The run's times are in UTC. This file names no time zone, so they are read as UTC.")
    if not changes:
        return replace(run, zone=zone), times.ticks
    since, known = np.array(changes).T
    expected, own = Clock(changes=changes).offsets(times.instants), times.ticks - times.instants
    if zone:
        agrees = (Clock(zone).offsets(since) == known).all()
    else:
        seasonal = np.isin(own, known).any() or (own.any() and known.any())
        agrees = times.offsets is not None and seasonal and np.abs(own - expected).max() <= HOUR
    on_grid = run.within_hours or np.mean(run.ticks(run.positions(times.ticks)) == times.ticks) > 0.9
    if agrees and on_grid and changes != _UTC:
        return replace(run, zone=zone, changes=() if zone else changes_of(times.instants, own)), times.ticks
    return replace(run, zone=zone, changes=changes if zone else run.changes), times.instants + expected
