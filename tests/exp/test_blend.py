import json

import pandas as pd
import pytest

import ssmcast
from ssmcast.cli import main
from ssmcast.config.compose import compose
from ssmcast.exp.experiment import start


@pytest.fixture
def keys(table, tmp_path):
    sizes = ["seq_len=24", "pred_len=12", "train.epochs=2", "train.epoch_steps=3", "device=cpu"]
    return [
        "model=Blend",
        "model.members=[PatchSSM,Naive]",
        *sizes,
        f"data.path={table()}",
        f"runs={tmp_path / 'runs'}",
    ]


def test_a_blend_trains_each_member_as_it_would_alone_and_weighs_them(keys, table):
    run = ssmcast.train(*keys)
    alone = ssmcast.train(*keys[2:], "model=PatchSSM").metrics["test"]
    assert run.metrics["members"]["PatchSSM"]["mse"] == pytest.approx(alone["mse"])
    assert run.metrics["weights"]["PatchSSM"] > 0.9 and run.metrics["test"]["mse"] < 1.2 * alone["mse"]
    assert pd.read_csv(run.path / "history.csv").model.unique().tolist() == ["PatchSSM", "Naive", "Blend"]
    assert ssmcast.evaluate(run.path)["test"] == pytest.approx(run.metrics["test"])
    assert len(ssmcast.Forecaster.load(run.path).predict(table())) == 3 * 12


@pytest.mark.parametrize("epochs", [2, 4, 5])
def test_a_blend_resumes_after_any_epoch(epochs, keys, tmp_path):
    seen = []

    def stop(epoch):
        seen.append(epoch)
        if len(seen) == epochs:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        start(compose([*keys, f"out={tmp_path / 'cut'}"]), stop)
    assert main(["resume", str(tmp_path / "cut")]) == 0
    resumed = json.loads((tmp_path / "cut" / "metrics.json").read_text())
    assert resumed["test"] == ssmcast.train(*keys).metrics["test"]


def test_thinned_scores_are_never_mixed_with_full_ones(keys, tmp_path, capsys):
    full, thinned = (ssmcast.train(*keys[2:], "model=Naive", *extra) for extra in ([], ["eval_windows=20"]))
    assert (full.metrics["test"]["windows"], thinned.metrics["test"]["windows"]) == (69, 20)
    assert thinned.metrics["baselines"]["SeasonalNaive"]["windows"] == 20
    assert main(["results", str(tmp_path / "runs"), "--format", "csv"]) == 0
    assert {line.split(",")[0] for line in capsys.readouterr().out.split("\n")[1:-1]} == {
        "table.csv",
        "table.csv (20 windows)",
    }


def test_a_blend_needs_other_models(keys, refusal):
    assert "model.members" in refusal(*keys, "model.members=[]")
    assert "model.members" in refusal(*keys, "model.members=[Blend]")
    assert "Did you mean 'Linear'" in refusal(*keys, "model.members=[Liner]")
