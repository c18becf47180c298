"""Weights for averaging candidate forecasts, from the errors that each made on each series."""

import torch
from torch import Tensor

PRIOR_WINDOWS = 10  # a series' own errors count as much as everyone's once it has this many windows


def error_totals(candidates: Tensor, y: Tensor, observed: Tensor, ids: Tensor, n_ids: int) -> Tensor:
    """`[n_ids + 1, k]`: the absolute errors of candidates `[rows,k,h]`, summed per series."""
    errors = (candidates - y[:, None]).abs().where(observed[:, None], 0).sum(dim=2)
    return errors.new_zeros(n_ids + 1, errors.shape[1]).index_add_(0, ids, errors)


def mixture_weights(totals: Tensor, windows: float, sharpness: float) -> Tensor:
    """`[n_ids + 1, k]`. `windows` is the number of independent ones per series; more decide more sharply.

    A series without errors, such as the last row, which serves new series, gets the pooled weights.
    """
    scored = totals.sum(dim=1, keepdim=True) > 0
    totals = totals + 1e-6 * totals.mean(dim=1, keepdim=True) + 1e-30
    regret = (totals / totals.amin(dim=1, keepdim=True)).log()
    pooled = regret.sum(dim=0) / scored.sum().clamp(min=1)
    regret = torch.lerp(pooled, regret, scored * windows / (windows + PRIOR_WINDOWS))
    return (-regret * sharpness * min(windows * float(scored.sum()), 50) ** 0.5).softmax(dim=1)
