"""Fits the candidates for a user's table, blends them by rolling backtest, and tests the result.

First every candidate learns from the oldest rows. The validation rows then set the blend and the bands, and
the test rows, which none of this has seen, give the reported errors and coverage. Last, the candidates that
matter learn again with the newest rows taken in, and both backtests set the final blend and bands.
"""

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.errors import listed
from ssmcast.exp.engine.blend import Blend
from ssmcast.exp.engine.task import Task
from ssmcast.exp.engine.trainer import history_table
from ssmcast.exp.runs.fitted import Fitted
from ssmcast.forecast.correlation import StepCorrelation
from ssmcast.forecast.options import Options
from ssmcast.forecast.predictor import Predictor
from ssmcast.forecast.stages import Stages
from ssmcast.forecast.training import fit_members
from ssmcast.forecast.trial import Trial, Verdict

if TYPE_CHECKING:
    from ssmcast.forecast.shards.future import AnyFuture

logger = logging.getLogger(__name__)
LEAST_WEIGHT = 0.05  # a candidate that no series gives this much is not fitted again


@dataclass(frozen=True)
class Sample:
    """What the first shard of a large panel teaches the others."""

    tried: Predictor
    final: Predictor


@dataclass(frozen=True)
class Selection:
    predictor: Predictor
    tried: Predictor  # the one of the backtest, which has seen no test row
    future: "AnyFuture"  # of the table that was fitted
    verdict: Verdict
    metrics: dict[str, Any]  # as in metrics.json
    history: pd.DataFrame  # as in history.csv
    notes: list[str]


def select(
    base: Config,
    members: list[Config],
    options: Options,
    data: Dataset,
    device: torch.device,
    shards: int = 1,
    sample: Sample | None = None,
) -> Selection:
    """The data may be one of several `shards`. A later one takes what is shared from the `sample`."""
    loudness, like = logging.DEBUG if sample else logging.INFO, sample.final if sample else None
    logger.log(loudness, "Backtesting %s.", ", ".join(member.model_name for member in members))
    trial = Trial(base, members, options, data, device, shards, sample.tried if sample else None)
    verdict = trial.verdict(tried := trial.predictor())

    names = list((like or tried).fitted.network.members)
    weights = _final_weights(trial, names)
    if not like and (names := _earning(trial, weights)) != list(trial.networks):
        weights = _final_weights(trial, names)
    kept = [member for member in members if member.model_name in names]
    held_out = trial.blended(names, weights)
    intervals, caution = trial.calibrated(held_out, like)
    correlation = StepCorrelation.fit(*trial.sample_of(held_out, intervals, caution), data)
    correlation = correlation.among_all_mixes() if shards > 1 else correlation

    logger.log(loudness, "Fitting %s to the newest rows.", ", ".join(names))
    horizon, layout = base.pred_len, data.layout
    stages = like.stages if like else Stages.choose(options, data, data.lengths, horizon)
    stages = replace(stages, correlation=correlation, caution=caution)
    history = stages.prepare(data, data.lengths, horizon, like.pooled if like else None)
    real, memory = data.fit_scaler(data.lengths), history.estimate.memory
    scaler = replace(history.usual.fit_scaler(data.lengths), signed=real.signed)
    task = Task(base.of_blend(kept), history.usual, device, replace(trial.splits, final=True), scaler)
    networks, epochs = fit_members(task, history.slow, like)
    blend = Blend(networks, weights.to(device))
    rescale = (trial.task.scaler.std / scaler.std)[:, layout.target_columns]
    intervals.movement *= torch.tensor(np.append(rescale, 1)).float()

    fitted = Fitted(task.config, layout, scaler, blend, intervals, device, data.ends)
    predictor = Predictor.of(fitted, stages, memory, real)
    future = predictor.from_the_end(history, predictor.origins(data))
    metrics = verdict.metrics | {"weights": blend.mean_weights()}
    notes = [*stages.effects.findings, *trial.notes, *_unused_future(blend, stages, list(layout.future))]
    return Selection(predictor, tried, future, verdict, metrics, history_table(epochs), notes)


def _earning(trial: Trial, weights: Tensor) -> list[str]:
    """The candidates that are worth fitting again. A pretrained one shapes the bands at any weight."""
    largest = zip(trial.networks.items(), weights.amax(dim=(0, 2)), strict=True)
    return [
        name for (name, network), weight in largest if weight >= LEAST_WEIGHT or network.traits.pretrained
    ]


def _final_weights(trial: Trial, names: list[str]) -> Tensor:
    """Beyond the steps that the backtest reached, the members that need no examples take over."""
    weights = trial.weights(names)
    able = torch.tensor([trial.networks[name].traits.extrapolates for name in names])[:, None] & (weights > 0)
    alone = torch.where(able.any(dim=1, keepdim=True), able / able.sum(dim=1, keepdim=True), weights)
    return torch.lerp(weights, alone, (torch.arange(1, weights.shape[2] + 1) / trial.reach - 1).clamp(0, 1))


def _unused_future(blend: Blend, stages: Stages, future: list[str]) -> list[str]:
    if not future or stages.options.budget.adapts or "future" in blend.extra_inputs:
        return []
    return [
        f"{' + '.join(blend.members)} cannot use the columns that are known ahead ({listed(future)}) at "
        f"--effort {stages.options.effort}. At any other effort, every model can."
    ]
