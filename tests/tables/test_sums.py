"""Rows that are added up into longer steps."""

import numpy as np
import pandas as pd
import pytest

from ssmcast.data_provider.tables import ReadOptions, read_series


def summed(stamps, freq, **columns):
    return read_series(
        pd.DataFrame({"date": stamps, "y": 1.0, **columns}),
        ReadOptions(freq=freq, duplicates="sum", id=list(columns)),
    )


@pytest.mark.parametrize(
    ("first", "last", "freq", "sums", "left_out"),
    [
        ("2023-01-01", "2023-05-10", "MS", [31, 28, 31, 30], 1),
        ("2023-01-20", "2023-05-31", "ME", [28, 31, 30, 31], 1),
        ("2023-01-01", "2023-04-30", "MS", [31, 28, 31, 30], 0),
        ("2023-01-04", "2023-01-31", "W", [7, 7, 7], 2),
    ],
)
def test_a_step_that_is_covered_in_part_is_left_out(first, last, freq, sums, left_out):
    series = summed(pd.date_range(first, last), freq)
    assert series.values[:, 0].tolist() == sums
    assert sum("only a part" in finding for finding in series.findings) == left_out


def test_a_week_is_whole_on_its_last_working_day():
    assert summed(pd.bdate_range("2023-01-02", "2023-02-03"), "W").values[:, 0].tolist() == [5] * 5


def test_a_day_without_orders_is_zero_up_to_the_end_of_the_table():
    counts = np.random.default_rng(0).poisson(1.2, (2, 60))
    counts[:, 0], counts[0, -1], counts[1, -9:] = 1, 1, 0
    days = np.tile(pd.date_range("2024-01-01", periods=60), 2)
    series = summed(days.repeat(counts.ravel()), "D", item_id=np.repeat(["a", "b"], counts.sum(axis=1)))
    assert series.values[:, 0].tolist() == counts.ravel().tolist()
    assert series.bounds.tolist() == [0, 60, 120]


@pytest.mark.parametrize(("freq", "missing"), [("D", 1), ("h", 24)])
def test_the_outage_of_a_meter_stays_missing(freq, missing):
    hours = pd.date_range("2024-01-01", periods=240, freq="h")
    series = summed(hours[hours.day != 5].insert(3, hours[3]), freq)
    assert np.isnan(series.values).sum() == missing
