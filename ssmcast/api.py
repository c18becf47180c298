"""`ssmcast.train`, `ssmcast.evaluate` and `ssmcast.build_model`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from ssmcast.config.presets import model_preset, new_run_folders
from ssmcast.config.schema import Config
from ssmcast.contract import ModelConfig
from ssmcast.data_provider.sources import read_options
from ssmcast.errors import InputError, unknown
from ssmcast.exp.engine.isolation import isolated
from ssmcast.exp.engine.network import run_flags
from ssmcast.exp.runs.code import note_changed_code
from ssmcast.exp.runs.folder import Run
from ssmcast.generators import undisturbed
from ssmcast.memory import FOR_TRAINING, memory_errors
from ssmcast.models.registry import create_model, is_built_in


def train(*overrides: str) -> Run:
    """Runs what `ssmcast OVERRIDES...` runs. The result has `path`, `metrics` and `config`."""
    with undisturbed():
        from ssmcast.config.compose import compose
        from ssmcast.exp.experiment import start

    with memory_errors(FOR_TRAINING):
        return start(compose(overrides))


def evaluate(
    run: str | Path,
    data: str | Path | pd.DataFrame | None = None,
    *,
    split: Sequence[float] | None = None,
    zero_shot: bool = False,
    store: bool = False,
    device: str = "auto",
    model_dir: str | Path | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """The scores that `ssmcast evaluate RUN --json` prints. The keywords are its options."""
    from ssmcast.exp.rescoring import chosen_data, rescore
    from ssmcast.forecast.predictor import Predictor
    from ssmcast.forecast.rescoring import score_newer_rows

    stored = Run.open(run, model_dir)
    note_changed_code(stored)
    predictor = Predictor.load(stored, device)
    is_forecast = predictor.fitted.config.protocol.ends_on_all_rows
    if is_forecast and (zero_shot or store):
        raise InputError(
            "--zero-shot and --store are for experiments, and this run is of `ssmcast forecast`."
        )
    chosen = chosen_data(stored, predictor.fitted, data, split, read_options(reading), zero_shot)
    with memory_errors(FOR_TRAINING), isolated(predictor.fitted.device):
        if is_forecast:
            return score_newer_rows(predictor, chosen.series)
        return rescore(stored, predictor.fitted, chosen, store)


def build_model(name: str, *, enc_in: int, seq_len: int = 96, pred_len: int = 96, **keys: Any) -> nn.Module:
    """A model with fresh weights, for hourly data with `timeF` marks unless `keys` say otherwise."""
    folders = new_run_folders(keys.pop("model_dir", None))
    defaults = model_preset(name, folders)["model"] | {
        "task_name": "long_term_forecast",
        "seq_len": seq_len,
        "label_len": min(48, seq_len),
        "pred_len": pred_len,
        "enc_in": enc_in,
        "dec_in": enc_in,
        "c_out": enc_in,
        "embed": "timeF",
        "freq": "h",
        "season": 24,
        "cycles": (24, 168),
        "n_ids": keys.get("c_out", enc_in),
        "n_future": 0,
        "fine_tuned": False,
    }
    if not is_built_in(name):
        defaults = run_flags(Config(model=defaults, device="cpu")) | defaults
    for key in keys.keys() - defaults.keys():
        raise unknown(f"key of {name}", key, defaults)
    return create_model(name, ModelConfig(**defaults | keys), folders)
