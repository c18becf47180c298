"""The commands on tables, each as a new process and as a warm Python call. docs/speed.md has the table."""

import argparse
import compileall
import logging
import re
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import ssmcast

CUTOFFS = 8
NIGHTS = 2  # of rows kept back for `update`: the first warms up, the second is timed
ITEMS = 10  # in each store of a panel


@dataclass(frozen=True)
class Shape:
    name: str
    series: int
    rows: int
    frequency: str
    cycles: tuple[float, ...]
    horizon: int


SMALL = Shape("3 years of days", 1, 1096, "D", (7, 365.25), 28)
LONG = Shape("2 years of hours", 1, 17_520, "h", (24, 168), 48)
PANEL = Shape("100 series of 500 days", 100, 500, "D", (7, 365.25), 14)


def generated(shape: Shape) -> pd.DataFrame:
    """Sales of very different sizes, with cycles, a wandering level, noise and a few spikes."""
    random, steps = np.random.default_rng(shape.rows), np.arange(shape.rows + NIGHTS)
    each, cells = (shape.series, 1), (shape.series, len(steps))
    logs = random.normal(4, 1, each) + lfilter([0.02], [1, -0.99], random.normal(size=cells))
    for cycle in shape.cycles:
        logs += random.uniform(0.1, 0.3, each) * np.sin(2 * np.pi * (steps / cycle + random.random(each)))
    logs += random.normal(0, 0.08, cells) + (random.random(cells) < 0.002)
    times = pd.date_range("2021-03-01", periods=len(steps), freq=shape.frequency)
    table = pd.DataFrame({"time": np.tile(times, shape.series), "sales": np.exp(logs).round(2).ravel()})
    store, item = np.divmod(np.arange(shape.series).repeat(len(steps)), ITEMS)
    ids = {"store": np.char.add("s", store.astype(str)), "item": np.char.add("i", item.astype(str))}
    return table.assign(**ids) if shape.series > 1 else table


class Desk:
    """A folder with one table, in which the rows below are measured in their order."""

    def __init__(self, shape: Shape, folder: Path, device: str, clock: Callable[[], float]) -> None:
        self.shape, self.folder, self.device, self.clock = shape, folder, device, clock
        table = generated(shape)
        nights = table["time"].unique()[-NIGHTS:]
        self.table, self.nights = folder / "table.csv", [folder / f"night-{n}.csv" for n in range(NIGHTS)]
        table[table["time"] < nights[0]].to_csv(self.table, index=False)
        for night, path in zip(nights, self.nights, strict=True):
            table[table["time"] == night].to_csv(path, index=False)

    def forecast(self, **options: Any) -> tuple[float, float]:
        flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
        forecaster = ssmcast.Forecaster(self.shape.horizon, device=self.device, **options)
        cold = self._seconds(self._command("forecast", self.table, *self._fitting(), *flags))
        warm = self._seconds(lambda: forecaster.fit(self.table).save(self._fresh()))
        if not options:
            self.fitted = forecaster
        return cold, warm

    def predict(self) -> tuple[float, float]:
        cold = self._seconds(self._command("predict", self.run, self.table))
        return cold, self._seconds(partial(self.fitted.predict, self.table))

    def update(self) -> tuple[float, float]:
        stream, state = self.fitted.stream(self.table), self._fresh()
        stream.update(self.nights[0])
        stream.save(state)
        cold = self._seconds(self._command("update", self.run, self.nights[1], "--state", state))
        return cold, self._seconds(partial(stream.update, self.nights[1]))

    def backtest(self) -> tuple[float, float]:
        call = partial(ssmcast.backtest, self.table, self.shape.horizon, CUTOFFS, device=self.device)
        cold = self._seconds(self._command("backtest", self.table, *self._fitting(), "--cutoffs", CUTOFFS))
        return cold, self._seconds(lambda: call().save(self._fresh()))

    def report(self) -> tuple[None, float]:
        return None, self._seconds(partial(self.fitted.save, self._fresh()))

    @cached_property
    def fitted(self) -> "ssmcast.Forecaster":
        return ssmcast.Forecaster(self.shape.horizon, device=self.device).fit(self.table)

    @cached_property
    def run(self) -> Path:
        return self.fitted.save(self.folder / "run").path

    def _fitting(self) -> list[object]:
        return ["--horizon", self.shape.horizon, "--out", self._fresh()]

    def _fresh(self) -> Path:
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return self.folder / "out"

    def _command(self, *arguments: object) -> Callable[[], None]:
        return partial(_python, "-m", "ssmcast", *arguments, "--device", self.device)

    def _seconds(self, work: Callable[[], object]) -> float:
        started = self.clock()
        work()
        return self.clock() - started


Row = tuple[str, Callable[[Desk], tuple[float | None, float]], tuple[Shape, ...]]
EVERY = (SMALL, LONG, PANEL)


def rows() -> Iterator[Row]:
    yield "`forecast --effort fast`", partial(Desk.forecast, effort="fast"), EVERY
    yield "`forecast`", Desk.forecast, EVERY
    if find_spec("chronos"):
        yield "`forecast --effort best`", partial(Desk.forecast, effort="best"), (SMALL,)
    yield "`forecast --totals`", partial(Desk.forecast, totals=True), (PANEL,)
    yield "`forecast --model Mamba2`", partial(Desk.forecast, model="Mamba2"), (SMALL,)
    yield "`save`: the report and all tables", Desk.report, EVERY
    yield "`predict`", Desk.predict, EVERY
    yield "`update` with one step", Desk.update, EVERY
    yield f"`backtest --cutoffs {CUTOFFS}`", Desk.backtest, EVERY


def _python(*arguments: object) -> None:
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)


def _processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _cell(cold: float | None, warm: float) -> str:
    return " / ".join("-" if one is None else f"{one:.{1 if one >= 1 else 2}f}" for one in (cold, warm))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", metavar="PATTERN", default="", help="the rows whose names match")
    parser.add_argument(
        "--cpu-time", action="store_true", help="for a machine that is shared with other work"
    )
    args = parser.parse_args()
    clock = _processor_seconds if args.cpu_time else time.perf_counter
    logging.getLogger("ssmcast").setLevel(logging.ERROR)
    for package in (one for one in Path(ssmcast.__path__[0]).iterdir() if one.is_dir()):
        compileall.compile_dir(package, quiet=1)  # as pip does when it installs
    with TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(number)) for number in range(len(EVERY))]
        for folder in folders:
            folder.mkdir()
        desks = [
            Desk(shape, folder, args.device, clock) for shape, folder in zip(EVERY, folders, strict=True)
        ]
        _ = desks[0].run  # imports, downloads and compiles
        print(f"| seconds: command / warm call | {' | '.join(shape.name for shape in EVERY)} |")
        print("|---" * (1 + len(EVERY)) + "|")
        for name, measure, shapes in (row for row in rows() if re.search(args.only, row[0])):
            cells = (_cell(*measure(desk)) if desk.shape in shapes else "" for desk in desks)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    started = clock()
    _python("-c", "import torch, pandas")
    print(f"\nA process that only imports torch and pandas takes {clock() - started:.1f} s.")


if __name__ == "__main__":
    main()
