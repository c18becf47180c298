"""Further columns for a table of results: a test against one model, and what each model costs."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ssmcast.config.presets import named_folders
from ssmcast.errors import InputError, listed, unknown
from ssmcast.exp.profiling import Cost, machine, profile
from ssmcast.exp.runs.code import changed_code
from ssmcast.exp.scored import Scored
from ssmcast.exp.significance import diebold_mariano

CELL = ["data", "horizon", "model"]


def p_values(scores: pd.DataFrame, against: str, split: str) -> tuple[pd.DataFrame, list[str]]:
    """Of each cell against the same row's cell of one model, and notes on those that have none."""
    names = scores["model"].str.split(" ").str[0]
    chosen = scores["model"] == against if against in set(scores["model"]) else names == against
    if not chosen.any():
        raise unknown("model among the runs:", against, dict.fromkeys([*scores["model"], *names]))
    rows, notes = [], []
    for (data, horizon, metric), row in scores.groupby(["data", "horizon", "metric"]):
        reference = row[chosen[row.index]]
        if len(labels := reference["model"].unique()) > 1:
            raise InputError(f"--against {against} may be {listed(map(repr, labels))}. Give one, in quotes.")
        if reference.empty or metric == "owa":  # which is no mean of errors
            continue
        for model, cell in row.drop(reference.index).groupby("model"):
            try:
                p = _tested(cell["scored"], reference["scored"], split, horizon, metric)
            except InputError as error:
                notes.append(f"No test of {model} on {data} at horizon {horizon}: {error}")
                continue
            rows.append((data, str(horizon), model, metric, labels[0], p))
    table = pd.DataFrame(rows, columns=[*CELL, "metric", "against", "p_value"])
    return table.astype({"p_value": float}), list(dict.fromkeys(notes))


def _tested(ours: pd.Series, theirs: pd.Series, split: str, horizon: int, metric: str) -> float:
    one, other = (_mean_over_seeds(runs, split, horizon, metric) for runs in (ours, theirs))
    one, other = one.align(other, join="inner", axis=0)  # PEMS gives a longer look-back fewer windows
    if one.empty or not one["count"].equals(other["count"]):
        raise InputError("the two were not scored on the same windows. Give them the same seq_len.")
    overlap = 1.0  # M4's periods are its series
    if not ours.iloc[0].config.protocol.m4_scores:
        overlap = horizon * len(one) / (one.index[-1] - one.index[0] + 1)
    p = diebold_mariano((one["sum"] - other["sum"]).to_numpy(), overlap)
    if math.isnan(p):
        raise InputError(f"the {split} split is too short, and needs about three horizons.")
    return p


def _mean_over_seeds(runs: Iterable[Scored], split: str, horizon: int, metric: str) -> pd.DataFrame:
    errors = []
    for one in runs:
        if (found := one.errors(split, horizon, metric)) is None:
            raise InputError(f"{one.place} lacks each window's errors. `ssmcast evaluate --store` adds them.")
        errors.append(found)
    return pd.concat(errors).groupby(level=0).mean()


def costs(scores: pd.DataFrame, model_dir: Path | None, device: str) -> tuple[pd.DataFrame, list[str]]:
    """Measured now, as timings from several machines or from a busy sweep would not compare."""
    folders, rows, notes = named_folders(model_dir), [], []
    measured: dict[Scored, Cost] = {}
    for data, horizon, model, scored in scores.drop_duplicates(CELL)[[*CELL, "scored"]].to_numpy():
        if scored.trained_on or scored.config.protocol.ends_on_all_rows:
            continue
        config = replace(scored.config, model_dirs=folders, device=device)
        try:
            if files := changed_code(replace(scored.run, model_dirs=folders)):
                raise InputError(f"its code has changed since, in {listed(files)}.")
            measured[scored] = measured.get(scored) or profile(config)
        except InputError as error:
            notes.append(f"No costs for {model} on {data}: {error}")
            continue
        cell = dict(zip(CELL, (data, str(horizon), model), strict=True))
        rows.append(cell | vars(measured[scored]) | {"machine": machine(config)})
    return pd.DataFrame(rows, columns=[*CELL, *Cost.__annotations__, "machine"]), list(dict.fromkeys(notes))
