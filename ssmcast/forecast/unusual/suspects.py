"""A quick pass over all rows that picks the few which deserve a closer look."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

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

# Rows that are tested together: their mean shows a shift that the noise hides in each. Powers of two.
STRETCHES = (1, 4, 8)
BLOCKS, UPPER = 12, 0.7  # in a window; this quantile of their largest surprises is not moved by two events
SUSPICIOUS = 3.1  # standard deviations of these crude errors, which are larger than those of the closer look
MARGIN = 1.3  # over that quantile at least, so that long windows, which cost more, are seldom looked at
SUDDEN = 0.5  # of the surprise of a stretch, which its first row must show
ALIKE = 0.5  # a surprise of at least this share of another's size is a repeat of it
# A run of zeros less likely than this is no luck, even in a panel of millions of rows. Where no zero has been
# seen, the chance is only an upper bound, and a larger one does.
CHANCE_OF_ZEROS, CHANCE_OF_FIRST_ZEROS = 1e-7, 1e-5
MOSTLY_ZERO = 0.5  # from this share of zeros on, demand is intermittent and has no outages


@dataclass(frozen=True)
class Suspects(Columns):
    """In the order of lanes, then of `row`."""

    lane: Ints
    onset: Ints
    row: Ints  # the first that can tell: the onset, or the end of a stretch or of enough zeros
    outage: Flags  # a run of zeros that needs no further test

    @property
    def rows(self) -> Ints:
        return self.row - self.onset + 1


@dataclass(frozen=True)
class Watch(Columns):
    """What makes a suspect of a lane's next rows."""

    until: Ints  # [lanes]: the rows for which it holds, to the end of the block
    period: Ints  # [lanes, stretches]: whose errors count
    limit: Floats  # [lanes, stretches]


def find_suspects(lanes: Lanes, rhythm: Rhythm) -> tuple[Suspects, Watch]:
    """Rows, stretches and runs of zeros that surprise, but for those that recur."""
    found, (surprises, watch) = [], _surprises(lanes.values, lanes.known, rhythm)
    for (surprise, large), length in zip(surprises, STRETCHES, strict=True):
        lane, row = np.nonzero(large)
        if length > 1:
            # Told after the fact, a stretch would count twice: in the rows that were seen, and in the level.
            sudden = surprises[0][0][lane, row - length + 1] / surprise[lane, row] > SUDDEN
            lane, row = np.array([lane, row])[:, sudden & (row < lanes.known[lane])]
        new = ~recurs(surprise, lane, row, lanes, rhythm, beyond=length)
        found.append(np.array([lane, row - length + 1, row, 0 * row])[:, new])
    if lanes.zero.any():
        run = run_lengths(lanes.zero)
        lane, row = _long_runs(run, ~np.isnan(lanes.values), rhythm.window)
        rest = run_lengths(lanes.zero[:, ::-1])[:, ::-1][lane, row, None]
        new = ~recurs(run.astype(np.float64), lane, row, lanes, rhythm, beyond=rest)
        found.append(np.array([lane, row - run[lane, row] + 1, row, np.ones_like(row)])[:, new])
    lane, onset, row, outage = np.hstack(found)
    return Suspects(lane, onset, row, outage > 0)[np.lexsort((-onset, row, lane))], watch


def stretch_means(values: Floats) -> list[Floats]:
    """For each of the stretches, the mean of the rows up to each one."""
    means, rows = {1: values}, 1
    while rows < STRETCHES[-1]:
        means[2 * rows] = (means[rows] + lagged(means[rows], rows)) / 2
        rows *= 2
    return [means[rows] for rows in STRETCHES]


def recurs(
    surprise: Floats, lane: Ints, row: Ints, lanes: Lanes, rhythm: Rhythm, beyond: Ints | int = 0
) -> Flags:
    """Whether a like surprise came a cycle, a month or a year before, or as much later in the known rows.

    A later one must lie `beyond` the steps that the event itself goes on.
    """
    steps = rhythm.repeats(lanes.first[lane] + row)
    then = row[:, None] + steps
    visible = (steps < 0) | ((steps > beyond) & (then < lanes.known[lane, None]))
    alike = gathered(surprise, lane, then) / surprise[lane, row, None] >= ALIKE
    alike &= lanes.zero[lane[:, None], then.clip(0, surprise.shape[1] - 1)] == lanes.zero[lane, row, None]
    return np.asarray((visible & alike).any(axis=1))


