"""Trains and tests PatchSSM and PatchSSMLarge, and prints the tables of docs/accuracy.md.

    python -m benchmarks.accuracy [--seeds 1 2 3] [--only PATTERN] [--file PATH SEQ_LEN PRED_LEN]...

Each finished run is a line in `--results`, so a second call computes only what is missing.
"""

import json
import re
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ssmcast.config.compose import compose
from ssmcast.exp.engine.task import TEST
from ssmcast.exp.experiment import prepare

LONG_TERM = ("ETTh1", "ETTh2", "ETTm1", "ETTm2", "Weather")
ALL_HORIZONS = "pred_len=720 horizons=[96,192,336]"
SETTINGS = {
    "large, look-back 96": f"model=PatchSSMLarge seq_len=96 {ALL_HORIZONS}",
    "large, look-back auto": f"model=PatchSSMLarge seq_len=auto {ALL_HORIZONS}",
    "look-back 96": f"model=PatchSSM seq_len=96 {ALL_HORIZONS}",
    "look-back auto": f"model=PatchSSM seq_len=auto {ALL_HORIZONS}",
    "look-back 96, no state-space layers": f"model=PatchSSM seq_len=96 model.e_layers=0 {ALL_HORIZONS}",
    "look-back 96, Linear": f"model=Linear seq_len=96 {ALL_HORIZONS}",
    "96 to 96": "model=PatchSSM seq_len=96 pred_len=96",
}
WALKS, WALK_ROWS = 4, 2000  # of each kind; the validation split then spans two horizons of 96


def runs(seed: int, first: bool) -> Iterator[tuple[str, str, str]]:
    """The setting, the data and the overrides of each run. Linear is deterministic, so it runs once."""
    planned = [(name, data, keys) for name, keys in SETTINGS.items() for data in LONG_TERM]
    for model in ("PatchSSM", "Linear"):
        planned += [(f"M4, {model}", data, f"model={model}") for data in ("m4_hourly", "m4_weekly")]
        planned += [(f"ILI, {model}", "ILI", f"model={model} pred_len={steps}") for steps in (24, 36, 48, 60)]
    for name, data, keys in planned:
        if first or "Linear" not in name:
            yield name, data, f"{keys} data={data} seed={seed}"


def write_walks(folder: Path) -> Iterator[Path]:
    """Daily series that wander: plainly, under noise, and in proportion with a weekly cycle."""
    days = pd.date_range("2020-01-01", periods=WALK_ROWS, name="date")
    for draw in range(WALKS):
        steps, noise = np.random.default_rng(100 + draw).normal(size=(2, WALK_ROWS))
        walk = steps.cumsum()
        weekly = np.exp(walk / 40 + (days.day_of_week < 5) / 4 + noise / 12)
        for kind, values in {"plain": walk, "noisy": walk + 4 * noise, "weekly": weekly}.items():
            path = folder / f"{kind}_walk_{draw}.csv"
            pd.DataFrame({"value": values}, days).to_csv(path)
            yield path


def file_runs(setting: str, files: list[tuple[Path, str, str]], seed: int) -> Iterator[tuple[str, str, str]]:
    for path, seq_len, pred_len in files:
        for model in ("PatchSSM", "Linear"):
            keys = f"model={model} data.path={path} seq_len={seq_len} pred_len={pred_len} seed={seed}"
            yield f"{setting}, {model}", f"{Path(path).stem}, {seq_len} to {pred_len}", keys


def measure(overrides: str) -> dict[str, object]:
    """The seconds cover reading the data, choosing the look-back and training."""
    started = time.process_time()
    trainer, _ = prepare(compose(overrides.split()), torch.device("cpu"))
    network, task, config = trainer.fit(), trainer.task, trainer.task.config
    seconds = time.process_time() - started
    scores = [task.score(network, TEST, steps).means | {"horizon": steps} for steps in config.horizons]
    scores.append(task.score(network, TEST).means | {"horizon": config.pred_len})
    chosen = {"seq_len": config.seq_len, "epoch": trainer.best.epoch}
    return {"seed": config.seed, "seconds": seconds, "scores": scores} | chosen


