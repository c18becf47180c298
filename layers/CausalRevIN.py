"""FlowState's normalisation: each value by the mean and deviation of the observed values up to it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.ops.s5 import linear_scan

# The authors' floor of 1e-5 flattens small series. This one only keeps 0 / 0 away.
LEAST_VARIANCE = 1e-24
# Past the context the statistics forget: far forecasts drift to the mean, and a stale one costs them a tenth
# of their accuracy. With a memory of this share of the context, values are on average as old as in a window.
MEMORY = 0.5


def causal_revin(values: Tensor, context: int) -> tuple[Tensor, Tensor, Tensor]:
    """From `[b,l]` with NaN: the inputs `[b,l,2]`, and the mean and deviation after 0 to l steps.

    An input is (the normalised value, 0), or (0, 1) for a blank.
    """
    observed = values.isfinite()
    without_gaps = values.double().where(observed, 0).gather(1, (~observed).argsort(dim=1, stable=True))
    mean = _running_mean(without_gaps, context)
    variance = _running_mean((without_gaps - mean).square(), context)
    counts = F.pad(observed.cumsum(1), (1, 0))
    mean, variance = (F.pad(part, (1, 0)).gather(1, counts) for part in (mean, variance))
    deviation = variance.clamp(min=LEAST_VARIANCE).sqrt()
    normalised = ((values - mean[:, 1:]) / deviation[:, 1:]).where(observed, 0)
    return torch.stack([normalised, ~observed], -1).float(), mean, deviation


def _running_mean(x: Tensor, context: int) -> Tensor:
    """Of all values so far up to `context`, and from there on by exponential smoothing."""
    head, tail = x[:, :context], x[:, context:]
    plain = head.cumsum(1) / torch.arange(1, head.shape[1] + 1)
    weight = x.new_tensor(1 / (MEMORY * context))
    smoothed = linear_scan(1 - weight, torch.cat([plain[:, -1:], weight * tail], 1)[..., None])
    return torch.cat([plain, smoothed[:, 1:, 0]], 1)
