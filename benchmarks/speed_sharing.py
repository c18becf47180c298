"""Training runs that share the machine, and what sleeping threads cost a run that has it alone."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

import pandas as pd

ONE_THREAD = {"OMP_NUM_THREADS": "1"}
SPINNING = {"GOMP_SPINCOUNT": "300000"}  # what GNU OpenMP does when it is told nothing
TURNS = 3


def against(table: Path, model: str, runs: int, name: str, settings: dict[str, str]) -> str:
    """The best epoch under the defaults beside the best under other settings. They take turns."""
    turns = [[_epoch(table, model, runs, chosen) for chosen in ({}, settings)] for _ in range(TURNS)]
    ours, theirs = map(min, zip(*turns, strict=True))
    return f"{ours:.2f} s | {name} {theirs:.2f} s, of which this is **{ours / theirs:.2f}x**"


def _epoch(table: Path, model: str, runs: int, settings: dict[str, str]) -> float:
    """The seconds of the slowest of several runs at once, without their start-up."""
    unset = {
        name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_", "MKL_"))
    }
    keys = [f"model={model}", f"data.path={table}", "train.epochs=1", "train.epoch_steps=150", "device=cpu"]
    folders = [Path(mkdtemp(dir=table.parent)) for _ in range(runs)]
    commands = [[sys.executable, "run.py", *keys, f"out={folder}"] for folder in folders]
    children = [subprocess.Popen(line, env=unset | settings, stdout=subprocess.DEVNULL) for line in commands]
    if {child.wait() for child in children} != {0}:
        raise SystemExit(f"{model} did not train.")
    return max(pd.read_csv(folder / "history.csv").seconds.iloc[-1] for folder in folders)
