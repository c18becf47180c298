"""Fits the candidates for a user's table, blends them by rolling backtest, and tests the result.

First every candidate learns from the oldest rows. The validation rows then set the blend and the intervals,
and the test rows, which none of this has seen, give the reported errors and coverage. Last, the candidates
that matter learn again with the test rows taken in, and both backtests set the final blend and intervals.
"""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.splits import rolling
from ssmcast.exp.engine.backtest import Backtest, run_backtest
from ssmcast.exp.engine.blend import Blend, blend_config
from ssmcast.exp.engine.intervals import Intervals
from ssmcast.exp.engine.network import unused_future
from ssmcast.exp.engine.stacking import blended, stacking_weights
from ssmcast.exp.engine.task import TEST, VAL, Task
from ssmcast.exp.engine.trainer import Trainer
from ssmcast.forecast.origins import lacking_future
from ssmcast.forecast.plan import member_configs
from ssmcast.forecast.predictor import Predictor
from ssmcast.forecast.tables import backtest_table

logger = logging.getLogger(__name__)
LEAST_WEIGHT = 0.05  # a candidate that no series gives this much is not fitted again
SHOWN_CUTOFFS = 5


@dataclass(frozen=True)
class Selection:
    predictor: Predictor
    metrics: dict[str, Any]  # as in metrics.json
    backtest: pd.DataFrame  # as in backtest.csv
    history: pd.DataFrame  # as in history.csv
    notes: list[str]


def select(base: Config, data: Dataset, device: torch.device) -> Selection:
    members = {member.model_name: member for member in member_configs(base, data)}
    task = Task(blend_config(base.model_name, list(members.values())), data, device)
    task.require_observations()
    lacking_future(data, base.pred_len)  # refuse before training, not after
    logger.info("Backtesting %s.", ", ".join(members))
    held_out, metrics, backtest = _try_out(members, task)

    reach = int((task.splits.test_end - task.splits.val_end).max())
    largest = _final_weights(held_out, reach, data.layout).amax(dim=(0, 2))
    kept = {
        name: held_out[name] for name, weight in zip(members, largest, strict=True) if weight >= LEAST_WEIGHT
    }
    weights = _final_weights(kept, reach, data.layout)
    intervals = Intervals.calibrate(blended(list(kept.values()), weights), data.layout.n_ids)
    metrics["weights"] = dict(zip(kept, weights[:-1].mean(dim=(0, 2)).tolist(), strict=True))
    logger.info("Fitting %s to the newest rows.", ", ".join(kept))
    predictor, history = _refit([members[name] for name in kept], weights, intervals, task)

    notes = unused_future(" + ".join(kept), predictor.network.extra_inputs, data.layout)
    if reach < base.pred_len:
        notes.append(
            f"The backtest reached only {reach} of the {base.pred_len} steps. The rest are untested."
        )
    return Selection(predictor, metrics, backtest, history, notes)


def _try_out(
    members: dict[str, Config], task: Task
) -> tuple[dict[str, Backtest], dict[str, Any], pd.DataFrame]:
    """Each member's held-out forecasts; and the scores and last cutoffs of a blend that saw no test row."""
    config, n_ids = task.config, task.data.layout.n_ids
    networks = {
        name: Trainer(Task(member, task.data, task.device, task.splits, task.scaler)).fit()
        for name, member in members.items()
    }
    baselines = task.baselines()
    val, test = (
        {
            name: run_backtest(model, windows, config.train.batch_size)
            for name, model in (baselines | networks).items()
        }
        for windows in map(task.windows, (VAL, TEST))
    )
    weights = stacking_weights([val[name] for name in members], n_ids)
    blended_val, blended_test = (blended([rows[name] for name in members], weights) for rows in (val, test))
    intervals = Intervals.calibrate(blended_val, n_ids)
    test_scores = partial(_scores, reference=test["SeasonalNaive"], task=task)
    metrics = {
        "val": _scores(blended_val, val["SeasonalNaive"], task),
        "test": test_scores(blended_test) | intervals.coverage(blended_test, config.levels),
        "baselines": {name: test_scores(test[name]) for name in baselines},
        "members": {name: test_scores(test[name]) for name in members},
    }
    held_out = {name: Backtest.joined([val[name], test[name]]) for name in members}
    return held_out, metrics, _last_cutoffs(Blend(networks, weights.to(task.device)), intervals, task)


