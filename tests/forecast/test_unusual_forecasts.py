"""Odd history through the whole forecaster. A table holds a column for each case, so one fit serves all."""

import numpy as np
import pandas as pd
import pytest

from ssmcast import Forecaster

# Rows, season, horizon, and the rows after which a new level is believed.
SIZES = {"D": (300, 7, 14, 10), "MS": (72, 12, 12, 5), "h": (500, 24, 24, 40)}


class Cases:
    def __init__(self, freq):
        rows, self.season, horizon, lasted = SIZES[freq]
        rng, time = np.random.default_rng(self.season), np.arange(rows + horizon)
        mean = 10 ** rng.uniform(1, 5) * (1 + 0.2 * np.sin(2 * np.pi * time / self.season))
        events = {
            "outlier": (np.s_[-2], 50),
            "older outlier": (np.s_[-5], 50),
            "last value": (np.s_[-1], 10),
            "in doubt": (np.s_[-1], 1.8),
            "up": (np.s_[-lasted:], 1.6),
            "down": (np.s_[-lasted:], 0.5),
            "stockout": (np.s_[-lasted // 2 :], 0),
            "gone": (np.s_[-rows // 3 :], 0),
            "lockdown": (np.s_[-7:-3], [0.6, 0.2, 0.4, 0.7]),
            "launch": (np.s_[: -4 * self.season], 0),
        }
        self.usual, self.table = mean[rows:], {"ds": pd.date_range("2015-01-01", periods=rows, freq=freq)}
        for name, (where, factor) in events.items():
            self.table[name] = mean[:rows] * rng.normal(1, 0.03, rows)
            self.table[name][where] *= factor
        self.forecaster = Forecaster(horizon).fit(pd.DataFrame(self.table))
        self.forecast = self.forecaster.predict()

    def __getitem__(self, name):
        """The forecast and its bands, over the usual values."""
        return self.forecast[self.forecast.target == name].select_dtypes("number").div(self.usual, axis=0)


@pytest.fixture(scope="module", params=SIZES)
def cases(request):
    return Cases(request.param)


@pytest.mark.parametrize("name", ["outlier", "older outlier", "lockdown"])
def test_what_has_passed_is_replayed_in_neither_forecast_nor_band(cases, name):
    assert cases[name].forecast.between(0.88, 1.12).all()
    assert cases[name].lo_80.min() > 0.75 and cases[name].hi_80.max() < 1.25


@pytest.mark.parametrize(("name", "factor"), [("last value", 10), ("in doubt", 1.8)])
def test_the_band_holds_both_a_glitch_and_a_shift(cases, name, factor):
    rows = cases[name]
    assert rows.forecast.mean() == pytest.approx(1, abs=0.06)
    assert rows.lo_80.mean() < 1 and rows.hi_80.mean() > 0.85 * factor


@pytest.mark.parametrize(("name", "level"), [("up", 1.6), ("down", 0.5), ("launch", 1)])
def test_a_new_level_is_kept(cases, name, level):
    rows = cases[name]
    assert rows.forecast.mean() == pytest.approx(level, rel=0.07)
    assert ((rows.lo_80 < level) & (level < rows.hi_80)).mean() > 0.6


def test_a_stockout_may_end_or_last_but_a_long_one_lasts(cases):
    rows = cases["stockout"]
    assert rows.forecast.mean() == pytest.approx(1, abs=0.06)
    assert rows.lo_80.max() < 0.05 and rows.hi_95.mean() > 1
    assert cases["gone"].hi_80.max() < 0.05


def test_each_event_is_listed_and_the_latest_are_named(cases, tmp_path):
    cases.forecaster.save(tmp_path / "run")
    listed = pd.read_csv(tmp_path / "run" / "unusual.csv")
    assert listed.groupby("target").kind.agg(lambda kinds: "+".join(set(kinds))).to_dict() == {
        **dict.fromkeys(["outlier", "older outlier", "last value", "in doubt"], "outlier"),
        **{"up": "shift", "down": "shift", "stockout": "outage", "gone": "outage", "lockdown": "shock"},
    }
    (row,) = listed[listed.target == "outlier"].itertuples()
    assert pd.Timestamp(row.ds) == cases.table["ds"][-2]
    assert row.actual == pytest.approx(cases.table["outlier"][-2])
    assert row.expected == pytest.approx(row.actual / 50, rel=0.15)
    findings = " ".join(cases.forecaster.findings)
    assert "Outlier: 'last value'" in findings and "Shift: 'up'" in findings and "'launch'" in findings


def test_an_ignored_period_has_no_say_and_the_forecast_still_starts_after_the_last_row():
    table = pd.DataFrame({"ds": pd.date_range("2016-01-01", periods=60, freq="MS")})
    table["y"] = np.random.default_rng(0).normal(100, 4, 60)
    first, second = (
        Forecaster(6, ignore=[("2020-03", "2020-12")]).fit(
            table.assign(y=table.y.where(table.ds < "2020-03", y))
        )
        for y in (80, 0)
    )
    pd.testing.assert_frame_equal(first.predict(), second.predict())
    assert first.predict().ds[0] == pd.Timestamp("2021-01-01")
    assert first.predict().forecast.between(90, 110).all()


def test_nothing_is_said_of_a_slow_mover_that_its_forecast_does_not_bear_out():
    sales = np.random.default_rng(0).poisson(1.2, 200) * (np.arange(200) < 160)
    forecaster = Forecaster(7).fit(pd.DataFrame({"ds": pd.date_range("2020", periods=200), "y": sales}))
    assert not [finding for finding in forecaster.findings if finding.startswith("Outage")]
