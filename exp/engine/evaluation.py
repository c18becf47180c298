"""A trained network's final scores, beside the baselines' on the same windows."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ssmcast.exp.engine.backtest import Backtest
from ssmcast.exp.engine.blend import Blend
from ssmcast.exp.engine.calibration import calibrate
from ssmcast.exp.engine.inference import Model
from ssmcast.exp.engine.intervals import Intervals
from ssmcast.exp.engine.scoring import Scores
from ssmcast.exp.engine.task import TEST, VAL, Task

BASELINE_VALUES_PER_BATCH = 250_000


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]  # as in metrics.json
    test_scores: dict[str, Scores]  # the model's, then the baselines'
    test: Backtest
    intervals: Intervals
    errors: dict[str, Tensor]  # the model's sums by period, under SPLIT/HORIZON/NAME


def evaluate(network: Model, task: Task, intervals: Intervals | None = None) -> Evaluation:
    """Calibrates intervals on the validation split, unless they are given."""
    config, layout = task.config, task.data.layout
    val = task.score(network, VAL, keep_rows=not intervals) if task.span(VAL).counts.any() else None
    if intervals is None:
        assert val and val.rows
        intervals = calibrate(val.rows, layout)
    own = task.score(network, TEST, keep_rows=True)
    assert own.rows
    values_per_sample = config.pred_len * (1 if config.train.by_channel else len(layout.inputs))
    batch_size = max(BASELINE_VALUES_PER_BATCH // values_per_sample, 1)
    baselines = {
        name: task.score(model, TEST, batch_size=batch_size) for name, model in task.baselines().items()
    }
    metrics: dict[str, Any] = {
        "val": val.means if val else {},
        "test": own.means | intervals.coverage(own.rows, config.levels),
        "baselines": {name: scores.means for name, scores in baselines.items()},
    }
    if isinstance(network, Blend):
        metrics["members"] = {name: task.score(one, TEST).means for name, one in network.members.items()}
        metrics["weights"] = network.mean_weights()
    errors = _by_period(own, task, TEST, config.pred_len)
    errors |= _by_period(val, task, VAL, config.pred_len) if val else {}
    for steps in config.horizons:
        shorter = task.score(network, TEST, steps)
        metrics.setdefault("horizons", {})[str(steps)] = shorter.means
        errors |= _by_period(shorter, task, TEST, steps)
    return Evaluation(metrics, {config.model_name: own} | baselines, own.rows, intervals, errors)


def _by_period(scores: Scores, task: Task, split: int, horizon: int) -> dict[str, Tensor]:
    """Windows that start together are one period, as series may err together. M4's are each their own."""
    series, origins, _ = task.span(split, horizon).origins()
    starts = task.data.series.positions[task.data.bounds[series]] + origins
    periods, index = torch.from_numpy(series if task.config.protocol.m4_scores else starts).unique(
        return_inverse=True
    )
    sums = {name: index.bincount(values).float() for name, values in scores.by_window.items()}
    prefix = f"{'test' if split == TEST else 'val'}/{horizon}/"
    return {prefix + name: values for name, values in (sums | {"period": periods}).items()}
