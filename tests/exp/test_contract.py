"""What a model may declare and return, and that the engine knows models by nothing else."""

import ast
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import ssmcast
from ssmcast.config.compose import compose
from ssmcast.config.presets import options
from ssmcast.exp.engine.backtest import run_backtest
from ssmcast.exp.engine.task import TEST
from ssmcast.exp.experiment import prepare

ROOT = Path(__file__).parents[2]
QUANTILE_MODEL = """
import torch
from ssmcast.contract import Prediction

class Model(torch.nn.Module):
    def __init__(self, configs):
        super().__init__()
        self.offsets = torch.nn.Parameter(torch.zeros(9))
        self.pulled = torch.nn.Parameter(torch.zeros(()))
        self.steps = configs.pred_len

    def forward(self, x, *others):
        point = x.new_zeros(len(x), self.steps, x.shape[2])
        return Prediction(point, point[..., None] + self.offsets, (self.pulled - 1) ** 2)
"""
RUNNING_MEAN = """
import torch
from ssmcast.contract import Prediction

class Model(torch.nn.Module):
    lookback = 1000
    passes = []

    def __init__(self, configs):
        super().__init__()
        self.steps = configs.pred_len

    def forward(self, *inputs):
        raise AssertionError("windows are not needed")

    def forecast_along(self, series, cutoffs):
        self.passes.append(len(series))
        means = [values[:seen].nanmean() for values, own in zip(series, cutoffs) for seen in own]
        return Prediction(torch.stack(means)[:, None, None].expand(-1, self.steps, 1))
"""


def own(tmp_path, code, path, *keys):
    (tmp_path / "Own.py").write_text(code)
    common = ["model=Own", f"model_dir={tmp_path}", f"data.path={path}", "seq_len=8", "pred_len=4"]
    return prepare(compose([*common, *keys]), torch.device("cpu"))[0]


def test_quantiles_and_an_auxiliary_loss_are_trained_on(table, tmp_path):
    def noise(frame):
        frame.iloc[:, 1:] = np.random.default_rng(1).normal(size=(len(frame), 3))

    keys = [
        "train.loss=pinball",
        "train.lr=0.05",
        "train.epochs=1",
        "train.epoch_steps=200",
        "train.schedule=cosine",
    ]
    model = own(tmp_path, QUANTILE_MODEL, table(2000, noise), *keys).fit().model
    normal = torch.distributions.Normal(0, 1).icdf(torch.arange(1, 10) / 10)
    torch.testing.assert_close(model.offsets.detach(), normal, atol=0.1, rtol=0)
    assert model.pulled.item() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("by_channel", ["true", "false"])
def test_a_causal_model_is_backtested_in_one_pass(by_channel, table, tmp_path):
    def gaps(frame):
        frame.loc[330:333, "b"] = np.nan

    trainer = own(tmp_path, RUNNING_MEAN, table(change=gaps), f"train.by_channel={by_channel}")
    task, network = trainer.task, trainer.network
    rows = run_backtest(network, task.windows(TEST, network), 32)
    means = (
        pd.DataFrame(task.scaler.standardise(task.data.raw, task.data.bounds)).expanding().mean().to_numpy()
    )
    np.testing.assert_allclose(rows.forecast[:, 0], means[rows.seen - 1, rows.target], atol=1e-5)
    assert network.model.passes == [3] and len(rows.seen) == 3 * 77


def test_a_model_file_declares_its_traits_and_nobody_else_may(table, tmp_path, refusal):
    (tmp_path / "Own.yaml").write_text("traits: {exports: false}")
    (tmp_path / "Own.py").write_text(QUANTILE_MODEL)
    keys = ["model=Own", f"model_dir={tmp_path}", f"data.path={table()}", "seq_len=8", "pred_len=4"]
    run = ssmcast.train(*keys, "train.max_steps=1", f"out={tmp_path / 'run'}")
    assert "traits" not in (run.path / "config.yaml").read_text()
    assert "ONNX cannot hold Own" in refusal("export", run.path, "--model-dir", tmp_path)
    assert "Unknown key" in refusal(*keys, "traits.exports=true")
    (tmp_path / "Own.yaml").write_text("traits: {export: false}")
    assert "traits.export" in refusal(*keys)


def test_no_code_outside_a_model_knows_it_by_name():
    """But for TSLib's flags, which mean something else for two of its models, and the weights' addresses."""
    sources = [
        path for folder in ("exp", "data_provider", "ssmcast") for path in (ROOT / folder).rglob("*.py")
    ]
    naming = {
        path.name
        for path in sources
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and node.value in set(options("model")) - {"Blend"}
    }
    assert naming == {"tslib.py", "pretrained.py"}


def test_a_bad_key_is_named_and_a_fault_in_a_model_file_has_its_line(table, small, refusal, tmp_path):
    assert "model.d_state=0" in refusal(*small(table()), "model.d_state=0")
    assert "model.dropout='x'" in refusal(*small(table()), "model.dropout=x")
    (tmp_path / "Own.py").write_text(QUANTILE_MODEL.replace("configs.pred_len", "configs.steps"))
    assert "Own.py, line 10, raised AttributeError" in refusal(
        "model=Own", f"model_dir={tmp_path}", f"runs={tmp_path}"
    )


def test_a_loaded_model_file_is_what_a_later_fit_trains(table, tmp_path):
    (tmp_path / "Own.py").write_text(QUANTILE_MODEL)
    keys = ["model=Own", f"model_dir={tmp_path}", f"data.path={table()}", "seq_len=8", "pred_len=4"]
    run = ssmcast.train(*keys, "train.max_steps=1", f"out={tmp_path / 'run'}")
    assert list(ssmcast.Forecaster.load(run.path, model_dir=tmp_path).fit(table()).metrics["weights"]) == [
        "Own"
    ]


def test_names_are_never_interpolated():
    config = compose(
        ["data.target=${seed}", "data.future=['${a}',b]", "data.read.time=${oc.env:HOME}", "out=${x"]
    )
    assert (config.data.target, config.data.future) == (["${seed}"], ["${a}", "b"])
    assert (config.data.read["time"], config.out) == ("${oc.env:HOME}", "${x")
