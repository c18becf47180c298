"""The verdict, the terminal's summary and `Forecaster.plot`. test_report_page.py has the page."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ssmcast import Forecaster, InputError
from ssmcast.cli import main
from ssmcast.data_provider.frequency import ROWS
from ssmcast.data_provider.frequency_names import parse_frequency
from ssmcast.forecast.report.amounts import amount, span
from ssmcast.forecast.report.page import render_report
from ssmcast.forecast.report.results import Results
from ssmcast.forecast.report.terminal import summary
from ssmcast.forecast.report.verdict import verdict

MARKUP = "<a href='x'>$y$</a> %{x}"


def weekly(days, size=100, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.03, days)
    return size * (1 + 0.2 * np.sin(2 * np.pi * np.arange(days) / 7) + noise)


def dated(**columns):
    return pd.DataFrame(columns).assign(day=lambda table: pd.date_range("2024-01-01", periods=len(table)))


@pytest.fixture(scope="module")
def single():
    return Forecaster(7, model="Smoothing").fit(dated(sales=[f"${value:.2f}" for value in weekly(300)]))


@pytest.fixture(scope="module")
def panel():
    names = [MARKUP, *(f"shop {number}" for number in range(1, 30))]
    shops = [
        dated(y=weekly(120, 10 * (seed + 1), seed)).assign(unique_id=name) for seed, name in enumerate(names)
    ]
    return Forecaster(7, model="Smoothing").fit(pd.concat(shops))


def results_with(forecaster, plain=2.0, **test):
    results = Results.of(forecaster.fitted)
    usual = {"relative_mae": 0.7, "coverage_80": 0.8, "coverage_95": 0.95}
    naive = results.metrics["baselines"]["Naive"] | {"relative_mae": plain}
    changed = {
        "test": results.metrics["test"] | usual | test,
        "baselines": results.metrics["baselines"] | {"Naive": naive},
    }
    return replace(results, metrics=results.metrics | changed)


@pytest.mark.parametrize(
    ("scores", "tone", "headline", "reason"),
    [
        ({}, "good", "beat a simple rule, and its bands held", "30% smaller than that of a rule that simply"),
        ({"relative_mae": 0.99}, "doubt", "did no better than", "repeats the last 7 days"),
        ({"relative_mae": 1.2}, "bad", "did worse than a simple rule, but", "20% larger"),
        ({"plain": 0.2}, "bad", "did worse than", "3.50 times that of repeating the last value"),
        ({"coverage_80": 0.5}, "bad", "but its bands were too narrow", "80% band covered 50%"),
        ({"coverage_95": 0.89}, "doubt", "too narrow", "95% band 89%"),
        ({"coverage_80": 0.97}, "good", "its bands held", "wider than needed"),
    ],
)
def test_the_verdict_says_how_the_forecast_and_its_bands_did(single, scores, tone, headline, reason):
    first, *reasons = verdict(results_with(single, **scores))
    assert first.tone == tone and headline in first.text
    assert reason in " ".join(one.text for one in reasons)


def test_any_error_loses_to_a_rule_that_made_none(single):
    results = results_with(single, relative_mae=1.0)
    results.metrics["baselines"]["SeasonalNaive"] = {"relative_mae": 1.0, "mae": 0.0, "mse": 0.0}
    assert "did worse" in verdict(results)[0].text and "<td>∞</td>" in render_report(results)


def test_the_error_is_given_in_the_files_unit_beside_the_rules(single):
    own, rule = single.metrics["test"]["mae_units"], single.metrics["baselines"]["SeasonalNaive"]["mae_units"]
    assert f"off by ${own:.2f} on average (the rule by ${rule:.2f})" in "".join(summary(results_with(single)))


def test_errors_in_different_units_are_told_apart_and_never_averaged():
    table = dated(
        revenue=[f"${value:,.0f}" for value in weekly(150, 3.4e9)],
        margin=[f"{value:.1f}%" for value in weekly(150, 30, 1)],
    )
    text = "\n".join(summary(Results.of(Forecaster(3, model="Smoothing").fit(table).fitted)))
    assert "For 'revenue' it was off by $" in text and "00,000 on average" in text
    assert "points on average" in text and "own units" not in text


def test_large_series_that_lose_are_not_hidden_by_small_ones_that_win(panel):
    results = results_with(panel)
    scores = results.tested.scores.assign(coverage_80=0.8)
    scores["relative_mae"] = np.where(scores["size"].rank(ascending=False) <= 3, 1.5, 0.6)
    headline, *reasons = verdict(replace(results, tested=replace(results.tested, scores=scores)))
    assert headline.tone == "doubt" and "weak for most large series" in headline.text
    assert "lost to that rule in 3 of the 30 series" in reasons[0].text


def test_slow_movers_are_not_judged_by_an_error_that_favours_zero():
    random = np.random.default_rng(0)
    parts = [dated(y=random.poisson(0.1, 60)).assign(unique_id=f"part {number}") for number in range(40)]
    headline, first, total, *_ = verdict(
        Results.of(Forecaster(3, model="Smoothing").fit(pd.concat(parts)).fitted)
    )
    assert "beat a simple rule" in headline.text and "root mean square" in first.text
    assert "lost" not in first.text and "slow mover in 40 series" in total.text


def test_the_terminal_leads_with_the_verdict_and_predict_needs_no_plotly(tmp_path, capsys):
    table, run = tmp_path / "short.csv", tmp_path / "run"
    dated(sales=weekly(40)).to_csv(table, index=False)
    assert main(["forecast", str(table), "--horizon", "30", "--model", "Smoothing", "--out", str(run)]) == 0
    headline, *lines = capsys.readouterr().out.split("\n\n")[1].splitlines()
    page = (run / "report.html").read_text(encoding="utf-8")
    assert "The test was limited" in headline and f"<h2>{headline}</h2>" in page
    assert any("The rest are untested" in line for line in lines) and page.count("The rest are untested") == 1

    code = (
        f"import sys, ssmcast.cli as cli; cli.main({['predict', str(run), str(table)]}); print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.startswith("ds,target,forecast") and not {"plotly", "jinja2"} & set(printed.split())


def test_plot_draws_the_forecast_after_its_history(single):
    figure, rows = single.plot(), single.predict()
    lines = {line.name: line for line in figure.data}
    assert lines["Forecast"].y == tuple(rows["forecast"]) and lines["80&#37; low"].y == tuple(rows["lo_80"])
    assert lines["Forecast"].x == tuple(rows["ds"].astype(str))
    assert lines["Actual"].y[-1] == round(weekly(300)[-1], 2)
    assert lines["Backtest"].y[-1] == single.backtest["forecast"].iloc[-1]
    assert figure.layout.shapes[0].x0 == lines["Actual"].x[-1] == lines["Backtest"].x[-1]


def test_plot_takes_the_largest_series_or_a_named_one_whose_name_stays_text(panel):
    assert panel.plot().layout.title.text == "shop 29"
    assert not set("<$%") & set(panel.plot(series=MARKUP).layout.title.text)
    with pytest.raises(InputError, match="Did you mean 'shop 29'"):
        panel.plot(series="shop29")


def test_plot_refuses_what_the_table_does_not_have(single):
    with pytest.raises(InputError, match="no ids"):
        single.plot(series="sales")
    with pytest.raises(InputError, match="Unknown target"):
        single.plot(target="costs")


def test_a_loaded_run_plots_a_table_with_the_effects_of_its_drivers(tmp_path):
    promo = np.random.default_rng(1).random(203) < 0.2
    promo[-2] = True
    table = dated(y=np.append(weekly(200) + 50 * promo[:200], [np.nan] * 3), promo=promo.astype(int))
    Forecaster(3, model="Smoothing", target="y", future="promo").fit(table).save(tmp_path)
    loaded = Forecaster.load(tmp_path)
    bars = {line.name: line.y for line in loaded.plot(table, effects=True).data if line.type == "bar"}
    assert bars["promo"] == tuple(loaded.explain(table)["promo"]) and bars["promo"][1] > 30
    assert "Backtest" not in [line.name for line in loaded.plot(table).data]


@pytest.mark.parametrize(
    "times",
    [
        {"step": np.arange(60)},
        {"time": pd.date_range("2024-03-28 14:00", periods=60, freq="h", tz="Europe/London")},
        {"time": pd.date_range("2024-01-01", periods=60, freq="100ms")},
        {"time": pd.date_range("1960-01-01", periods=60, freq="YS")},
    ],
)
@pytest.mark.parametrize("value", [0.0, 1e-12])
def test_any_axis_and_a_single_step_can_be_plotted(times, value):
    table = pd.DataFrame(times | {"y": value * weekly(60)})
    forecaster = Forecaster(1, model="Smoothing", effort="fast", time=next(iter(times))).fit(table)
    lines = {line.name: line for line in forecaster.plot().data}
    drawn = [*lines["Actual"].x, *lines["Forecast"].x]
    assert drawn == sorted(set(drawn)) and lines["Actual"].y == tuple(table["y"][-len(drawn) + 1 :])
    assert "markers" in lines["Forecast"].mode and "markers" in lines["95&#37; high"].mode
    assert verdict(Results.of(forecaster.fitted))[0].text.startswith("The forecast")


def test_amounts_and_spans_read_as_people_write_them():
    amounts = [(3_412_345_678, "$"), (0.99997, ""), (0.01234, "kWh"), (12.0, "%"), (0, "EUR"), (2.5e40, "")]
    assert [amount(*one) for one in amounts] == [
        "$3,410,000,000",
        "1.00",
        "0.0123 kWh",
        "12.0%",
        "0 EUR",
        "2.5e+40",
    ]
    spans = [(96, "15min"), (3, "15min"), (1, "D"), (14, "D"), (52, "W"), (4, "QS"), (5, "B")]
    texts = ["24 hours", "45 minutes", "1 day", "14 days", "52 weeks", "4 quarters", "5 steps"]
    assert [span(steps, parse_frequency(name)) for steps, name in spans] == texts and span(
        2, ROWS
    ) == "2 steps"
