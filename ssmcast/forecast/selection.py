"""Fits the candidates for a user's table, blends them by rolling backtest, and tests the result.

First every candidate learns from the oldest rows. The validation rows then set the blend and the bands, and
the test rows, which none of this has seen, give the reported errors and coverage. Last, the candidates that
matter learn again with the newest rows taken in, and both backtests set the final blend and bands.
"""

import logging
from dataclasses import dataclass, replace
from typing import Any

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
from ssmcast.forecast.future import Future
from ssmcast.forecast.options import Options
from ssmcast.forecast.predictor import Predictor
from ssmcast.forecast.stages import Stages, stored_with
from ssmcast.forecast.trial import Trial, Verdict, fit_members

logger = logging.getLogger(__name__)
LEAST_WEIGHT = 0.05  # a candidate that no series gives this much is not fitted again


@dataclass(frozen=True)
class Selection:
    predictor: Predictor
    future: Future  # of the table that was fitted
    verdict: Verdict
    metrics: dict[str, Any]  # as in metrics.json
    history: pd.DataFrame  # as in history.csv
    notes: list[str]


def select(
    base: Config, members: list[Config], options: Options, data: Dataset, device: torch.device
) -> Selection:
    logger.info("Backtesting %s.", ", ".join(member.model_name for member in members))
    trial = Trial(base, members, options, data, device)
    verdict = trial.verdict()

    weights = _final_weights(trial, list(trial.networks))
    largest = weights.amax(dim=(0, 2))
    kept = [
        member
        for member, network, weight in zip(members, trial.networks.values(), largest, strict=True)
        if weight >= LEAST_WEIGHT or network.traits.pretrained  # which shapes the bands at any weight
    ]
    names = [member.model_name for member in kept]
    if len(kept) < len(members):
        weights = _final_weights(trial, names)
    held_out = trial.blended(names, weights)
    intervals = trial.calibrated(held_out)
    correlation = StepCorrelation.fit(*trial.sample_of(held_out, intervals), data)

    logger.info("Fitting %s to the newest rows.", ", ".join(names))
    horizon, layout = base.pred_len, data.layout
    stages = replace(Stages.choose(options, data, data.lengths, horizon), correlation=correlation)
    history = stages.prepare(data, data.lengths, horizon)
    real, memory = data.fit_scaler(data.lengths), history.estimate.memory
    scaler = replace(history.usual.fit_scaler(data.lengths), signed=real.signed)
    task = Task(base.of_blend(kept), history.usual, device, replace(trial.splits, final=True), scaler)
    networks, epochs = fit_members(task)
    blend = Blend(networks, weights.to(device))
    rescale = (trial.task.scaler.std / scaler.std)[:, layout.target_columns]
    intervals.movement *= torch.tensor(np.append(rescale, 1)).float()

    fitted = Fitted(task.config, layout, scaler, blend, intervals, device, data.ends)
    predictor = Predictor(stored_with(fitted, stages, memory, real), stages, memory, real)
    future = predictor.from_the_end(history, predictor.origins(data))
    metrics = verdict.metrics | {"weights": blend.mean_weights()}
    notes = [*stages.effects.findings, *trial.notes, *_unused_future(blend, stages, list(layout.future))]
    return Selection(predictor, future, verdict, metrics, history_table(epochs), notes)


def _final_weights(trial: Trial, names: list[str]) -> Tensor:
    """Beyond the steps that the backtest reached, the members that need no examples take over."""
    weights = trial.weights(names)
    able = torch.tensor([trial.networks[name].traits.extrapolates for name in names])[:, None] & (weights > 0)
    alone = torch.where(able.any(dim=1, keepdim=True), able / able.sum(dim=1, keepdim=True), weights)
    return torch.lerp(weights, alone, (torch.arange(1, weights.shape[2] + 1) / trial.reach - 1).clamp(0, 1))


def _unused_future(blend: Blend, stages: Stages, future: list[str]) -> list[str]:
    if not future or stages.options.takes_out_effects or "future" in blend.extra_inputs:
        return []
    return [
        f"{' + '.join(blend.members)} cannot use the columns that are known ahead ({listed(future)}) at "
        f"--effort {stages.options.effort}. At any other effort, every model can."
    ]
