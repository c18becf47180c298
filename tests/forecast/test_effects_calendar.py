"""The calendar and holidays, on series whose true mean is known."""

import holidays
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ssmcast.errors import InputError
from tests.forecast.effects_inputs import Case, days, noisy, table


def on_holidays(ds, country, name="", **options):
    calendar = holidays.country_holidays(country, language="en_US", **options)
    return np.array([day in calendar and name in calendar[day] for day in ds])


@pytest.mark.parametrize("marked", ["is_month_start", "is_month_end"])
def test_the_edges_of_the_month_need_no_option(marked):
    ds = days("2022-03-01", "2024-03-05")
    mean = 100 + 80 * getattr(ds, marked)
    case = Case.of(table(ds, noisy(mean)), 10)
    assert_allclose(case.forecast()[0], mean[-10:], rtol=0.03)
    assert case.effects.priors.effects == ["month"]


@pytest.mark.parametrize(("month", "day", "factor"), [(12, 25, 0.2), (2, 14, 4)])
def test_a_fixed_date_needs_no_option(month, day, factor):
    ds = days("2021-01-01", f"2024-{month}-{day + 3}")
    mean = np.where((ds.month == month) & (ds.day == day), factor, 1) * (100 - 30 * (ds.day_of_week > 4))
    assert_allclose(Case.of(table(ds, noisy(mean)), 10).forecast()[0], mean[-10:], rtol=0.07)


def test_the_shape_of_the_year_reaches_far_ahead():
    ds = days("2020-01-01", "2023-06-30")
    mean = 100 + 40 * np.sin(2 * np.pi * ds.day_of_year.to_numpy() / 365)
    case = Case.of(table(ds, noisy(mean)), 120)
    assert_allclose(case.forecast()[0], mean[-120:], rtol=0.04)
    assert np.ptp(case.parts()["season"]) > 30


