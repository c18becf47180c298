"""A trained network's final scores, beside the baselines' on the same windows."""

from dataclasses import dataclass
from typing import Any

from ssmcast.exp.engine.backtest import Backtest, run_backtest
from ssmcast.exp.engine.intervals import Intervals
from ssmcast.exp.engine.scoring import Forecast, Scores
from ssmcast.exp.engine.task import TEST, VAL, Task

BASELINE_VALUES_PER_BATCH = 250_000


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]  # as in metrics.json
    test_scores: dict[str, Scores]  # the model's, then the baselines'
    test: Backtest
    intervals: Intervals


def evaluate(network: Forecast, task: Task, intervals: Intervals | None = None) -> Evaluation:
    """Calibrates intervals on the validation split, unless they are given."""
    config, layout = task.config, task.data.layout

    def backtest(split: int) -> Backtest:
        return run_backtest(network, task.windows(split), config.train.batch_size)

    intervals = intervals or Intervals.calibrate(backtest(VAL), layout.n_ids)
    test, own = backtest(TEST), task.score(network, TEST)
    values_per_sample = config.pred_len * (1 if config.train.by_channel else len(layout.inputs))
    batch_size = max(BASELINE_VALUES_PER_BATCH // values_per_sample, 1)
    baselines = {
        name: task.score(model, TEST, batch_size=batch_size) for name, model in task.baselines().items()
    }
    metrics = {
        "val": task.score(network, VAL).means if task.span(VAL).counts.any() else {},
        "test": own.means | intervals.coverage(test, config.levels),
        "baselines": {name: scores.means for name, scores in baselines.items()},
    }
    if config.horizons:
        metrics["horizons"] = {
            str(steps): task.score(network, TEST, steps).means for steps in config.horizons
        }
    return Evaluation(metrics, {config.model_name: own} | baselines, test, intervals)
