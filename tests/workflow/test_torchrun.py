"""Two real processes over gloo, on the loopback interface."""

import json
import os
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from ssmcast.config.compose import compose
from ssmcast.exp.engine import backtest, inference
from ssmcast.exp.engine.evaluation import evaluate
from ssmcast.exp.experiment import prepare
from ssmcast.exp.runs.folder import Run

ROOT = Path(__file__).parents[2]
# Runs several commands in one pair of processes, which take seconds to start.
DRIVER = """
import sys
from ssmcast.cli import main

for line in sys.argv[1:]:
    if status := main(line.split()):
        sys.exit(status)
"""
MODEL = """
import os
import torch
from ssmcast import InputError

class Model(torch.nn.Module):
    def __init__(self, configs):
        super().__init__()
        self.norm, self.fails = torch.nn.BatchNorm1d(configs.enc_in), configs.activation == "fails"

    def forward(self, x, *others):
        if self.fails and os.environ["RANK"] == "1":
            raise InputError("Only the second process has this fault.")
        return self.norm(x.mT).mT
"""
# 101 test windows, and a last batch of one sample.
DATA = "data.path=t.csv data.split=[140,40,104] seq_len=8 pred_len=4"
DATA += " train.epochs=2 train.batch_size=16 device=cpu"
MAMBA = f"{DATA} model.d_model=8 model.dropout=0 train.lr=0.01"
M4_FLAGS = "--task_name short_term_forecast --data m4 --seasonal_patterns Weekly --root_path . --model Naive"


@pytest.fixture(scope="module")
def torchrun(tmp_path_factory, write_table):
    folder = tmp_path_factory.mktemp("torchrun")
    table = write_table(folder / "t.csv")
    table.mask(np.random.default_rng(0).random(table.shape) < 0.1).to_csv(folder / "t.csv")
    (folder / "driver.py").write_text(DRIVER)
    (folder / "Norm.py").write_text(MODEL)
    series = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (3, 60)), ["W1", "W2", "W3"])
    series.iloc[:, :47].to_csv(folder / "Weekly-train.csv")
    series.iloc[:, 47:].to_csv(folder / "Weekly-test.csv")
    own_model = f"{DATA} model=Norm model_dir=."
    lines = [MAMBA, M4_FLAGS, f"{own_model} out=norm", f"{own_model} model.activation=fails out=failed"]
    launch = "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    result = subprocess.run(
        [
            sys.executable,
            *launch.split(),
            "--local-addr",
            "127.0.0.1",
            "--log-dir",
            "logs",
            "--redirects",
            "2",
            "driver.py",
            *lines,
        ],
        cwd=folder,
        env=os.environ
        | {"PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    return folder, result


def test_two_processes_give_one_run_folder_and_the_scores_of_one(torchrun, ssmcast, monkeypatch):
    folder, result = torchrun
    monkeypatch.chdir(folder)
    (two,) = map(Run, Path("runs").iterdir())
    assert result.stdout.count("MambaSimple on t.csv") == 1
    ssmcast(f"{MAMBA} out=one")
    one = Run(Path("one"))
    assert two.metrics["test"]["windows"] == 101
    assert two.metrics["test"]["mse"] == pytest.approx(one.metrics["test"]["mse"], rel=1e-4)
    losses = [pd.read_csv(run.path / "history.csv")["train_loss"].tolist() for run in (one, two)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    assert json.loads(ssmcast(f"evaluate {two.path} --json"))["test"] == pytest.approx(
        two.metrics["test"], rel=1e-6
    )


def test_the_scores_are_those_of_the_stored_running_statistics(torchrun, ssmcast, monkeypatch):
    monkeypatch.chdir(torchrun[0])
    again = json.loads(ssmcast("evaluate norm --model-dir . --json"))
    assert again["test"] == pytest.approx(Run(Path("norm")).metrics["test"], rel=1e-6)


def test_tslibs_flags_leave_their_files_once(torchrun):
    folder, result = torchrun
    assert result.stdout.count("smape:") == len(list(folder.glob("checkpoints/*/*"))) == 1
    assert pd.read_csv(folder / "m4_results/Naive/Weekly_forecast.csv").shape == (3, 13)


def test_an_error_in_one_process_ends_both_with_one_message(torchrun):
    folder, result = torchrun
    errors = "".join(log.read_text() for log in folder.glob("logs/**/stderr.log"))
    assert result.returncode != 0
    assert errors.count("Only the second process") == 1 and "Traceback" not in errors


def forecasts_held(test_rows):
    """The most batches of forecasts that are alive at once, and the values that are kept to the end."""
    trainer, _ = prepare(
        compose(f"model=Naive {DATA} data.split=[140,40,{test_rows}]".split()), torch.device("cpu")
    )
    made, alive = [], []

    def watched(batch):
        forecast = trainer.network(batch)
        made.append(weakref.ref(forecast.point))
        alive.append(sum(earlier() is not None for earlier in made))
        return forecast

    result = evaluate(watched, trainer.task)
    assert result.metrics["test"]["windows"] == test_rows - 3
    return max(alive), result.test.forecast.numel()


def test_ten_times_the_windows_keep_no_more_forecasts_in_memory(write_table, monkeypatch):
    monkeypatch.setattr(backtest, "KEPT_VALUES", 1000)  # both splits exceed it, as large ones do the real one
    monkeypatch.setattr(inference, "CHUNK_VALUES", 1000)
    write_table(rows=1200)
    assert forecasts_held(104) == forecasts_held(1013)