def test_a_weekly_panel_uses_its_one_earlier_christmas():
    ds = days("2022-07-01", "2023-12-29", "W-FRI")
    week = [ds - np.timedelta64(day, "D") for day in range(7)]
    rush = np.mean([(day.month == 12) & (day.day >= 18) & (day.day <= 24) for day in week], axis=0)
    mean = np.geomspace(10, 1e6, 20)[:, None] * (1 + 0.6 * rush)
    assert_allclose(Case.of(table(ds, noisy(mean, 0.04)), 8).forecast(), mean[:, -8:], rtol=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_a_random_walk_has_no_calendar(seed):
    ds = days("2021-01-01", "2023-12-31")
    walk = 100 + np.random.default_rng(seed).standard_t(4, len(ds)).cumsum()
    assert not Case.of(table(ds, walk), 14, holidays="US").effects


def test_one_outlier_does_not_return_a_year_later():
    ds = days("2021-06-01", "2023-12-31")
    mean = 100 + 40 * np.sin(2 * np.pi * ds.day_of_year.to_numpy() / 365)
    y = noisy(mean) + 3000 * (ds == "2022-12-27")
    assert_allclose(Case.of(table(ds, y), 10).forecast()[0], mean[-10:], rtol=0.1)


def test_each_holiday_has_its_own_effect_and_a_bridge_day_follows():
    ds = days("2020-01-01", "2023-11-30")
    off, thanksgiving = on_holidays(ds, "US"), on_holidays(ds, "US", "Thanksgiving")
    bridge = (np.roll(off, 1) & (ds.day_of_week == 4) | np.roll(off, -1) & (ds.day_of_week == 0)) & ~off
    mean = 100 - 30 * off - 40 * thanksgiving - 20 * bridge
    case = Case.of(table(ds, noisy(mean)), 28, holidays="US")
    assert_allclose(case.forecast()[0], mean[-28:], rtol=0.08)
    assert case.parts()["Thanksgiving Day"][0, -8] == pytest.approx(-70, abs=8)


def test_a_holiday_that_was_never_seen_gets_the_common_effect():
    ds = days("2023-01-01", "2023-09-06")
    mean = 100 - 50 * on_holidays(ds, "US")
    assert_allclose(Case.of(table(ds, noisy(mean)), 7, holidays="US").forecast()[0], mean[-7:], rtol=0.06)


def test_an_hourly_holiday_takes_the_shape_of_a_sunday():
    ds = days("2023-01-01", "2023-07-04 23:00", "h")
    free = (ds.day_of_week > 4) | on_holidays(ds, "US")
    mean = 20 + np.where(free, 60 * (ds.hour == 14), 200 * np.isin(ds.hour, (8, 17)))
    assert_allclose(Case.of(table(ds, noisy(mean)), 24, holidays="US").forecast()[0], mean[-24:], rtol=0.1)


@pytest.mark.parametrize(("freq", "first_day"), [("W-MON", 0), ("W-SUN", -6)])
def test_a_week_feels_the_holidays_in_it(freq, first_day):
    ds = days("2019-01-01", "2024-04-20", freq)
    week = [ds + np.timedelta64(first_day + day, "D") for day in range(7)]
    mean = 100 - 30 * sum(on_holidays(day, "DE", "Good Friday") for day in week)
    assert_allclose(Case.of(table(ds, noisy(mean)), 6, holidays="DE").forecast()[0], mean[-6:], rtol=0.05)


def test_a_column_names_the_calendar_of_each_series():
    ds = days("2022-01-01", "2023-07-20")
    off = np.array([on_holidays(ds, "US"), on_holidays(ds, "FR"), np.zeros(len(ds))])
    frame = table(ds, noisy(mean := 100 - 50 * off), land=np.array([["us"], ["France"], [None]]))
    assert_allclose(Case.of(frame, 20, holidays="land").forecast(), mean[:, -20:], rtol=0.06)


def test_a_shut_day_needs_no_effect_and_a_slow_mover_has_none():
    ds = days("2023-01-02", "2023-04-02")
    y = np.random.default_rng(0).poisson(np.vstack([20 * (ds.day_of_week < 6), np.full((50, len(ds)), 0.1)]))
    case, series = Case.of(table(ds, y), 7), np.arange(51)
    quantiles = case.estimate().restore(np.ones((51, 7, 3)), series, 0 * series, case.seen)
    assert not case.effects
    assert np.argwhere(~quantiles.any(axis=2)).tolist() == [[0, 6]]


def test_a_shop_that_is_shut_on_sundays_stays_shut():
    ds = days("2022-01-01", "2023-07-10")
    mean = (100 + 60 * on_holidays(ds, "US")) * (ds.day_of_week < 6)
    assert_allclose(Case.of(table(ds, noisy(mean)), 14, holidays="US").forecast()[0], mean[-14:], rtol=0.06)


@pytest.mark.parametrize(("given", "named"), [("XX", "country 'XX'"), ("ES-ZZ", "subdivision of ES 'ZZ'")])
def test_an_unknown_calendar_is_named(given, named):
    ds = days("2023-01-01", "2023-03-01")
    with pytest.raises(InputError, match=named):
        Case.of(table(ds, noisy(np.ones(len(ds)))), 7, holidays=given)


def test_holidays_need_dates():
    with pytest.raises(InputError, match="Holidays need dates"):
        Case.of(table(np.arange(60), noisy(np.ones(60))), 7, holidays="US")


@pytest.mark.parametrize(("first", "own_shape"), [("2022-04-01", False), ("2021-01-01", True)])
def test_a_series_own_shape_of_the_year_needs_two_years(first, own_shape):
    ds = days(first, "2023-12-31")
    mean = 100 + 30 * np.sin(2 * np.pi * ds.day_of_year.to_numpy() / 365 + np.c_[[0, 2, 4]])
    assert ("year/seasons" in Case.of(table(ds, noisy(mean)), 14).effects.priors.own) == own_shape
