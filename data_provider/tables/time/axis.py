"""Settles the time axis of a set of observations, and each row's place on it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ssmcast.data_provider.clock import Clock
from ssmcast.data_provider.frequency import DAY, ROWS, Frequency, Ints, every
from ssmcast.data_provider.frequency_names import parse_frequency
from ssmcast.data_provider.tables.cells import Mask
from ssmcast.data_provider.tables.reading import Reading, count, moment
from ssmcast.data_provider.tables.time.breaks import RECENT, with_breaks
from ssmcast.data_provider.tables.time.dates import Times, distances
from ssmcast.data_provider.tables.time.spacing import anchor, infer_frequency
from ssmcast.data_provider.tables.time.zones import choose_clock
from ssmcast.errors import InputError

_PROBE, _STEP_PROBE = 50_000, 10_000  # rows that show the closed hours, and the step
_BLOCK = 2**17  # rows whose temporary arrays stay in the cache
_LONG_WEEKEND = 4 * DAY  # what may lack at a step's edge, where no other step shows what is usual


def find_axis(times: Times, series: Ints, reading: Reading, strict: bool) -> tuple[Frequency, Ints, Mask]:
    """The frequency, each row's step number, and which rows lie on the axis at all."""
    named = reading.option("freq", lambda _: reading.frequency)
    asked = parse_frequency(named) if named else None
    clock, ticks = choose_clock(times, asked, reading)
    moves = _some(np.flatnonzero((series[1:] == series[:-1]) & (ticks[1:] != ticks[:-1])), _STEP_PROBE)
    steps = np.abs(ticks[moves + 1] - ticks[moves])
    if strict and times.dated:
        _refuse_stray_date(ticks)
    if reading.frequency and not reading.options.freq:
        frequency = reading.frequency
        _refuse_other_frequency(frequency, ticks, steps, times.dated)
    elif not times.dated:
        if asked:
            raise InputError("--freq needs dates, and the table has none. Name their column with --time.")
        frequency = infer_frequency(ticks, steps, dated=False) if len(steps) else ROWS
    elif asked:
        frequency = asked if re.search(r"-\w{3}$", named.strip()) else _fit(asked, ticks)
    else:
        frequency = _infer(ticks, steps, strict)
    frequency = replace(frequency, utc=clock.utc, zone=clock.zone, changes=clock.changes)

    # Finer data falls into the step that contains it; jittered data goes to the nearest.
    step = frequency.duration
    binned = frequency.months or (
        asked and (step >= DAY or not len(steps) or np.quantile(steps, 0.1) < 0.7 * step)
    )
    shift = 0 if binned else step // 2
    positions, inside, moved = (np.empty(len(ticks), kind) for kind in (np.int64, bool, bool))
    for rows in (slice(start, start + _BLOCK) for start in range(0, len(ticks), _BLOCK)):
        positions[rows] = frequency.positions(ticks[rows] + shift)
        misses = ticks[rows] - frequency.ticks(positions[rows])
        inside[rows], moved[rows] = bool(frequency.months) or misses < step - shift, misses != 0
    if strict:
        _report_misfits(frequency, ticks, inside, inside & moved & (not asked), reading)
        if asked and reading.option("duplicates") == "sum":
            inside &= _in_whole_steps(frequency, ticks, positions, reading)
        if frequency.clock and frequency.within_hours and len(frequency.changes) != 1:
            inside &= _on_the_clock(frequency.clock, ticks, times.instants, reading)
    return frequency, positions, inside


def _on_the_clock(clock: Clock, ticks: Ints, instants: Ints, reading: Reading) -> Mask:
    """Each hour of the local clock is one step. Of an hour that comes twice, the second counts."""
    first, last = clock.passes(ticks)
    for rows, what in ((instants < last, "repeats; its second pass counts"), (first > last, "skips")):
        if rows.any():
            found = f"{count(rows.sum(), 'row')} from {moment(ticks[rows][0])}"
            reading.note(
                f"Cycles follow the local clock, so models do not see {found}, an hour that it {what}."
            )
    return (instants >= last) & (first <= last)


