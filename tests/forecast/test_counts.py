import json
from dataclasses import asdict

import holidays
import numpy as np
import pandas as pd
import pytest
from scipy.stats import poisson

from ssmcast.forecast.counts import Counts, discontinued
from ssmcast.forecast.paths import PROBABILITIES
from ssmcast.validation import parse
from tests.forecast.planning_inputs import arranged, long_table, normal_outlook, panel, series_of

MODELS_MEAN = 77.7  # what the models say; a row that keeps it was left to them


def forecast(data, horizon=6, seen=None, aim="median", holidays=None):
    seen = data.lengths if seen is None else np.full(len(data.lengths), seen)
    outlook = normal_outlook(np.full((len(seen), horizon), MODELS_MEAN), 5, seen)
    return Counts.fit(data, seen, horizon, holidays).apply(outlook, data, aim)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("items", "steps", "rate"), [(100, 48, 0.2), (1, 1500, 0.2), (600, 36, 0.03), (9, 99, 1)]
)
def test_slow_movers_get_their_mean_and_whole_quantiles(rng, items, steps, rate):
    sales = rng.poisson(rate, (items, steps))
    outlook = forecast(panel(sales, "D"))
    assert outlook.forecast.mean() == pytest.approx(sales.mean(), rel=0.1)
    assert (outlook.quantiles == outlook.quantiles.round()).all()
    assert (np.diff(outlook.quantiles) >= 0).all()
    assert (
        np.abs(np.median(outlook.quantiles, axis=(0, 1)) - poisson.ppf(PROBABILITIES, rate))[:-2].max() <= 1
    )


def test_lumpy_demand_keeps_its_sizes_in_any_unit(rng):
    kilos = (rng.random((40, 120)) < 0.2) * rng.normal(50, 5, (40, 120))
    outlook = forecast(panel(kilos))
    assert outlook.mean.mean() == pytest.approx(10, rel=0.1)
    positive = outlook.quantiles[outlook.quantiles > 0]
    assert positive.min() > 30
    assert positive.max() < 75
    kilos[0] *= 1000
    scaled = forecast(panel(kilos))
    np.testing.assert_allclose(scaled.quantiles[1:], outlook.quantiles[1:])
    np.testing.assert_allclose(scaled.quantiles[0], 1000 * outlook.quantiles[0])


def test_zeros_by_the_clock_or_in_runs_are_left_to_the_models(rng):
    sales, day = rng.poisson(80, (4, 280)), np.arange(280)
    sales[0, day % 7 >= 4], sales[1, :250], sales[2, 150:] = 0, 0, 0
    outlook = forecast(panel(np.vstack([sales, rng.poisson(0.3, (6, 280))]), "D"))
    assert (outlook.mean[1:4] == MODELS_MEAN).all()
    assert outlook.mean[0].tolist() == [MODELS_MEAN] * 4 + [0] * 2
    assert not outlook.quantiles[0, 4:].any()
    assert (outlook.mean[4:] < 1).all()


def test_only_whole_series_are_rounded_and_the_aim_is_kept(rng):
    data = panel([rng.poisson(80, 40), rng.normal(80, 5, 40), rng.integers(-9, 99, 40)])
    outlook = forecast(data)
    assert (outlook.quantiles == outlook.quantiles.round()).all(axis=(1, 2)).tolist() == [True, False, True]
    assert outlook.forecast[:, 0].tolist() == [78, MODELS_MEAN, 78]
    assert (forecast(data, aim="mean").forecast == MODELS_MEAN).all()


def test_nothing_after_the_cutoff_is_used(rng):
    sales = rng.poisson(0.4, (30, 90)).astype(float)
    changed = sales.copy()
    changed[:, 60:] = rng.normal(0, 99, (30, 30))
    before, after = (forecast(panel(values), seen=60) for values in (sales, changed))
    np.testing.assert_array_equal(before.quantiles, after.quantiles)
    np.testing.assert_array_equal(before.mean, after.mean)


def test_launched_retired_new_and_mistyped_items(rng):
    sales = rng.poisson(0.5, (40, 400)).astype(float)
    sales[0, :320], sales[1, 250:], sales[2, :-2], sales[2, -2:], sales[3, -9] = 0, 0, np.nan, 0, 5000
    launched, retired, new, mistyped = forecast(panel(sales, "D")).forecast[:4].mean(axis=1)
    assert [launched, new, mistyped] == pytest.approx([0.5] * 3, abs=0.12)
    assert retired < 0.03


