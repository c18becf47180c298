"""A year of hours ahead from five years of them: `python -m benchmarks.production_horizon`.

The series is generated, so the sixth year is known. It is like a grid's load: a trend, a yearly cycle with a
winter and a smaller summer peak, a day whose shape changes with the season, weekends, and wandering noise.
"""

import os
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.speed_commands import MEASURING_PARENT

ROWS, HORIZON = 43_800, 8760
SAME_WEEKDAY = 52 * 168  # hours back to a year before


def load(seed: int) -> pd.DataFrame:
    """With the rows of the horizon, and what would be `expected` without the noise."""
    random, times = np.random.default_rng(seed), pd.date_range("2019-01-01", periods=ROWS + HORIZON, freq="h")
    years, hour = np.arange(len(times)) / (365.25 * 24), times.hour.to_numpy()
    winter, weekend = np.cos(2 * np.pi * (years - 0.04)), times.day_of_week >= 5

    def peak(at: float, width: float) -> np.ndarray:
        return np.exp(-(((hour - at) / width) ** 2))

    year = 0.12 * winter + 0.05 * np.cos(4 * np.pi * (years - 0.04))
    day = (
        0.25 * peak(13, 6)
        + np.where(weekend, 0.02, 0.1) * peak(8, 2)
        + (0.12 + 0.06 * winter) * peak(19, 2.5)
    )
    expected = 1000 * np.exp(random.uniform(-0.03, 0.06) * years + year + day - 0.12 * weekend)
    wander = sum(  # hours, the weather's days, and the economy's months
        size * lfilter([(1 - kept**2) ** 0.5], [1, -kept], random.normal(size=len(times)))
        for size, kept in ((0.015, 0.5), (0.03, 0.99), (0.015, 0.9997))
    )
    return pd.DataFrame({"time": times, "load": (expected * np.exp(wander)).round(1), "expected": expected})


def measure(seed: int, folder: Path) -> str:
    table, file, run = load(seed), folder / f"load-{seed}.csv", folder / f"run-{seed}"
    table[:ROWS].to_csv(file, columns=["time", "load"], index=False)
    command = [sys.executable, "run.py", "forecast", file, "--horizon", str(HORIZON), "--out", run]
    before = _cpu_seconds()
    printed = subprocess.check_output([sys.executable, "-c", MEASURING_PARENT, *command], text=True)
    (seconds, kilobytes), cpu = map(float, printed.split()), _cpu_seconds() - before

    rows, later = pd.read_csv(run / "forecast.csv"), table[ROWS:].reset_index()
    last_year = np.resize(table["load"][ROWS - SAME_WEEKDAY : ROWS], HORIZON)
    errors = [np.abs(one - later["load"]).mean() for one in (rows["forecast"], last_year, later["expected"])]
    covered = [later["load"].between(rows[f"lo_{level}"], rows[f"hi_{level}"]).mean() for level in (80, 95)]
    cells = [
        f"{seconds:.1f}",
        f"{cpu:.1f}",
        f"{kilobytes / 2**20:.2f}",
        *(f"{error:.1f}" for error in errors),
    ]
    return f"| {seed} | {' | '.join([*cells, *(f'{share:.0%}' for share in covered)])} |"


def _cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--keep", metavar="DIR", type=Path, help="a folder for the tables and runs")
    args = parser.parse_args()
    print("| seed | seconds | CPU seconds | GiB | MAE | last year's | without noise | 80% band | 95% band |")
    print("|---" * 9 + "|")
    with TemporaryDirectory() as scratch:
        for seed in args.seeds:
            print(measure(seed, args.keep or Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
