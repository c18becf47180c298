"""The point forecast of a model that gives quantiles."""

from collections.abc import Callable

from torch import Tensor

from ssmcast.contract import QUANTILES
from ssmcast.errors import unknown


def _mean(quantiles: Tensor) -> Tensor:
    return quantiles.mean(-1)


def _median(quantiles: Tensor) -> Tensor:
    return quantiles[..., QUANTILES.index(0.5)]


POINTS = {"mean": _mean, "median": _median}


def point_of(name: str) -> Callable[[Tensor], Tensor]:
    """The mean suits the squared error, and the median the absolute error."""
    if name not in POINTS:
        raise unknown("model.point", str(name), POINTS)
    return POINTS[name]
