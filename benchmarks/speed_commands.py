"""Whole commands, as users meet them: start-up, growth with the input, and the time around the model."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

import ssmcast
from benchmarks.speed_sharing import ONE_THREAD, SPINNING, against
from ssmcast.config.compose import compose
from ssmcast.exp import experiment
from ssmcast.exp.engine.network import Network
from ssmcast.exp.engine.optimizer import AdamW

Row = tuple[str, Callable[[Path], str]]
# A child starts with its parent's peak memory, so a small process stands between.
MEASURING_PARENT = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def rows() -> Iterator[Row]:
    """Each row's name, and how to measure it in a scratch folder."""
    yield "a whole `model=MambaSimple data=ETTh1` run", _around_the_model
    yield "`--help`", lambda folder: _beside_importing_torch("--help")
    yield "`predict` on 400 rows", _predict
    for grown in ("rows", "channels", "seq_len"):
        yield f"one pass of PatchSSM, ten times the {grown}", partial(_growth, grown)
    for model in ("MambaSimple", "PatchSSM"):
        yield f"two {model} runs at once", partial(_sharing, model, 2, "one thread each", ONE_THREAD)
        yield f"one {model} run alone", partial(_sharing, model, 1, "spinning threads", SPINNING)


def measure(row: Row) -> str:
    with TemporaryDirectory() as folder:
        return f"| {row[0]} | {row[1](Path(folder))} |"


def _around_the_model(folder: Path) -> str:
    inside = 0.0

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            nonlocal inside
            started = time.perf_counter()
            result = method(*arguments, **options)
            inside += time.perf_counter() - started
            return result

        return call

    with (
        patch.object(Network, "forward", timed(Network.forward)),
        patch.object(torch.Tensor, "backward", timed(torch.Tensor.backward)),
        patch.object(AdamW, "step", timed(AdamW.step)),
    ):
        started = time.perf_counter()
        run = experiment.start(compose(["model=MambaSimple", "data=ETTh1", "device=cpu", f"out={folder}"]))
        seconds = time.perf_counter() - started
    share, mse = 1 - inside / seconds, run.metrics["test"]["mse"]
    return f"{seconds:.1f} s, test MSE {mse:.3f} | outside the model and optimiser: **{share:.1%}**"


def _predict(folder: Path) -> str:
    table = _table(folder, 400, 1)
    run = ssmcast.Forecaster(24, model="PatchSSM").fit(table).save(folder / "run")
    return _beside_importing_torch("predict", run.path, table)


def _beside_importing_torch(*arguments: object) -> str:
    turns = [(_process("run.py", *arguments)[0], _process("-c", "import torch")[0]) for _ in range(5)]
    ours, theirs = np.min(turns, axis=0)
    return f"{ours:.2f} s | `import torch` {theirs:.2f} s, of which this is **{ours / theirs:.2f}x**"


def _growth(grown: str, folder: Path) -> str:
    usual = {"rows": 5000, "channels": 8, "seq_len": 96}
    figures = []
    for size in (usual, usual | {grown: 10 * usual[grown]}):
        table = _table(folder, size["rows"], size["channels"])
        keys = [f"data.path={table}", f"seq_len={size['seq_len']}", f"out={mkdtemp(dir=folder)}"]
        figures.append(
            _process("run.py", "model=PatchSSM", "train.epochs=1", "train.epoch_steps=null", *keys)
        )
    (seconds, memory), (slower, larger) = figures[0], np.divide(figures[1], figures[0])
    return (
        f"{seconds:.1f} s, {memory / 1e6:,.0f} MB | **{slower:.1f}x** the time, **{larger:.1f}x** the memory"
    )


def _sharing(model: str, runs: int, name: str, settings: dict[str, str], folder: Path) -> str:
    return against(_table(folder, 3000, 7), model, runs, name, settings)


def _table(folder: Path, rows: int, channels: int) -> Path:
    cycle = np.sin(2 * np.pi * np.arange(rows) / 24)[:, None]
    values = cycle + np.random.default_rng(0).normal(size=(rows, channels))
    index = pd.date_range("2020", periods=rows, freq="h", name="date")
    pd.DataFrame(values.round(3), index).add_prefix("v").to_csv(folder / "table.csv")
    return folder / "table.csv"


def _process(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak memory, in bytes, of a Python process."""
    command = [sys.executable, "-c", MEASURING_PARENT, sys.executable, *map(str, arguments)]
    seconds, kilobytes = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()
    return float(seconds), 1024 * float(kilobytes)
