"""The chance that an event which is still going on has come to stay."""

import numpy as np

from ssmcast.forecast.unusual.arrays import Flags, Floats, Ints

# By the event's age, in units of the wait. It starts where an 80% band just holds the new level.
AGES, CHANCES = (0, 1, 1.5, 2), (0.12, 0.6, 0.92, 1.0)
# The wait is the rhythm's patience. But most jumps of a series that wanders last, and most runs of zeros end.
WANDERING_WAIT, LONGEST_WAIT = 0.5, 2
OUTLAST = 1.5  # times the length of an earlier shock: like ones, such as promotions, vary by about half
WANDERING_START = 0.4  # there a jump that is not gross stays about as often as not


def chance_of_lasting(
    age: Ints, patience: int, outage: Flags, gross: Flags, wanders: Flags, passed: Ints, undoes: Flags
) -> Floats:
    """`age` is 0 at the onset.

    A return to the level before a shift `undoes` it, and is believed at once. An event that is like a recent
    one, which `passed` after so many rows, must clearly outlast that.
    """
    wait = np.where(wanders, WANDERING_WAIT, 1) * patience
    wait = np.maximum(wait, np.minimum(OUTLAST * passed, LONGEST_WAIT * patience))
    wait = np.maximum(np.where(outage, LONGEST_WAIT * patience, wait) - 1, 1)
    progress = age / wait + (undoes & ~outage)
    chance = np.interp(progress, AGES, CHANCES)
    return np.where(wanders & ~gross & ~outage, chance.clip(WANDERING_START), chance)
