"""Means along the last axis, which is time: what any model would expect without knowing of effects."""

import numpy as np

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects.clock import Clock
from ssmcast.forecast.effects.terms import Singles

# A quarter of the level is a mean that is eight times slower, so that slow effects show in the level too.
SLOW_SHARE, SLOWER = 0.25, 8
# Half of a slot's departures in the last few days (weeks, for daily data) is expected to come again.
ECHO_SHARE, ECHO_HALF_LIFE = 0.5, 3
BLOCK = 32  # values: one product of matrices then does the work of a loop
PROFILE_PASSES = 3  # of reweighting: enough to free Mondays of their holidays
LEAST_MASS = 0.01  # of a mean's weights: with less, a row comes too long after the last value to have a level


def decayed_sums(x: np.ndarray, keep: float) -> Singles:
    """y[t] = x[t] + keep y[t - 1], by blocks. scipy.signal has this, but takes a second to import."""
    length, lag = x.shape[-1], np.arange(BLOCK) - np.arange(BLOCK)[:, None]
    blocks = np.zeros((*x.shape[:-1], -(-length // BLOCK), BLOCK), np.float32)
    blocks.reshape(*x.shape[:-1], -1)[..., :length] = x
    weights = np.triu(keep ** lag.clip(0)).astype(np.float32)
    if length > BLOCK:
        blocks[..., 1:, 0] += keep * decayed_sums(blocks[..., :-1, :] @ weights[:, -1], keep**BLOCK)
    return (blocks.reshape(-1, BLOCK) @ weights).reshape(*x.shape[:-1], -1)[..., :length]


def less_expected(values: np.ndarray, seen: np.ndarray, half_life: float, clock: Clock) -> Singles:
    """Each value less its forecast by exponential smoothing; 0 where there is neither."""
    mass = _level(seen, half_life)
    usable = seen & (mass > LEAST_MASS)
    values = np.where(seen, values, 0).astype(np.float32, copy=False)
    values -= _level(values, half_life) / np.maximum(mass, LEAST_MASS)
    values *= usable
    if 0 < clock.short_cycle < values.shape[-1]:
        values[..., clock.short_cycle :] -= _echo(values[..., : -clock.short_cycle], clock.short_cycle)
        values *= usable
    return values


def _level(values: np.ndarray, half_life: float) -> Singles:
    """The weighted sum of the values before each one."""
    level = np.zeros(values.shape, np.float32)
    for share, life in ((1 - SLOW_SHARE, half_life), (SLOW_SHARE, SLOWER * half_life)):
        keep = 0.5 ** (1 / life)
        level[..., 1:] += share * (1 - keep) * decayed_sums(values, keep)[..., :-1]
    return level


def _echo(values: Singles, cycle: int) -> Singles:
    """What each value and those whole cycles before it lead one to expect a cycle later."""
    keep, length = 0.5 ** (1 / ECHO_HALF_LIFE), values.shape[-1]
    turns = np.pad(values.reshape(-1, length), ((0, 0), (0, -length % cycle)))
    sums = decayed_sums(turns.reshape(len(turns), -1, cycle).swapaxes(1, 2), keep).swapaxes(1, 2)
    return ECHO_SHARE * (1 - keep) * sums.reshape(*values.shape[:-1], -1)[..., :length]


def recent_mean(x: np.ndarray, half_life: float) -> Singles:
    """The exponential mean up to and including each value."""
    keep, first = 0.5 ** (1 / half_life), x[..., :1]
    return (first + (1 - keep) * decayed_sums(x - first, keep)).astype(np.float32)


def filled(x: np.ndarray) -> Floats:
    """Each gap holds the last value before it, or 0."""
    last = np.maximum.accumulate(np.where(np.isnan(x), 0, np.arange(x.shape[1])), axis=1)
    return np.nan_to_num(np.take_along_axis(x, last, axis=1))


def mean_of(values: np.ndarray, seen: np.ndarray) -> Floats:
    return values.sum(axis=1, where=seen, dtype=np.float64) / np.maximum(seen.sum(axis=1), 1)


def typical_size(errors: np.ndarray, seen: np.ndarray) -> Floats:
    """The standard deviation that normal errors of this mean size would have."""
    return np.sqrt(np.pi / 2) * mean_of(np.abs(errors), seen)


def profile_of(z: np.ndarray, clock: Clock, robust: np.ndarray) -> np.ndarray:
    """Each slot's departure from the moving level. Holidays and outliers hardly count in `robust` units."""
    seen, slots = ~np.isnan(z), clock.slots
    level, mass = (_centred_sums(x, clock.cycle) for x in (np.where(seen, z, 0), seen * 1.0))
    departure, weight = np.where(seen, z - level / np.maximum(mass, 1), 0), seen * 1.0
    for _ in range(PROFILE_PASSES):
        profile, left = np.zeros((len(z), slots), z.dtype), departure
        for cycle in (clock.per_day, slots) if clock.per_day > 1 else (slots,):  # the day, then each weekday
            profile += np.tile(shrunken_means(left, weight, clock.slot % cycle, cycle), slots // cycle)
            left = departure - np.take_along_axis(profile, clock.slot, axis=1)
        usual = np.where(robust, 2 * typical_size(left, seen) + 1e-30, np.inf)[:, None]
        weight = seen / np.maximum(np.abs(left) / usual, 1) ** 2
    return profile


def _centred_sums(x: np.ndarray, window: int) -> Floats:
    running = np.pad(x, ((0, 0), (window // 2 + 1, (window - 1) // 2))).cumsum(axis=1, dtype=np.float64)
    return running[:, window:] - running[:, :-window]


def sum_by(values: np.ndarray, group: Ints, groups: int) -> np.ndarray:
    """`[u, groups]`, from `[u, t]`."""
    cell = np.arange(len(values))[:, None] * groups + group
    return np.bincount(cell.ravel(), values.ravel(), len(values) * groups).reshape(-1, groups)


def shrunken_means(values: np.ndarray, weight: np.ndarray, group: Ints, groups: int) -> Floats:
    """`[u, groups]`: James-Stein estimates, which go to zero where the groups differ by chance alone."""
    count, total = sum_by(weight, group, groups), sum_by(values * weight, group, groups)
    means, used = total / np.maximum(count, 1e-30), (count > 0).sum(axis=1)
    between = (total * means).sum(axis=1)
    within = ((values**2 * weight).sum(axis=1) - between) / np.maximum(count.sum(axis=1) - used, 1)
    trust = 1 - used * within / np.maximum(between, 1e-300)
    return means * np.where(count.sum(axis=1) >= 1.5 * used, trust.clip(0, 1), 0)[:, None]
