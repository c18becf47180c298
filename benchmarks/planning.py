"""What a planner needs of a forecast: totals and service on slow movers, bands by the hour, and a hierarchy.

    python -m benchmarks.planning FOLDER [parts rentals tourism scale] --peers-python PEERS_VENV/bin/python

FOLDER holds parts.csv.gz, rentals.csv.gz and tourism.csv.gz.
"""

import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import ssmcast
from benchmarks import protocol
from benchmarks.business import business_task
from ssmcast.data_provider.tables import ReadOptions, read_series
from ssmcast.forecast.reconciliation import summing_matrix
from ssmcast.forecast.totals import ALL, with_totals

QUARTERS = 8
TOURISM_KEYS = ("State", "Region", "Purpose")


def task_of(name: str, args: Namespace) -> protocol.Task:
    task = business_task(args.folder, name)
    return task.earlier() if args.earlier else task


def parts(args: Namespace) -> pd.Series:
    task = task_of("parts", args)
    forecaster, demand = protocol.forecaster_for(task), task.steps.groupby("unique_id")["actual"].sum()
    stock = forecaster.predict_sum(steps=task.horizon, level=[90]).set_index("unique_id").loc[demand.index]
    result = forecaster.predict().assign(left=1)
    result.attrs["seconds"] = np.nan
    return pd.Series(
        {
            "total forecast over actual": stock["forecast"].sum() / demand.sum(),
            "service from the sum's 95% quantile": 100 * (demand <= stock["hi_90"]).mean(),
            "pinball": protocol.score(task, result)["pinball"],
        }
    )


def rentals(args: Namespace) -> pd.Series:
    task = task_of("rentals", args)
    rows = protocol.beside_truth(task, protocol.run_ssmcast(task))
    held = rows["actual"].between(rows["lo_80"], rows["hi_80"]).groupby(rows["ds"].dt.hour).mean()
    return 100 * held.rename("the 80% band by the hour")


def tourism(args: Namespace) -> pd.DataFrame:
    table = pd.read_csv(args.folder / "tourism.csv.gz", parse_dates=["date_time"])
    dates = np.sort(table["date_time"].unique())[: -QUARTERS if args.earlier else None]
    series = with_totals(read_series(table[table["date_time"].isin(dates)], ReadOptions(id=TOURISM_KEYS)), 1)
    values = pd.DataFrame(
        series.values.reshape(-1, len(dates)), pd.Index(series.ids, name="unique_id"), dates
    )
    history, actual = values.iloc[:, :-QUARTERS], values.iloc[:, -QUARTERS:]
    fitted = {
        "ssmcast --totals": ssmcast.Forecaster(QUARTERS, totals=True, id=TOURISM_KEYS).fit(
            table[table["date_time"].isin(history.columns)]
        ),
        "ssmcast, unreconciled": ssmcast.Forecaster(QUARTERS, aim="mean").fit(
            history.melt(var_name="ds", value_name="y", ignore_index=False).reset_index()
        ),
    }
    wide = {
        name: forecaster.predict().pivot(index="unique_id", columns="ds").loc[actual.index]
        for name, forecaster in fitted.items()
    }
    forecasts = {name: one["forecast"].to_numpy() for name, one in wide.items()}
    forecasts |= mint(history.to_numpy(), series.keys, args)
    squares = pd.DataFrame({name: ((one - actual) ** 2).mean(axis=1) for name, one in forecasts.items()})
    lower, upper = (wide["ssmcast --totals"][edge].to_numpy() for edge in ("lo_80", "hi_80"))
    held = 100 * ((lower <= actual) & (actual <= upper)).mean(axis=1)
    keys = pd.DataFrame(series.keys, actual.index)
    levels = keys.apply(lambda row: " by ".join(row.index[row != ALL]) or "total", axis=1)
    by_level = (squares.groupby(levels).mean() ** 0.5).assign(**{"80% band": held.groupby(levels).mean()})
    by_level.loc["all series"] = [*squares.mean() ** 0.5, held.mean()]
    return by_level


def mint(history: np.ndarray, keys: dict[str, list[str]], args: Namespace) -> dict[str, np.ndarray]:
    """The peer wants the totals first, so the order of the series is reversed for it."""
    out = args.work / f"tourism.{history.shape[1]}.MinT.npz"
    if not out.exists():
        summing = summing_matrix(keys).toarray()
        is_part = summing.sum(axis=1) == 0
        source, script = out.with_suffix(".in.npz"), Path(__file__).with_name("planning_peers.py")
        out.parent.mkdir(parents=True, exist_ok=True)
        np.savez(source, history=history[::-1], summing=(summing + np.diag(is_part))[:, is_part][::-1, ::-1])
        subprocess.run(list(map(str, [args.peers_python, script, source, QUARTERS, 4, out])), check=True)
    with np.load(out) as forecasts:
        return {name: forecast[::-1] for name, forecast in forecasts.items()}


def scale(args: Namespace) -> pd.Series:
    """Made-up weekly sales of 3,000 products in 10 stores, most of them slow movers.

    The model is the cheapest, so the time is that of the stages around it.
    """
    rng, weeks = np.random.default_rng(0), pd.date_range("2023-01-02", periods=80, freq="W-MON")
    index = pd.MultiIndex.from_product([range(10), range(3000), weeks], names=["store", "sku", "ds"])
    sales = pd.DataFrame({"y": rng.poisson(rng.lognormal(-1, 1.5, 30_000).repeat(len(weeks)))}, index)
    started = time.process_time()
    forecaster = ssmcast.Forecaster(8, model="Naive", totals=True, id=("store", "sku"))
    forecaster.fit(sales.reset_index()).predict()
    fitted = time.process_time()
    sums = forecaster.predict_sum()
    seconds = {"CPU s to fit and forecast": fitted - started, "CPU s to sum": time.process_time() - fitted}
    return pd.Series({"series": len(sums), **seconds})


def main() -> None:
    checks = {check.__name__: check for check in (parts, rentals, tourism, scale)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("checks", nargs="*", default=list(checks))
    parser.add_argument("--earlier", action="store_true", help="use only the rows before the test")
    parser.add_argument("--peers-python", default=sys.executable)
    parser.add_argument("--work", type=Path, default=Path("runs/planning"))
    args = parser.parse_args()
    torch.set_num_threads(1)
    for name in args.checks:
        print(f"\n{name}\n{checks[name](args).round(3).to_string()}")


if __name__ == "__main__":
    main()
