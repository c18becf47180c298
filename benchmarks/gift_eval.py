"""The 17 of GIFT-Eval's 97 tasks (Aksu et al., 2024) that can be rebuilt from the presets' files.

    python -m benchmarks.gift_eval [--model FlowState|auto|...] [--only PATTERN] [--earlier]

FlowState is the bare model. Any other name goes through `ssmcast.Forecaster`, fitted once before the first
cutoff. Each task's forecasts are kept in `--work`, so a second call computes only what is missing.
"""

import math
import re
import time
from argparse import ArgumentParser
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks import protocol
from benchmarks.protocol import DECILES, KEYS, Task
from ssmcast.config.compose import compose
from ssmcast.config.presets import model_preset
from ssmcast.contract import QUANTILES, ModelConfig
from ssmcast.data_provider.frequency_names import parse_frequency
from ssmcast.data_provider.sources import load_series
from ssmcast.models import FlowState

# The preset, its step, the task's step, and the season of MASE.
SOURCES = {
    "ett1/15T": ("ETTm1", "15min", "15min", 96),
    "ett1/H": ("ETTm1", "15min", "h", 24),
    "ett2/15T": ("ETTm2", "15min", "15min", 96),
    "ett2/H": ("ETTm2", "15min", "h", 24),
    "jena_weather/10T": ("Weather", "10min", "10min", 144),
    "m4_hourly/H": ("m4_hourly", "h", "h", 24),
    "m4_weekly/W": ("m4_weekly", "W", "W", 1),
}
HORIZONS = {"short": 48, "medium": 480, "long": 720}
# Seasonal naive's MASE and CRPS on the leaderboard (Salesforce, Apache-2.0), which divide all scores.
SEASONAL_NAIVE = {
    "ett1/15T/short": (0.9342, 0.2414),
    "ett1/15T/medium": (1.1883, 0.3216),
    "ett1/15T/long": (1.1909, 0.3402),
    "ett1/H/short": (0.9773, 0.2404),
    "ett1/H/medium": (1.5678, 0.4349),
    "ett1/H/long": (1.4787, 0.4711),
    "ett2/15T/short": (1.0673, 0.0964),
    "ett2/15T/medium": (1.0512, 0.1241),
    "ett2/15T/long": (1.0127, 0.1328),
    "ett2/H/short": (0.9232, 0.0890),
    "ett2/H/medium": (1.2384, 0.1862),
    "ett2/H/long": (1.1284, 0.2079),
    "jena_weather/10T/short": (0.7429, 0.1552),
    "jena_weather/10T/medium": (0.7160, 0.2118),
    "jena_weather/10T/long": (0.7615, 0.2372),
    "m4_hourly/H/short": (1.1932, 0.0376),
    "m4_weekly/W/short": (2.7773, 0.0609),
}


@cache
def table_of(source: str) -> pd.DataFrame:
    """The rows as they are, on an even grid from a made-up date."""
    preset, step, task_step, _ = SOURCES[source]
    series = load_series(compose([f"data={preset}"]).data)
    lengths = np.diff(series.bounds)
    dates = pd.date_range("2000-01-01", periods=lengths.max(), freq=step)
    table = pd.DataFrame(series.values, dtype=float).add_prefix("y")
    table["ds"] = np.concatenate([dates[-length:] for length in lengths])
    if task_step != step:
        return table.resample(task_step, on="ds").mean().reset_index().assign(unique_id="0")
    return table.assign(unique_id=np.repeat(np.arange(len(lengths)), lengths).astype(str))


def task_of(name: str) -> Task:
    source, _, term = name.rpartition("/")
    table, season = table_of(source), SOURCES[source][3]
    horizon = 13 if source == "m4_weekly/W" else HORIZONS[term]
    cutoffs = 1 if source.startswith("m4") else min(20, math.ceil(len(table) / 10 / horizon))
    return Task(name.replace("/", "-"), table, horizon, season, cutoffs)


