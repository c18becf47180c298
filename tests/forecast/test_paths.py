import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import ndtr
from scipy.stats import poisson

from ssmcast import InputError
from ssmcast.forecast.correlation import StepCorrelation
from ssmcast.forecast.paths import PROBABILITIES, sample, sum_over
from ssmcast.validation import parse
from tests.forecast.planning_inputs import normal_outlook, panel

NOISE = [1, 0, 0, 0, 0]
ERRORS = {
    "noise": lambda shocks: shocks,
    "autoregressive": lambda shocks: lfilter([1], [1, -0.8], shocks),
    "walk": lambda shocks: shocks.cumsum(axis=1),
    "level": lambda shocks: shocks + shocks[:, :1],
}


def errors_of(kind, rows, steps, seed=0):
    return ERRORS[kind](np.random.default_rng(seed).normal(size=(rows, steps)))


def some_panel(series):
    return panel(np.random.default_rng(0).random((series, 99)))


def poisson_outlook(rates, steps, series=None):
    mean = np.repeat(np.array(rates, dtype=float)[:, None], steps, axis=1)
    outlook = normal_outlook(mean, 1, 99 + steps * np.arange(len(mean)) * bool(series), series)
    return replace(outlook, quantiles=poisson.ppf(PROBABILITIES, mean[..., None]))


@pytest.mark.parametrize("steps", [4, 28])
def test_each_series_sum_is_as_wide_as_its_own_errors_make_it(steps):
    data, cutoffs = some_panel(len(ERRORS)), 150
    fresh = np.stack([errors_of(kind, 5000, 28, seed=1) for kind in ERRORS])
    actual = np.concatenate([errors_of(kind, cutoffs, 28) for kind in ERRORS])
    deviation, series = fresh.std(axis=1), np.arange(len(ERRORS)).repeat(cutoffs)
    actual[::9, 5] = np.nan
    held_out = normal_outlook(np.zeros_like(actual), deviation[series], 28 * np.arange(len(actual)), series)
    correlation = StepCorrelation.fit(held_out, actual, data)
    outlook = normal_outlook(np.zeros_like(deviation), deviation, 99)
    expected = np.quantile(fresh[..., :steps].sum(axis=2), 0.95, axis=1)
    summed = sum_over(outlook, data, correlation, steps, np.array([0.95]))
    np.testing.assert_allclose(summed.quantiles.ravel(), expected, rtol=0.2)
    paths = sample(outlook, data, correlation, 3000, seed=0)
    np.testing.assert_allclose(np.quantile(paths[..., :steps].sum(axis=2), 0.95, axis=1), expected, rtol=0.2)
    assert parse(StepCorrelation, json.loads(json.dumps(asdict(correlation)))) == correlation


def test_ties_do_not_hide_the_correlation_of_counts():
    data, rng = some_panel(1), np.random.default_rng(0)
    scores = np.sqrt(0.7) * rng.normal(size=(3000, 12)) + np.sqrt(0.3) * rng.normal(size=(3000, 1))
    actual = poisson.ppf(ndtr(scores), 0.3)
    correlation = StepCorrelation.fit(poisson_outlook([0.3] * 600, 12, [0] * 600), actual[:600], data)
    sums = sample(poisson_outlook([0.3], 12), data, correlation, 3000, seed=0).sum(axis=2)
    assert sums.std() == pytest.approx(actual.sum(axis=1).std(), rel=0.12)


def test_paths_and_sums_of_counts_are_whole_and_keep_the_mean():
    rates, data, correlation = [0.03, 0.22, 4], some_panel(3), StepCorrelation([NOISE], [[0]] * 3)
    outlook, levels = poisson_outlook(rates, 20), np.array([0.1, 0.5, 0.95])
    paths = sample(outlook, data, correlation, 4000, seed=0)
    assert (paths == paths.round()).all()
    assert paths.min() == 0
    np.testing.assert_allclose(paths.mean(axis=(1, 2)), rates, rtol=0.05)
    summed = sum_over(outlook, data, correlation, 20, levels)
    exact = poisson.ppf(levels, 20 * np.array(rates)[:, None])
    np.testing.assert_allclose(summed.quantiles[:, 0], exact, atol=1)
    np.testing.assert_allclose(summed.forecast.ravel(), 20 * np.array(rates))


def test_a_short_history_widens_the_sum_by_the_doubt_about_its_level():
    outlook = normal_outlook(np.zeros((2, 21)), 1, np.array([4, 99]))
    summed = sum_over(outlook, some_panel(2), StepCorrelation([NOISE], [[0], [0]]), 21, np.array([ndtr(1)]))
    np.testing.assert_allclose(summed.quantiles.ravel() ** 2, [21 * (1 + 20 / 5), 21], rtol=0.1)


def test_the_sum_of_one_step_is_that_step():
    outlook, correlation = normal_outlook([[5, 9]], 2, 99), StepCorrelation([[0.5, 0, 0, 0.5, 0]], [[0]])
    summed = sum_over(outlook, some_panel(1), correlation, 1, PROBABILITIES[3:-3])
    np.testing.assert_allclose(summed.quantiles[0, 0], outlook.quantiles[0, 0, 3:-3], atol=0.05)


def test_a_long_horizon_needs_no_matrix_of_steps():
    outlook, correlation = normal_outlook(np.zeros((1, 100_000)), 1, 99), StepCorrelation([NOISE], [[0]])
    assert sample(outlook, some_panel(1), correlation, 2, seed=0).std() == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize(("steps", "deviation", "value"), [(1, 1, 0.3), (5, 0, 0), (5, 1, np.nan)])
def test_a_backtest_that_tells_nothing_still_gives_paths(steps, deviation, value):
    outlook, data = normal_outlook(np.zeros((2, steps)), deviation, 99), some_panel(2)
    correlation = StepCorrelation.fit(outlook, np.full((2, steps), value), data)
    assert sample(outlook, data, correlation, 2000, seed=0).std() == pytest.approx(deviation, rel=0.1)


def test_a_seed_repeats_the_paths_and_bad_sizes_are_refused():
    given = normal_outlook(np.zeros((2, 5)), 1, 99), some_panel(2), StepCorrelation([NOISE], [[0], [0]])
    np.testing.assert_array_equal(sample(*given, 3, seed=4), sample(*given, 3, seed=4))
    assert (sample(*given, 3, seed=4) != sample(*given, 3, seed=5)).all()
    with pytest.raises(InputError, match="Ask for 1 to"):
        sample(*given, 10**12)
    with pytest.raises(InputError, match="Give 1 to 5"):
        sum_over(*given, 6, PROBABILITIES)
