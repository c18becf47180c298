from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ssmcast import InputError
from ssmcast.forecast.reconciliation import reconcile, summing_matrix
from ssmcast.forecast.totals import at_one_origin, with_totals
from tests.forecast.planning_inputs import arranged, long_table, normal_outlook, series_of

CROSSED = ["A/x", "A/y", "B/x", "B/y", "C/x"]


def totalled(names, values=None, future=(), **columns):
    values = np.random.default_rng(0).random((len(names), 30)) if values is None else values
    keys = {
        f"key{level}": parts[:, None] for level, parts in enumerate(np.array([n.split("/") for n in names]).T)
    }
    table = long_table(values, **keys, **columns).drop(columns="unique_id")
    return with_totals(series_of(table, tuple(keys), future), 3, future)


def rows_of(series, name):
    place = series.ids.index(name)
    return slice(*series.bounds[place : place + 2])


def test_crossed_keys_are_summed_both_ways_and_nested_ones_upwards():
    assert set(totalled(CROSSED).ids) == {*CROSSED, "A/*", "B/*", "C/*", "*/x", "*/y", "*/*"}
    nested = ["N/a", "N/b", "S/c"]
    assert set(totalled(nested).ids) == {*nested, "N/*", "S/*", "*/*"}


def test_totals_are_the_sums_of_their_parts():
    series = totalled(CROSSED)
    values, summing = series.values.reshape(-1, 30), summing_matrix(series.keys)
    np.testing.assert_allclose((summing @ values)[5:], values[5:])
    np.testing.assert_allclose(series.values[rows_of(series, "*/y"), 0], values[1] + values[3])


def test_launches_ends_gaps_and_late_parts():
    values = np.array([[100.0], [1], [2], [4], [8]]).repeat(30, axis=1)
    values[0, 25], values[1, :5], values[2, 10:], values[3, 15], values[4, 28:] = [np.nan] * 5
    series = totalled(["a", "b", "c", "d", "late"], values)
    expected = np.repeat([114.0, 115, 113], [5, 5, 20])
    expected[25] = np.nan
    np.testing.assert_array_equal(series.values[rows_of(series, "*"), 0], expected)
    assert at_one_origin(arranged(series), 3).lengths.tolist() == [30, 25, 10, 30, 30, 30]


def test_known_columns_are_averaged_and_reach_ahead():
    values = np.ones((2, 30))
    values[:, 27:] = np.nan
    event = np.full((2, 30), "none", dtype=object)
    event[:, 28], event[0, 29] = "fair", "sale"
    series = totalled(["a", "b"], values, ("price", "event"), price=np.array([[2.0], [4]]), event=event)
    total = pd.DataFrame(series.values, columns=series.columns)[rows_of(series, "*")]
    np.testing.assert_array_equal(total["y"], 2 * values[0])
    assert (total["price"] == 3).all()
    assert series.labels["event"][-3:].tolist() == ["none", "fair", None]


def test_tables_that_cannot_have_totals_are_refused():
    with pytest.raises(InputError, match="keeps for its sums"):
        totalled(["a", "*"])
    with pytest.raises(InputError, match="--id"):
        with_totals(series_of(long_table(np.ones((1, 9))).drop(columns="unique_id"), ()), 3)


def test_reconciling_is_weighted_least_squares():
    data, rng = arranged(totalled(CROSSED[:4])), np.random.default_rng(0)
    summing = summing_matrix(data.series.keys).toarray()[:, :4] + np.eye(9, 4)
    mean, deviation = summing @ rng.normal(0, 9, (4, 3)) + rng.normal(size=(9, 3)), rng.uniform(1, 3, (9, 1))
    before = normal_outlook(mean, deviation, 30)
    after = reconcile(before, data)
    deviation = np.minimum(deviation, np.sqrt(summing @ deviation[:4] ** 2))
    expected = summing @ np.linalg.lstsq(summing / deviation, mean / deviation)[0]
    np.testing.assert_allclose(after.forecast, expected, atol=1e-6)
    np.testing.assert_allclose(after.quantiles[..., 11], expected, atol=1e-6)


def test_sums_are_exact_and_nothing_turns_negative_or_leaves_a_constant():
    data = arranged(totalled(CROSSED))
    mean = np.array([[0.1], [30], [7], [1e9], [2], *[[0.5]] * 6])
    before = normal_outlook(mean, np.array([[9], [9], [0], [1e7], [1], *[[0.1]] * 6]), 30)
    after = reconcile(replace(before, quantiles=before.quantiles.clip(0)), data)
    np.testing.assert_allclose(
        (summing_matrix(data.series.keys) @ after.mean)[5:], after.mean[5:], rtol=1e-14
    )
    assert after.mean.min() >= 0
    assert after.quantiles.min() >= 0
    assert (np.diff(after.quantiles) >= 0).all()
    assert (after.quantiles[2] == 7).all()


@pytest.mark.parametrize(
    ("blank", "rows", "means"), [(slice(27), [0, 1, 2, 3], [9] * 3), (slice(25, 30), [0, 1, 3], [9] * 2)]
)
def test_a_total_that_has_missed_a_launch_or_an_end_does_not_move_the_parts(blank, rows, means):
    values = np.full((3, 30), 9.0)
    values[2, blank] = np.nan
    data = arranged(totalled(["a", "b", "c"], values))
    before = normal_outlook(np.c_[[*means, np.nansum(values[:, 10])]], 1, data.lengths[rows], rows)
    np.testing.assert_allclose(reconcile(before, data).mean.ravel(), [*means, sum(means)], atol=0.1)


def test_each_cutoff_is_reconciled_alone_and_only_with_all_its_parts():
    data = arranged(totalled(["a", "b"]))
    before = normal_outlook([[1], [1], [5], [1], [5]], 1, np.array([20, 20, 20, 25, 25]), [0, 1, 2, 0, 2])
    np.testing.assert_allclose(reconcile(before, data).mean.ravel(), [2, 2, 4, 1, 5])
