"""Quantiles for a model that gives only a point, which then becomes their median.

The logarithm of each gap between two neighbouring quantiles is linear in a few features of the window and
the forecast. So the quantiles never cross, and all channels and steps share 64 weights.
"""

from dataclasses import replace
from itertools import pairwise
from statistics import NormalDist

import torch
from torch import Tensor, nn

from ssmcast.contract import MEDIAN, QUANTILES, Prediction

WEIGHT = "quantile_head"  # its name among the model's parameters, with which it is stored
RATE = 0.02  # its own learning rate: at TSLib's 1e-4, the gaps would hardly move in a whole training
FEATURES = 8
FLOOR = 0.02  # on the standardised scale, under every size whose logarithm is taken
RECENT_STEPS = 8
NORMAL_GAPS = [NormalDist().inv_cdf(high) - NormalDist().inv_cdf(low) for low, high in pairwise(QUANTILES)]


def attach(model: nn.Module) -> None:
    """A parameter rather than a layer, which a model that is an nn.Sequential would run."""
    weight = torch.zeros(FEATURES, len(NORMAL_GAPS))
    weight[0], weight[1:3] = (
        torch.tensor(NORMAL_GAPS).log(),
        1,
    )  # at first normal, and as wide as a usual move
    model.register_parameter(WEIGHT, nn.Parameter(weight))


def with_quantiles(prediction: Prediction, model: nn.Module, x: Tensor) -> Prediction:
    """`x` is the look-back, `[b,l,c]`. A model without a head keeps its prediction."""
    weight, point = getattr(model, WEIGHT, None), prediction.point
    if weight is None or prediction.quantiles is not None:
        return prediction
    features = _features(x[..., -point.shape[2] :], point.detach())
    gaps = (features @ weight).float().exp()
    below = weight.new_ones(len(NORMAL_GAPS), len(QUANTILES)).triu(1)  # which gaps lie under each quantile
    return replace(prediction, quantiles=point[..., None] + gaps @ (below - below[:, MEDIAN, None]))


def _features(x: Tensor, point: Tensor) -> Tensor:
    """`[b,h,t,FEATURES]`: how much the window moves, how far ahead a step is, and where the forecast lies."""
    mean = x.mean(dim=1, keepdim=True)
    deviation = (x - mean).square().mean(dim=1, keepdim=True).sqrt() + FLOOR
    moves = (x - torch.cat([x[:, :1], x[:, :-1]], dim=1)).abs()
    usual, recent = (part.mean(dim=1, keepdim=True) + FLOOR for part in (moves, moves[:, -RECENT_STEPS:]))
    ahead = torch.arange(1, point.shape[1] + 1, device=x.device)[:, None] / point.shape[1]
    height = ((point - mean) / deviation).tanh()
    above_lowest = (point - x.amin(dim=1, keepdim=True)).clamp(min=0) + FLOOR  # a plant at night is certain
    sizes = deviation, usual / deviation, recent / usual, above_lowest / deviation, ahead
    parts = torch.ones_like(point), *(size.log() for size in sizes), height, height.abs()
    return torch.stack([part.expand_as(point) for part in parts], dim=-1)
