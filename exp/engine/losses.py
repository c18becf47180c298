"""Errors per element, which are both trained on and scored, and the losses made of them."""

from collections.abc import Callable

import torch
from torch import Tensor

from ssmcast.contract import Batch

Loss = Callable[[Tensor, Batch], Tensor]


def squared_error(forecast: Tensor, batch: Batch) -> Tensor:
    return (forecast - batch.y).square()


def absolute_error(forecast: Tensor, batch: Batch) -> Tensor:
    return (forecast - batch.y).abs()


def symmetric_percentage_error(forecast: Tensor, batch: Batch) -> Tensor:
    """From 0 to 200. Zero forecast as zero is no error."""
    size = (forecast - batch.zero).abs() + (batch.y - batch.zero).abs()
    return 200 * absolute_error(forecast, batch) / size.clamp(min=1e-6)


def percentage_error(forecast: Tensor, batch: Batch) -> Tensor:
    """A true zero has no percentage error, and counts as none."""
    size = (batch.y - batch.zero).abs()
    return 100 * absolute_error(forecast, batch) / size.where(size > 1e-6, torch.inf)


def scaled_error(forecast: Tensor, batch: Batch) -> Tensor:
    return absolute_error(forecast, batch) / batch.naive_error


ERRORS: dict[str, Loss] = {
    "mse": squared_error,
    "mae": absolute_error,
    "smape": symmetric_percentage_error,
    "mape": percentage_error,
    "mase": scaled_error,
}


def observed_mean(errors: Tensor, batch: Batch) -> Tensor:
    return errors.where(batch.y_observed, 0).sum() / batch.y_observed.sum().clamp(min=1)


def _mean_of(error: Loss) -> Loss:
    return lambda forecast, batch: observed_mean(error(forecast, batch), batch)


def near_absolute_error(forecast: Tensor, batch: Batch) -> Tensor:
    """Far steps are mostly noise, so they count for less."""
    weight = (torch.arange(forecast.shape[1], device=forecast.device)[:, None] + 8.0).rsqrt()
    return absolute_error(forecast, batch) * (weight / weight.mean())


def m4_error(forecast: Tensor, batch: Batch) -> Tensor:
    """Both halves of OWA. sMAPE is about eight times the size of MASE."""
    return symmetric_percentage_error(forecast, batch) / 8 + scaled_error(forecast, batch)


LOSSES: dict[str, Loss] = {
    name: _mean_of(error)
    for name, error in (ERRORS | {"near_mae": near_absolute_error, "smape_mase": m4_error}).items()
}
