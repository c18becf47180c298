"""Whether two models' errors on the same windows differ by more than chance: Diebold and Mariano's test."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

# A cosine's half wave spans at least so many horizons. Faster ones see too little of what overlapping windows
# share, and would make the variance too small.
HORIZONS_PER_COSINE = 2


def diebold_mariano(differences: NDArray[np.float64], overlap: float) -> float:
    """The two-sided p-value that their mean is zero. NaN if they span too few horizons to tell.

    `differences` are in time order, and each shares steps with the `overlap - 1` after it. The variance of
    their mean is that of their slowest cosines, with Student's t on as many degrees of freedom (Lazarus,
    Lewis, Stock and Watson 2018). The classical sum of autocovariances rejects too often at long horizons.
    """
    count = len(differences)
    cosines = min(int(0.4 * count ** (2 / 3)), int(count / (HORIZONS_PER_COSINE * max(overlap, 1))))
    if cosines < 1:
        return math.nan
    if not differences.any():
        return 1.0
    mean, *slow = fft.dct(differences, norm="ortho")[: cosines + 1]
    with np.errstate(divide="ignore"):
        statistic = mean / np.sqrt(np.mean(np.square(slow)))
    return float(2 * special.stdtr(cosines, -abs(statistic)))