def columns_of(task: Task) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each target of each series with its cutoffs, in the order of `task.steps`."""
    before_end = task.horizon * np.arange(task.cutoffs, 0, -1)
    return [
        (rows[target].to_numpy(), len(rows) - before_end)
        for _, rows in task.table.groupby("unique_id", sort=False)
        for target in task.targets
    ]


def flowstate(horizon: int, cycles: tuple[int, ...], **keys: object) -> FlowState.Model:
    keys = model_preset("FlowState")["model"] | keys
    return FlowState.Model(ModelConfig(**keys, c_out=1, pred_len=horizon, cycles=cycles, fine_tuned=False))


def run_flowstate(task: Task, step: str) -> pd.DataFrame:
    model = flowstate(task.horizon, parse_frequency(step).cycles)
    series, seen, started = [], [], time.process_time()
    for values, cutoffs in columns_of(task):
        first = max(cutoffs[0] - model.lookback, 0)
        series.append(torch.tensor(values[first:]))
        seen.append(torch.tensor(cutoffs - first))
    quantiles = model.forecast_along(series, seen).quantiles.flatten(0, 2).numpy()
    seconds = time.process_time() - started
    result = task.steps[KEYS].join(pd.DataFrame(quantiles, columns=DECILES))
    result.attrs["seconds"] = seconds
    return result


def score(task: Task, result: pd.DataFrame) -> dict[str, float]:
    """MASE, each window on the seasonal differences before it; CRPS, as the weighted quantile loss."""
    rows = task.steps.merge(result[[*KEYS, *DECILES]], on=KEYS, how="left", validate="1:1")
    scales = [
        np.abs(values[task.season : cutoff] - values[: cutoff - task.season]).mean()
        for values, cutoffs in columns_of(task)
        for cutoff in cutoffs
    ]
    errors = rows[["forecast", "naive"]].sub(rows["actual"], axis=0).abs().to_numpy()
    mase, naive = (errors / np.repeat(scales, task.horizon)[:, None]).mean(axis=0)
    over, levels = rows[["actual"]].to_numpy() - rows[DECILES].to_numpy(), np.array(QUANTILES)
    crps = 2 * np.maximum(levels * over, (levels - 1) * over).mean() / rows["actual"].abs().mean()
    return {"MASE": mase, "CRPS": crps, "seasonal naive's MASE": naive, "CPU s": result.attrs["seconds"]}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="FlowState")
    parser.add_argument("--only", default="", help="a regular expression for the tasks' names")
    parser.add_argument("--earlier", action="store_true", help="use only the rows before the test")
    parser.add_argument("--work", type=Path, default=Path("runs/gift_eval"))
    args = parser.parse_args()
    scores = {}
    for name in filter(re.compile(args.only).search, SEASONAL_NAIVE):
        task = task_of(name).earlier() if args.earlier else task_of(name)
        method = partial(protocol.run_ssmcast, model=args.model)
        if args.model == "FlowState":
            method = partial(run_flowstate, step=SOURCES[name.rpartition("/")[0]][2])
        scores[name] = score(task, protocol.stored(task, args.model, method, args.work))
        print(name, {key: round(float(value), 4) for key, value in scores[name].items()}, flush=True)
        if not args.earlier and abs(scores[name]["seasonal naive's MASE"] - SEASONAL_NAIVE[name][0]) > 0.001:
            raise SystemExit(f"Seasonal naive's MASE on {name} is not the published one.")
    table = pd.DataFrame(scores).T
    if args.earlier:
        relative = table[["MASE"]].div(table["seasonal naive's MASE"], axis=0)
    else:
        relative = table[["MASE", "CRPS"]] / np.array([SEASONAL_NAIVE[name] for name in scores])
    print(f"\nOver seasonal naive, on {len(table)} tasks:")
    print(relative.apply(protocol.geometric_mean).round(4).to_string())


if __name__ == "__main__":
    main()
