"""Which of the data's cycles a series shows: a day's temperature has no week, but it has a year."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

# How far above chance the F ratio must lie, in its standard errors: 3.9 for a week. On validation rows, daily
# series below that were forecast a tenth better at the scale of a year, and those far above it a tenth worse.
CLEAR = 5
LEAST_REPEATS = 4  # with fewer, a cycle cannot be ruled out


def distinct(cycles: Sequence[int]) -> list[int]:
    """Those that are no multiple of a shorter one. What has a weekly pattern of hours has a daily one."""
    return [cycle for i, cycle in enumerate(cycles) if all(cycle % shorter for shorter in cycles[:i])]


def own_cycle(history: Tensor, cycles: Sequence[float]) -> float:
    """The shortest cycle that the history does not rule out, or else the longest."""
    return next((cycle for cycle in cycles[:-1] if _may_repeat(history, int(cycle))), cycles[-1])


def _may_repeat(history: Tensor, cycle: int) -> bool:
    """Kruskal and Wallis' test, as an F ratio: do the ranks of the changes depend on the phase?"""
    changes = history.detach().cpu().diff()
    (steps,) = changes.isfinite().nonzero(as_tuple=True)
    changes, phases = changes[steps], steps % cycle
    counts = phases.bincount(minlength=cycle)
    if counts.min() < LEAST_REPEATS:  # also where a phase is always blank, as a closed Sunday is
        return True
    ordered = changes.sort().values
    below, up_to = (torch.searchsorted(ordered, changes, right=right) for right in (False, True))
    ranks = (below + up_to - len(changes)).double()  # centred, and equal for ties
    between = (phases.bincount(ranks).square() / counts).sum()
    within = ranks.square().sum() - between
    bound = 1 + CLEAR * math.sqrt(2 / (cycle - 1))
    return bool(between / (cycle - 1) >= bound * within / (len(changes) - cycle))
