"""A model behind one calling convention: a Batch in, the Prediction of its targets out."""

import inspect
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ssmcast.config.schema import Config
from ssmcast.config.traits import traits_of
from ssmcast.contract import EXTRA_INPUTS, QUANTILES, Batch, Hooks, ModelConfig, Prediction
from ssmcast.data_provider.layout import Layout
from ssmcast.errors import InputError
from ssmcast.exp.engine import quantile_head
from ssmcast.exp.engine.calling import as_prediction, inputs_of
from ssmcast.exp.engine.devices import choose_device
from ssmcast.model_keys import WatchedConfig
from ssmcast.models.registry import create_model, is_built_in

logger = logging.getLogger(__name__)


class Network(nn.Module):
    told_weight = False

    def __init__(self, name: str, configs: ModelConfig, folders: Sequence[Path] = ()) -> None:
        super().__init__()
        self.name, self.configs = name, configs
        self.model = create_model(name, configs, folders)
        self.traits = traits_of(name, folders)
        self.lookback = self.hooks.lookback or configs.seq_len
        self.inputs = inputs_of(self.model.forward, name)
        parameters = inspect.signature(self.model.forward).parameters
        self.extra_inputs = [key for key in EXTRA_INPUTS if key in parameters]

    @property
    def hooks(self) -> Hooks:
        return Hooks.of(self.model)

    @property
    def members(self) -> "dict[str, Network]":
        """As a Blend's."""
        return {self.name: self}

    def padding(self, longest_series: int) -> int:
        """The look-back that its windows need when it forecasts. A pretrained model takes what there is."""
        if self.hooks.forecast_along:
            return 1
        return min(self.lookback, longest_series) if self.traits.pretrained else self.lookback

    def forward(self, batch: Batch) -> Prediction:
        """The batch may look further back than the model does."""
        start = max(batch.x.shape[1] - self.lookback, 0)
        x = batch.x[:, start:]
        horizon, label_len = self.configs.pred_len, min(self.configs.label_len, x.shape[1])
        x_dec = nn.functional.pad(x[:, x.shape[1] - label_len :], (0, 0, 0, horizon))
        x_mark_enc = x_mark_dec = None
        if batch.marks is not None:
            x_mark_enc, x_mark_dec = batch.marks[:, start:-horizon], batch.marks[:, -horizon - label_len :]
        extras = {key: getattr(batch, key) for key in self.extra_inputs}
        extras.update({key: extras[key][:, start:] for key in ("observed", "future") if key in extras})
        inputs = x, x_mark_enc, x_dec, x_mark_dec
        returned = self.model(*(inputs[index] for index in self.inputs), **extras)
        output = as_prediction(returned, self._auxiliary_weight)
        quantiles = output.quantiles
        prediction = Prediction(
            self._targets(output.point, batch),
            None if quantiles is None else self._targets(quantiles, batch, len(QUANTILES)),
            output.auxiliary_loss,
        )
        return quantile_head.with_quantiles(prediction, self.model, x)

    def _auxiliary_weight(self) -> float:
        """Published loops each have their own, so the user is told once which one counts here."""
        weight = getattr(self.configs, "auxiliary_weight", 1.0)
        if not self.told_weight:
            logger.info(
                "%s returns a loss, which is added times model.auxiliary_weight=%s.", self.name, weight
            )
            self.told_weight = True
        return weight

    def _targets(self, output: Any, batch: Batch, *further: int) -> Tensor:
        size, _, channels = batch.x.shape
        horizon, targets = self.configs.pred_len, batch.ids.shape[1]
        shape = list(output.shape) if isinstance(output, Tensor) else []
        fits = len(shape) >= 3 and shape[0] == size and shape[1] >= horizon and shape[3:] == list(further)
        if not fits or shape[2] not in (targets, channels):
            got, wanted = shape or type(output).__name__, [size, horizon, targets, *further]
            raise InputError(
                f"{self.name} returned {got}, but the target is {wanted} ([batch, pred_len, channels"
                f"{', quantiles' * len(further)}]). Mend the model, or choose settings that it supports."
            )
        return output[:, -horizon:, -targets:].float()


def run_flags(config: Config) -> dict[str, Any]:
    """What a model file may read of its script's `args`, beside its own keys."""
    device, train = choose_device("cpu" if config.device == "cpu" else "auto"), config.train
    fixed: dict[str, Any] = {"features": config.features, "data": config.data.name, "device": device}
    fixed |= {"batch_size": train.batch_size, "use_amp": False}
    others = {"model": config.model_name, "learning_rate": train.lr, "train_epochs": train.epochs}
    others |= {"use_gpu": device.type == "cuda", "gpu": device.index or 0, "use_multi_gpu": False}
    return {key: config.model.get(key, value) for key, value in others.items()} | fixed


def build_network(config: Config, layout: Layout, baseline: str | None = None) -> Network:
    """The config's model with fresh weights, or a baseline for the same windows."""
    name = baseline or config.model_name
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
        "fine_tuned": config.train.epochs > 0,
    }
    if not is_built_in(name):  # TSLib's files forecast every input, and read more of its flags
        from_data |= run_flags(config) | {"c_out": from_data["enc_in"]}
        from_data |= {key: config.model[key] for key in ("season", "cycles") if key in config.model}
        from_data["freq"] = from_data["freq"].replace("q", "m")  # one mark too, under a letter that TSLib has
        from_data["format_1_imports"] = config.format_1_imports
    configs = WatchedConfig(**({} if baseline else config.model) | from_data)
    network = Network(name, configs, config.model_dirs)
    if config.train.quantile_head and not baseline:
        quantile_head.attach(network.model)
    return network
