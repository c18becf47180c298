"""Errors per element, which are both trained on and scored, and the losses made of them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ssmcast.config.schema import PINBALL
from ssmcast.contract import QUANTILES, Batch, Prediction
from ssmcast.errors import InputError


@dataclass(frozen=True)
class Actuals:
    """The fields of a Batch that a forecast is judged by."""

    y: Tensor
    y_observed: Tensor
    ids: Tensor
    zero: Tensor
    naive_error: Tensor


Truth = Batch | Actuals
Error = Callable[[Tensor, Truth], Tensor]
Loss = Callable[[Prediction, Batch], Tensor]


def squared_error(forecast: Tensor, truth: Truth) -> Tensor:
    return (forecast - truth.y).square()


def absolute_error(forecast: Tensor, truth: Truth) -> Tensor:
    return (forecast - truth.y).abs()


def symmetric_percentage_error(forecast: Tensor, truth: Truth) -> Tensor:
    """From 0 to 200. Zero forecast as zero is no error."""
    size = (forecast - truth.zero).abs() + (truth.y - truth.zero).abs()
    return 200 * absolute_error(forecast, truth) / size.clamp(min=1e-6)


def percentage_error(forecast: Tensor, truth: Truth) -> Tensor:
    """A true zero has no percentage error, and counts as none."""
    size = (truth.y - truth.zero).abs()
    return 100 * absolute_error(forecast, truth) / size.where(size > 1e-6, torch.inf)


def scaled_error(forecast: Tensor, truth: Truth) -> Tensor:
    return absolute_error(forecast, truth) / truth.naive_error


ERRORS: dict[str, Error] = {
    "mse": squared_error,
    "mae": absolute_error,
    "smape": symmetric_percentage_error,
    "mape": percentage_error,
    "mase": scaled_error,
}


def near_absolute_error(forecast: Tensor, truth: Truth) -> Tensor:
    """Far steps are mostly noise, so they count for less."""
    weight = (torch.arange(forecast.shape[1], device=forecast.device)[:, None] + 8.0).rsqrt()
    return absolute_error(forecast, truth) * (weight / weight.mean())


def m4_error(forecast: Tensor, truth: Truth) -> Tensor:
    """Both halves of OWA. sMAPE is about eight times the size of MASE."""
    return symmetric_percentage_error(forecast, truth) / 8 + scaled_error(forecast, truth)


def quantile_error(quantiles: Tensor, truth: Truth) -> Tensor:
    """Twice the mean pinball loss: the deciles' estimate of the CRPS, and for a point its absolute error."""
    errors = truth.y[..., None] - quantiles
    # Made on the device, as a CUDA graph cannot record a copy from the host.
    levels = torch.linspace(QUANTILES[0], QUANTILES[-1], len(QUANTILES), device=errors.device)
    return 2 * (levels * errors - errors.clamp(max=0)).mean(dim=-1)


def quantiles_of(prediction: Prediction, loss: str) -> Tensor:
    if prediction.quantiles is None:
        raise InputError(f"train.loss={loss} needs quantiles. Set train.quantile_head=true to add them.")
    return prediction.quantiles


def pinball_error(prediction: Prediction, truth: Truth) -> Tensor:
    return quantile_error(quantiles_of(prediction, PINBALL), truth)


def _of_the_point(error: Error) -> Callable[[Prediction, Truth], Tensor]:
    return lambda prediction, truth: error(prediction.point, truth)


def mean_of(error: Callable[[Prediction, Batch], Tensor]) -> Loss:
    """Over what was observed, and with the model's auxiliary loss."""

    def loss(prediction: Prediction, batch: Batch) -> Tensor:
        mean = error(prediction, batch).where(batch.y_observed, 0).sum() / batch.y_observed.sum().clamp(min=1)
        return mean if prediction.auxiliary_loss is None else mean + prediction.auxiliary_loss

    return loss


LOSSES: dict[str, Loss] = {
    name: mean_of(_of_the_point(error))
    for name, error in (ERRORS | {"near_mae": near_absolute_error, "smape_mase": m4_error}).items()
} | {PINBALL: mean_of(pinball_error)}
