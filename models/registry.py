"""Finds a model by name: models/NAME.py holds its `Model`, and configs/model/NAME.yaml its keys."""

from importlib import import_module

from torch import nn

from ssmcast.config.presets import options
from ssmcast.contract import ModelConfig
from ssmcast.errors import unknown


def create_model(name: str, configs: ModelConfig) -> nn.Module:
    # The name may come from a run folder that someone else made, so it must be one of ours.
    if name not in options("model"):
        raise unknown("model", name, options("model"))
    model: nn.Module = import_module(f"ssmcast.models.{name}").Model(configs)
    return model
