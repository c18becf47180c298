"""A quick pass over all rows that picks the few which deserve a closer look."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from ssmcast.forecast.unusual.arrays import (
    Columns,
    Flags,
    Floats,
    Ints,
    filled,
    gathered,
    lagged,
    median_of_three,
    quantile,
    run_lengths,
    trailing,
)
from ssmcast.forecast.unusual.lanes import Lanes
from ssmcast.forecast.unusual.rhythm import Rhythm

STRETCH = 4  # rows whose mean shows a shift that the noise hides in any one of them
BLOCKS, UPPER = 12, 0.7  # in a window; this quantile of their largest surprises is not moved by two events
MARGIN = 1.4  # over that quantile: under one row in a hundred passes
ALIKE = 0.5  # a surprise of at least this share of another's size is a repeat of it
CHANCE_OF_ZEROS = 1e-5  # a run of zeros less likely than this is no luck, even in years of daily rows
MOSTLY_ZERO = 0.5  # from this share of zeros on, demand is intermittent and has no outages


@dataclass(frozen=True)
class Suspects(Columns):
    """In the order of lanes, then of `row`."""

    lane: Ints
    onset: Ints
    row: Ints  # the first that can tell: the onset, or the end of a stretch or of enough zeros
    outage: Flags  # a run of zeros that needs no further test


def find_suspects(lanes: Lanes, rhythm: Rhythm) -> Suspects:
    """Rows, stretches and runs of zeros that surprise, but for those that recur."""
    found = []
    for (surprise, large), length in zip(_surprises(lanes.values, rhythm), (1, STRETCH), strict=True):
        lane, row = np.nonzero(large)
        new = ~recurs(surprise, lane, row, lanes, rhythm)
        found.append(np.array([lane, row - length + 1, row, 0 * row])[:, new])
    if lanes.zero.any():
        run = run_lengths(lanes.zero)
        lane, row = _long_runs(run, ~np.isnan(lanes.values), rhythm.window)
        new = ~recurs(run.astype(np.float64), lane, row, lanes, rhythm)
        found.append(np.array([lane, row - run[lane, row] + 1, row, np.ones_like(row)])[:, new])
    lane, onset, row, outage = np.hstack(found)
    return Suspects(lane, onset, row, outage > 0)[np.lexsort((-onset, row, lane))]


def stretch_means(values: Floats) -> Floats:
    return sum((lagged(values, lag) for lag in range(1, STRETCH)), values) / STRETCH


def recurs(surprise: Floats, lane: Ints, row: Ints, lanes: Lanes, rhythm: Rhythm) -> Flags:
    """Whether a like surprise came a cycle, a month or a year before, or as much later in the known rows."""
    steps = rhythm.repeats(lanes.first[lane] + row)
    then = row[:, None] + steps
    visible = (steps < 0) | ((steps > 0) & (then < lanes.known[lane, None]))
    alike = gathered(surprise, lane, then) / surprise[lane, row, None] >= ALIKE
    return np.asarray((visible & alike).any(axis=1))


def _surprises(values: Floats, rhythm: Rhythm) -> list[tuple[Floats, Flags]]:
    """For rows and for stretches: the errors of whichever period has lately done best, and the large ones."""
    edges = _block_edges(values.shape[1], rhythm.window // BLOCKS)
    widths = np.diff(edges, append=values.shape[1])
    best: list[tuple[Floats, Floats]] = []
    for period in rhythm.periods:
        errors = [(error, _usual_size(error, edges)) for error in _errors(values, period)]
        for (surprise, size), (error, usual) in zip(best, errors, strict=False):
            better = usual < size
            np.copyto(surprise, error, where=better.repeat(widths, axis=1) & ~np.isnan(error))
            np.copyto(size, usual, where=better)
        best = best or errors
    return [(error, np.abs(error) > (MARGIN * size).repeat(widths, axis=1)) for error, size in best]


def _errors(values: Floats, period: int) -> tuple[Floats, Floats]:
    """Of each row, and of the stretch that it ends, against the same phase and the level before."""
    change = values - median_of_three(values, period) if period > 1 else values
    stretch = stretch_means(change)
    return change - filled(median_of_three(change, 1)), stretch - lagged(stretch, STRETCH)


def _usual_size(errors: Floats, edges: Ints) -> Floats:
    """For each block, from those before it. Calm ones say nothing of how large a slow mover's sales are."""
    largest = lagged(np.fmax.reduceat(np.abs(errors), edges, axis=1), 1)
    usual = quantile(trailing(np.where(largest > 0, largest, np.nan), BLOCKS), UPPER)
    return np.where(np.isnan(usual), np.where(largest == 0, 0, np.inf), usual)


def _block_edges(rows: int, widest: int) -> Ints:
    """Blocks start narrow, so that a short history has several."""
    edges = [0]
    while (width := max(edges[-1] // BLOCKS, 3)) < widest:
        edges.append(edges[-1] + width)
    every = np.append(edges[:-1], np.arange(edges[-1], rows, widest)).astype(np.int64)
    return every[every < rows]


def _long_runs(run: Ints, observed: Flags, window: int) -> tuple[Ints, Ints]:
    """Lane and row where a run of zeros first is too long for chance, and twice any in the window."""
    zeros, rows = (run > 0).cumsum(axis=1), observed.cumsum(axis=1)
    lane, row = np.nonzero((run > 1) & (run <= window))
    length = run[lane, row]
    end, start = (row - length).clip(0), (row - length - window).clip(0)
    seen, count = zeros[lane, end] - zeros[lane, start], rows[lane, end] - rows[lane, start]
    asked = seen < MOSTLY_ZERO * count
    lane, row, length, end, seen, count = (part[asked] for part in (lane, row, length, end, seen, count))
    # The beta-binomial chance, which allows for how little a short history says
    chance = betaln(seen + 1 + length, count - seen + 1) - betaln(seen + 1, count - seen + 1)
    lane, row, length, end = (part[chance < np.log(CHANCE_OF_ZEROS)] for part in (lane, row, length, end))
    onsets, place = np.unique(lane * run.shape[1] + end, return_inverse=True)
    lanes, ends = np.divmod(onsets, run.shape[1])
    longest = run[lanes[:, None], (ends[:, None] - np.arange(window)).clip(0)].max(axis=1)
    long = np.flatnonzero(length >= 2 * longest[place])
    first = long[np.unique(place[long], return_index=True)[1]]
    return lane[first], row[first]
