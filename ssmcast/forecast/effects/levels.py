"""Where a series has stood lately, where it had settled before, and whether it tends to go back there."""

from dataclasses import replace

import numpy as np
import torch

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects.clock import cycle_steps, slots_per_day

LATE_HALF_LIVES = 5  # older rows would have 3% of the say in a late mean
SETTLED_CYCLES, SETTLED_STEPS = 2, (28, 2016)  # of the median that a departure is measured from
TRIED_CUTOFFS, TRIED_VALUES = 1000, 50_000  # enough to tell one share


def late_rows(data: Dataset, steps: int, half_life: float) -> tuple[Ints, Floats]:
    """For each step's late mean: `[steps or 1, k]` rows, counted from the cutoff, and their `k` weights.

    An hour is held against that hour on the last days, and a longer step against the last steps.
    """
    frequency, cycle = data.layout.frequency, 1
    if slots_per_day(frequency) > 1 and frequency.cycles:
        cycle, half_life = frequency.cycles[0], 1
    turns = np.arange(1, int(np.ceil(LATE_HALF_LIVES * half_life)) + 1)
    weights = 0.5 ** (turns / half_life)
    return np.arange(steps if cycle > 1 else 1)[:, None] % cycle - cycle * turns, weights / weights.sum()


def settled_level(data: Dataset, series: Ints, target: Ints, seen: Ints) -> Floats:
    """`[n, 1]`: the median of the last cycles before each cutoff; NaN if they are blank."""
    back = np.clip(SETTLED_CYCLES * cycle_steps(data.layout), *SETTLED_STEPS)
    values = _values(data, series, target, seen[:, None] - np.arange(1, back + 1))
    return torch.from_numpy(values).nanmedian(dim=1, keepdim=True).values.numpy()


def lasting_share(data: Dataset, known: Ints, deviations: Floats, steps: int, half_life: float) -> float:
    """How much of a late departure from the settled level is left in the next `steps`, in the `known` rows.

    It is below 1 where departures pass, and above where the level wanders or has a trend. The
    `deviations[series, columns]` put the series on one scale.
    """
    data, rows = replace(data, lengths=known), np.repeat(known, len(data.layout.targets))
    tried = min(TRIED_CUTOFFS, TRIED_VALUES // steps + 1, rows.sum())
    place = np.random.default_rng(0).choice(rows.sum(), tried, replace=False)
    unit = np.searchsorted(rows.cumsum(), place, side="right")
    (series, target), seen = np.divmod(unit, len(data.layout.targets)), place - (rows.cumsum() - rows)[unit]

    level, (back, weights) = settled_level(data, series, target, seen), late_rows(data, steps, half_life)
    ahead = _values(data, series, target, seen[:, None] + np.arange(steps)) - level
    past = _values(data, series, target, seen[:, None, None] + back) - level[..., None]
    lately, ahead = np.nan_to_num(past) @ weights * ~np.isnan(ahead), np.nan_to_num(ahead)
    scale = deviations[series, len(data.layout.past) + target, None]
    size = (np.abs(lately) / scale).sum()
    return float((np.sign(lately) * ahead / scale).sum() / size) if size else 1


def _values(data: Dataset, series: Ints, target: Ints, rows: Ints) -> Floats:
    """At `rows[n, ...]`, which count from each series' start. NaN outside its history."""
    inside = (rows.T >= 0) & (data.lengths[series] > rows.T)
    values = data.raw[data.bounds[series] + rows.T * inside, len(data.layout.past) + target]
    return np.where(inside, values, np.nan).T
