"""How often the test of `results --against` calls two equal models different, beside the classical test.

python -m benchmarks.significance
"""

import numpy as np
from scipy import signal, stats

from ssmcast.exp.significance import diebold_mariano

SPLITS = ((170, 24), (2785, 96), (2545, 336), (2161, 720))  # windows and horizon, as on ILI and ETTh1
PAIRS, LEVEL = 2000, 0.05


def classical(differences: np.ndarray, horizon: int) -> float:
    """Autocovariances up to the horizon, with Harvey, Leybourne and Newbold's correction."""
    n, centred = len(differences), differences - differences.mean()
    covariances = signal.fftconvolve(centred, centred[::-1])[n - 1 :][:horizon] / n
    variance = (2 * covariances.sum() - covariances[0]) / n
    if variance <= 0:
        return np.nan
    correction = (n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n
    return 2 * stats.t.sf(abs(differences.mean()) * np.sqrt(correction / variance), n - 1)


def main() -> None:
    random = np.random.default_rng(0)
    for windows, horizon in SPLITS:
        one, other = random.normal(size=(2, PAIRS, windows + horizon)) ** 2
        sums = (one - other).cumsum(axis=1)
        pairs = sums[:, horizon:] - sums[:, :-horizon]
        ours, theirs = (
            np.mean([test(pair, horizon) < LEVEL for pair in pairs]) for test in (diebold_mariano, classical)
        )
        print(f"{windows:,} windows of {horizon} steps: {ours:.1%}, and the classical test {theirs:.1%}")


if __name__ == "__main__":
    main()
