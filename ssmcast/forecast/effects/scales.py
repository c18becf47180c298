"""The working scale of each unit, on which effects add up, and its usual profile over the week."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects.terms import Singles

# How effects act. GROWING: on log(y + shift), so that they grow with the level and can empty a day.
# ADDING: in the file's units. SPARSE: as a factor, which keeps the zeros of a slow mover.
GROWING, ADDING, SPARSE = range(3)
SHIFT = 0.1  # of the mean: keeps the logarithm of a zero finite, and the noise of quiet hours small
UNFORESEEN_ZEROS = 0.15  # a slow mover is zero where it was not a cycle before, or the reverse, this often
LEAST_FACTOR = 0.2  # of a slow mover: dividing by less would blow up a stray sale
MOST_GROWTH = 5.0  # the largest logarithm of a factor: no input, however wild, overflows
FENCE = 3  # times the range of the middle 98%: a value farther out is a slip, and would swamp a first fit
LEAST_NOISE = 1e-3  # of a unit's variation, so that a series without noise gets a finite weight


@dataclass(frozen=True)
class Scales:
    """Each field has a row per unit."""

    link: Ints
    mean: Floats
    spread: Floats  # what 1 on the working scale is in the file's units, near the mean
    floor: Floats  # 0, or minus infinity for a unit that has been negative
    noise: Floats  # the typical surprise on the working scale; 0 for a unit that teaches nothing
    profile: Singles  # [u, slots]

    @classmethod
    def fit(cls, y: Floats, slot: Ints, slots: int, per_day: int, adding: bool, half_life: float) -> "Scales":
        """From values `[u, t]` that are NaN where they may not be seen."""
        seen = ~np.isnan(y)
        mean = _mean(y, seen)
        deviation = np.sqrt(_mean((y - mean[:, None]) ** 2, seen))
        signed, constant = (y < 0).any(axis=1), deviation <= 1e-13 * np.abs(mean)
        zero = y == 0
        flips = _mean(zero[:, slots:] != zero[:, :-slots], seen[:, slots:] & seen[:, :-slots])
        link = np.select([signed | constant, flips > UNFORESEEN_ZEROS], [ADDING, SPARSE], ADDING * adding)
        spread = np.select([constant, signed], [1, deviation], mean)
        floor, blank = np.where(signed, -np.inf, 0), np.zeros(len(y))
        z = cls(link, mean, spread, floor, blank, np.zeros((len(y), slots), np.float32)).working(y)
        profile = _profile(z, slot, slots, per_day)
        surprise = less_recent_mean(z - np.take_along_axis(profile, slot, axis=1), seen, half_life)
        noise = np.maximum(typical_size(surprise, seen), LEAST_NOISE * typical_size(z, seen))
        return cls(link, mean, spread, floor, np.where(constant, 0, noise), profile)

    def of(self, units: np.ndarray) -> "Scales":
        return Scales(*(field[units] for field in vars(self).values()))

    def working(self, y: Floats) -> Singles:
        z = ((y - self.mean[:, None]) / self.spread[:, None]).astype(np.float32)
        growing = self.link == GROWING
        z[growing] = np.log1p(np.maximum(z[growing], -1) / np.float32(1 + SHIFT))
        return z

    def gain_and_offset(self, effect: np.ndarray) -> tuple[Floats, Floats]:
        """With `[u, t]` of effects on the working scale, a value is gain x rest + offset."""
        link, spread = self.link[:, None], self.spread[:, None]
        factor = np.exp(effect.clip(-MOST_GROWTH, MOST_GROWTH), dtype=np.float64)
        gain = np.where(link == GROWING, factor, np.maximum(1 + effect * (link == SPARSE), LEAST_FACTOR))
        return gain, spread * np.where(link == GROWING, SHIFT * (gain - 1), effect * (link == ADDING))


def fenced(y: Floats) -> Floats:
    """Without wild values, and without the zeros before a launch."""
    ordered, last = np.sort(y, axis=1), (~np.isnan(y)).sum(axis=1, keepdims=True) - 1
    low, high = (np.take_along_axis(ordered, np.rint(last * q).astype(int), axis=1) for q in (0.01, 0.99))
    reach = np.where(high > low, FENCE * (high - low), np.inf)
    launched = np.logical_or.accumulate(np.abs(y) > 0, axis=1)
    return np.where(launched, y.clip(low - reach, high + reach), np.nan)


def less_recent_mean(values: np.ndarray, seen: np.ndarray, half_life: float) -> Singles:
    """Each value less the exponential mean of those seen before it; 0 where there is neither."""
    keep = 0.5 ** (1 / half_life)
    taps = np.array([[0, 1 - keep], [1, -keep]], np.float32)
    mass = lfilter(*taps, seen.astype(np.float32))
    usable = seen & (mass > 0.01)
    values = np.where(seen, values, 0).astype(np.float32, copy=False)
    recent = lfilter(*taps, values + np.float32(1e-20))  # keeps a decaying zero from turning subnormal
    recent /= np.maximum(mass, 0.01)
    values -= recent
    values *= usable
    return values


def typical_size(errors: np.ndarray, seen: np.ndarray) -> Floats:
    """The standard deviation that normal errors of this mean size would have."""
    return np.sqrt(np.pi / 2) * _mean(np.abs(errors), seen)


def _mean(values: np.ndarray, seen: np.ndarray) -> Floats:
    return values.sum(axis=1, where=seen, dtype=np.float64) / np.maximum(seen.sum(axis=1), 1)


def _profile(z: Singles, slot: Ints, slots: int, per_day: int) -> Singles:
    """The mean departure of each slot from the moving level: the day's shape, then each weekday's own."""
    seen = ~np.isnan(z)
    level, mass = (uniform_filter1d(x, slots, mode="constant") for x in (np.where(seen, z, 0), seen * 1.0))
    departure = np.where(seen, z - level / np.maximum(mass, 1e-6), 0)
    profile = np.zeros((len(z), slots), np.float32)
    for cycle in (per_day, slots) if per_day > 1 else (slots,):
        left = departure - np.take_along_axis(profile, slot, axis=1)
        profile += np.tile(shrunken_means(left, seen, slot % cycle, cycle), slots // cycle)
    return profile


def shrunken_means(values: np.ndarray, seen: np.ndarray, group: Ints, groups: int) -> Floats:
    """`[u, groups]`: James-Stein estimates, which go to zero where the groups differ by chance alone."""
    cell = (np.arange(len(values))[:, None] * groups + group)[seen]
    count, total = (
        np.bincount(cell, weights, len(values) * groups).reshape(-1, groups)
        for weights in (None, values[seen])
    )
    means, filled = total / np.maximum(count, 1), (count > 0).sum(axis=1)
    between = (total * means).sum(axis=1)
    within = ((values**2).sum(axis=1, where=seen) - between) / np.maximum(count.sum(axis=1) - filled, 1)
    trust = 1 - filled * within / np.maximum(between, 1e-300)
    return means * np.where(count.sum(axis=1) >= 2 * filled, trust.clip(0, 1), 0)[:, None]
