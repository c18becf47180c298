import csv

import numpy as np
import pandas as pd
import pytest

import ssmcast
from ssmcast import Forecaster, InputError, pretrained
from ssmcast.cli import main
from ssmcast.config.presets import options


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def daily(rows=400, end="2024-02-27", **columns):
    weekly = 100 + 10 * np.sin(2 * np.pi * np.arange(rows) / 7) + noise(rows)
    return pd.DataFrame({"day": pd.date_range(end=end, periods=rows), **(columns or {"sales": weekly})})


@pytest.fixture
def forecast(tmp_path, capsys):
    """Runs the command on a frame saved as CSV; returns forecast.csv and what was printed."""

    def run(frame, *arguments):
        frame.to_csv(tmp_path / "in.csv", index=False)
        assert (
            main(["forecast", str(tmp_path / "in.csv"), "--out", str(tmp_path / "run"), *map(str, arguments)])
            == 0
        )
        return pd.read_csv(tmp_path / "run" / "forecast.csv"), capsys.readouterr().out

    return run


def test_the_forecast_goes_on_from_the_last_date_in_the_files_names_and_units(forecast, tmp_path, capsys):
    rows, printed = forecast(daily(), "--horizon", 3)
    assert list(rows.columns) == ["ds", "target", "forecast", "lo_80", "hi_80", "lo_95", "hi_95"]
    assert rows.ds.tolist() == ["2024-02-28", "2024-02-29", "2024-03-01"]
    assert set(rows.target) == {"sales"}
    np.testing.assert_allclose(
        rows.forecast, 100 + 10 * np.sin(2 * np.pi * np.arange(400, 403) / 7), atol=1.5
    )
    assert "daily" in printed and "The forecast" in printed and "80% band covered" in printed

    assert main(["predict", str(tmp_path / "run"), str(tmp_path / "in.csv")]) == 0
    assert capsys.readouterr().out == (tmp_path / "run" / "forecast.csv").read_text()
    backtest = pd.read_csv(tmp_path / "run" / "backtest.csv", parse_dates=["cutoff", "ds"])
    assert backtest.cutoff.nunique() == 5 and set((backtest.ds - backtest.cutoff).dt.days) == {1, 2, 3}
    np.testing.assert_allclose(backtest.actual, daily().sales[-15:])
    np.testing.assert_allclose(backtest.SeasonalNaive, daily().sales[-22:-7], atol=1e-3)


@pytest.mark.parametrize("features", ["S", "MS", "M"])
def test_columns_are_found_by_name_and_keep_their_units(features, small, tmp_path):
    frame = daily(small=1 + 0.1 * noise(400), big=1e6 + 1e3 * noise(400, 1), cold=-50 + noise(400, 2))
    frame.to_csv(tmp_path / "in.csv", index=False)
    run = ssmcast.train(*small(tmp_path / "in.csv"), f"features={features}", "data.target=big")
    forecaster = Forecaster.load(run.path)
    rows = forecaster.predict(frame)
    np.testing.assert_allclose(rows.forecast[rows.target == "big"], np.full(12, 1e6), rtol=0.01)
    pd.testing.assert_frame_equal(forecaster.predict(frame[["cold", "big", "day", "small"]]), rows)
    with pytest.raises(InputError, match="'big'"):
        forecaster.predict(frame.drop(columns="big"))
    with pytest.raises(InputError, match="at least 24"):
        forecaster.predict(frame[:20])


@pytest.mark.parametrize("model", ["auto", *options("model")])
def test_sixty_monthly_rows_just_run(model, published):
    if model in ("FlowState", "Blend", "Chronos2"):
        published(pretrained.CHRONOS2 if model == "Chronos2" else pretrained.FLOWSTATE)
    frame = pd.DataFrame({"month": pd.date_range("2019-01", periods=60, freq="MS"), "y": 50 + noise(60)})
    rows = Forecaster(6, model=model).fit(frame).predict()
    assert rows.ds.tolist() == list(pd.date_range("2024-01", periods=6, freq="MS"))
    assert rows.forecast.between(45, 55).all() and (rows.lo_80 < rows.hi_80).all()


@pytest.mark.parametrize(("length", "horizon"), [(12, 1), (12, 12), (25, 12), (40, 30)])
def test_a_few_dozen_rows_are_enough(length, horizon):
    rows = Forecaster(horizon).fit(daily(length, y=50 + noise(length))).predict()
    assert len(rows) == horizon and rows.forecast.between(40, 60).all() and np.isfinite(rows.hi_95).all()


