"""Turns what a folder of format 1 holds into what format 2 gives, in memory. No other code knows format 1."""

import json
import re
from dataclasses import replace
from typing import Any

import torch

from ssmcast.config.presets import FILE_SUFFIX
from ssmcast.config.schema import Config
from ssmcast.config.traits import traits_of
from ssmcast.data_provider.layout import Layout
from ssmcast.exp.engine.intervals import Intervals
from ssmcast.exp.runs.tensor_files import Tensors


def with_its_model(config: Config) -> Config:
    """A model file stays one, though a model of its name has been built in since."""
    if traits_of(name := config.model_name).since_format == 1:
        return config
    return replace(config, model=config.model | {"name": name + FILE_SUFFIX})


def notes(metadata: dict[str, str]) -> dict[str, Any]:
    """Format 1 had no checksums, and each note was JSON of its own."""
    return {name: json.loads(text) for name, text in metadata.items()}


def weights(stored: Tensors) -> Tensors:
    """A blend's members each had a wrapper in their names."""
    return {re.sub(r"^(members\.\w+\.)model\.", r"\1", name): value for name, value in stored.items()}


def intervals(stored: Tensors, layout: Layout, horizon: int) -> Tensors:
    """Bands were a half-width, which is a distribution with two equal sides."""
    sizes = stored.pop("quantiles")
    if not stored["by_step"].all():
        raise ValueError("its factors are zero")
    draws = torch.cat([-sizes[1:].flip(0), torch.zeros(1), sizes[1:]])
    return Intervals(layout, horizon).state_dict() | stored | {"draws": draws}


def of_the_series(meta: dict[str, Any]) -> Tensors:
    """The scaler and the series' ends stood in meta.json."""
    own = {
        f"scaler/{part}": torch.tensor(meta["scaler"][part], dtype=torch.float64) for part in ("mean", "std")
    }
    own["scaler/signed"] = torch.tensor(meta["scaler"]["signed"]) != 0
    return own | ({"end": torch.tensor(meta["ends"])} if meta.get("ends") else {})
