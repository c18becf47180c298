"""A stored run scored again: on its own data, on a newer table, or zero-shot on another data set."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ssmcast.config.compose import compose
from ssmcast.config.presets import options
from ssmcast.config.schema import Config, DataConfig
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import spelled_as
from ssmcast.data_provider.matrix import is_archive, read_matrix
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.sources import data_title, fingerprint, load_series, read_options
from ssmcast.data_provider.tables import ReadOptions, read_series
from ssmcast.errors import InputError, listed
from ssmcast.exp.engine.evaluation import Evaluation, evaluate
from ssmcast.exp.engine.task import TEST, Task, protocol_splits
from ssmcast.exp.runs.code import changed_code
from ssmcast.exp.runs.fitted import Fitted
from ssmcast.exp.runs.folder import ERRORS, Run
from ssmcast.exp.scored import store_zero_shot
from ssmcast.exp.transfer import transferred
from ssmcast.validation import parse, plain

logger = logging.getLogger(__name__)
Table: TypeAlias = str | Path | pd.DataFrame


@dataclass(frozen=True)
class Chosen:
    series: SeriesSet
    source: DataConfig
    own_scale: bool = False  # it is a data set of its own, rather than more rows of the run's
    known: bool = False  # even so, a column that has a name of the run's is that channel


def chosen_data(
    run: Run,
    fitted: Fitted,
    table: Table | None,
    split: Sequence[float] | None,
    reading: ReadOptions,
    zero_shot: bool = False,
) -> Chosen:
    """`table` may also be a benchmark's name, or None for the run's own data."""
    if table is None:
        if zero_shot:
            raise InputError("--zero-shot needs another data set. Name it with --data.")
        chosen = _own_data(run, fitted.config.data)
    elif isinstance(table, str) and table in options("data"):
        chosen = _benchmark(run, fitted, table, zero_shot)
    else:
        chosen = _other_table(fitted, table, reading) if zero_shot else _table(fitted, table, reading)
    for finding in [] if table is None else chosen.series.findings:
        logger.info("%s", finding)
    if split:
        return replace(chosen, source=parse(DataConfig, plain(chosen.source) | {"split": split}))
    return chosen


def rescore(run: Run, fitted: Fitted, chosen: Chosen, store: bool = False) -> dict[str, Any]:
    """As in metrics.json."""
    seen = fingerprint(chosen.series) == run.meta.data_hash
    if store:
        _require_storable(run, chosen, seen)
    if chosen.own_scale:
        network, task = transferred(fitted, chosen.series, chosen.source, chosen.known)
    else:
        network, task = fitted.network, _on_the_runs_scale(fitted, chosen)
    if chosen.own_scale and not seen:
        titles = data_title(fitted.config.data), data_title(chosen.source), len(task.data.layout.targets)
        logger.info("Zero-shot from %s to %s: %d channels, on the scale of its training rows.", *titles)
    task.require_observations((TEST,))
    result = evaluate(network, task, fitted.intervals)
    if store:
        logger.info("Stored for `ssmcast results`: %s", _store(run, task, result, seen))
    return result.metrics


def _own_data(run: Run, source: DataConfig) -> Chosen:
    if source.name == "table" and not source.path:
        raise InputError(
            f"{run.path} was fitted on a DataFrame, and holds no data. Give a table with --data."
        )
    series = load_series(source)
    if fingerprint(series) != run.meta.data_hash:
        logger.info("The data has changed since the run, so these scores are not those of its metrics.json.")
    return Chosen(series, source)


def _benchmark(run: Run, fitted: Fitted, name: str, zero_shot: bool) -> Chosen:
    config, theirs = fitted.config, compose([f"data={name}"])
    _require_same_protocol(config, theirs)
    source = replace(theirs.data, root=config.data.root)
    series = load_series(source)
    # Most benchmarks have a column called OT, so one name alone says nothing.
    known = fingerprint(series) == run.meta.data_hash or len(fitted.layout.inputs) > 1
    return Chosen(series, source, own_scale=True, known=known and not zero_shot)


def _require_same_protocol(config: Config, theirs: Config) -> None:
    if config.protocol.splits != theirs.protocol.splits and not config.protocol.ends_on_all_rows:
        raise InputError(
            f"{theirs.data.name} belongs to the task {theirs.task}, and the run to {config.task}. "
            "Choose a benchmark of the run's task."
        )
    if theirs.protocol.m4_scores and theirs.pred_len != config.pred_len:
        logger.warning(
            "The run forecasts %d steps, so these are not M4's scores, which are for %d.",
            *(config.pred_len, theirs.pred_len),
        )


def _table(fitted: Fitted, table: Table, reading: ReadOptions) -> Chosen:
    """More of the run's data, unless most of its columns are others."""
    source, layout = fitted.config.data, fitted.layout
    may_differ = not fitted.config.protocol.ends_on_all_rows
    try:
        if source.format == "matrix" and not isinstance(table, pd.DataFrame):
            series = read_matrix(Path(table).expanduser(), read_options(source.read))
            if fitted.config.features == "M" and len(series.columns) != len(layout.inputs):  # named by place
                return Chosen(series, replace(source, path=str(table)), own_scale=True)
        else:
            like: dict[str, Any] = {"like": layout.reading, "frequency": layout.frequency}
            series = read_series(table, reading, repair=source.repair, **like)
        layout.arrange(series)
    except InputError as unlike_the_runs:
        try:
            other = _other_table(fitted, table, reading)
        except InputError:
            raise unlike_the_runs from None
        columns = spelled_as(other.series, layout.inputs).columns
        if may_differ and 2 * len(set(columns) & set(layout.inputs)) <= min(len(columns), len(layout.inputs)):
            return other
        hint = " If it is another data set, add --zero-shot." * may_differ
        raise InputError(f"{unlike_the_runs}{hint}") from None
    used = {*layout.inputs, *layout.future}
    unused = [name for name in spelled_as(series, list(used)).columns if name not in used]
    if unused and may_differ and fitted.config.features == "M":
        logger.info("Not scored, as the run lacks them: %s. --zero-shot scores all.", listed(unused, 5))
    return Chosen(series, source)


