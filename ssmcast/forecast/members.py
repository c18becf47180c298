"""Which models take part in a forecast, and which series a costly one gets."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ssmcast.config.presets import model_preset
from ssmcast.config.schema import Config
from ssmcast.config.traits import traits_of
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import Layout
from ssmcast.errors import InputError
from ssmcast.exp.engine.network import Network, build_network
from ssmcast.forecast.options import Options
from ssmcast.forecast.origins import Flags
from ssmcast.pretrained import WeightsUnavailable

AUTO = "auto"
SHARING_SHARDS = 20  # share an effort's seconds. Beyond that the time grows with the panel, as all else does
BACKTEST_SHARE = 0.05  # of an effort's seconds: a small table should not take as long as the largest may
RECORDED_WINDOWS = 128  # of validation: with no epoch to choose, their score only goes into history.csv


def member_names(model: str, options: Options, folders: Sequence[Path]) -> list[str]:
    if model == AUTO:
        return list(options.budget.members)
    names = model_preset(model, folders)["model"].get("members", [model])
    if not options.budget.seconds and any(traits_of(name, folders).pretrained for name in names):
        raise InputError(
            f"--effort {options.effort} never downloads, and {model} is pretrained. Leave one out."
        )
    return names


def useful(members: list[Config], layout: Layout, options: Options, all_slow: bool) -> list[Config]:
    """Leaves out of a blend those that cannot earn weight."""
    traits = {one.model_name: traits_of(one.model_name, one.model_dirs) for one in members}
    kept = [one for one in members if layout.season > 1 or traits[one.model_name].context != "season"]
    if layout.future and not options.budget.adapts:  # any other would dilute those columns' effect
        kept = [one for one in kept if "future" in traits[one.model_name].reads]
    if all_slow:  # the stage of counts forecasts these; a model is kept for series that may come later
        kept = [one for one in kept if traits[one.model_name].context == "history"]
    return kept or members


def available(members: list[Config], layout: Layout, optional: bool) -> tuple[list[Config], list[str]]:
    """Fetches pretrained weights. If they are `optional`, a forecast goes on without, and a note says so."""
    kept, notes = [], []
    for member in members:
        try:
            if traits_of(member.model_name, member.model_dirs).pretrained:
                build_network(member, layout)
            kept.append(member)
        except WeightsUnavailable as error:
            if not optional:
                raise
            notes.append(f"This forecast is made without {member.model_name}, and is less accurate. {error}")
    return kept, notes


def seconds_for(options: Options, shards: int) -> float:
    """What a costly member may take for one of a table's shards."""
    return options.budget.seconds / min(shards, SHARING_SHARDS)


def economised(
    members: list[Config], data: Dataset, wanting: Flags, options: Options, shards: int
) -> list[Config]:
    """Without gradient descent, where the effort does not pay for it."""
    budget, seconds = options.budget, seconds_for(options, shards)
    pretrained = (one for one in members if traits_of(one.model_name).pretrained)
    served = (granted(build_network(one, data.layout), data, wanting, seconds) for one in pretrained)
    if budget.descends == "always" or (
        budget.descends == "alone" and not any(one[wanting].all() for one in served)
    ):
        return members
    return list(map(_in_closed_form, members))


def _in_closed_form(member: Config) -> Config:
    judged = min(member.train.val_samples or RECORDED_WINDOWS, RECORDED_WINDOWS)
    keys = member.model | traits_of(member.model_name).closed_form_keys
    return replace(member, model=keys, train=replace(member.train, epochs=0, val_samples=judged))


def affordable_windows(networks: Iterable[Network], data: Dataset, seconds: float) -> float:
    """The forecasts that a backtest may make of a split, if some costly model reads each cutoff anew."""
    each = sum(
        one.traits.cost / 1e6 * np.minimum(data.lengths, one.lookback).mean()
        for one in networks
        if not one.hooks.forecast_along
    )
    return BACKTEST_SHARE * seconds / each if each else math.inf


def granted(network: Network, data: Dataset, wanting: Flags, seconds: float) -> Flags:
    """`[series, targets]`: of those `wanting` it, the largest by volume for which the time suffices."""
    if not network.traits.cost:
        return np.ones_like(wanting)
    steps = np.minimum(data.lengths, network.lookback) + network.configs.pred_len
    costs = (steps[:, None] * wanting).ravel() * network.traits.cost / 1e6
    volume = np.add.reduceat(np.abs(np.nan_to_num(data.raw[:, data.layout.target_columns])), data.bounds[:-1])
    order = np.argsort(-volume.ravel(), kind="stable")
    affordable = np.empty(len(order), dtype=bool)
    affordable[order] = costs[order].cumsum() <= seconds
    return wanting & affordable.reshape(wanting.shape)
