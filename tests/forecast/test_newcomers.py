import numpy as np
import pytest

from ssmcast.forecast.effects import Estimate
from ssmcast.forecast.newcomers import NEW_STEPS, borrow_for_newcomers
from tests.forecast.planning_inputs import normal_outlook, panel

WEEK = np.resize([1, 0.9, 0.9, 1, 1.3, 1.6, 0.3], 224)
PAST, NEW = 210, 4


def borrowed(levels, history=NEW, noise=0.05):
    """The first item is new. Its model says 5 throughout, and the others' models know the truth."""
    truth = np.outer(levels, WEEK)
    values = truth[:, :PAST] * np.random.default_rng(0).normal(1, noise, (len(levels), PAST))
    values[0, : PAST - history] = np.nan
    data, mean = panel(values, "D"), np.vstack([np.full(14, 5.0), truth[1:, PAST:]])
    before = normal_outlook(mean, noise * np.abs(mean), data.lengths)
    return before, borrow_for_newcomers(before, data, Estimate(data))


def test_a_new_item_gets_the_panels_week_at_its_own_level():
    before, after = borrowed([5, *np.geomspace(1, 1000, 20)])
    own_share = NEW / NEW_STEPS
    np.testing.assert_allclose(after.forecast[0], 5 * (own_share + (1 - own_share) * WEEK[PAST:]), rtol=0.05)
    np.testing.assert_allclose(after.mean[0], after.forecast[0], rtol=0.03)
    assert (np.diff(after.quantiles) >= 0).all()
    np.testing.assert_array_equal(after.quantiles[1:], before.quantiles[1:])
    assert (before.forecast[0] == 5).all()


def test_the_unit_of_the_other_items_does_not_matter():
    np.testing.assert_allclose(*(borrowed([5, *[size] * 9])[1].quantiles[0] for size in (1e-3, 1e6)))


def test_a_level_from_one_value_has_a_wider_band_than_one_from_eight():
    widths = [np.diff(borrowed([5] * 30, steps, 0.2)[1].quantiles[0, 0, [6, 16]]) for steps in (1, 8)]
    assert widths[0] > 1.15 * widths[1]


@pytest.mark.parametrize(("levels", "history"), [([5] * 9, 60), ([5] * 3, NEW), ([-5] + [5] * 8, NEW)])
def test_nothing_is_borrowed_by_an_old_or_signed_item_or_from_too_few(levels, history):
    before, after = borrowed(levels, history)
    np.testing.assert_array_equal(after.quantiles, before.quantiles)