def _other_table(fitted: Fitted, table: Table, reading: ReadOptions) -> Chosen:
    """Nothing of how the run's data was read or split holds for it."""
    if isinstance(table, pd.DataFrame):
        return Chosen(read_series(table, reading), DataConfig(name="table"), own_scale=True)
    given = {key: value for key, value in vars(reading).items() if value is not None}
    source = DataConfig(path=str(table), read=given)
    if is_archive(table) and fitted.config.data.format == "matrix":
        source = replace(fitted.config.data, path=str(table))
    return Chosen(load_series(source), source, own_scale=True)


def _on_the_runs_scale(fitted: Fitted, chosen: Chosen) -> Task:
    config, data = replace(fitted.config, data=chosen.source), Dataset.arrange(chosen.series, fitted.layout)
    splits = protocol_splits(config, data, config.lookback)
    # A series that the run does not know is scaled by its training rows.
    scaler = replace(data, lengths=splits.train_end).adapt_scaler(fitted.scaler)
    return Task(config, data, fitted.device, splits, scaler)


def _require_storable(run: Run, chosen: Chosen, seen: bool) -> None:
    if files := changed_code(run):
        raise InputError(
            f"The model's code has changed since the run, in {listed(files)}, so these scores would be of "
            "neither version. Restore it, train again, or leave out --store."
        )
    own = run.config.data
    if seen and (chosen.source.split, chosen.source.separate_splits) != (own.split, own.separate_splits):
        raise InputError("The run was trained on this data, under another split. Leave out --store.")
    if not (seen or chosen.own_scale):
        raise InputError(
            "Scores on the run's scale compare with no other run's, so they are not stored. To score the "
            "table as another data set, add --zero-shot."
        )
    if seen and chosen.own_scale and not chosen.known:
        raise InputError("The run was trained on this data, so no score on it is zero-shot. Choose another.")
    run.require_writable()


def _store(run: Run, task: Task, result: Evaluation, seen: bool) -> Path:
    """On its own data a run has its scores, but an early one lacks each window's errors."""
    if not seen:
        return store_zero_shot(run, task, result)
    if not run.has(ERRORS):
        run.write_tensors(ERRORS, result.errors)
    return run.path / ERRORS
