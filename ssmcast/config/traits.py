"""What the rest of the code may know of a model: the block `traits:` of its YAML file.

Traits are looked up by the model's name and never stored, so a run folder cannot change them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from ssmcast.config.presets import model_files, model_preset, options, preset
from ssmcast.config.schema import Rate
from ssmcast.validation import parse, strict


@strict
@dataclass(frozen=True)
class Traits:
    trained: bool = True  # it learns from the data at hand
    pretrained: bool = False  # it comes with weights from other data
    # The history that `forecast` gives it. window: a few horizons and cycles, as it learns a weight for each
    # step; wide_window: twice that; history: many cycles, as more costs it no data; season: one; own: its
    # `lookback`.
    context: Literal["window", "wide_window", "history", "season", "own"] = "window"
    reads: tuple[Literal["past", "future"], ...] = ("past",)  # the columns beside the targets
    longest_lookback: int = 720  # that `seq_len=auto` tries
    extrapolates: bool = False  # its far steps need no examples, so it serves beyond a backtest's reach
    cost: Rate = 0.0  # CPU microseconds for a step of context, if a large panel must ration it
    exports: bool = True  # to ONNX
    since_format: int = 1  # of a built-in model: in an older run folder, its name is that of a model file
    forecast_keys: dict[str, Any] = field(default_factory=dict)  # its keys that `forecast` sets otherwise
    # Further keys for when `forecast` stops at its closed form: they drop what only gradients would train.
    closed_form_keys: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Baselines:
    """The models that every other is compared with, from configs/baselines.yaml."""

    plain: str
    seasonal: str


def traits_of(name: str, folders: Sequence[Path] = ()) -> Traits:
    if name in options("model"):
        return _built_in(name)
    declared = model_preset(name, folders).get("traits", {}) if name in model_files(folders) else {}
    return parse(Traits, declared, "traits.")


@cache
def _built_in(name: str) -> Traits:
    return parse(Traits, model_preset(name).get("traits", {}), "traits.")


@cache
def baselines() -> Baselines:
    return parse(Baselines, preset("baselines"))
