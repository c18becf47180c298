"""The scores of many runs, gathered for a paper's table: over seeds, and then over horizons."""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ssmcast.config.schema import Config
from ssmcast.config.traits import traits_of
from ssmcast.config.tslib import description_of
from ssmcast.data_provider.sources import data_title
from ssmcast.errors import InputError, listed
from ssmcast.exp.runs.folder import CONFIG, META, METRICS, WEIGHTS, Run
from ssmcast.exp.scored import Scored, zero_shot_files
from ssmcast.model_code import changed_files, model_and_loss, version
from ssmcast.model_keys import never_read
from ssmcast.validation import plain

AVERAGE = "Avg"
DIGITS = 3
SCORES = {"mse": "MSE", "mae": "MAE", "crps": "CRPS", "smape": "sMAPE", "mase": "MASE", "owa": "OWA"}
LONG_TERM = ("mse", "mae", "crps")  # the others are M4's
COLUMNS = ["data", "horizon", "model", "metric", "mean", "std", "seeds"]
# What may tell two runs of one model apart. Whatever decides which values are scored tells data sets apart.
DATA_SETTINGS = ("data.marks", "data.future", "data.season", "data.min_history")
SETTINGS = ("model.", "train.", "seq_len", "label_len", "embed", *DATA_SETTINGS)
UNKNOWN = "unknown"  # the version of a run that stores no hash of its code


def find_runs(folders: Sequence[Path]) -> list[Run]:
    """Also behind links, and those that have lost a file, so that `gather` can name them."""
    seen: dict[Path, bool] = {}
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Name one that holds runs.")
        for place, inner, names in os.walk(folder, followlinks=True):
            if (path := Path(place).resolve()) in seen:
                inner.clear()
            seen[path] = len({CONFIG, META, METRICS, WEIGHTS} & set(names)) > 1
    return [Run(path) for path in sorted(seen) if seen[path]]


def gather(runs: Sequence[Run], split: str = "test") -> tuple[pd.DataFrame, list[str]]:
    """One row for each data set, horizon, model, metric and seed; and notes on what the rows do not show."""
    finished = [run for run in runs if run.has(METRICS)]
    notes = [f"Left out, as unfinished: {run.path}" for run in runs if run not in finished]
    records: list[dict[str, Any]] = []
    for run in sorted(finished, key=lambda run: (run.path / METRICS).stat().st_mtime):
        for file in (None, *zero_shot_files(run)):
            try:
                scored = Scored.own(Run.open(run.path))
                scored = scored.zero_shot(file) if file else scored
                own = list(_records(scored, split))
            except InputError as error:
                notes.append(f"Left out: {error}")
                continue
            records += [record for record in own if math.isfinite(record["score"])]
            if not own or not all(math.isfinite(record["score"]) for record in own):
                notes.append(f"Left out where it has no finite {split} score: {scored.place}")
    if not records:
        raise InputError(
            " ".join(["No finished run was found. Name the folder that holds the runs.", *notes[:1]])
        )
    scores = pd.DataFrame(records)
    scores["data"] = _labels(scores["data"], scores["protocol"], scores[["data"]])
    scores["model"] = _model_labels(scores)
    # A run that was repeated with the same seed counts once: the latest.
    scores["latest"] = scores.groupby(["data", "horizon", "model", "metric", "seed"])["run"].transform("last")
    counted = scores[scores["run"] == scores["latest"]]
    notes += [*_repeats(scores), *_versions(counted), *_unread_keys(counted), *_unequal_windows(counted)]
    return counted.sort_values(["data", "horizon", "model"], kind="stable"), notes


def _records(scored: Scored, split: str) -> Iterator[dict[str, Any]]:
    trained = scored.trained_on or scored
    config, meta, metrics = trained.config, scored.run.meta, scored.metrics
    # Neither a thinned score nor the help of other data may pass unmarked into a table.
    data, protocol = data_title(scored.config.data), _protocol(scored)
    if scored.trained_on:
        data = f"{data_title(config.data)} to {data} (zero-shot)"
        protocol |= {f"from.{key}": value for key, value in _rows_of(trained).items()}
    data += f" ({config.eval_windows} windows)" if config.eval_windows else ""
    pretrained = any(traits_of(one.model_name).pretrained for one in config.members or [config])
    pretrained |= config.protocol.zero_shot
    code, loss_code = (None, {}) if meta.code is None else model_and_loss(meta.code)
    common = {"data": data, "model": config.model_name + " (pretrained)" * pretrained, "seed": config.seed}
    common |= {"scored": scored, "protocol": protocol, "settings": _settings(config)}
    common |= {
        "run": str(scored.place),
        "unread": meta.unread,
        # Blends of other members have other code as a matter of course.
        "made_of": "+".join(sorted(one.model_name for one in config.members)) or config.model_name,
        "code": code,
        "version": UNKNOWN if code is None else version(code),
        "loss": config.train.loss,
        "loss_version": version(loss_code),
    }
    with scored.run.reading(scored.file):
        shorter = metrics.get("horizons", {}) if split == "test" else {}
        for horizon, scores in (shorter | {config.pred_len: metrics[split]}).items():
            for metric in (one for one in SCORES if (one in LONG_TERM) != ("smape" in scores)):
                if metric in scores:
                    cell = {"horizon": int(horizon), "metric": metric, "score": float(scores[metric])}
                    yield common | cell | {"windows": scores.get("windows")}


