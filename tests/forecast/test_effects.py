"""What holds for any estimate: no look ahead, parts that add up, and a memory that takes in new rows."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import ssmcast
from ssmcast.errors import InputError
from ssmcast.forecast.effects import Effects
from ssmcast.forecast.effects.smoothing import decayed_sums
from ssmcast.validation import parse, plain
from tests.forecast.effects_inputs import Case, days, noisy, table

DS, HORIZON = days("2022-09-01", "2023-11-07"), 14


@pytest.fixture(scope="module")
def frame():
    """Three shops, and one that has never sold anything."""
    promo = np.random.default_rng(1).random((4, len(DS))) < 0.2
    promo[:, -3] = True
    usual = np.c_[[100, 2000, 30, 0]] * (1 - 0.3 * (DS.day_of_week > 4)) * (1 + 0.5 * (DS.day == 1))
    return table(DS, noisy(usual * (1 + promo * np.c_[[0.2, 0.5, 0.9, 0]])), promo=promo * 1.0)


@pytest.fixture(scope="module")
def case(frame):
    return Case.of(frame, HORIZON, ["promo"])


@pytest.mark.parametrize("length", [1, 32, 33, 2000])
def test_decayed_sums_are_the_recurrence(length):
    x = np.random.default_rng(0).normal(size=(2, 3, length))
    assert_allclose(decayed_sums(x, 0.99), lfilter([1], [1, -0.99], x), atol=1e-4)


def test_the_choice_survives_json(case):
    assert case.effects.priors.own
    assert parse(Effects, json.loads(json.dumps(plain(case.effects)))) == case.effects


def test_restoring_the_rest_gives_the_values_back(case):
    estimate, series = case.estimate(), np.arange(4)
    rest, real = (data.raw[:, 0].reshape(4, -1) for data in (estimate.rest, case.data))
    assert_allclose(estimate.restore(rest, series, 0 * series, 0 * series), real, atol=1e-9)
    assert rest[1].std() < real[1].std() / 5
    assert not rest[3].any()


def test_no_later_value_changes_the_choice_or_an_earlier_rest(case, frame):
    changed = Case.of(frame.assign(y=frame["y"].where(frame["ds"] < DS[-HORIZON], -5e4)), HORIZON, ["promo"])
    earlier = (frame["ds"] < DS[-HORIZON]).to_numpy()
    assert changed.effects == case.effects
    assert np.array_equal(changed.estimate().rest.raw[earlier], case.estimate().rest.raw[earlier])


def test_the_parts_add_up(case):
    parts = case.parts()
    assert list(parts) == ["base", "season", "calendar", "promo"]
    assert_allclose(sum(parts.values()), case.forecast(), atol=1e-9)
    assert_allclose(parts["promo"][:3, -3] / parts["base"][:3, -3], [0.17, 0.4, 0.75], rtol=0.25)


def test_the_season_is_shown_where_the_models_forecast_it():
    ds = days("2015-01-01", "2022-12-01", "MS")
    case = Case.of(table(ds, noisy(100 + 60 * (ds.month == 7))), 12)
    assert not case.effects
    assert_allclose(case.parts()["season"][0], 60 * (np.arange(12) == 6) - 5, atol=3)


def test_with_the_memory_a_short_table_of_one_series_loses_nothing(case, frame):
    short = case.on(frame[(frame["unique_id"] == "s002") & (frame["ds"] >= DS[-60])])
    assert_allclose(short.forecast(case.estimate().memory)[0], case.forecast()[2], rtol=1e-3)


def test_a_new_series_borrows_from_the_memory(case, frame):
    new = frame[(frame["unique_id"] == "s001") & (frame["ds"] >= DS[-30])]
    new = new.assign(unique_id="new", y=noisy(np.full(30, 70)), promo=1.0 * (new["ds"] == DS[-3]))
    forecast = case.on(new).forecast(case.estimate().memory)[0]
    assert 1.2 < forecast[-3] / forecast[-10] < 1.9


def test_new_rows_change_an_effect_without_a_new_choice():
    promo = np.random.default_rng(1).random(len(DS)) < 0.2
    promo[-1] = True
    frame = table(DS, noisy(100 + promo * np.where(DS[90] > DS, 20, 30)), promo=promo)
    early = Case.of(frame[:90], HORIZON, ["promo"])
    later = early.on(frame)
    assert later.forecast(early.estimate().memory)[0, -1] == pytest.approx(128, abs=2.5)


@pytest.fixture(scope="module")
def planned(frame):
    return frame.assign(y=frame["y"].where(frame["ds"] < DS[-HORIZON]))


@pytest.fixture(scope="module")
def forecaster(planned):
    return ssmcast.Forecaster(HORIZON, future="promo", model="Smoothing").fit(planned)


def test_a_model_that_reads_no_driver_feels_a_what_if(forecaster, planned):
    without = planned.assign(promo=planned["promo"].where(planned["y"].notna(), 0))
    with_it, without_it = (forecaster.predict(one).query("ds == @DS[-3]") for one in (planned, without))
    assert_allclose(with_it["forecast"][:3] / without_it["forecast"][:3], [1.2, 1.5, 1.9], rtol=0.04)


def test_a_stored_run_explains_the_same_forecast(forecaster, planned, tmp_path):
    forecaster.save(tmp_path / "run")
    parts = ssmcast.Forecaster.load(tmp_path / "run").explain(planned)
    assert_allclose(parts[["base", "season", "calendar", "promo"]].sum(axis=1), parts["forecast"], atol=1e-6)
    assert_allclose(
        parts["promo"], pd.read_csv(tmp_path / "run" / "effects.csv")["promo"], rtol=1e-3, atol=1e-3
    )


def test_a_driver_that_is_blank_in_the_horizon_is_named(forecaster, planned):
    with pytest.raises(InputError, match="promo"):
        forecaster.predict(planned.assign(promo=planned["promo"].where(planned["ds"] != DS[-5])))
