"""A stored run scored again: on its own data, on a benchmark, or on another table."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ssmcast.config.compose import compose
from ssmcast.config.presets import options
from ssmcast.config.schema import DataConfig
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.sources import fingerprint, load_series
from ssmcast.data_provider.tables import ReadOptions, read_series
from ssmcast.errors import InputError
from ssmcast.exp.engine.evaluation import evaluate
from ssmcast.exp.engine.task import TEST, Task, protocol_splits
from ssmcast.exp.runs.fitted import Fitted
from ssmcast.exp.runs.folder import Run
from ssmcast.validation import parse, plain

logger = logging.getLogger(__name__)


def chosen_data(
    run: Run,
    fitted: Fitted,
    table: str | Path | pd.DataFrame | None,
    split: Sequence[float] | None,
    reading: ReadOptions,
) -> tuple[SeriesSet, DataConfig]:
    """`table` may also be a benchmark's name, or None for the run's own data."""
    source, layout = fitted.config.data, fitted.layout
    if is_benchmark(table):
        source = replace(compose([f"data={table}"]).data, root=source.root)
    if split:
        source = parse(DataConfig, plain(source) | {"split": split})
    if table is not None and not is_benchmark(table):
        series = read_series(
            table, reading, repair=source.repair, like=layout.reading, frequency=layout.frequency
        )
    elif source.name == "table" and not source.path:
        raise InputError(
            f"{run.path} was fitted on a DataFrame, and holds no data. Give a table with --data."
        )
    else:
        series = load_series(source)
    if table is None and fingerprint(series) != run.meta.data_hash:
        logger.info("The data has changed since the run, so these scores are not those of its metrics.json.")
    for finding in () if table is None else series.findings:
        logger.info("%s", finding)
    return series, source


def is_benchmark(table: object) -> bool:
    return isinstance(table, str) and table in options("data")


def rescore(fitted: Fitted, series: SeriesSet, source: DataConfig, rescale: bool) -> dict[str, Any]:
    """As in metrics.json. `rescale` standardises by the data's own training rows, as published scores do."""
    config, layout = replace(fitted.config, data=source), fitted.layout
    data = Dataset.arrange(series, layout)
    splits = protocol_splits(config, data, config.lookback)
    if rescale:
        scaler = data.fit_scaler(splits.train_end)
    else:  # a series that the run does not know is scaled by its training rows
        scaler = replace(data, lengths=splits.train_end).adapt_scaler(fitted.scaler)
    task = Task(config, data, fitted.device, splits, scaler)
    task.require_observations((TEST,))
    return evaluate(fitted.network, task, fitted.intervals).metrics
