"""Runs the examples in the pages on TSLib, adding a model, the workflow and production, on small tables."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from ssmcast import build_model
from ssmcast.config.sweep import Launcher
from ssmcast.data_provider.demo import demo_table

DOCS = Path(__file__).parents[2] / "docs"
SMALL = "data.path=newer.csv data.split=[200,30,100] seq_len=8 pred_len=4 train.max_steps=1"
# A file in TSLib's style, to stand in for a checkout.
DLINEAR = """
import torch

class Model(torch.nn.Linear):
    def __init__(self, configs):
        super().__init__(configs.seq_len, configs.pred_len)
        assert configs.moving_avg == 13

    def forward(self, x, *others):
        return super().forward(x.mT).mT
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    """The arguments of each command, whether it starts ssmcast by name or through run.py."""
    lines = "".join(blocks(page, "bash")).replace("\\\n", " ").splitlines()
    return [re.sub(r"^(ssmcast|.*run\.py) ", "", line) for line in lines]


def trains(line):
    return line.startswith(("-", "tune")) or "=" in line.split()[0]


@pytest.fixture(autouse=True)
def table(write_table):
    return write_table("newer.csv", rows=330, columns=demo_table().select_dtypes("number").columns)


def test_adding_a_model(ssmcast):
    (code,), (keys,) = (blocks("adding-a-model.md", language) for language in ("python", "yaml"))
    assert len((code + keys).splitlines()) < 40
    Path("my_models").mkdir()
    Path("my_models/TinyMamba.py").write_text(code)
    Path("my_models/TinyMamba.yaml").write_text(keys)
    for line in commands("adding-a-model.md"):
        assert "TinyMamba" in ssmcast(f"{line} {SMALL} seq_len=30" if trains(line) else line)


def test_coming_from_tslib(ssmcast, monkeypatch):
    Path("Time-Series-Library/models").mkdir(parents=True)
    Path("Time-Series-Library/models/DLinear.py").write_text(DLINEAR)
    for line in commands("tslib.md"):
        if line.startswith("export "):
            monkeypatch.setenv(*line.removeprefix("export ").split("="))
            continue
        if "--is_training 0" in line:
            (setting,) = Path("checkpoints").glob("*MambaSimple*")
            ("Time-Series-Library" / setting).mkdir(parents=True)
            torch.save(
                build_model("MambaSimple", enc_in=7).state_dict(),
                "Time-Series-Library" / setting / "checkpoint.pth",
            )
        assert "test windows" in ssmcast(f"{line} {SMALL}" if trains(line) else line)


def test_a_loss_of_ones_own(ssmcast):
    Path("my_models").mkdir()
    Path("my_models/losses.py").write_text(blocks("experiments.md", "python")[-1])
    (line,) = (line for line in commands("experiments.md") if "losses." in line)
    assert "test windows" in ssmcast(f"{line} {SMALL}")


def test_the_workflow(ssmcast, table):
    Path("papers.csv").write_text(*blocks("workflow.md", "csv"))
    for line in commands("workflow.md"):
        if "hydra/launcher" in line:  # test_sweep.py starts the launchers
            assert Launcher(shlex.split(line), Path()).workers(jobs=4, gpus=0) == 1 + ("n_jobs=2" in line)
        elif line.startswith("profile"):
            assert ssmcast(f"{line} {SMALL}").count("newer.csv") == 2
        elif line.startswith("tune"):
            ssmcast(f"{line} {SMALL} tune.trials=1")
        elif trains(line):
            ssmcast(
                f"{line} {SMALL} seed=1" + " seq_len=96 model=SeasonalNaive embed=timeF" * ("runs/s4" in line)
            )
        else:
            ssmcast(line.replace("ETTh2", "demo").replace("0.1 0.1 0.8", "0.4 0.1 0.5"))
    assert r"\toprule" in Path("table.tex").read_text()
    names = {}
    exec(*blocks("workflow.md", "python"), names)
    # The run that was exported repeats the last day.
    np.testing.assert_allclose(names["forecast"][0], table[-24:-20], rtol=1e-5)


def test_from_a_backtest_to_a_nightly_job(ssmcast):
    shutil.copytree(DOCS.parent / "examples", "examples")
    Path("tonight.csv").write_text(*blocks("production.md", "csv"))
    for line in commands("backtests.md") + commands("production.md"):
        if not line.startswith("python"):
            printed = ssmcast(line + " --model Smoothing" * ("--horizon" in line))
            if "--json" in line:
                assert json.loads(printed)["rows"]["taken"] == 1
                assert pd.read_parquet("next.parquet").ds[0] == pd.Timestamp("2024-02-29")