def test_rare_returns_leave_a_slow_mover_one(rng):
    sales = rng.poisson(0.5, (6, 200))
    sales[:5, [20, 150]], sales[5, ::3] = -1, -1
    outlook = forecast(panel(sales, "D"))
    assert outlook.mean[:5].mean() == pytest.approx(0.5, abs=0.06)
    assert outlook.quantiles[:5].min() == 0
    assert (outlook.mean[5] == MODELS_MEAN).all()


def test_an_unsold_item_borrows_only_from_a_panel_of_slow_movers(rng):
    unsold, slow, fast = np.zeros((1, 30)), rng.poisson(0.3, (5, 30)), rng.poisson(50, (9, 30))
    assert 0 < forecast(panel(np.vstack([unsold, slow]))).mean[0, 0] < 0.2
    data = panel(np.vstack([unsold, slow, fast]))
    skipped = Counts.fit(data, data.lengths, 6).needs_no_model(data, data.lengths)
    assert np.flatnonzero(skipped).tolist() == [1, 2, 3, 4, 5]


def test_weekdays_and_promotions_are_learnt_from_the_panel(rng):
    promo = rng.random((60, 314)) < 0.15
    rate = 0.15 * np.where(np.arange(314) % 7 == 2, 2, 1) * np.where(promo, 3, 1)
    sales = rng.poisson(rate).astype(float)
    sales[:, 300:] = np.nan
    mean = forecast(panel(sales, "D", promo=promo.astype(float)), 14).mean
    for value in np.unique(rate):
        assert mean[rate[:, 300:] == value].mean() == pytest.approx(value, rel=0.2)


def test_slow_movers_rest_on_holidays(rng):
    calendar = holidays.country_holidays("US")
    open_days = np.array([day not in calendar for day in pd.date_range("2015-01-01", "2016-11-27")])
    sales = rng.poisson(0.4 * open_days[:-7], (20, len(open_days) - 7))
    mean = forecast(panel(sales, "D"), 7, holidays="US").mean.mean(axis=0)
    np.testing.assert_allclose(mean, 0.4 * open_days[-7:], atol=0.05)
    assert not open_days[-7:].all()


def test_rare_calls_follow_the_hours_of_the_day(rng):
    rate = np.where(np.isin(np.arange(1224) % 24, range(9, 17)), 0.8, 0.05)
    mean = forecast(panel(rng.poisson(rate[:-24], (3, 1200)), "h"), 24).mean.mean(axis=0)
    np.testing.assert_allclose(mean, rate[-24:], rtol=0.25, atol=0.05)


def test_items_keep_their_own_weekdays(rng):
    own_day = np.arange(307) % 7 == np.arange(14)[:, None] % 7
    sales = (own_day & (rng.random(own_day.shape) < 0.5)) * rng.integers(8, 13, own_day.shape)
    mean = forecast(panel(sales[:, :300], "D"), 7).mean
    assert mean[own_day[:, 300:]].mean() == pytest.approx(5, rel=0.15)
    assert mean[~own_day[:, 300:]].max() < 0.2


def test_a_falling_range_is_forecast_below_its_last_year(rng):
    rate = np.linspace(1, 0.3, 60)
    assert 0.25 < forecast(panel(rng.poisson(rate, (200, 60))), 3).mean.mean() < rate[-12:].mean()


def test_what_is_learnt_survives_json(rng):
    data = panel(rng.poisson(0.2 + 0.4 * (np.arange(200) % 7 == 0), (20, 200)), "D")
    counts = Counts.fit(data, data.lengths, 7)
    assert counts.slow_movers.chance_factors
    assert parse(Counts, json.loads(json.dumps(asdict(counts), allow_nan=False))) == counts


@pytest.mark.parametrize("steps", [3, 4, 6, 10])
def test_very_short_histories_give_finite_forecasts(rng, steps):
    sales = rng.poisson(0.5, (8, steps))
    for seen in (1, steps):
        assert np.isfinite(forecast(panel(sales), seen=seen).quantiles).all()


@pytest.mark.parametrize(
    ("lengths", "expected"),
    [([50, 50, 48, 30, 20], [3, 4]), ([50, 50, 50, 30, 30], []), ([50, 40, 30, 20, 10], [])],
)
def test_an_item_is_discontinued_only_if_its_panel_went_on(rng, lengths, expected):
    values = np.where(np.arange(50) < np.array(lengths)[:, None], rng.random((5, 50)), np.nan)
    data = arranged(series_of(long_table(values).dropna()))
    assert np.flatnonzero(discontinued(data, 6)).tolist() == expected
