"""Forecasts and bands on days whose effects lie far from those of the days before."""

import numpy as np
import pytest
from scipy.signal import lfilter

from ssmcast import Forecaster
from tests.forecast.effects_inputs import days, table

DS = days("2022-01-01", "2023-01-31")
RANDOM = np.random.default_rng(0)
HEAT, NOISE, DAILY = RANDOM.random(len(DS)), RANDOM.normal(0, 0.01, len(DS)), RANDOM.normal(size=len(DS))


def ahead(y, heat):
    """The last two rows are to be forecast."""
    return table(DS, np.append(y[:-2], [np.nan] * 2), heat=heat)


def fitted(y, heat=HEAT, model="Naive"):
    return Forecaster(2, future="heat", target="y", model=model).fit(ahead(y, heat))


def passed_on(level):
    """How much of a rise of 10 after a cool spell reaches a cool day, and one on which the effect doubles."""
    forecaster = fitted(level * 2**HEAT * np.exp(NOISE))
    heat = np.r_[HEAT[:-25], np.zeros(24), 1]
    y = level * 2**heat
    before, after = (forecaster.predict(ahead(y + rise * (DS[-3] == DS), heat)) for rise in (0, 10))
    return (after.forecast - before.forecast).to_numpy()


def test_a_large_effect_does_not_multiply_a_departure_of_the_kind_that_passes():
    swell = lfilter([1], [1, -0.3], 0.05 * DAILY)
    cool, hot = passed_on(100 * np.exp(swell))
    assert cool == pytest.approx(10, rel=0.1) and 0 < hot < 10


def test_it_does_multiply_a_level_that_wanders():
    cool, hot = passed_on(100 * np.exp(np.cumsum(0.05 * DAILY + 0.002)))
    assert cool == pytest.approx(10, rel=0.1) and hot == pytest.approx(20, rel=0.15)


@pytest.mark.parametrize(("unsure", "ratios"), [(0.2, (3, 20)), (0, (1, 2.2))])
def test_bands_widen_on_a_day_with_an_effect_as_far_as_such_days_have_missed(unsure, ratios):
    event = np.r_[HEAT[:-14] > 0.85, np.zeros(13), 1]
    rows = fitted(100 * np.exp(NOISE + event * (0.5 + unsure * DAILY)), event, "Smoothing").predict()
    usual, marked = (rows.hi_80 - rows.lo_80) / rows.forecast
    assert ratios[0] < marked / usual < ratios[1]
