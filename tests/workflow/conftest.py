import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from ssmcast import train
from ssmcast.cli import main


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SSMCAST_MODEL_DIR", raising=False)


@pytest.fixture
def ssmcast(capsys):
    """Runs a command line in this process. Returns stdout, or stderr if the status is not 0."""

    def run(line, status=0):
        capsys.readouterr()
        got = main(shlex.split(line))
        printed = capsys.readouterr()
        assert got == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.fixture(scope="session")
def write_table():
    """Writes noisy cycles on different scales, by default hourly."""

    def write(path="t.csv", rows=300, columns=("a", "b", "OT"), freq="h", seed=0):
        steps, scales = np.arange(rows)[:, None], 10.0 ** np.arange(len(columns))
        noise = np.random.default_rng(seed).normal(size=(rows, len(columns)))
        values = (5 + np.sin(steps * np.pi / 12 + scales) + 0.2 * noise) * scales
        table = pd.DataFrame(
            values, pd.date_range("2023-12-25", periods=rows, freq=freq, name="date"), columns
        )
        table.to_csv(path)
        return table

    return write


@pytest.fixture
def table(write_table):
    """t.csv in the working directory."""
    return write_table()


@pytest.fixture(scope="session")
def template(tmp_path_factory, write_table):
    folder = tmp_path_factory.mktemp("template")
    write_table(folder / "t.csv")
    return train(
        "model=Naive", f"data.path={folder / 't.csv'}", "seq_len=8", "pred_len=4", f"out={folder / 'run'}"
    ).path


@pytest.fixture
def add_run(template):
    """A real run's folder under runs/, with other settings and a chosen score."""

    def add(model, pred_len, seed, mse, lr=1e-4, data="T", source=(), **keys):
        folder = Path(shutil.copytree(template, f"runs/deep/{len(list(Path().glob('runs/deep/*')))}"))
        config, metrics = yaml.safe_load((folder / "config.yaml").read_text()), {"mse": mse, "mae": mse / 2}
        config |= {"model": {"name": model}, "pred_len": pred_len, "seed": seed} | keys
        config["train"]["lr"], config["data"]["name"] = lr, data
        config["data"].update(source)
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        shorter = {str(steps): {"mse": mse / 4, "mae": mse / 8} for steps in config["horizons"]}
        scores = {"test": metrics, "val": {"mse": 9, "mae": 9}, "horizons": shorter}
        (folder / "metrics.json").write_text(json.dumps(scores))
        return folder

    return add