def test_too_few_rows_are_refused():
    with pytest.raises(InputError, match="has 8 rows"):
        Forecaster(3).fit(daily(8))


@pytest.mark.parametrize("freq", ["s", "10min", "30min", "B", "W", "MS", "ME", "QS", "YS"])
def test_any_usual_frequency_is_found_and_continued(freq):
    stamps = pd.date_range("1950-01-02", periods=83, freq=freq)
    rows = Forecaster(3, model="Linear").fit(pd.DataFrame({"t": stamps[:80], "y": noise(80)})).predict()
    assert rows.ds.tolist() == list(stamps[80:])


def test_a_mistyped_target_gets_a_suggestion(tmp_path, refusal):
    daily(Umsatz=noise(400), Region="Nord").rename(columns={"day": "Zeit"}).to_csv(
        tmp_path / "u.csv", sep=";", index=False
    )
    assert "'Umsatz'" in refusal("forecast", tmp_path / "u.csv", "--horizon", 3, "--target", "umsaz")
    assert "text" in refusal("forecast", tmp_path / "u.csv", "--horizon", 3, "--target", "Region")
    assert "horizon" in refusal("forecast", tmp_path / "u.csv", "--horizon", 0)


def test_a_file_without_dates_runs_on_row_numbers(forecast):
    rows, printed = forecast(daily(80)[["sales"]], "--horizon", 2, "--model", "Linear")
    assert "row numbers" in printed and rows.ds.diff()[1] == 1 and rows.ds[0] in (80, 81)


def test_rows_after_a_cutoff_never_change_its_forecast():
    frame = daily()
    frame.loc[385:388, "sales"] = np.nan  # a gap across a cutoff
    changed = frame.assign(sales=frame.sales.where(frame.index < 388, -5 * frame.sales))
    usual, other = (Forecaster(6).fit(rows).backtest.drop(columns="actual") for rows in (frame, changed))
    early = usual.cutoff <= frame.day[387]
    pd.testing.assert_frame_equal(usual[early], other[early])
    assert early.any() and not usual[~early].equals(other[~early])


def test_a_messy_hourly_log_is_mended_and_reported(forecast):
    stamps = pd.date_range("2023-03-10", periods=600, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"time": stamps, "load": 20 + noise(600)})
    frame.loc[[100, 590, 598], "load"] = -9999
    rows, printed = forecast(
        pd.concat([frame.drop(300), frame[50:51]]).sort_values("time")[::-1], "--horizon", 4
    )
    assert rows.forecast.between(18, 22).all()
    assert pd.Timestamp(rows.ds[0]) == stamps[-1] + pd.Timedelta("1h")
    for finding in ("-9999", "newest first", "UTC"):
        assert finding in printed


def test_each_shop_goes_on_from_its_own_last_date_and_a_short_one_is_named(forecast):
    shops = {"A": (10, 300, "2024-01-31"), "B": (10_000, 200, "2024-02-15"), "C": (500, 5, "2024-02-10")}
    parts = [
        daily(rows, end, y=level * (1 + 0.02 * noise(rows))).assign(shop=name)
        for name, (level, rows, end) in shops.items()
    ]
    rows, printed = forecast(pd.concat(parts), "--horizon", 7)
    assert rows.columns[0] == "unique_id"
    for name, (level, _, end) in shops.items():
        own = rows[rows.unique_id == name]
        assert pd.to_datetime(own.ds).tolist() == list(pd.date_range(end, periods=8)[1:])
        np.testing.assert_allclose(own.forecast, level, rtol=0.05)
    assert any("Too short" in line and line.endswith(": C.") for line in printed.splitlines())


@pytest.mark.parametrize("shop", ["new", "A"])
def test_a_new_or_rescaled_series_is_forecast_on_its_own_scale(shop, caplog):
    fitted = Forecaster(7).fit(pd.concat([daily().assign(shop=name) for name in "AB"]))
    caplog.clear()
    rows = fitted.predict(daily().assign(shop=shop, sales=lambda frame: 1000 * frame.sales))
    np.testing.assert_allclose(rows.forecast, 1000 * fitted.predict().forecast[:7], rtol=0.02)
    assert caplog.messages == [f"New to the run, or on another scale than in training: {shop}."]


