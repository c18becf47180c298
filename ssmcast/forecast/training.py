"""Fits the members of a blend."""

import copy
from dataclasses import replace

import numpy as np
import torch

from ssmcast.config.traits import traits_of
from ssmcast.exp.engine.isolation import isolated
from ssmcast.exp.engine.network import Network, build_network
from ssmcast.exp.engine.per_series import share
from ssmcast.exp.engine.task import TRAIN, Task
from ssmcast.exp.engine.trainer import Epoch, Trainer
from ssmcast.forecast.origins import Flags
from ssmcast.forecast.predictor import Predictor

ENOUGH_HORIZONS = 20  # of validation rows


def fit_members(task: Task, slow: Flags, sample: Predictor | None) -> tuple[dict[str, Network], list[Epoch]]:
    """One after another, so that only one's windows and optimiser are alive at a time."""
    networks, epochs, task = {}, [], _without(np.all(slow, axis=1), task)
    for member in task.config.members:
        name = member.model_name
        if sample:
            networks[name] = _like(sample.fitted.network.members[name], task.of_member(member))
        elif traits_of(name, member.model_dirs).trained:
            trainer = Trainer(task.of_member(member))
            networks[name] = trainer.fit()
            epochs += [replace(epoch, model=name) for epoch in trainer.history]
        else:
            networks[name] = build_network(member, task.data.layout).to(task.device)
    return networks, epochs


def _without(slow: Flags, task: Task) -> Task:
    """No model forecasts a slow mover, so none should learn from one, if the other series are enough."""
    splits, task = task.splits, copy.copy(task)
    if (splits.val_end - splits.train_end)[~slow].sum() >= ENOUGH_HORIZONS * task.config.pred_len:
        ends = {name: getattr(splits, name) * ~slow for name in ("train_end", "val_end", "test_end")}
        task.splits = replace(splits, **ends)
    return task


def _like(sample: Network, task: Task) -> Network:
    """With the weights that all series share, and what is each one's own fitted to the task's."""
    with isolated(task.device):
        network = build_network(task.config, task.data.layout).to(task.device).eval()
    share(sample.model, network.model)
    if fit_series := network.hooks.fit_series:
        with torch.no_grad():
            fit_series(task.windows(TRAIN, network), sample.model)
    return network