def _settings(config: Config) -> dict[str, str]:
    flat = pd.json_normalize(plain(config)).iloc[0]
    settings = {key: str(value) for key, value in flat.items() if str(key).startswith(SETTINGS)}
    if members := config.members:
        settings["model.members"] = _described(members)
    if config.horizons:  # one model for several horizons is another entry than one model for each
        settings["pred_len"] = str(config.pred_len)
    if (description := description_of(config)) is not None:
        settings["des"] = description
    return settings


def _protocol(scored: Scored) -> dict[str, str]:
    config = scored.config
    task = "long_term_forecast" if config.protocol.zero_shot else config.task
    return {"task": task, "features": config.features} | _rows_of(scored)


def _rows_of(scored: Scored) -> dict[str, str]:
    data = scored.config.data
    return {
        "target": "all" if scored.config.features == "M" else ",".join(scored.targets),
        "split": ",".join(f"{part:g}" for part in data.split),
        "separate_splits": str(data.separate_splits).lower(),
        "content": scored.data_hash[:6],
    }


def _described(members: list[Config]) -> str:
    """Their names, and a short hash of their settings."""
    digest = hashlib.sha256(
        json.dumps([[one.model, plain(one.train), one.seq_len] for one in members]).encode()
    )
    return f"{'+'.join(one.model_name for one in members)}#{digest.hexdigest()[:4]}"


def _model_labels(scores: pd.DataFrame) -> pd.Series:
    """A model's name, with the settings in which its runs differ, so that only seeds are averaged."""
    names = scores["model"]
    # Over the whole table, or a mean over horizons would mix versions.
    several = scores.groupby("made_of")["version"].transform("nunique") > 1
    names = names.mask(several, names + " code=" + scores["version"])
    several = scores.groupby("loss")["loss_version"].transform("nunique") > 1
    names = names.mask(several, names + " loss_code=" + scores["loss_version"])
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


def _repeats(scores: pd.DataFrame) -> Iterator[str]:
    for (run, latest), part in scores[scores["run"] != scores["latest"]].groupby(["run", "latest"]):
        horizons = listed(map(str, sorted(set(part["horizon"]))))
        yield f"Left out at horizon {horizons}, as {latest} is later with the same settings and seed: {run}"


def _versions(scores: pd.DataFrame) -> Iterator[str]:
    """What each `code=` stands for, oldest first; and where runs may differ in code without showing it."""
    for model, part in scores.drop_duplicates("run").groupby("made_of"):
        unknown = part["version"] == UNKNOWN
        if unknown.sum() > 1:
            yield f"{unknown.sum()} runs of {model} store no hash of their code, and are taken to share it."
        before = None
        for _, first in (
            part[~unknown & (part["version"].nunique() > 1)].drop_duplicates("version").iterrows()
        ):
            files = f", which changes {listed(changed_files(before, first['code']))}" if before else ""
            yield f"{model} code={first['version']} begins with {first['run']}{files}."
            before = first["code"]


def _unread_keys(scores: pd.DataFrame) -> Iterator[str]:
    for model, part in scores.groupby("made_of"):
        if keys := sorted({key for keys in part["unread"] for key in keys}):
            yield never_read(str(model), keys)


def _unequal_windows(scores: pd.DataFrame) -> Iterator[str]:
    counts = scores.groupby(["data", "horizon"])["windows"].nunique()
    for data in dict.fromkeys(data for data, _ in counts[counts > 1].index):
        yield f"On {data}, the runs differ in their number of windows, as with another look-back."


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """One row for each cell of the table."""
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
    return pd.DataFrame(rows, columns=COLUMNS)


def ranked(table: pd.DataFrame, second: bool = False) -> pd.DataFrame:
    """In the order of a paper, with the best of each row as it is printed, ties included."""
    shown = table["mean"].map(lambda mean: round(mean, DIGITS))
    rivals = shown.groupby([table["data"], table["horizon"], table["metric"]])
    place = rivals.rank(method="dense").where(rivals.transform("size") > 1)
    table = table.assign(best=place == 1, **({"second": place == 2} if second else {}))
    order = table.assign(steps=pd.to_numeric(table["horizon"], errors="coerce"))
    return table.loc[order.sort_values(["data", "steps", "model"], kind="stable").index]
