import io
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ssmcast.exp.significance import diebold_mariano


def overlapping(random, windows, horizon):
    """Each window's mean of a noise that its steps share with its neighbours'."""
    sums = random.normal(size=windows + horizon).cumsum()
    return (sums[horizon:] - sums[:-horizon]) / horizon


@pytest.mark.parametrize(("windows", "horizon"), [(414, 1), (170, 24), (2785, 96), (2161, 720)])
def test_equal_models_differ_one_time_in_twenty(windows, horizon):
    random = np.random.default_rng(0)
    p = np.array([diebold_mariano(overlapping(random, windows, horizon), horizon) for _ in range(2000)])
    assert 0.035 < np.mean(p < 0.05) < 0.07


@pytest.mark.parametrize(
    ("windows", "horizon", "p"),
    [(414, 1, 0.57768085848), (170, 24, 0.12259028010), (2785, 96, 0.30673200483)],
)
def test_it_agrees_with_forecomp(windows, horizon, p):
    """The figures are of R's ForeComp::dm.test.ewc.fb, with its default B and with B of 3 and 14."""
    steps = np.arange(windows)
    differences = np.sin(steps**2 / 997) + np.cos(steps / 90) / 4 + 0.05
    assert diebold_mariano(differences, horizon) == pytest.approx(p, rel=1e-9)


def test_the_edges():
    assert diebold_mariano(np.zeros(100), 4) == 1
    assert diebold_mariano(np.ones(100), 4) < 1e-9
    assert math.isnan(diebold_mariano(np.ones(100), 51))


def p_values(ssmcast, options=""):
    table = pd.read_csv(io.StringIO(ssmcast(f"results --against Naive --format csv {options}")), dtype=str)
    return table.set_index(["horizon", "model", "metric"])["p_value"].astype(float)


def test_results_test_the_very_errors_that_were_scored(ssmcast, table, capsys):
    ssmcast("-m model=Naive,SeasonalNaive data.path=t.csv seq_len=8 pred_len=4 horizons=[2] seed=1,2")
    values = table.to_numpy() / table[:210].std(ddof=0).to_numpy()
    for horizon in (2, 4):
        differences = [
            np.mean((ahead - values[row - 24 : row - 24 + horizon]) ** 2 - (ahead - values[row - 1]) ** 2)
            for row in range(240, 301 - horizon)
            for ahead in [values[row : row + horizon]]
        ]
        p = diebold_mariano(np.array(differences), horizon)
        assert p_values(ssmcast)[str(horizon), "SeasonalNaive", "mse"] == pytest.approx(p, rel=1e-3)
    for kind in ("terminal", "markdown", "latex"):
        text = ssmcast(f"results --against Naive --format {kind}")
        assert "Diebold-Mariano test against Naive" in text and ("p=0." in text or "p<0.001" in text)
    assert p_values(ssmcast, "--split val").count() == 2
    assert "Did you mean 'Naive'" in ssmcast("results --against Niave", status=2)

    (errors,) = Path("runs").glob("Seasonal*seed1*/errors.safetensors")
    errors.unlink()
    assert not p_values(ssmcast).count()
    ssmcast(f"evaluate {errors.parent} --store")
    assert p_values(ssmcast).count() == 4
