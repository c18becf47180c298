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


@pytest.mark.parametrize(
    "freq", ["YS-JUL", "YE-JUN", "QS-FEB", "QE-JAN", "QE", "BQE-MAR", "W-SUN", "W-MON", "W-WED"]
)
@pytest.mark.parametrize("step", ["D", "6h"])
def test_anchored_steps_are_summed_as_in_pandas(read, freq, step):
    stamps = pd.date_range("2019-03-14", "2024-05-17", freq=step)
    rows = pd.Series(np.random.default_rng(0).integers(1, 100, len(stamps)), stamps, name="y")
    series = read_series(rows, ReadOptions(freq=freq, duplicates="sum"))
    by_calendar = rows.resample(freq.removeprefix("B")).sum().iloc[1:-1]  # the ends are covered in part
    expected = pd.date_range("2019-03-14", "2025-12-31", freq=freq)
    whole = np.isin(
        series.frequency.stamps(series.positions), expected[1 - ("S-" in freq) :][: len(by_calendar)]
    )
    assert series.values[whole, 0].tolist() == by_calendar.tolist()
    assert whole.all() or freq == "W-WED"  # which begins on the first day

    later = read_series(rows["2022-05":], like=series.reading, frequency=series.frequency)
    assert (later.positions[-1], later.values[-1]) == (series.positions[-1], series.values[-1])


def test_an_anchor_holds_against_that_of_the_file():
    mondays = pd.date_range("2024-01-01", periods=8, freq="7D")
    series = summed(mondays, "W-SUN")
    assert series.frequency.stamps(series.positions).tolist() == (mondays + pd.Timedelta(days=6)).tolist()


def test_plain_weeks_begin_on_their_stamp():
    series = summed(pd.date_range("2024-01-01", periods=21), "W")
    assert series.frequency.stamps(series.positions).day.tolist() == [1, 8, 15]


def test_a_year_that_lacks_its_last_week_is_no_whole_one():
    assert summed(pd.date_range("2021-01-01", "2023-12-24"), "YS").values[:, 0].tolist() == [365, 365]


@pytest.mark.parametrize("promo", [{}, {"promo": 1.0}])
def test_a_step_whose_last_cells_are_blank_is_not_summed(promo):
    hours = pd.date_range("2024-01-01", periods=240, freq="h")
    table = pd.DataFrame({"date": hours, "y": np.where(np.arange(240) < 207, 1, np.nan), **promo})
    series = read_series(table, ReadOptions(freq="D", duplicates="sum"))
    np.testing.assert_array_equal(series.values[:, 0], [24] * 8 + [np.nan] * 2 * len(promo))
    assert "only a part of a step, as in 'y' at 2024-01-09" in series.findings[-1]


def test_a_column_that_is_mostly_blank_is_summed_to_its_end():
    days = pd.date_range("2024-01-01", periods=28)
    table = pd.DataFrame({"date": days, "y": 1.0, "promo": np.where(days.day_of_week < 2, 1, np.nan)})
    assert read_series(table, ReadOptions(freq="W", duplicates="sum")).values.tolist() == [[7, 2]] * 4


def test_a_blank_within_the_last_step_or_a_closure_drops_no_sum():
    table = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=210), "y": 1.0})
    table.loc[[*range(10, 21), 206], "y"] = np.nan
    assert np.nansum(read_series(table, ReadOptions(freq="W", duplicates="sum")).values) == 198
