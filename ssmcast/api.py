"""`ssmcast.train` and `ssmcast.build_model`."""

from typing import Any

from torch import nn

from ssmcast.config.presets import model_preset, new_run_folders
from ssmcast.contract import ModelConfig
from ssmcast.errors import unknown
from ssmcast.exp.runs.folder import Run
from ssmcast.models.registry import create_model


def train(*overrides: str) -> Run:
    """Runs what `ssmcast OVERRIDES...` runs. The result has `path`, `metrics` and `config`."""
    from ssmcast.config.compose import compose
    from ssmcast.exp.experiment import start

    return start(compose(overrides))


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
    }
    for key in keys.keys() - defaults.keys():
        raise unknown(f"key of {name}", key, defaults)
    return create_model(name, ModelConfig(**defaults | keys), folders)
