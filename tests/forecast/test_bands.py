"""The bands of a forecast, on generated tables of the kinds that used to get wrong ones."""

import numpy as np
import pandas as pd
import pytest

from ssmcast import Forecaster, InputError, pretrained

BANDS = ["lo_95", "lo_80", "forecast", "hi_80", "hi_95"]


def dated(freq="D", **columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame({"ds": pd.date_range("2020-01-01", periods=rows, freq=freq), **columns})


@pytest.mark.parametrize(
    ("seed", "rows", "freq", "dead"), [(0, 60, "MS", 0), (1, 150, "D", 7), (2, 40, "W", 0)]
)
@pytest.mark.parametrize("shape", ["columns", "panel"])
def test_constant_series_change_neither_the_others_bands_nor_the_coverage(seed, rows, freq, dead, shape):
    live = dated(freq, y=50 + 8 * np.random.default_rng(seed).normal(size=rows))
    if shape == "columns":
        table = live.assign(**{f"dead{number}": float(dead) for number in range(4)})
    else:
        table = pd.concat(
            [live.assign(id="live"), *(live.assign(id=f"x{n}", y=float(dead)) for n in range(4))]
        )
    alone, beside = (Forecaster(3).fit(one) for one in (live, table))
    rows = beside.predict()
    is_live = rows.get("unique_id", rows.target).isin(["y", "live"])
    np.testing.assert_allclose(rows[is_live][BANDS], alone.predict()[BANDS], atol=3)
    np.testing.assert_allclose(rows[~is_live][BANDS], dead, atol=1e-3)
    assert beside.metrics["test"]["coverage_80"] == pytest.approx(
        alone.metrics["test"]["coverage_80"], abs=0.1
    )


def test_one_series_scale_does_not_change_anothers_band():
    first, second = np.random.default_rng(0).normal(size=(2, 120))
    usual, inflated = (Forecaster(4).fit(dated(a=first, b=second * factor)).predict() for factor in (1, 1e6))
    np.testing.assert_allclose(
        inflated[inflated.target == "a"][BANDS], usual[usual.target == "a"][BANDS], atol=0.02
    )


@pytest.mark.parametrize("model", ["auto", "Smoothing"])
def test_bands_are_wide_at_the_peak_and_narrow_at_night(model):
    size = np.tile(np.where(np.arange(24) < 8, 1.0, 10.0), 60)
    table = dated("h", y=100 + 5 * size + size * np.random.default_rng(0).normal(size=len(size)))
    rows = Forecaster(24, model=model).fit(table).predict()
    width = (rows.hi_80 - rows.lo_80).to_numpy()
    assert 1.5 < width[1:7].mean() < 6 and 20 < width[10:].mean() < 34  # truly 2.6 and 26


def test_bands_are_skewed_where_errors_are_and_the_mean_lies_above_the_median():
    table = dated(y=100 + 10 * np.random.default_rng(0).exponential(size=1500))
    median, mean = (Forecaster(2, model="Linear", aim=aim).fit(table).predict() for aim in ("median", "mean"))
    assert ((median.hi_95 - median.forecast) > 1.8 * (median.forecast - median.lo_95)).all()
    assert (mean.forecast > median.forecast).all()


def test_any_level_comes_without_fitting_again_and_changes_no_other():
    fitted = Forecaster(5, aim="mean").fit(dated(y=np.random.default_rng(0).normal(size=100).cumsum()))
    usual, more = fitted.predict(), fitted.predict(level=[99, 50, 80])
    assert list(more.columns[3:]) == ["lo_50", "hi_50", "lo_80", "hi_80", "lo_99", "hi_99"]
    pd.testing.assert_frame_equal(more[["forecast", "lo_80", "hi_80"]], usual[["forecast", "lo_80", "hi_80"]])
    assert (np.diff(more[["lo_99", "lo_80", "lo_50", "hi_50", "hi_80", "hi_99"]]) > 0).all()
    with pytest.raises(InputError, match="level"):
        fitted.predict(level=100)


@pytest.mark.parametrize("rows", [36, 60])
def test_a_share_stays_within_its_bounds_or_within_a_hundred_percent(rows):
    share = (
        97 / (1 + np.exp(np.linspace(4, -2.5, rows))) + np.random.default_rng(rows).normal(0, 0.5, rows) + 2
    )
    table = dated("MS", y=share.round(1))
    assert Forecaster(12).fit(table).predict().hi_95.max() > 100
    for fitted in (
        Forecaster(12, bounds=(0, 100)).fit(table),
        Forecaster(12).fit(table.assign(y=table.y.map("{}%".format))),
    ):
        assert fitted.predict()[BANDS].to_numpy().max() == 100
        assert fitted.sample(50).value.max() <= 100


@pytest.mark.parametrize("spike", [-3, -8, -20])
def test_an_outlier_is_not_replayed_in_the_bands(spike):
    values = 100 + 5 * np.random.default_rng(0).normal(size=48)
    values[spike] = 5000
    rows = Forecaster(12).fit(dated("MS", y=values)).predict()
    assert rows.forecast.between(90, 110).all() and rows.hi_95.max() < 140


def test_a_glitch_in_the_last_row_does_not_multiply_the_mean():
    values = np.append(100 + 3 * np.random.default_rng(0).normal(size=149), 1000)
    assert Forecaster(7, aim="mean").fit(dated(y=values)).predict().forecast.between(95, 105).all()


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"bounds": (5, 1)}, "lower one first"),
        ({"bounds": (1,)}, "bounds"),
        ({"ignore": ("2020-03", "2020-06")}, "ignore=[("),
        ({"aim": "mode"}, "aim"),
        ({"effort": "most"}, "effort"),
    ],
)
def test_a_bad_option_is_named_at_once(options, advice):
    with pytest.raises(InputError) as refusal:
        Forecaster(3, **options)
    assert advice in str(refusal.value)


@pytest.mark.parametrize("effort", ["normal", "fast"])
def test_the_mean_of_skewed_values_is_not_carried_too_far(effort):
    values = np.random.default_rng(1).lognormal(3, 1, (6, 300))
    table = pd.concat(dated(y=row).assign(id=f"s{number}") for number, row in enumerate(values))
    rows = Forecaster(14, aim="mean", effort=effort).fit(table).predict()
    assert rows.forecast.mean() == pytest.approx(values.mean(), rel=0.12)


def test_a_price_that_seldom_steps_gets_tails_in_proportion(published):
    published(pretrained.FLOWSTATE)
    steps = np.repeat([9.99, 10.49, 8.99, 11.99], [70, 60, 45, 10])
    rows = Forecaster(14).fit(dated(y=steps)).predict()
    assert (rows.hi_95 - rows.lo_95 < 2.6 * (rows.hi_80 - rows.lo_80)).all()


def test_options_that_contradict_the_history_are_pointed_out():
    table = dated(y=50 + np.random.default_rng(0).normal(size=60))
    findings = " ".join(Forecaster(3, model="Naive", bounds=(0, 1), ignore="1999..1999").fit(table).findings)
    assert "1999..1999, touches no row" in findings and "outside the bounds (60 of 'y')" in findings