def over_seeds(rows: pd.DataFrame, score: str) -> str:
    """The mean over the rows, with the standard deviation between the seeds' means."""
    means = rows.groupby("seed")[score].mean()
    return f"{means.mean():.3f}" + (f" ± {means.std():.3f}" if len(means) > 1 else "")


def print_table(title: str, rows: dict[str, dict[str, str]]) -> None:
    columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
    lines = [[title, *columns], ["---"] * (1 + len(columns))]
    lines += [[name, *(cells.get(column, "") for column in columns)] for name, cells in rows.items()]
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n")


def by_data(rows: pd.DataFrame, *scores: str) -> dict[str, str]:
    parts = dict(iter(rows.groupby("data"))) | {"mean": rows}
    return {
        str(data): " / ".join(over_seeds(part, score) for score in scores) for data, part in parts.items()
    }


def print_tables(results: pd.DataFrame) -> None:
    settings = {str(name): rows for name, rows in results.groupby("setting", sort=False)}
    long_term = {name: settings[name] for name in SETTINGS if name in settings}
    print_table("MSE", {name: by_data(rows, "mse") for name, rows in long_term.items()})
    for name, rows in long_term.items():
        table = {str(steps): by_data(part, "mse", "mae") for steps, part in rows.groupby("horizon")}
        table["mean"] = by_data(rows, "mse", "mae")
        each = rows.groupby("data")
        table["look-back"] = {str(data): ", ".join(map(str, part.seq_len.unique())) for data, part in each}
        table["CPU seconds"] = {str(data): f"{part.seconds.mean():.0f}" for data, part in each}
        print_table(f"{name}: MSE / MAE", table)
    for prefix, column, scores in (
        ("M4", "data", ("smape", "mase", "owa")),
        ("ILI", "horizon", ("mse", "mae")),
    ):
        table = {
            name: {
                str(label): " / ".join(over_seeds(part, score) for score in scores)
                + f" ({part.seconds.mean():.0f} s)"
                for label, part in rows.groupby(column)
            }
            for name, rows in settings.items()
            if name.startswith(prefix)
        }
        print_table(" / ".join(scores), table)
    for kind in ("walks", "files"):
        if {f"{kind}, PatchSSM", f"{kind}, Linear"} <= settings.keys():
            ours, linear = (
                settings[f"{kind}, {model}"].set_index("data") for model in ("PatchSSM", "Linear")
            )
            ratios = ours.mse / linear.mse
            ratios["geometric mean"] = np.exp(np.log(ratios).mean())
            changes = {
                str(data): {"MSE against Linear": f"{ratio - 1:+.0%}"} for data, ratio in ratios.items()
            }
            print_table(kind, changes)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--only", default="", help="run only those whose overrides match this pattern")
    parser.add_argument(
        "--file", nargs=3, action="append", default=[], help="a table to compare with Linear on"
    )
    parser.add_argument("--results", type=Path, default=Path("runs/accuracy.jsonl"))
    args = parser.parse_args()
    args.results.parent.mkdir(parents=True, exist_ok=True)
    args.results.touch()
    records = [json.loads(line) for line in args.results.read_text().splitlines()]
    done = {record["overrides"] for record in records}
    walks, first = [(path, "96", "96") for path in write_walks(args.results.parent)], args.seeds[0]
    planned = [*file_runs("files", args.file, first), *file_runs("walks", walks, first)]
    planned += [run for seed in args.seeds for run in runs(seed, first=seed == first)]
    for setting, data, overrides in planned:
        if overrides not in done and re.search(args.only, overrides):
            print(overrides, flush=True)
            records.append({"setting": setting, "data": data, "overrides": overrides} | measure(overrides))
            with args.results.open("a") as file:
                print(json.dumps(records[-1]), file=file)
    if records:
        print_tables(pd.DataFrame([record | scores for record in records for scores in record["scores"]]))


if __name__ == "__main__":
    main()
