"""A stored run scored again: on its own data, on a benchmark, or on another table."""

from dataclasses import replace
from typing import Any

import numpy as np

from ssmcast.config.schema import Config, DataConfig
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.splits import Splits, rolling
from ssmcast.errors import InputError
from ssmcast.exp.engine.evaluation import evaluate
from ssmcast.exp.engine.task import TEST, Task, protocol_splits
from ssmcast.exp.runs.folder import Run
from ssmcast.forecast.predictor import Predictor


def rescore(
    run: Run, predictor: Predictor, series: SeriesSet, source: DataConfig, rescale: bool
) -> dict[str, Any]:
    """As in metrics.json. `rescale` standardises by the data's own training rows, as published scores do."""
    config, layout = replace(predictor.config, data=source), predictor.layout
    data = Dataset.arrange(series, layout)
    ends = run.meta.ends
    splits = _newer_rows(ends, config, data) if ends else protocol_splits(config, data, config.lookback)
    if rescale:
        scaler = data.fit_scaler(splits.train_end)
    else:  # a series that the run does not know is scaled by its training rows
        scaler = replace(data, lengths=splits.train_end).adapt_scaler(predictor.scaler)
    task = Task(config, data, predictor.device, splits, scaler)
    if not task.span(TEST).counts.any():
        raise InputError(
            f"{run.path} has learned from all of its table, and these rows are no newer, so a score would "
            "flatter it. Give --data a table with later rows too. Its held-out scores are in metrics.json."
        )
    task.require_observations((TEST,))
    return evaluate(predictor.network, task, predictor.intervals).metrics


def _newer_rows(ends: list[int], config: Config, data: Dataset) -> Splits:
    """Tests on the rows after the last that the run has seen, and a new series on its latest rows."""
    slots = data.slots
    splits = rolling(data, config.pred_len, config.min_history)
    first_positions = data.series.positions[data.bounds[:-1]]
    seen = (np.array(ends)[slots] - first_positions).clip(0, data.lengths)
    seen = np.where(slots >= 0, seen, splits.val_end)
    return replace(splits, train_end=seen, val_end=seen)