@pytest.mark.parametrize("spelling", [(1, 0), ("flyer", "regular"), (1, np.nan)])
def test_a_promotion_lifts_the_days_that_it_falls_on(spelling, forecast):
    promo = np.append(np.random.default_rng(0).random(405) < 0.3, [False, False])
    frame = daily(407, y=10 + 50.0 * promo, promo=np.where(promo, *spelling))
    frame.loc[400:, "y"] = np.nan
    rows, _ = forecast(frame, "--horizon", 7, "--future", "promo")
    assert promo[400:].any() and set(rows.target) == {"y"}
    np.testing.assert_allclose(rows.forecast, 10 + 50 * promo[400:], atol=3)


def test_known_ahead_columns_must_be_given_and_a_model_that_ignores_them_says_so(forecast):
    frame = daily(407, y=noise(407), promo=noise(407, 1))
    frame.loc[400:, "y"] = np.nan
    arguments = ("--horizon", 7, "--future", "promo", "--model", "Linear", "--effort", "fast")
    assert "cannot use" in forecast(frame, *arguments)[1]
    with pytest.raises(InputError, match="7 of the 9 steps"):
        Forecaster(9, future="promo", model="PatchSSM").fit(frame).predict()


def test_empty_and_dead_columns_are_skipped_and_named(forecast):
    dead = np.where(np.arange(400) < 100, noise(400), np.nan)
    rows, printed = forecast(
        daily(live=noise(400), dead=dead, empty=np.nan), "--horizon", 2, "--model", "Naive"
    )
    assert set(rows.target) == {"live"} and "'dead', 'empty'" in printed


def test_bands_cover_later_data_and_never_cross():
    frame = pd.DataFrame({"t": pd.date_range("2022", periods=4400, freq="h")})
    frame["y"] = np.sin(2 * np.pi * np.arange(4400) / 24) + 0.3 * noise(4400)
    fitted = Forecaster(24).fit(frame[:2960])
    rows = pd.concat(
        [fitted.predict(frame[end - 900 : end]) for end in range(2960, 4400, 24)], ignore_index=True
    )
    assert 0.75 <= frame.y[2960:].reset_index(drop=True).between(rows.lo_80, rows.hi_80).mean() <= 0.85
    assert 0.75 <= fitted.metrics["test"]["coverage_80"] <= 0.85
    assert (np.diff(rows[["lo_95", "lo_80", "forecast", "hi_80", "hi_95"]]) > 0).all()


def test_a_constant_stays():
    assert Forecaster(5).fit(daily(y=5.0)).predict().forecast.tolist() == pytest.approx([5] * 5, abs=1e-3)


@pytest.mark.parametrize("spike", [50, 320, 398])
def test_zeros_and_a_spike_give_a_finite_forecast_that_is_not_negative(spike):
    values = Forecaster(5).fit(daily(y=1000.0 * (np.arange(400) == spike))).predict().iloc[:, 2:].to_numpy()
    assert np.isfinite(values).all() and (values >= 0).all()


def test_a_small_signal_on_a_huge_level_survives():
    wave = np.sin(2 * np.pi * np.arange(407) / 7)
    np.testing.assert_allclose(
        Forecaster(7).fit(daily(y=1e9 + wave[:400])).predict().forecast - 1e9, wave[400:], atol=0.05
    )


@pytest.mark.parametrize(("shift", "power"), [(-1e3, 0), (-1e6, -4), (0, 9)])
def test_forecasts_shift_and_scale_with_the_data(shift, power):
    frame, scale = daily(120, y=noise(120).cumsum() - 100), 10.0**power
    usual, moved = (
        Forecaster(4).fit(rows).predict().iloc[:, 2:]
        for rows in (frame, frame.assign(y=shift + scale * frame.y))
    )
    np.testing.assert_allclose((moved - shift) / scale, usual, atol=0.05)


def test_names_stay_text_in_a_spreadsheet(forecast, tmp_path):
    parts = [daily(60, **{"=1+1 ü": noise(60)}).assign(unique_id=name) for name in ("@SUM(A1)", "-7", "+cmd")]
    forecast(pd.concat(parts), "--horizon", 1, "--model", "Naive")
    for name in ("forecast.csv", "backtest.csv"):
        with (tmp_path / "run" / name).open(encoding="utf-8-sig") as file:
            names = {(row["unique_id"], row["target"]) for row in csv.DictReader(file)}
        assert names == {(one, "'=1+1 ü") for one in ("'@SUM(A1)", "-7", "'+cmd")}


