import json
from pathlib import Path

import numpy as np
import pytest

from ssmcast.data_provider.demo import demo_table
from ssmcast.exp.runs.folder import Run

SMALL = "seq_len=24 pred_len=4 out=run"


def scores(ssmcast, options=""):
    return json.loads(ssmcast(f"evaluate run --json {options}"))


def test_a_run_scores_as_it_did_and_is_left_unchanged(ssmcast, table):
    ssmcast(f"model=Linear data.path=t.csv {SMALL}")
    before = {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")}
    again, stored = scores(ssmcast), Run(Path("run")).metrics
    assert again == {key: stored[key] for key in ("val", "test", "baselines")}
    table[["OT", "b", "a"]].to_csv("reordered.csv", sep=";", decimal=",")
    assert scores(ssmcast, "--data reordered.csv")["test"] == pytest.approx(stored["test"])
    assert before == {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")}
    table[["a", "b"]].to_csv("narrow.csv")
    assert "'OT'" in ssmcast("evaluate run --data narrow.csv", status=2)


def test_another_table_is_scored_on_the_runs_scale_and_a_benchmark_on_its_own(ssmcast, write_table):
    columns = demo_table().select_dtypes("number").columns
    scale = write_table(columns=columns)[:210].std(ddof=0).to_numpy()
    other = write_table("other.csv", rows=100, columns=columns, seed=1).to_numpy()
    ssmcast(f"model=Naive data.path=t.csv {SMALL}")
    errors = np.stack([other[row : row + 4] - other[row - 1] for row in range(50, 97)]) / scale
    test = scores(ssmcast, "--data other.csv --split 0.4 0.1 0.5")["test"]
    assert (test["windows"], test["mse"]) == (47, pytest.approx(np.mean(errors**2), rel=1e-4))
    ssmcast(f"model=Naive data=demo {SMALL} out=demo")
    assert scores(ssmcast, "--data demo")["test"]["mse"] == pytest.approx(
        Run(Path("demo")).metrics["test"]["mse"]
    )


def test_a_forecast_run_is_scored_only_on_rows_that_it_has_not_seen(ssmcast, table):
    table[:280].to_csv("old.csv")
    ssmcast("forecast old.csv --horizon 1 --model Naive --out run")
    assert "no newer" in ssmcast("evaluate run", status=2)
    test = scores(ssmcast, "--data t.csv")["test"]
    assert test["windows"] == 20
    assert test["mae_units"] == pytest.approx(table.diff()[280:].abs().to_numpy().mean(), rel=1e-4)
