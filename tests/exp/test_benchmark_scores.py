"""Scores that others have published for the public data sets. Each test skips without its file."""

import numpy as np
import pytest

import ssmcast
from ssmcast.exp.engine.naive2 import naive2


def test_baselines_and_ridge_on_etth1(benchmark_file, tmp_path):
    benchmark_file("ETT-small/ETTh1.csv")
    metrics = ssmcast.train("model=Linear", "data=ETTh1", f"out={tmp_path}").metrics
    scores = [metrics["test"], metrics["baselines"]["SeasonalNaive"], metrics["baselines"]["Naive"]]
    assert [score["mse"] for score in scores] == pytest.approx([0.384, 0.512, 1.294], abs=1e-3)
    assert metrics["test"]["windows"] == 2785


def test_seasonal_naive_reads_before_the_window_on_weather(benchmark_file, tmp_path):
    benchmark_file("weather/weather.csv")
    metrics = ssmcast.train("model=SeasonalNaive", "data=Weather", f"out={tmp_path}").metrics
    assert metrics["test"]["mse"] == pytest.approx(0.317, abs=1e-3)


@pytest.mark.parametrize(("name", "official"), [("Hourly", [18.383, 2.395]), ("Weekly", [9.161, 2.777])])
def test_naive2_reproduces_m4(name, official, benchmark_file, tmp_path):
    benchmark_file(f"m4/{name}-train.csv")
    scores = ssmcast.train("model=Naive", f"data=m4_{name.lower()}", f"out={tmp_path}").metrics["baselines"]
    assert [round(scores["Naive2"][key], 3) for key in ("smape", "mase")] == official


def test_naive2_continues_a_pure_season_and_repeats_anything_else():
    season = np.array([1.0, 2.0, 4.0, 3.0])
    np.testing.assert_allclose(naive2(np.tile(season, 10)[:-1], 4, 5), [3, 1, 2, 4, 3])
    np.testing.assert_allclose(naive2(np.tile(season, 2), 4, 2), [3, 3])
