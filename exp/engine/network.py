"""A model behind one calling convention: a Batch in, the forecast of its targets out."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ssmcast.config.schema import Config
from ssmcast.contract import EXTRA_INPUTS, Batch, ModelConfig
from ssmcast.data_provider.layout import Layout
from ssmcast.errors import InputError, listed
from ssmcast.exp.engine.devices import choose_device
from ssmcast.models.registry import create_model, is_built_in


class Network(nn.Module):
    def __init__(self, name: str, configs: ModelConfig, folders: Sequence[Path] = ()) -> None:
        super().__init__()
        self.name, self.configs = name, configs
        self.model = create_model(name, configs, folders)
        self.lookback: int = getattr(self.model, "lookback", configs.seq_len)
        parameters = inspect.signature(self.model.forward).parameters
        self.extra_inputs = [key for key in EXTRA_INPUTS if key in parameters]

    def forward(self, batch: Batch) -> Tensor:
        """`[b,h,t]`. The batch may look further back than the model does."""
        start = batch.x.shape[1] - self.lookback
        horizon, label_len = self.configs.pred_len, min(self.configs.label_len, self.lookback)
        x = batch.x[:, start:]
        x_dec = nn.functional.pad(x[:, self.lookback - label_len :], (0, 0, 0, horizon))
        x_mark_enc = x_mark_dec = None
        if batch.marks is not None:
            x_mark_enc, x_mark_dec = batch.marks[:, start:-horizon], batch.marks[:, -horizon - label_len :]
        extras = {key: getattr(batch, key) for key in self.extra_inputs}
        extras.update({key: extras[key][:, start:] for key in ("observed", "future") if key in extras})
        return self._targets(self.model(x, x_mark_enc, x_dec, x_mark_dec, **extras), batch)

    def _targets(self, output: Any, batch: Batch) -> Tensor:
        size, _, channels = batch.x.shape
        horizon, targets = self.configs.pred_len, batch.ids.shape[1]
        shape = output.shape if isinstance(output, Tensor) else ()
        if len(shape) != 3 or shape[0] != size or shape[1] < horizon or shape[2] not in (targets, channels):
            got = list(shape) or type(output).__name__
            raise InputError(
                f"{self.name} returned {got}, but the target is {[size, horizon, targets]} "
                "([batch, pred_len, channels]). Mend the model, or choose settings that it supports."
            )
        return output[:, -horizon:, -targets:].float()


def model_config(config: Config, layout: Layout) -> ModelConfig:
    targets = 1 if config.train.by_channel else len(layout.targets)
    from_data: dict[str, Any] = {
        "task_name": config.task,
        "seq_len": config.lookback,
        "label_len": min(config.label_len, config.lookback),
        "pred_len": config.pred_len,
        "enc_in": len(layout.past) + targets,
        "dec_in": len(layout.past) + targets,
        "c_out": targets,
        "embed": config.embed if layout.marks else "timeF",
        "freq": layout.marks or "h",
        "season": layout.season,
        "cycles": layout.cycles,
        "n_ids": layout.n_ids,
        "n_future": layout.n_future,
    }
    if not is_built_in(config.model_name):  # TSLib's files forecast every input, and read more of its flags
        flags = {"features": config.features, "batch_size": config.train.batch_size, "data": config.data.name}
        device = choose_device("cpu" if config.device == "cpu" else "auto")
        from_data |= flags | {"c_out": from_data["enc_in"], "use_amp": False, "device": device}
    return ModelConfig(**config.model | from_data)


def build_network(config: Config, layout: Layout, name: str | None = None) -> Network:
    """The config's model with fresh weights, or the baseline `name` for the same windows."""
    name, configs = name or config.model_name, model_config(config, layout)
    try:
        return Network(name, configs, config.model_dirs)
    except InputError:
        raise
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        keys = " ".join(f"model.{key}={value}" for key, value in config.model.items() if key != "name")
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be built ({cause:.200}). Check its keys: {keys}") from error


def unused_future(name: str, extra_inputs: list[str], layout: Layout) -> list[str]:
    """A finding, if the model ignores columns that are known ahead."""
    if not layout.future or "future" in extra_inputs:
        return []
    return [f"{name} cannot use the columns that are known ahead ({listed(layout.future)}). PatchSSM can."]
