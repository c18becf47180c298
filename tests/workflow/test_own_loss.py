import json
from pathlib import Path

import numpy as np
import pytest

from ssmcast.exp.runs.folder import Run

SMALL = "model=S4 model.d_model=8 data.path=t.csv seq_len=8 pred_len=4 train.epochs=2 train.epoch_steps=3"
LOSSES = """
import pathlib
import torch
from utils.shapes import size

pathlib.Path("imported").touch()

def each(forecast, target):
    return size(forecast - target)

class Mean(torch.nn.Module):
    def forward(self, forecast, target):
        return size(forecast - target).mean()

def outer(forecast, target, *, quantiles, batch):
    return size(quantiles[..., 0] - batch.y) + size(quantiles[..., -1] - target)

def by_window(forecast, target):
    return size(forecast - target).mean(dim=1)

def detached(forecast, target):
    return size(forecast.detach() - target)

def lonely(forecast):
    return forecast

class Learned(torch.nn.PReLU):
    pass
"""


@pytest.fixture(autouse=True)
def _checkout(table):
    for folder in ("mine/models", "mine/utils"):
        Path(folder).mkdir(parents=True)
    Path("mine/utils/losses.py").write_text(LOSSES)
    Path("mine/utils/shapes.py").write_text("def size(error):\n    return error.abs()\n")


def own(name):
    return f"{SMALL} model_dir=mine train.loss=utils.losses.{name}"


def score(run):
    return Run(Path(run)).metrics["test"]["mse"]


def test_a_loss_of_ones_own_trains_as_the_same_built_in_one(ssmcast, table):
    ssmcast(f"{SMALL} train.loss=mae out=ours")
    ssmcast(f"{own('Mean')} out=mean")
    assert score("mean") == pytest.approx(score("ours"), rel=1e-5)
    table.iloc[20:200:3] = np.nan
    table.to_csv("t.csv")
    ssmcast(f"{SMALL} train.loss=mae out=blanks")
    ssmcast(f"{own('each')} out=each")
    assert score("each") == pytest.approx(score("blanks"), rel=1e-5)
    assert "CRPS" in ssmcast(f"{own('outer')} train.quantile_head=true")


def test_it_is_part_of_the_code_and_runs_only_when_its_folder_is_named(ssmcast):
    sweep = f"-m {own('each')} seed=1 out=runs"
    ssmcast(sweep)
    (first,) = Path("runs").iterdir()
    assert "0 of the sweep's 1" in ssmcast(sweep)
    Path("mine/utils/shapes.py").write_text("def size(error):\n    return error.square()\n")
    assert "1 of the sweep's 1" in ssmcast(sweep)
    ssmcast(f"{SMALL} seed=1")
    header = ssmcast("results --format markdown").splitlines()[0]
    assert header.count("loss\\_code=") == 4 and " code=" not in header

    Path("imported").unlink()
    assert json.loads(ssmcast(f"evaluate {first} --json"))["test"]["mse"] == pytest.approx(score(first))
    (first / "metrics.json").unlink()
    assert "--model-dir" in ssmcast(f"resume {first}", status=2)
    (first / "checkpoint.safetensors").touch()
    assert "utils/shapes.py" in ssmcast(f"resume {first} --model-dir mine", status=2)
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("eahc", "Did you mean 'each'"),
        ("by_window", "one for each element"),
        ("detached", "without a gradient"),
        ("lonely", "the forecast and the target"),
        ("Learned", "would not be trained"),
        ("outer", "train.quantile_head=true"),
        ("../each", "no name of a loss"),
    ],
)
def test_an_unfit_loss_is_refused(ssmcast, name, cause):
    assert cause in ssmcast(own(name), status=2)
