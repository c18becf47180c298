"""`ssmcast.backtest` beside statsforecast's `cross_validation`, on two generated panels and one thread.

python -m benchmarks.production_backtest --peers-python PEERS_VENV/bin/python
"""

import logging
import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

import ssmcast
from benchmarks import production_horizon, retail

CUTOFFS = 8
VOLUME = 40  # of the daily sales: few items are then slow movers, which need no model
PEER = """
import sys, time
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoETS

file, freq, season, horizon, cutoffs, refit = *sys.argv[1:3], *map(int, sys.argv[3:])
table, started = pd.read_parquet(file), time.process_time()
models = StatsForecast([AutoETS(season)], freq)
rows = models.cross_validation(horizon, table, cutoffs, horizon, level=[80, 95], refit=bool(refit))
print(time.process_time() - started)
rows.rename(columns={"AutoETS": "forecast"}).to_parquet(file + ".out")
"""
Timed = tuple[float, pd.DataFrame]


@dataclass(frozen=True)
class Case:
    table: pd.DataFrame
    freq: str
    season: int
    horizon: int


def cases() -> dict[str, Case]:
    sales = retail.panel(range(20), VOLUME, slice(-730, None)).astype({"y": float})
    loads = pd.concat(production_horizon.load(seed)[:1500].assign(unique_id=str(seed)) for seed in range(4))
    loads = loads.rename(columns={"time": "ds", "load": "y"})[["unique_id", "ds", "y"]]
    return {"daily": Case(sales, "D", 7, 14), "hourly": Case(loads.reset_index(drop=True), "h", 24, 24)}


def ours(case: Case, effort: str = "normal") -> Timed:
    started = time.process_time()
    rows = ssmcast.backtest(case.table, case.horizon, CUTOFFS, effort=effort).forecasts
    return time.process_time() - started, rows


def by_hand(case: Case) -> Timed:
    """The loop that one would write with `fit` and `predict`."""
    table, horizon = case.table, case.horizon
    started, ends = time.process_time(), np.unique(table["ds"])[-1 - horizon :: -horizon][:CUTOFFS][::-1]
    forecaster = ssmcast.Forecaster(horizon).fit(table[table["ds"] <= ends[0]])
    rows = pd.concat(forecaster.predict(table[table["ds"] <= end]) for end in ends)
    return time.process_time() - started, rows


def theirs(case: Case, python: str, refit: bool) -> Timed:
    with TemporaryDirectory() as folder:
        case.table.to_parquet(file := Path(folder) / "table.parquet")
        arguments = map(str, (file, case.freq, case.season, case.horizon, CUTOFFS, int(refit)))
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        seconds = subprocess.check_output([python, "-c", PEER, *arguments], env=environment)
        return float(seconds), pd.read_parquet(f"{file}.out")


def relative_error(case: Case, rows: pd.DataFrame) -> float:
    """The MAE over that of the value a horizon before, as a geometric mean over the series."""
    truth = case.table.assign(rule=case.table.groupby("unique_id")["y"].shift(case.horizon))
    rows = rows[["unique_id", "ds", "forecast"]].merge(truth)
    errors = rows[["forecast", "rule"]].sub(rows["y"], axis="index").abs().groupby(rows["unique_id"]).mean()
    return float(np.exp(np.log(errors["forecast"] / errors["rule"]).mean()))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--peers-python", default=sys.executable)
    python, panels = parser.parse_args().peers_python, cases()
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    ssmcast.backtest(panels["daily"].table[:730], 14, 1)  # imports, weights and kernels
    methods = {
        "`backtest` (pretrained)": ours,
        "`fit`, then `predict` at each cutoff (pretrained)": by_hand,
        "`backtest` at `--effort fast`": partial(ours, effort="fast"),
        "AutoETS, refitted, as by default": partial(theirs, python=python, refit=True),
        "AutoETS, fitted once": partial(theirs, python=python, refit=False),
    }
    print(f"| CPU seconds / relative MAE | {' | '.join(panels)} |\n|---|---|---|")
    for name, method in methods.items():
        results = ((case, *method(case)) for case in panels.values())
        cells = (f"{seconds:.1f} / {relative_error(case, rows):.3f}" for case, seconds, rows in results)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
