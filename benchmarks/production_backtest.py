"""`ssmcast.backtest` beside statsforecast's `cross_validation`, on generated daily sales and one thread.

python -m benchmarks.production_backtest --peers-python PEERS_VENV/bin/python
"""

import logging
import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

import ssmcast
from benchmarks import retail

HORIZON, DAYS, VOLUME = 14, 730, 40  # at this volume, few items are slow movers, which need no model
PEER = """
import sys, time
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoETS

file, horizon, cutoffs, refit = sys.argv[1], *map(int, sys.argv[2:])
table, started = pd.read_parquet(file), time.process_time()
models = StatsForecast([AutoETS(7)], "D")
rows = models.cross_validation(horizon, table, cutoffs, horizon, level=[80, 95], refit=bool(refit))
print(time.process_time() - started)
rows.rename(columns={"AutoETS": "forecast"}).to_parquet(file + ".out")
"""


def ours(table: pd.DataFrame, cutoffs: int, **options: object) -> tuple[float, pd.DataFrame]:
    started = time.process_time()
    rows = ssmcast.backtest(table, HORIZON, cutoffs, **options).forecasts
    return time.process_time() - started, rows


def by_hand(table: pd.DataFrame, cutoffs: int) -> tuple[float, pd.DataFrame]:
    """The loop that one would write with `fit` and `predict`."""
    started, ends = time.process_time(), np.unique(table["ds"])[-1 - HORIZON :: -HORIZON][:cutoffs][::-1]
    forecaster = ssmcast.Forecaster(HORIZON).fit(table[table["ds"] <= ends[0]])
    rows = pd.concat(forecaster.predict(table[table["ds"] <= end]) for end in ends)
    return time.process_time() - started, rows


def theirs(table: pd.DataFrame, cutoffs: int, refit: bool, python: str) -> tuple[float, pd.DataFrame]:
    with TemporaryDirectory() as folder:
        table.to_parquet(file := Path(folder) / "sales.parquet")
        command = [python, "-c", PEER, *map(str, (file, HORIZON, cutoffs, int(refit)))]
        seconds = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"})
        return float(seconds), pd.read_parquet(f"{file}.out")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=30)
    parser.add_argument("--cutoffs", type=int, default=8)
    parser.add_argument("--peers-python", default=sys.executable)
    args = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    table = retail.panel(range(args.series), VOLUME, slice(-DAYS, None)).astype({"y": float})
    ours(table[table["unique_id"] == "item_0"], 1)  # imports, weights and kernels
    methods = {
        "`ssmcast.backtest` (pretrained)": lambda: ours(table, args.cutoffs),
        "`fit`, then `predict` at each cutoff": lambda: by_hand(table, args.cutoffs),
        '`ssmcast.backtest`, `effort="fast"`': lambda: ours(table, args.cutoffs, effort="fast"),
        "AutoETS, `refit=False`": lambda: theirs(table, args.cutoffs, False, args.peers_python),
        "AutoETS, refitted, its default": lambda: theirs(table, args.cutoffs, True, args.peers_python),
    }
    truth = table.assign(rule=table.groupby("unique_id")["y"].shift(HORIZON))
    print("| | CPU seconds | MAE / that of the value a horizon before |\n|---|---|---|")
    for name, method in methods.items():
        seconds, rows = method()
        rows = rows[["unique_id", "ds", "forecast"]].merge(truth)
        errors = (
            rows[["forecast", "rule"]].sub(rows["y"], axis="index").abs().groupby(rows["unique_id"]).mean()
        )
        ratio = np.exp(np.log(errors["forecast"] / errors["rule"]).mean())
        print(f"| {name} | {seconds:.1f} | {ratio:.3f} |", flush=True)


if __name__ == "__main__":
    main()
