"""The working scale of each unit, on which effects add up, and its usual profile over the week."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects.clock import Clock
from ssmcast.forecast.effects.smoothing import less_expected, mean_of, profile_of, typical_size
from ssmcast.forecast.effects.terms import Singles

# Effects add up on log(y + shift x mean). With a small shift they multiply, and can still empty a day.
# With the largest they add, as they do for a unit that has been negative.
ADDING = 1e6
SHIFTS = (0.1, 0.3, 1.0, ADDING)
UNFORESEEN_ZEROS = 0.15  # a slow mover is zero where it was not a cycle before, or the reverse, this often
LEAST_FACTOR = 0.2  # of a slow mover: dividing by less would blow up a stray sale
MOST_GROWTH = 5.0  # the largest logarithm of a factor: no input, however wild, overflows
FENCE = 20  # times the 99th percentile: no sale does that, and a slip of this size would swamp a first fit
LEAST_NOISE = 1e-3  # of a unit's variation, so that a series without noise gets a finite weight


@dataclass(frozen=True)
class Scales:
    """Each field has a row per unit."""

    mean: Floats
    spread: Floats  # what 1 on the working scale is in the file's units, near the mean
    shift: Floats
    sparse: NDArray[np.bool_]  # a slow mover: its effects are a plain factor, which keeps its zeros
    noise: Floats  # the typical surprise on the working scale; 0 for a unit that teaches nothing
    profile: Singles  # [u, slots]

    @classmethod
    def fit(cls, y: Floats, clock: Clock, shift: float, half_life: float) -> "Scales":
        """From values `[u, t]` that are NaN where they may not be seen."""
        seen, zero, cycle = ~np.isnan(y), y == 0, clock.cycle
        mean = mean_of(y, seen)
        deviation = np.sqrt(mean_of((y - mean[:, None]) ** 2, seen))
        signed, constant = (y < 0).any(axis=1), deviation <= 1e-13 * np.abs(mean)
        flips = mean_of(zero[:, cycle:] != zero[:, :-cycle], seen[:, cycle:] & seen[:, :-cycle])
        sparse = ~signed & (flips > UNFORESEEN_ZEROS)
        spread = np.select([constant, signed], [np.abs(mean) + (mean == 0), deviation], mean)
        shifts = np.where(signed | sparse, ADDING, shift)
        z = _working(y, mean, spread, shifts)
        profile = profile_of(z, clock, robust=~sparse)
        surprise = less_expected(z - np.take_along_axis(profile, clock.slot, axis=1), seen, half_life, clock)
        noise = np.maximum(typical_size(surprise, seen), LEAST_NOISE * typical_size(z, seen)) * ~constant
        return cls(mean, spread, shifts, sparse, noise, profile)

    def of(self, units: np.ndarray) -> "Scales":
        return Scales(*(field[units] for field in vars(self).values()))

    def working(self, y: Floats) -> Singles:
        return _working(y, self.mean, self.spread, self.shift)

    def gain_and_offset(self, effect: np.ndarray) -> tuple[Floats, Floats]:
        """With `[u, t]` of effects on the working scale, a value is gain x rest + offset."""
        stretch, sparse = 1 + self.shift[:, None], self.sparse[:, None]
        growth = np.expm1((effect / stretch).clip(-MOST_GROWTH, MOST_GROWTH))
        offset = growth * np.where(sparse, 0, stretch * self.spread[:, None] - self.mean[:, None])
        return 1 + np.where(sparse, np.maximum(effect, LEAST_FACTOR - 1), growth), offset

    def growth_and_size(self, change: np.ndarray, left: float) -> tuple[Floats, Floats]:
        """Of a change of the effects: as a logarithm, and over the noise that is `left` by them.

        A fall counts by what it takes away, as its error does not shrink with the value that remains.
        """
        stretch, noise = 1 + self.shift[:, None], left * self.noise[:, None]
        growth = (change / stretch).clip(-MOST_GROWTH, MOST_GROWTH) * ~self.sparse[:, None]
        return growth, stretch * np.maximum(growth, np.expm1(-growth)) / np.where(noise > 0, noise, np.inf)


def _working(y: Floats, mean: Floats, spread: Floats, shift: Floats) -> Singles:
    """The shifted logarithm, with a slope of 1 at the mean, so that effects compare across shifts."""
    stretch = (1 + shift[:, None]).astype(np.float32)
    relative = ((y - mean[:, None]) / spread[:, None]).astype(np.float32)
    return stretch * np.log1p(np.maximum(relative / stretch, np.float32(-1 / (1 + SHIFTS[0]))))


def fenced(y: Floats) -> Floats:
    """Without wild values, and without the zeros before a launch."""
    ordered, last = np.sort(y, axis=1), (~np.isnan(y)).sum(axis=1, keepdims=True) - 1
    low, high = (np.take_along_axis(ordered, np.rint(last * q).astype(int), axis=1) for q in (0.01, 0.99))
    reach = np.where(high > low, FENCE * np.maximum(high, -low), np.inf)
    launched = np.logical_or.accumulate(np.abs(y) > 0, axis=1)
    return np.where(launched, y.clip(low - reach, high + reach), np.nan)
