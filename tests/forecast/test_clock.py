"""Time zones, closed days and names, from a table to its forecast."""

import numpy as np
import pandas as pd
import pytest

from ssmcast import Forecaster
from ssmcast.cli import main

LONDON = "Europe/London"


def load(end, hours=24 * 21):
    """A peak at 08:00 local."""
    stamps = pd.date_range(end=pd.Timestamp(end, tz=LONDON), periods=hours, freq="h", unit="us")
    noise = np.random.default_rng(0).normal(0, 0.3, hours)
    return pd.DataFrame({"time": stamps, "load": np.where(stamps.hour == 8, 100, 10) + noise})


def assert_follows(forecast, table, horizon):
    hours = pd.date_range(table.time.iloc[-1], periods=horizon + 1, freq="h")[1:]
    assert forecast.ds.tolist() == hours.tolist()
    np.testing.assert_allclose(forecast.forecast, np.where(hours.hour == 8, 100, 10), atol=2)


@pytest.mark.parametrize("end", ["2024-03-30 07:00", "2024-03-31 23:00", "2024-10-26 20:00"])
def test_a_zone_aware_frame_is_forecast_on_its_own_clock(end):
    table = load(end)
    forecaster = Forecaster(24, model="Smoothing").fit(table)
    forecast = forecaster.predict()
    assert str(forecast.ds.dt.tz) == LONDON
    assert_follows(forecast, table, 24)
    tested = forecaster.backtest
    assert tested.actual.tolist() == table.set_index("time").load[tested.ds].tolist()


def test_a_stored_run_meets_a_change_in_a_newer_file(tmp_path):
    table, old, new = load("2024-03-31 23:00", 24 * 28), tmp_path / "old.csv", tmp_path / "new.csv"
    table[:-100].to_csv(old, index=False)
    table.to_csv(new, index=False)
    for zone in ([], ["--timezone", LONDON]):
        run = tmp_path / f"run{len(zone)}"
        assert (
            main(["forecast", str(old), "--horizon", "24", "--model", "Smoothing", "--out", str(run), *zone])
            == 0
        )
        forecast = Forecaster.load(run).predict(new)
        assert str(forecast.ds.dt.tz) == (LONDON if zone else "UTC")
        assert_follows(forecast, table, 24)


@pytest.mark.parametrize("end", ["2024-03-31 20:00", "2024-10-27 19:00"])
def test_a_driver_is_needed_for_the_hours_that_really_pass(end):
    table = load(end).assign(price=np.random.default_rng(1).normal(size=24 * 21))
    table.loc[len(table) - 24 :, "load"] = np.nan
    forecast = Forecaster(24, target="load", future="price", model="Linear").fit(table).predict()
    assert forecast.ds.tolist() == table.time[-24:].tolist()


def test_weekends_that_have_ceased_are_not_forecast():
    days = pd.date_range("2024-01-01", "2024-03-08")
    table = pd.DataFrame({"date": days[(days.day_of_week < 5) | (days < "2024-01-22")], "orders": 100.0})
    assert Forecaster(5, model="Naive").fit(table).predict().ds.dt.day.tolist() == [11, 12, 13, 14, 15]


def test_names_come_back_as_typed_and_match_a_run_that_spells_them_otherwise(tmp_path):
    def table(first, target):
        days, levels = pd.date_range("2024", periods=60), np.repeat([10, 500], 60) + np.arange(120) % 7
        return pd.DataFrame(
            {"unique_id": np.repeat([first, "b"], 60), "ds": np.tile(days, 2), target: levels}
        )

    Forecaster(3, model="Smoothing").fit(table("Tile 5m2", "Sales (EUR)")).save(tmp_path / "run")
    forecaster = Forecaster.load(tmp_path / "run")
    expected = forecaster.predict(table("Tile 5m2", "Sales (EUR)"))
    forecast = forecaster.predict(table("Tile 5㎡", "Sales\n(EUR)"))
    assert set(forecast.unique_id) == {"Tile 5㎡", "b"}
    assert forecast.forecast.tolist() == expected.forecast.tolist()
    assert not any("New to the run" in finding for finding in forecaster.findings)
