"""The loss that a config names: one of ours, or `FILE.NAME` from the user's folder."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ssmcast.config.schema import Config
from ssmcast.contract import Batch, Prediction
from ssmcast.errors import InputError, unknown
from ssmcast.exp.engine.losses import LOSSES, Loss, mean_of, quantiles_of
from ssmcast.models.registry import loss_module


def loss_of(config: Config, device: torch.device) -> Loss:
    name = config.train.loss
    if config.train.has_own_loss:
        return mean_of(_adapted(_found(config, device), name))
    if name not in LOSSES:
        raise InputError(f"{unknown('train.loss', name, LOSSES)} One of your own is FILE.FUNCTION.")
    return LOSSES[name]


def _found(config: Config, device: torch.device) -> Callable[..., Any]:
    module, name = loss_module(config), config.train.loss.rpartition(".")[2]
    own = getattr(module, name, None)
    if not callable(own):
        defined = (key for key, value in vars(module).items() if callable(value) and key[0] != "_")
        raise unknown(f"loss in {module.__file__}:", name, defined)
    if isinstance(own, type):
        _require_callable_with(own, config.train.loss, "no arguments")
        own = own()
    if not isinstance(own, nn.Module):
        return own
    if any(weight.requires_grad for weight in own.parameters()):
        raise InputError(
            f"{config.train.loss} has parameters, which would not be trained. Move them into the model, and "
            "return their loss as its auxiliary_loss."
        )
    return own.to(device)


def _adapted(own: Callable[..., Any], name: str) -> Callable[[Prediction, Batch], Tensor]:
    function = own.forward if isinstance(own, nn.Module) else own
    extras = inspect.signature(function).parameters.keys() & {"quantiles", "batch"}
    _require_callable_with(function, name, "the forecast and the target", None, None, **dict.fromkeys(extras))

    def error(prediction: Prediction, batch: Batch) -> Tensor:
        forecast = prediction.point
        # A loss that takes its own mean cannot be masked afterwards, so a blank is made no error.
        target = batch.y.where(batch.y_observed, forecast.detach())
        forecast = forecast.where(batch.y_observed, target)
        given = {key: batch if key == "batch" else quantiles_of(prediction, name) for key in extras}
        found = own(forecast, target, **given)
        if not (isinstance(found, Tensor) and found.shape in ((), target.shape) and found.requires_grad):
            raise InputError(
                f"{name} returned {_described(found)}. Return a tensor that is computed from the forecast: "
                f"one number, or one for each element, {list(target.shape)}."
            )
        return found.expand_as(target)

    return error


def _described(found: object) -> str:
    if not isinstance(found, Tensor):
        return type(found).__name__
    return f"{list(found.shape)}{'' if found.requires_grad else ' without a gradient'}"


def _require_callable_with(own: Callable[..., Any], name: str, what: str, *args: Any, **keys: Any) -> None:
    try:
        inspect.signature(own).bind(*args, **keys)
    except TypeError as error:
        raise InputError(
            f"{name} is called with {what}, and fails: {error}. Wrap it in one that fits."
        ) from None
