"""The chance that an event which is still going on has come to stay."""

import numpy as np

from ssmcast.forecast.unusual.arrays import Flags, Floats, Ints

# By the event's age, in units of the patience. It starts where an 80% band just holds the new level.
AGES, CHANCES = (0, 1, 1.5, 2.5), (0.12, 0.6, 0.92, 1.0)
OUTAGE_PATIENCE = 2  # times the usual: most runs of zeros end
GROSS_GLITCH = 0.04  # for one gross value, which only a 95% band should reach


def chance_of_lasting(
    age: Ints, patience: int, outage: Flags, gross: Flags, wanders: Flags, undoes: Flags
) -> Floats:
    """`age` is 0 at the onset. A return to a former level is believed at once."""
    progress = age / (np.where(outage, OUTAGE_PATIENCE, 1) * patience - 1) + (undoes & ~outage)
    return np.where(gross & ~outage & (progress == 0), GROSS_GLITCH, np.interp(progress, AGES, CHANCES))
