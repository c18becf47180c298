"""Columns that are known ahead or run ahead, and what the series of a panel share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from tests.forecast.effects_inputs import Case, days, noisy, table

DS = days("2023-01-01", "2023-10-31")


def draws(seed=1, *series):
    return np.random.default_rng(seed).random((*series, len(DS)))


def test_a_curve_that_differs_by_hour_goes_on_past_the_values_seen():
    ds, rng = days("2023-01-01", "2023-04-30 23:00", "h"), np.random.default_rng(0)
    heat = (18 + lfilter([1], [1, -0.97], rng.normal(0, 1.5, len(ds)))).clip(5, 32)
    heat[-48:] = np.linspace(heat[-49], 36, 48)
    daytime = (1 - np.cos(2 * np.pi * ds.hour.to_numpy() / 24)) / 2
    mean = 100 + 3 * np.maximum(12 - heat, 0) + (2 + 4 * daytime) * np.maximum(heat - 22, 0)
    case = Case.of(table(ds, noisy(mean, 0.01), heat=heat), 24, ["heat"])
    assert_allclose(case.forecast()[0], mean[-24:], rtol=0.08)


def test_an_effect_levels_off_far_outside_what_was_seen_and_says_so():
    spend = 10 * draws()
    frame = table(DS, noisy(100 + 5 * spend), spend=np.append(spend[:-1], 1e6))
    case = Case.of(frame, 7, ["spend"])
    assert 150 < case.forecast()[0, -1] < 200
    assert "'spend' reaches 1e+06" in case.estimate().findings[0]


def test_a_driver_may_act_with_a_delay():
    spend = draws()
    mean = 100 + 50 * np.roll(spend, 3)
    case = Case.of(table(DS, noisy(mean, 0.01), spend=spend), 14, ["spend"])
    assert_allclose(case.forecast()[0], mean[-14:], rtol=0.03)


@pytest.mark.parametrize("adds", [True, False])
def test_an_effect_adds_or_multiplies_as_the_data_shows(adds):
    promo, level = draws() < 0.2, np.linspace(100, 500, len(DS))
    promo[-3] = True
    lift = 80 if adds else 0.5 * level[-14]
    case = Case.of(
        table(DS, noisy(level + promo * (80 if adds else 0.5 * level), 0.005), promo=promo), 7, ["promo"]
    )
    assert case.parts()["promo"][0, -3] == pytest.approx(lift, rel=0.07)


def test_a_series_around_zero():
    wind = draws()
    mean = 20 - 50 * wind
    y = mean + np.random.default_rng(0).normal(0, 1, len(DS))
    assert_allclose(Case.of(table(DS, y, wind=wind), 14, ["wind"]).forecast()[0], mean[-14:], atol=1.5)


def test_slow_movers_keep_their_zeros_and_share_a_promotion():
    promo = draws(1, 70) < 0.2
    y = np.random.default_rng(0).poisson(0.3 + 0.6 * promo)
    case = Case.of(table(DS, y, promo=promo), 14, ["promo"])
    forecast, ahead = case.forecast(), promo[:, -14:]
    assert forecast[ahead].mean() / forecast[~ahead].mean() == pytest.approx(3, rel=0.2)
    assert np.array_equal(case.estimate().rest.raw[:, 0] == 0, y.ravel() == 0)


def test_each_category_has_its_effect_and_a_new_one_is_named():
    kind = np.array(["clear", "clear", "clear", "rain", "snow"])[(5 * draws()).astype(int)]
    mean = 100 - 20 * (kind == "rain") - 50 * (kind == "snow")
    case = Case.of(table(DS, noisy(mean), sky=kind), 14, ["sky"])
    assert_allclose(case.forecast()[0], mean[-14:], rtol=0.04)
    later = case.on(table(DS, noisy(mean), sky=np.append(kind[:-1], "Hail")))
    assert "'sky' holds Hail" in later.estimate().findings[0]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("freq", ["D", "MS"])
def test_a_column_of_noise_is_left_out(seed, freq):
    ds = days("2018-01-01", "2018-10-31" if freq == "D" else "2022-12-01", freq)
    noise = np.random.default_rng(100 + seed).normal(size=len(ds))
    effects = Case.of(table(ds, noisy(np.full(len(ds), 100), 0.1, seed), noise=noise), 6, ["noise"]).effects
    assert not effects
    assert effects.findings == ["Left out, as they did not help to forecast past rows: 'noise'."]


def test_a_driver_that_never_changed_is_named():
    frame = table(DS, noisy(np.ones(len(DS))), promo=np.arange(len(DS)) > len(DS) - 3)
    assert "did not change" in Case.of(frame, 7, ["promo"]).effects.findings[0]


def test_a_price_counts_against_the_series_own_and_each_has_its_elasticity():
    price, elasticity = (
        np.array([[2], [30], [500], [8000]]) * (0.8 + 0.4 * draws(1, 4)),
        np.c_[[-2, -1, -1.5, 0]],
    )
    mean = np.c_[[1000, 10, 300, 50]] * (price / price.mean(axis=1, keepdims=True)) ** elasticity
    assert_allclose(
        Case.of(table(DS, noisy(mean), price=price), 14, ["price"]).forecast(), mean[:, -14:], rtol=0.05
    )


def test_a_short_series_borrows_from_its_static_group():
    food, promo = np.arange(24)[:, None] % 2 == 0, draws(1, 24) < 0.15
    promo[:2], promo[:2, -2] = False, True
    mean = 100 + promo * np.where(food, 80, 10)
    frame = table(DS, noisy(mean), promo=promo, aisle=np.where(food, "food", "tools"))
    frame = frame[(frame["unique_id"] > "s001") | (frame["ds"] >= DS[-30])]
    assert_allclose(Case.of(frame, 7, ["promo"]).forecast()[:2, -2], 145, rtol=0.08)
    assert_allclose(Case.of(frame, 7, ["promo"], static=["aisle"]).forecast()[:2, -2], [180, 110], rtol=0.05)


def test_several_targets_answer_in_their_own_ways():
    heat = draws()
    means = [100 + 60 * heat, 0.5 - 0.3 * heat]
    frame = table(DS, noisy(means[0]), soup=noisy(means[1], seed=2), heat=heat)
    case = Case.of(frame, 14, ["heat"], targets=["y", "soup"])
    for target, mean in enumerate(means):
        assert_allclose(case.forecast(target=target)[0], mean[-14:], rtol=0.04)


def test_a_past_column_helps_as_far_as_it_leads_and_is_not_read_beyond():
    visits = draws()
    mean = 100 + 50 * np.roll(visits, 5)
    frame = table(DS, noisy(mean, 0.01), visits=visits, other=draws(2))
    case = Case.of(frame, 10)
    assert case.effects.design.leads == {"visits": 5}
    assert_allclose(case.forecast()[0, :5], mean[-10:-5], rtol=0.03)
    assert_allclose(case.forecast()[0, 5:], 125, rtol=0.05)
    frame.loc[len(frame) - 10 :, "visits"] = 9
    assert_allclose(case.on(frame).forecast(), case.forecast())


def test_two_drivers_are_found_among_many():
    columns = dict(zip((f"x{number}" for number in range(40)), draws(1, 40), strict=True))
    mean = 100 + 30 * columns["x7"] - 40 * columns["x39"]
    case = Case.of(table(DS, noisy(mean), **columns), 14, list(columns))
    assert_allclose(case.forecast()[0], mean[-14:], rtol=0.04)


def test_rows_beyond_the_end_of_a_curve_teach_at_once_and_usual_ones_wait():
    def changes_the_past(late_heat):
        heat = np.r_[draws()[:-5], np.full(5, late_heat)]
        frame = table(DS, noisy(100 + 50 * heat.clip(max=1)), heat=heat)
        early = Case.of(frame[:-4], 1, ["heat"])
        before = early.estimate()
        after = early.on(frame).estimate(before.memory)
        return not np.array_equal(before.rest.raw[:100], after.rest.raw[:100])

    assert changes_the_past(1.4) and not changes_the_past(0.5)