def test_predict_replaces_an_earlier_forecast_but_no_other_file(forecast, tmp_path, refusal):
    forecast(daily(), "--horizon", 3, "--model", "Linear")
    command = ["predict", str(tmp_path / "run"), str(tmp_path / "in.csv"), "--out"]
    assert main([*command, str(tmp_path / "next.csv")]) == main([*command, str(tmp_path / "next.csv")]) == 0
    assert "no earlier forecast" in refusal(*command, tmp_path / "in.csv")
    assert "belongs to the run" in refusal(*command, tmp_path / "run" / "forecast.csv")
    other = Forecaster(3, model="Naive").fit(daily()).save(tmp_path / "other")
    assert "belongs to the run" in refusal(*command, other.path / "forecast.csv")


def test_a_long_outage_does_not_stop_the_backtest():
    frame = daily(200)
    frame.loc[135:175, "sales"] = np.nan
    assert Forecaster(7).fit(frame).predict().forecast.between(85, 115).all()


def test_a_jump_in_the_last_row_widens_the_bands():
    rows = Forecaster(7).fit(daily(150, y=np.append(100 + 3 * noise(149), 1000))).predict()
    assert (rows.lo_80 < 100).all() and (rows.hi_80 > 400).all()


def test_intermittent_demand_is_forecast_by_its_mean():
    random = np.random.default_rng(0)
    sold = (random.random(400) < 0.2) * random.integers(1, 6, 400)
    assert Forecaster(14).fit(daily(y=sold)).predict().forecast.mean() == pytest.approx(0.6, rel=0.4)


def test_a_line_goes_on_beyond_the_backtests_reach():
    fitted = Forecaster(12).fit(daily(12, y=10.0 + np.arange(12)))
    assert fitted.predict().forecast.iloc[-1] == pytest.approx(33, abs=4)
    assert "reached only 3 of the 12 steps" in fitted.fitted.findings[-1]


def test_a_discontinued_series_is_named_and_does_not_stop_the_others(forecast):
    planned = daily(107, y=np.append(noise(100), [np.nan] * 7), price=noise(107, 1)).assign(shop="open")
    closed = daily(60, "2023-12-01", y=noise(60), price=noise(60, 1)).assign(shop="closed")
    rows, printed = forecast(
        pd.concat([planned, closed]), "--horizon", 7, "--future", "price", "--model", "PatchSSM"
    )
    assert set(rows.unique_id) == {"open"} and "not filled for the horizon: closed." in printed


def test_a_forgotten_future_option_is_pointed_out(forecast):
    frame = daily(107, y=np.append(noise(100), [np.nan] * 7), price=noise(107, 1))
    assert "--future" in forecast(frame, "--horizon", 7, "--model", "Naive")[1]


def test_many_short_series_pool_their_rows_and_a_constant_one_stays():
    parts = [daily(8, y=(50 + noise(8, seed)) * seed).assign(shop=f"s{seed}") for seed in range(30)]
    rows = Forecaster(2).fit(pd.concat(parts)).predict().set_index("unique_id").forecast
    assert rows["s0"].tolist() == [0, 0] and rows["s10"].between(450, 550).all()


def test_a_pandas_series_is_a_table():
    assert len(Forecaster(3, model="Naive").fit(daily().set_index("day").sales).predict()) == 3


@pytest.mark.parametrize(("model", "horizon"), [("auto", 90), ("Smoothing", 180)])
def test_two_years_are_enough_for_a_yearly_cycle(model, horizon):
    year = 100 + 40 * np.sin(2 * np.pi * np.arange(730 + horizon) / 365)
    rows = Forecaster(horizon, model=model).fit(daily(730, y=year[:730] + 4 * noise(730))).predict()
    assert np.abs(rows.forecast - year[730:]).mean() < 5


def test_a_loaded_run_keeps_its_settings_and_checks_its_categories(tmp_path):
    sale = np.arange(107) % 5 == 0
    frame = daily(
        107, y=np.append(10.0 + 20 * sale[:100], [np.nan] * 7), day_type=np.where(sale, "sale", "usual")
    )
    fitted = Forecaster(7, future="day_type", model="PatchSSM", seed=3).fit(frame)
    loaded = Forecaster.load(fitted.save(tmp_path).path)
    assert loaded.metrics == fitted.metrics
    pd.testing.assert_frame_equal(
        loaded.predict(frame.assign(day_type=frame.day_type.str.upper())), fitted.predict()
    )
    with pytest.raises(InputError, match="knows it as sale, usual"):
        loaded.predict(frame.assign(day_type=sale * 1))
    pd.testing.assert_frame_equal(loaded.fit(frame).predict(), fitted.predict())