def _in_whole_steps(frequency: Frequency, ticks: Ints, positions: Ints, reading: Reading) -> Mask:
    """A file that stops on the 10th has a last monthly sum that would pass for a collapse."""
    spans = pd.Series(ticks).groupby(positions).agg(["min", "max"])
    steps, whole = spans.index.to_numpy(), np.ones(len(ticks), bool)
    if len(frequency.days) > 1:
        return whole
    starts = frequency.starts(steps)
    ends = frequency.starts(steps + 1) if frequency.months else starts + frequency.duration
    longest_pause = distances(ticks).max(initial=0) or frequency.duration
    uncovered = {0: spans["min"].to_numpy() - starts + 1, -1: ends - spans["max"].to_numpy()}
    for edge, lengths in uncovered.items():
        usual = np.quantile(lengths[1:-1], 0.95) + frequency.duration / 20 if len(steps) > 2 else None
        if lengths[edge] > (min(longest_pause, usual) if usual else max(longest_pause, _LONG_WEEKEND)):
            whole &= positions != steps[edge]
            reading.note(
                f"Left out the {'last' if edge else 'first'} step, {moment(frequency.ticks(steps)[edge])}: "
                "the rows cover only a part of it, so its sum would be too low.",
                cause=True,
            )
    return whole


def _some(values: Ints, size: int = _PROBE) -> Ints:
    """Enough to tell the frequency by. Drawn at random, since a stride could fall in with a cycle."""
    if len(values) <= size:
        return values
    return values[np.random.default_rng(0).integers(len(values), size=size)]


def _infer(ticks: Ints, steps: Ints, strict: bool) -> Frequency:
    if not len(steps):
        raise InputError(
            "No series has two different times, so there is no step. Check --time and --id, or pass --freq."
        )
    some, recent = _some(ticks), _some(ticks[ticks > ticks.max() - RECENT])
    frequency = with_breaks(infer_frequency(some, steps, dated=True), some, recent)
    probe = ticks[-10_000:]
    nearest = frequency.positions(probe if frequency.months else probe + frequency.duration // 2)
    strides = distances(nearest)
    newest = np.diff(ticks[-25:])
    if strict and len(newest) == 24 and 0 < newest.min() == newest.max() <= frequency.duration // 2:
        raise InputError(
            f"The step changes from {frequency} to {every(int(newest[0]))}. Choose one with --freq, "
            "and for the longer one add --duplicates mean or sum."
        )
    if not len(strides) or np.quantile(strides, 0.4) <= 4:
        return frequency
    if not strict:
        return anchor(every(int(np.median(steps))), ticks)
    raise InputError(
        f"The times have no regular step ({moment(probe[0])}, {moment(probe[1])}, ...). "
        "Gather the rows into steps, for example with --freq D --duplicates sum (or mean), "
        "or pass --time none to go by row numbers."
    )


def _fit(asked: Frequency, ticks: Ints) -> Frequency:
    """`--freq W` keeps the file's Sundays and `--freq M` its month ends."""
    fitted = anchor(asked, ticks)
    return fitted if np.mean(fitted.ticks(fitted.positions(ticks)) == ticks) > 0.8 else asked


def _refuse_other_frequency(expected: Frequency, ticks: Ints, steps: Ints, dated: bool) -> None:
    if dated != expected.dated:
        raise InputError(f"The run's time axis is {expected}, and this file's is not. Check --time.")
    if len(steps) >= 3 and steps.min() > 1.7 * expected.duration and np.mean(steps < 1.2 * steps.min()) > 0.7:
        found = infer_frequency(ticks, steps, dated)
        raise InputError(f"The file is {found}, but the run is {expected}. Use a file with the run's step.")


def _refuse_stray_date(ticks: Ints) -> None:
    """A date or two far from all others is a typing error, and the forecast would start from it."""
    spread = np.sort(ticks[:: len(ticks) // 1000 + 1])
    if len(spread) < 10:
        return
    first, last = spread[2], spread[-3]
    reach = max(2 * (last - first), 300 * DAY)
    strays = ticks[(ticks < first - reach) | (ticks > last + reach)]
    if 0 < len(strays) <= 2:
        raise InputError(f"{moment(strays[0])} lies far from all other dates. Correct or remove that row.")


def _report_misfits(frequency: Frequency, ticks: Ints, inside: Mask, moved: Mask, reading: Reading) -> None:
    if not inside.all():
        outside = f"{count(np.count_nonzero(~inside), 'row')} outside the time axis ({frequency})"
        example = moment(ticks[~inside][0])
        if inside.mean() < 0.5 and (reading.frequency or reading.options.freq):
            raise InputError(f"The file has {outside}, such as {example}. Check --freq.")
        reading.note(f"Left out {outside}, such as {example}. To keep them, pass a --freq that has them.")
    if moved.any():
        example = moment(ticks[moved][0], frequency.dated)
        reading.note(
            f"Moved {count(moved.sum(), 'stamp')} to the nearest step ({frequency}), such as {example}."
        )