def _refit(
    members: list[Config], weights: Tensor, intervals: Intervals, task: Task
) -> tuple[Predictor, pd.DataFrame]:
    """The predictor, trained and scaled with the newest rows too, and the course of that training."""
    data, device = task.data, task.device
    splits = replace(rolling(data, task.config.pred_len, task.config.min_history), final=True)
    scaler = data.fit_scaler(data.lengths)
    trainers = {member.model_name: Trainer(Task(member, data, device, splits, scaler)) for member in members}
    blend = Blend({name: trainer.fit() for name, trainer in trainers.items()}, weights.to(device))
    rescale = (task.scaler.std / scaler.std)[:, data.layout.target_columns]
    intervals = replace(intervals, movement=intervals.movement * torch.tensor(np.append(rescale, 1)).float())
    config = blend_config(task.config.model_name, members)
    history = [
        {"model": name} | vars(epoch) for name, trainer in trainers.items() for epoch in trainer.history
    ]
    return Predictor(config, data.layout, scaler, blend, intervals, device), pd.DataFrame(history)


def _final_weights(held_out: dict[str, Backtest], reach: int, layout: Layout) -> Tensor:
    """Beyond the steps that a backtest could `reach`, Smoothing takes over: it needs no examples."""
    weights = stacking_weights(list(held_out.values()), layout.n_ids)
    if "Smoothing" not in held_out or layout.future:
        return weights
    alone = torch.tensor([float(name == "Smoothing") for name in held_out])[:, None]
    return torch.lerp(weights, alone, (torch.arange(1, weights.shape[2] + 1) / reach - 1).clamp(0, 1))


def _scores(rows: Backtest, reference: Backtest, task: Task) -> dict[str, float]:
    """`relative_mae` is the geometric mean over the series of the MAE over the reference's."""
    errors = rows.errors.double()
    own, others = (part.ids.bincount(part.errors.nansum(dim=1).double()) for part in (rows, reference))
    usable = others > 1e-6
    return {
        "relative_mae": float((own / others)[usable].clamp(min=1e-3).log().mean().nan_to_num().exp()),
        "mse": float(errors.square().nanmean()),
        "mae": float(errors.nanmean()),
        "mae_units": float(
            (errors * torch.from_numpy(task.timeline.std)[rows.series, rows.target, None]).nanmean()
        ),
        "windows": len(torch.stack([rows.series, rows.position]).unique(dim=1).T),
    }


def _last_cutoffs(blend: Blend, intervals: Intervals, task: Task) -> pd.DataFrame:
    """The last few horizons of the test rows, which do not overlap, beside the baselines."""
    windows, horizon = task.windows(TEST), task.config.pred_len
    series, origins, _ = task.span(TEST).origins()
    rows_left = task.splits.test_end[series] - origins
    tested = (task.splits.test_end - task.splits.val_end)[series]
    chosen = (rows_left % np.minimum(horizon, tested) == 0) & (rows_left <= SHOWN_CUTOFFS * horizon)
    samples = windows.spread()[task.timeline.tensor(chosen.repeat(len(windows) // windows.count))]
    size = task.config.train.batch_size
    rows = run_backtest(blend, windows, size, samples)
    baselines = {
        name: run_backtest(model, windows, size, samples) for name, model in task.baselines().items()
    }
    return backtest_table(rows, baselines, task.data, task.scaler, intervals, task.config.levels)
