"""The scores of many runs, gathered for a paper's table: over seeds, and then over horizons."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ssmcast.config.schema import Config
from ssmcast.config.traits import traits_of
from ssmcast.data_provider.sources import data_title
from ssmcast.errors import InputError
from ssmcast.exp.runs.folder import CONFIG, META, METRICS, Run
from ssmcast.validation import plain

AVERAGE = "Avg"
DIGITS = 3
# What may tell two runs of one model apart. Whatever decides which values are scored tells data sets apart.
SETTINGS = ("model.", "train.", "seq_len", "label_len", "embed", "data.marks", "data.future", "data.season")


def find_runs(folders: Sequence[Path]) -> list[Run]:
    found = set()
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Name one that holds runs.")
        found |= {
            Path(place).resolve() for place, _, names in os.walk(folder) if {CONFIG, META} <= set(names)
        }
    return [Run(path) for path in sorted(found)]


def gather(runs: Sequence[Run], split: str = "test") -> tuple[pd.DataFrame, list[str]]:
    """One row for each data set, horizon, model and metric; and notes on the runs that are left out."""
    finished = [run for run in runs if run.has(METRICS)]
    notes = [f"Left out, as unfinished: {run.path}" for run in runs if run not in finished]
    records: list[dict[str, Any]] = []
    for run in sorted(finished, key=lambda run: (run.path / METRICS).stat().st_mtime):
        try:
            records += list(_records(Run.open(run.path), split))
        except InputError as error:
            notes.append(f"Left out: {error}")
    if not records:
        raise InputError(
            " ".join(["No finished run was found. Name the folder that holds the runs.", *notes[:1]])
        )
    scores = pd.DataFrame(records)
    scores["data"] = _labels(scores["data"], scores["protocol"], scores[["data"]])
    scores["model"] = _model_labels(scores)
    # A run that was repeated with the same seed counts once: the latest.
    scores = scores.drop_duplicates(["data", "horizon", "model", "metric", "seed"], keep="last")
    return _summary(scores.sort_values(["data", "horizon", "model"], kind="stable")), notes


def _records(run: Run, split: str) -> Iterator[dict[str, Any]]:
    config, meta, metrics = run.config, run.meta, run.metrics
    flat = pd.json_normalize(plain(config)).iloc[0]
    settings = {key: str(value) for key, value in flat.items() if str(key).startswith(SETTINGS)}
    if members := config.members:
        settings["model.members"] = _described(members)
    if config.horizons:  # one model for several horizons is another entry than one model for each
        settings["pred_len"] = str(config.pred_len)
    protocol = {
        "task": config.task,
        "features": config.features,
        "target": "all" if config.features == "M" else ",".join(meta.layout.targets),
        "split": ",".join(f"{part:g}" for part in config.data.split),
        "content": meta.data_hash[:6],
    }
    # Neither a thinned score nor the help of other data may pass unmarked into a table.
    data = data_title(config.data) + (f" ({config.eval_windows} windows)" if config.eval_windows else "")
    pretrained = any(traits_of(one.model_name).pretrained for one in config.members or [config])
    common = {"data": data, "model": config.model_name + " (pretrained)" * pretrained, "seed": config.seed}
    with run.reading(METRICS):
        by_horizon = (metrics.get("horizons", {}) if split == "test" else {}) | {
            config.pred_len: metrics[split]
        }
        for horizon, scores in by_horizon.items():
            for metric in ("smape", "mase", "owa") if "smape" in scores else ("mse", "mae"):
                if metric in scores:
                    cell = {"horizon": int(horizon), "metric": metric, "score": float(scores[metric])}
                    yield common | cell | {"protocol": protocol, "settings": settings}


def _described(members: list[Config]) -> str:
    """Their names, and a short hash of their settings."""
    digest = hashlib.sha256(
        json.dumps([[one.model, plain(one.train), one.seq_len] for one in members]).encode()
    )
    return f"{'+'.join(one.model_name for one in members)}#{digest.hexdigest()[:4]}"


def _model_labels(scores: pd.DataFrame) -> pd.Series:
    """A model's name, with the settings in which its runs differ, so that only seeds are averaged."""
    names = scores["model"]
    lookbacks = scores["settings"].map(lambda settings: settings["seq_len"])
    if lookbacks.groupby([scores["data"], scores["horizon"]]).nunique().max() > 1:
        names = names + " seq_len=" + lookbacks
    return _labels(names, scores["settings"], scores[["data", "horizon"]].assign(name=names))


def _labels(names: pd.Series, details: pd.Series, cells: pd.DataFrame) -> pd.Series:
    """Each name, followed by those details that differ within any one of its cells."""
    table = pd.DataFrame(list(details))
    differs = table.fillna("").groupby([cells[column] for column in cells]).transform("nunique") > 1
    shown = table.where(differs.groupby(names).transform("any"))
    labels = (
        " ".join([name, *(f"{key}={value}" for key, value in row.dropna().items())])
        for name, (_, row) in zip(names, shown.iterrows(), strict=True)
    )
    return pd.Series(list(labels), names.index)


def _summary(scores: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for data, part in scores.groupby("data", sort=False):
        horizons = part["horizon"].nunique()
        for (model, metric), entry in part.groupby(["model", "metric"], sort=False):
            grid = entry.pivot(index="seed", columns="horizon", values="score")
            cells = {str(horizon): (seeds.mean(), seeds.dropna()) for horizon, seeds in grid.items()}
            if grid.shape[1] == horizons > 1:  # a mean over fewer horizons than the others have would flatter
                cells[AVERAGE] = (grid.mean().mean(), grid.dropna().mean(axis=1))
            rows += [
                (data, at, model, metric, mean, seeds.std(), len(seeds))
                for at, (mean, seeds) in cells.items()
            ]
    table = pd.DataFrame(rows, columns=["data", "horizon", "model", "metric", "mean", "std", "seeds"])
    shown = table["mean"].map(lambda mean: round(mean, DIGITS))
    rivals = shown.groupby([table["data"], table["horizon"], table["metric"]])
    table["best"] = (shown == rivals.transform("min")) & (rivals.transform("size") > 1)
    order = table.assign(steps=pd.to_numeric(table["horizon"], errors="coerce"))
    return table.loc[order.sort_values(["data", "steps", "model"], kind="stable").index]
