import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from ssmcast import build_model
from ssmcast.exp.runs.fitted import Fitted
from ssmcast.exp.runs.folder import Run

SMALL = "data.path=t.csv seq_len=24 pred_len=4 train.epochs=1 train.epoch_steps=2"
SHARED = """
import torch

class Model(torch.nn.Linear):
    def __init__(self, configs):
        super().__init__(configs.seq_len, configs.pred_len)

    def forward(self, x, *others):
        return super().forward(x.mT).mT
"""


@pytest.fixture(autouse=True)
def other(table, write_table):
    """Five other columns, in steps of two hours."""
    return write_table("other.csv", rows=200, columns=list("vwxyz"), freq="2h", seed=1)


def scores(ssmcast, options):
    return json.loads(ssmcast(f"evaluate run --json {options}"))


def test_other_columns_get_their_own_scale_split_and_season(ssmcast, other):
    Path("Shared.py").write_text(SHARED)
    ssmcast(f"model=Shared model_dir=. {SMALL} data.split=[200,40,60] out=run")
    model = build_model("Shared", enc_in=5, seq_len=24, pred_len=4, model_dir=".")
    model.load_state_dict(Fitted.load(Run.open("run", ".")).network.model.state_dict())
    scaled = torch.tensor(((other - other[:140].mean()) / other[:140].std(ddof=0)).to_numpy()).float()
    x, y = torch.stack([scaled[row - 24 : row + 4] for row in range(160, 197)]).split([24, 4], dim=1)
    found = scores(ssmcast, "--data other.csv --model-dir .")
    assert found["test"]["mse"] == pytest.approx((model(x) - y).square().mean().item(), rel=1e-4)
    seasonal = (x[:, -12:-8] - y).square().mean().item()
    assert found["baselines"]["SeasonalNaive"]["mse"] == pytest.approx(seasonal, rel=1e-4)


@pytest.mark.parametrize("model", ["PatchSSM", "S4", "Smoothing", "Blend model.members=[Linear,Smoothing]"])
def test_a_channel_is_forecast_alike_wherever_it_stands(ssmcast, other, model):
    ssmcast(f"model={model} {SMALL} out=run")
    other[other.columns[::-1]].to_csv("reversed.csv")
    one, reverse = (
        scores(ssmcast, f"--data {file}")["test"]["mse"] for file in ("other.csv", "reversed.csv")
    )
    assert one == pytest.approx(reverse, rel=1e-5)


def test_a_model_that_mixes_channels_is_refused_even_for_as_many(ssmcast, write_table):
    ssmcast(f"model=MambaSimple model.d_model=8 {SMALL} out=run")
    write_table("three.csv", columns=list("xyz"))
    for data in ("three.csv", "other.csv", "demo"):
        assert "MambaSimple has weights for each" in ssmcast(f"evaluate run --data {data}", status=2)
    write_table("later.csv", seed=1)
    assert scores(ssmcast, "--data later.csv --zero-shot")["test"]["windows"] == 57


def test_numbered_columns_are_not_taken_for_the_runs(ssmcast):
    for sensors in (2, 5):
        np.savez(f"{sensors}.npz", data=np.random.default_rng(0).random((300, sensors)))
    ssmcast(f"model=Naive data=PEMS04 {SMALL} data.path=2.npz out=run")
    ssmcast(f"model=Naive data=PEMS04 {SMALL} data.path=5.npz out=five")
    assert scores(ssmcast, "--data 5.npz")["baselines"] == Run(Path("five")).metrics["baselines"]
    assert scores(ssmcast, "--data 2.npz")["test"] == Run(Path("run")).metrics["test"]


def test_stored_scores_get_rows_of_their_own(ssmcast, write_table):
    ssmcast(f"model=Linear {SMALL} out=run")
    ssmcast(f"model=Linear {SMALL} data.path=other.csv out=trained")
    ssmcast(f"model=Naive {SMALL} out=naive")
    ssmcast("evaluate naive --data other.csv --store")
    for _ in range(2):
        zero_shot = scores(ssmcast, "--data other.csv --store")["test"]["mse"]
    table = pd.read_csv(io.StringIO(ssmcast("results . --format csv --against Naive")))
    cells = table.query("metric == 'mse' and model == 'Linear'").set_index("data")
    assert cells["mean"].to_dict() == {
        "other.csv": pytest.approx(Run(Path("trained")).metrics["test"]["mse"]),
        "t.csv": pytest.approx(Run(Path("run")).metrics["test"]["mse"]),
        "t.csv to other.csv (zero-shot)": pytest.approx(zero_shot),
    }
    assert set(cells["seeds"]) == {1} and cells["p_value"].count() == 2

    write_table("later.csv", seed=1)
    assert "add --zero-shot" in ssmcast("evaluate run --data later.csv --store", status=2)
    assert "trained on this data" in ssmcast("evaluate run --data t.csv --zero-shot --store", status=2)
    assert "another split" in ssmcast("evaluate run --split 0.4 0.2 0.4 --store", status=2)
    assert "run's task" in ssmcast("evaluate run --data m4_hourly", status=2)
