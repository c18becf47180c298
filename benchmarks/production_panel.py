"""A panel of M5's size: time and memory, accuracy beside two peers and beside a small panel, and Dask.

    python -m benchmarks.production_panel FOLDER [size peers company dask] --peers-python VENV/bin/python

FOLDER gets the generated sales and each result, so that a second call goes on. The peers' environment needs
statsforecast, mlforecast, lightgbm and pyarrow.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ssmcast
from benchmarks import retail
from benchmarks.production_panel_peers import LEVELS

TENTH, SMALL, WATCHED = retail.SERIES // 10, 300, 200


def measured(name: str, command: list[Any], args: Namespace) -> dict[str, float]:
    """The whole process, with its start."""
    if not (file := args.folder / f"{name}.json").exists():
        shutil.rmtree(args.folder / name, ignore_errors=True)
        started, process = time.perf_counter(), subprocess.Popen(list(map(str, command)), stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{name} failed.")
        seconds = {"seconds": time.perf_counter() - started, "CPU seconds": usage.ru_utime + usage.ru_stime}
        file.write_text(json.dumps(seconds | {"GB": usage.ru_maxrss / 1e6}))
    return dict(json.loads(file.read_text()))


def sales(series: int, args: Namespace) -> Path:
    folder = args.folder / f"sales-{series}"
    return folder if folder.exists() else retail.write(folder, series, args.volume)


def ours(series: int, args: Namespace, *flags: str, name: str = "ssmcast") -> dict[str, float]:
    command = [sys.executable, "-c", "import ssmcast.cli; raise SystemExit(ssmcast.cli.main())", "forecast"]
    out = args.folder / f"{name}-{series}"
    return measured(
        out.name, [*command, sales(series, args), "--horizon", retail.HORIZON, "--out", out, *flags], args
    )


def our_pinball(series: int, scored: int, args: Namespace) -> float:
    """Of the first `scored` series, from the run that was fitted to so many `series`."""
    ours(series, args)
    forecaster = ssmcast.Forecaster.load(args.folder / f"ssmcast-{series}")
    return pinball(forecaster.predict(retail.panel(range(scored), args.volume), level=LEVELS), scored, args)


def pinball(forecast: pd.DataFrame, series: int, args: Namespace) -> float:
    """Twice the mean loss over the deciles, in units sold. A quantile below zero counts as zero."""
    actual = retail.panel(range(series), args.volume, slice(retail.DAYS, None))
    rows = actual.merge(forecast.astype({"ds": actual["ds"].dtype}), on=["unique_id", "ds"], validate="1:1")
    assert len(rows) == len(actual)
    # A slow mover's forecast is its mean, so every method's median is taken between the next deciles.
    columns = {0.5: (rows["lo_20"] + rows["hi_20"]) / 2}
    for level in LEVELS:
        columns |= {0.5 - level / 200: rows[f"lo_{level}"], 0.5 + level / 200: rows[f"hi_{level}"]}
    misses = {share: rows["y"] - values.clip(0) for share, values in columns.items()}
    return 2 * float(
        np.mean([np.maximum(share * miss, (share - 1) * miss) for share, miss in misses.items()])
    )


def size(args: Namespace) -> pd.DataFrame:
    table = pd.DataFrame({f"{series:,} series": ours(series, args) for series in (TENTH, retail.SERIES)})
    return table.assign(ratio=table.iloc[:, 1] / table.iloc[:, 0]).T


def peers(args: Namespace) -> pd.DataFrame:
    rows = {"ssmcast": ours(TENTH, args) | {"pinball": our_pinball(TENTH, TENTH, args)}}
    for name in ("AutoETS", "LightGBM"):
        script, out = Path(__file__).with_name("production_panel_peers.py"), args.folder / f"{name}.parquet"
        used = measured(
            name, [args.peers_python, script, name, sales(TENTH, args), retail.HORIZON, out], args
        )
        rows[name] = used | {"pinball": pinball(pd.read_parquet(out), TENTH, args)}
    return pd.DataFrame(rows).T.drop(columns="seconds")  # the peers have one thread


def company(args: Namespace) -> pd.Series:
    losses = {f"among {series:,}": our_pinball(series, WATCHED, args) for series in (SMALL, retail.SERIES)}
    return pd.Series(losses, name=f"pinball of {WATCHED} series")


def dask(args: Namespace) -> pd.Series:
    from distributed import LocalCluster

    seconds, local = {}, {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    for workers in (1, 2):
        with LocalCluster(n_workers=workers, **local) as cluster:
            used = ours(retail.SERIES, args, "--cluster", cluster.scheduler_address, name=f"dask{workers}")
        seconds[f"{workers} workers"] = used["seconds"]
    return pd.Series(seconds | {"ratio": seconds["1 workers"] / seconds["2 workers"]})


def main() -> None:
    parts = {part.__name__: part for part in (size, peers, company, dask)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--volume", type=float, default=1, help="at 100, hardly any item is a slow mover")
    parser.add_argument("--peers-python", default=sys.executable)
    args = parser.parse_args()
    for name in args.parts:
        print(parts[name](args).round(4).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
