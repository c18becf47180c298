"""Counts, sums and totals as a user meets them."""

import numpy as np
import pandas as pd
import pytest

from ssmcast import Forecaster
from tests.forecast.planning_inputs import long_table

BANDS = ["lo_80", "hi_80", "lo_95", "hi_95"]


@pytest.mark.parametrize("model", ["auto", "SeasonalNaive"])
def test_slow_movers_are_unbiased_whichever_model_is_named(model):
    sales = np.random.default_rng(1).poisson(0.2, (120, 54))
    forecaster = Forecaster(6, model=model).fit(long_table(sales[:, :48]))
    forecast, sums = forecaster.predict(), forecaster.predict_sum(level=[90])
    assert 0.18 < forecast["forecast"].mean() < 0.22
    assert (forecast[BANDS] % 1 == 0).all(axis=None)
    assert (sales[:, 48:].sum(axis=1) <= sums["hi_90"]).mean() > 0.93
    assert sums["hi_90"].mean() < 4


@pytest.fixture(scope="module")
def shops():
    """Two stores of four products, of which one is new, one gone, one late and one slow."""
    week = np.resize([1, 0.9, 0.9, 1, 1.3, 1.6, 0.4], 200)
    rates = np.array([30, 8, 0.3, 20, 50, 12, 10, 25])[:, None] * week
    sales = np.random.default_rng(0).poisson(rates).astype(float)
    sales[3, :-5], sales[6, 120:], sales[7, -2:] = np.nan, np.nan, np.nan
    keys = {"store": np.repeat(["A", "B"], 4)[:, None], "sku": np.tile(list("wxyz"), 2)[:, None]}
    table = long_table(sales, "D", **keys).drop(columns="unique_id").dropna()
    return table, Forecaster(7, model="Linear", totals=True, id=["store", "sku"]).fit(table)


def test_means_add_up_on_every_date_and_at_any_level(shops):
    forecaster = shops[1]
    forecast = forecaster.predict()
    parts = forecast[(forecast[["store", "sku"]] != "*").all(axis=1)]
    wide = forecast.pivot(index="ds", columns="unique_id", values="forecast")
    assert wide.notna().all(axis=None)
    assert "B/y" not in wide
    np.testing.assert_allclose(wide["*/*"], parts.groupby("ds")["forecast"].sum())
    np.testing.assert_allclose(wide["*/z"], wide["A/z"] + wide["B/z"])
    pd.testing.assert_series_equal(forecaster.predict(level=[33, 99.5])["forecast"], forecast["forecast"])


def test_a_new_item_has_the_week_of_its_panel(shops):
    new = shops[1].predict().query("unique_id == 'A/z'")["forecast"]
    assert new.mean() == pytest.approx(20, rel=0.25)
    assert new.max() > 2.5 * new.min()


def test_a_saved_run_gives_the_same_sums_and_paths(shops, tmp_path):
    table, forecaster = shops
    forecaster.save(tmp_path / "run")
    loaded = Forecaster.load(tmp_path / "run")
    pd.testing.assert_frame_equal(loaded.predict_sum(3, table), forecaster.predict_sum(3))
    pd.testing.assert_frame_equal(loaded.sample(5, table), forecaster.sample(5))


def test_a_total_is_as_unsure_as_its_parts_move_together():
    rng, widths = np.random.default_rng(0), []
    for shocks in (rng.normal(size=(16, 150)), rng.normal(size=150) + rng.normal(0, 0.1, (16, 150))):
        forecast = Forecaster(3, model="Linear", totals=True).fit(long_table(50 + shocks, "D")).predict()
        widths.append(forecast.query("unique_id == '*'").eval("hi_80 - lo_80").mean())
    np.testing.assert_allclose(widths, 2 * 1.2816 * np.array([4, 16]), rtol=0.3)


def test_reconciled_parts_stay_within_the_bounds():
    loads = np.random.default_rng(0).normal(94, 8, (5, 120))
    forecaster = Forecaster(14, model="Linear", totals=True, bounds=(0, 100))
    forecast = forecaster.fit(long_table(loads.clip(max=100), "D")).predict()
    is_total = forecast["unique_id"] == "*"
    assert forecast.loc[~is_total, "hi_95"].max() == 100
    assert forecast.loc[is_total, "forecast"].min() > 400
