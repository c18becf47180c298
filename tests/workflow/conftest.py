import shlex

import numpy as np
import pandas as pd
import pytest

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
