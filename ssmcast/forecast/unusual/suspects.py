"""A quick pass over all rows that picks the few which deserve a closer look. It reads no later row."""

from dataclasses import dataclass

import numpy as np

from ssmcast.forecast.unusual.arrays import (
    Flags,
    Floats,
    Ints,
    filled,
    gathered,
    lagged,
    median,
    run_lengths,
    trailing,
)
from ssmcast.forecast.unusual.rhythm import Rhythm

STRETCH = 4  # rows whose mean shows a shift that the noise hides in any one of them
BLOCKS = 12  # in a window; the median of their largest surprises is not moved by an event or two
MARGIN = 1.5  # over that median: about one row in a hundred passes
ALIKE = 0.5  # a surprise of at least this share of another's size is a repeat of it
CHANCE_OF_ZEROS = 1e-5  # a run of zeros less likely than this is no luck, even in years of daily rows
MOSTLY_ZERO = 0.5  # from this share of zeros on, demand is intermittent and has no outages


@dataclass(frozen=True)
class Suspects:
    """In the order of lanes, then of `row`."""

    lane: Ints
    onset: Ints
    row: Ints  # the first that can tell: the onset, or the end of a stretch or of enough zeros
    outage: Flags

    def __getitem__(self, chosen: Ints | Flags) -> "Suspects":
        return Suspects(self.lane[chosen], self.onset[chosen], self.row[chosen], self.outage[chosen])


def find_suspects(values: Floats, zero: Flags, first: Ints, known: Ints, rhythm: Rhythm) -> Suspects:
    """`values[lanes, rows]` start at the steps `first`. A repeat within the `known` rows clears a suspect."""
    found = []
    outages = _outages(zero, ~np.isnan(values), rhythm.window)
    surprises = _surprises(values, rhythm)
    for surprise, (lane, row, length), outage in (
        (surprises[0][0], (*np.nonzero(surprises[0][1]), 1), False),
        (surprises[1][0], (*np.nonzero(surprises[1][1]), STRETCH), False),
        (zero.astype(np.float64), outages, True),
    ):
        new = ~_recurs(surprise, lane, row, first, known, rhythm)
        found.append(np.array([lane, row - length + 1, row, np.full_like(row, outage)])[:, new])
    lane, onset, row, is_outage = np.hstack(found)
    return Suspects(lane, onset, row, is_outage > 0)[np.lexsort((-onset, row, lane))]


def _surprises(values: Floats, rhythm: Rhythm) -> list[tuple[Floats, Flags]]:
    """For rows and for stretches: the errors of whichever period has lately done best, and the large ones."""
    edges = _block_edges(values.shape[1], rhythm.window // BLOCKS)
    widths = np.diff(edges, append=values.shape[1])
    best = [(np.full_like(values, np.nan), np.full((len(values), len(edges)), np.inf)) for _ in range(2)]
    for period in rhythm.periods:
        for (surprise, limit), error in zip(best, _errors(values, period), strict=True):
            largest = np.fmax.reduceat(np.abs(error), edges, axis=1)
            # Calm blocks say nothing of how large a slow mover's sales are.
            usual = lagged(median(trailing(np.where(largest > 0, largest, np.nan), BLOCKS)), 1)
            usual[np.isnan(usual) & (lagged(largest, 1) == 0)] = 0
            better = usual < limit
            np.copyto(surprise, error, where=better.repeat(widths, axis=1) | np.isnan(surprise))
            np.copyto(limit, usual, where=better)
    return [(error, np.abs(error) > (MARGIN * limit).repeat(widths, axis=1)) for error, limit in best]


def _errors(values: Floats, period: int) -> tuple[Floats, Floats]:
    """Of each row, and of the stretch that it ends, against the same phase and the level before."""
    change = values - _median_of_three(values, period) if period > 1 else values
    steady = filled(change) if np.isnan(change[:, period:]).any() else change
    pairs = steady + lagged(steady, 1)
    stretch = (pairs + lagged(pairs, 2)) / STRETCH
    before = lagged(stretch, STRETCH)
    return change - _median_of_three(steady, 1), np.where(np.isnan(change), np.nan, stretch - before)


def _median_of_three(values: Floats, lag: int) -> Floats:
    a, b, c = (lagged(values, lag * times) for times in (1, 2, 3))
    return np.fmax(np.fmin(a, b), np.fmin(np.fmax(a, b), c))


def _block_edges(rows: int, widest: int) -> Ints:
    """Blocks start narrow, so that a short history has several."""
    edges = [0]
    while (width := max(edges[-1] // BLOCKS, 3)) < widest:
        edges.append(edges[-1] + width)
    every = np.append(edges[:-1], np.arange(edges[-1], rows, widest)).astype(np.int64)
    return every[every < rows]


def _outages(zero: Flags, observed: Flags, window: int) -> tuple[Ints, Ints, Ints]:
    """Lane, row and length where a run of zeros first is too long for chance and twice any in the window."""
    if not zero.any():
        return (np.zeros(0, dtype=np.int64),) * 3
    run, zeros, rows = run_lengths(zero), zero.cumsum(axis=1), observed.cumsum(axis=1)
    lane, row = np.nonzero(run > 1)
    length = run[lane, row]
    end, start = (row - length).clip(0), (row - length - window).clip(0)
    # Jeffreys' estimate, which is not nil where no zero has been seen
    share = (zeros[lane, end] - zeros[lane, start] + 0.5) / (rows[lane, end] - rows[lane, start] + 1)
    needed = np.ceil(np.log(CHANCE_OF_ZEROS) / np.log(share))
    asked = (share < MOSTLY_ZERO) & (length >= needed) & (length <= window)
    lane, row, length, end, needed = (part[asked] for part in (lane, row, length, end, needed))
    onsets, place = np.unique(lane * zero.shape[1] + end, return_inverse=True)
    lanes, ends = np.divmod(onsets, zero.shape[1])
    longest = run[lanes[:, None], (ends[:, None] - np.arange(window)).clip(0)].max(axis=1)
    first = length == np.maximum(needed, 2 * longest[place])
    return lane[first], row[first], length[first]


def _recurs(surprise: Floats, lane: Ints, row: Ints, first: Ints, known: Ints, rhythm: Rhythm) -> Flags:
    """Whether a like surprise came a cycle, a month or a year away."""
    if not len(lane):
        return np.zeros(0, dtype=bool)
    positions, place = np.unique(first[lane] + row, return_inverse=True)
    steps = np.hstack([rhythm.repeats(positions, direction) for direction in (-1, 1)])[place]
    then = row[:, None] + steps
    visible = (steps < 0) | ((steps > 0) & (then < known[lane, None]))
    alike = gathered(surprise, lane, then) / surprise[lane, row, None] >= ALIKE
    return np.asarray((visible & alike).any(axis=1))
