"""Synthetic data in ETT's shape, so that a first run needs no file."""

import numpy as np
import pandas as pd

COLUMNS = ["HUFL", "HULL", "MUFL", "MULL", "LUFL", "LULL", "OT"]
HOURS = 2400


def demo_table() -> pd.DataFrame:
    """Daily and weekly cycles over a slowly wandering level, with noise. Always the same."""
    random = np.random.default_rng(0)
    hours = np.arange(HOURS)[:, None]
    noise = random.normal(size=(2, HOURS, len(COLUMNS)))
    values = 10 + 0.03 * noise[0].cumsum(axis=0) + 0.5 * noise[1]
    for period, amplitude in ((24, 2.0), (12, 0.6), (168, 0.8)):
        gain, phase = random.uniform(0.5, 1.5, (2, len(COLUMNS)))
        values += amplitude * gain * np.sin(2 * np.pi * (hours / period + phase))
    table = pd.DataFrame(values, columns=COLUMNS)
    table.insert(0, "date", pd.date_range("2016-07-01", periods=HOURS, freq="h"))
    return table
