"""The ways in which published models take their inputs and return their forecasts."""

import inspect
from collections.abc import Callable
from typing import Any

from torch import Tensor

from ssmcast.contract import EXTRA_INPUTS, Prediction
from ssmcast.errors import InputError

TSLIB_INPUTS = X_ENC, X_MARK_ENC, X_DEC, X_MARK_DEC = range(4)
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def inputs_of(forward: Callable[..., Any], model: str) -> list[int]:
    """Which of TSLib's four inputs `forward` takes, in its order. Of fewer than four, their names tell."""
    parameters = inspect.signature(forward).parameters.values()
    own = [one for one in parameters if one.kind in _POSITIONAL and one.name not in EXTRA_INPUTS]
    if len(own) >= len(TSLIB_INPUTS) or any(one.kind is one.VAR_POSITIONAL for one in parameters):
        taken = list(TSLIB_INPUTS)
    else:
        taken = []
        while len(taken) < len(own) and (meant := _meaning(own[len(taken)].name, taken)) is not None:
            taken.append(meant)
    if missing := [one.name for one in own[len(taken) :] if one.default is one.empty]:
        raise InputError(
            f"{model}'s forward needs `{missing[0]}`, which is none of x_enc, x_mark_enc, x_dec and "
            "x_mark_dec. Give it a default, or work it out inside the model."
        )
    return taken


def _meaning(name: str, taken: list[int]) -> int | None:
    words = set(name.lower().split("_"))
    is_marks = bool(words & {"mark", "marks", "stamp", "time"})
    if "mask" in words:
        return None
    if "dec" in words or (is_marks and "y" in words):
        meant = X_MARK_DEC if is_marks else X_DEC
    else:
        meant = X_MARK_ENC if is_marks and taken else X_ENC
    return None if meant in taken or (meant == X_ENC and taken) else meant


def as_prediction(output: Any, auxiliary_weight: Callable[[], float]) -> Prediction:
    """A tuple begins with the forecast. Single numbers after it that have gradients are losses."""
    if isinstance(output, Prediction):
        return output
    if not (isinstance(output, tuple | list) and output):
        return Prediction(output)
    point, *rest = output
    losses = [one.sum() for one in rest if _is_loss(one)]
    return Prediction(point, None, auxiliary_weight() * sum(losses[1:], losses[0]) if losses else None)


def _is_loss(value: Any) -> bool:
    return isinstance(value, Tensor) and value.shape in ((), (1,)) and value.requires_grad
