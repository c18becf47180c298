"""Daily sales that look like the M5 competition's, whose own data cannot be installed.

Most items are slow movers. They have launches, stock-outs, a wandering level, weekly and yearly cycles,
busy first days of the month, and nothing on Christmas Day. A series depends on its number alone.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

SERIES, DAYS, HORIZON = 30_490, 1941, 28
DATES = pd.date_range("2011-01-29", periods=DAYS + HORIZON)
WEEK = np.log([0.95, 0.88, 0.87, 0.88, 1.0, 1.21, 1.2])
SERIES_PER_FILE = 3049


def sales(number: int, volume: float) -> np.ndarray:
    """With the days of the horizon. At a `volume` of 1, about two thirds are zero."""
    random, days = np.random.default_rng(number), len(DATES)
    wander = lfilter([random.uniform(0.01, 0.05)], [1, -0.995], random.normal(size=days))
    year = random.exponential(0.12) * np.sin(2 * np.pi * (DATES.day_of_year / 365 + random.random()))
    cycles = random.uniform(0.3, 1.5) * WEEK[DATES.day_of_week] + random.uniform(0, 0.2) * (DATES.day <= 10)
    rate = volume * np.exp(random.normal(-0.45, 1.2) + wander + np.asarray(year) + cycles)
    rate[(DATES.month == 12) & (DATES.day == 25)] = 0
    rate[: random.integers(1600) * (random.random() < 0.6)] = 0
    for start in random.integers(days, size=random.poisson(3)):
        rate[start : start + random.geometric(1 / 25)] = 0
    shape = random.uniform(2, 10) * volume**0.5
    return random.poisson(rate * random.gamma(shape, 1 / shape, days)).astype(np.float32)


def panel(numbers: range, volume: float = 1, days: slice = slice(DAYS)) -> pd.DataFrame:
    dates = DATES[days]
    return pd.DataFrame(
        {
            "unique_id": np.repeat([f"item_{number}" for number in numbers], len(dates)),
            "ds": np.tile(dates, len(numbers)),
            "y": np.concatenate([sales(number, volume)[days] for number in numbers]),
        }
    )


def write(folder: Path, series: int, volume: float = 1) -> Path:
    """As a folder of Parquet files."""
    folder.mkdir(parents=True, exist_ok=True)
    for start in range(0, series, SERIES_PER_FILE):
        numbers = range(start, min(start + SERIES_PER_FILE, series))
        panel(numbers, volume).to_parquet(folder / f"part-{start:06}.parquet", index=False)
    return folder