def _surprises(values: Floats, known: Ints, rhythm: Rhythm) -> tuple[list[tuple[Floats, Flags]], Watch]:
    """For each stretch: the errors of whichever period has lately done best, and the large ones."""
    edges, full_widths = _blocks(values.shape[1], rhythm.window // BLOCKS)
    widths = np.diff(edges, append=values.shape[1])
    best: list[tuple[Floats, Floats]] = []
    periods = np.full((len(STRETCHES), len(values), len(edges)), rhythm.periods[0])
    for period in rhythm.periods:
        errors = [(error, _usual_size(error, edges)) for error in errors_of(values, period)]
        for (surprise, size), (error, usual), chosen in zip(best, errors, periods, strict=False):
            better = usual < size
            np.copyto(surprise, error, where=better.repeat(widths, axis=1) & ~np.isnan(error))
            size[better], chosen[better] = usual[better], period
        best = best or errors
    found, limits, (kinds, kind) = [], np.empty(periods.shape), np.unique(full_widths, return_inverse=True)
    for (error, size), rows, limit in zip(best, STRETCHES, limits, strict=True):
        deviations = np.array([_normal_size(width, rows) for width in kinds])[kind]
        limit[:] = size * np.maximum(SUSPICIOUS / deviations, MARGIN)
        found.append((error, np.abs(error) > limit.repeat(widths, axis=1)))
    lane, last = np.arange(len(values)), np.searchsorted(edges, known) - 1
    return found, Watch((edges + full_widths)[last], periods[:, lane, last].T, limits[:, lane, last].T)


def errors_of(values: Floats, period: int) -> list[Floats]:
    """Of each row, and of the stretches that it ends, against the same phase and the level before."""
    change = values - median_of_three(values, period) if period > 1 else values
    errors = [
        means - lagged(means, rows) for rows, means in zip(STRETCHES, stretch_means(change), strict=True)
    ]
    return [change - filled(median_of_three(change, 1)), *errors[1:]]


def _usual_size(errors: Floats, edges: Ints) -> Floats:
    """For each block, from those before it. Calm ones say nothing of how large a slow mover's sales are."""
    largest = lagged(np.fmax.reduceat(np.abs(errors), edges, axis=1), 1)
    usual = quantile(trailing(np.where(largest > 0, largest, np.nan), BLOCKS), UPPER)
    return np.where(np.isnan(usual), np.where(largest == 0, 0, np.inf), usual)


def _normal_size(width: int, rows: int) -> float:
    """`_usual_size` of standard normal errors. Stretches overlap, so a block has fewer independent ones."""
    independent = 1 + (width - 1) / max(rows / 2, 1)
    return NormalDist().inv_cdf((1 + UPPER ** (1 / independent)) / 2)


def _blocks(rows: int, widest: int) -> tuple[Ints, Ints]:
    """Their first rows and full widths. They start narrow, so that a short history has several."""
    edges = [0]
    while (width := max(edges[-1] // BLOCKS, 3)) < widest:
        edges.append(edges[-1] + width)
    every = np.append(edges[:-1], np.arange(edges[-1], max(rows, edges[-1] + 1) + widest, widest)).astype(
        np.int64
    )
    begun = every[:-1] < rows
    return every[:-1][begun], np.diff(every)[begun]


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
    logs = np.append(0, np.log(np.arange(1, 2 * window + 2)).cumsum())  # of the factorials
    chance = logs[seen + length] - logs[seen] - logs[count + length + 1] + logs[count + 1]
    unlikely = chance < np.log(np.where(seen > 0, CHANCE_OF_ZEROS, CHANCE_OF_FIRST_ZEROS))
    lane, row, length, end = (part[unlikely] for part in (lane, row, length, end))
    onsets, place = np.unique(lane * run.shape[1] + end, return_inverse=True)
    lanes, ends = np.divmod(onsets, run.shape[1])
    longest = run[lanes[:, None], (ends[:, None] - np.arange(window)).clip(0)].max(axis=1)
    long = np.flatnonzero(length >= 2 * longest[place])
    first = long[np.unique(place[long], return_index=True)[1]]
    return lane[first], row[first]
