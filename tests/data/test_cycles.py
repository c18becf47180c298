import numpy as np
import pandas as pd
import pytest

from ssmcast.data_provider.cycles import find_cycles
from ssmcast.data_provider.tables import read_series

STEPS = np.arange(2000)
NOISE = np.random.default_rng(0).normal(size=len(STEPS))


def wave(period):
    return np.sin(2 * np.pi * STEPS / period) + 0.2 * NOISE + 0.01 * STEPS


@pytest.mark.parametrize(
    ("values", "freq", "cycles"),
    [
        (wave(50), None, (50,)),
        (wave(37), "h", (24, 37, 168)),
        (wave(24), "h", (24, 168)),
        (wave(12), "h", (24, 168)),
        (NOISE, None, ()),
        (NOISE.cumsum(), None, ()),
        (np.where(STEPS < 1000, NOISE, 1000 * wave(50)), None, ()),
    ],
)
def test_only_a_clear_cycle_in_the_early_rows_is_added_to_the_calendars(values, freq, cycles):
    table = pd.DataFrame(
        {"y": values}, pd.date_range("2020", periods=len(values), freq=freq) if freq else None
    )
    assert find_cycles(read_series(table), ["y"]) == cycles
