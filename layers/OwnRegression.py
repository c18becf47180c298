"""What each series does otherwise than all of them: a small ridge regression of its own, in closed form."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from ssmcast.layers.Ridge import row_weights

# Both grow geometrically, so that a series needs few weights, most of them for what is near.
LAG_GROUPS, KNOTS = 16, 48
# Penalties, relative to the features' summed squares. The last all but leaves the regression out.
STRENGTHS = (0.01, 0.03, 0.1, 0.3, 1, 10)

# Ids [rows], features [rows,k], errors of the shared forecast [rows,h] and which are observed, by batches.
Errors = Iterable[tuple[Tensor, Tensor, Tensor, Tensor]]


class OwnRegression(nn.Module):
    """From the means of groups of lags, and the level, to a curve that is straight between its knots."""

    weight: Tensor  # [n_ids + 1, k, knots]
    strength: Tensor
    pooling: Tensor  # [l, k - 1]
    curves: Tensor  # [knots, h], orthonormal
    per_series = ("weight",)

    def __init__(self, n_ids: int, seq_len: int, pred_len: int) -> None:
        super().__init__()
        self.register_buffer("pooling", _pooling(seq_len), persistent=False)
        self.register_buffer("curves", _curves(pred_len), persistent=False)
        self.register_buffer("weight", torch.zeros(n_ids + 1, self.pooling.shape[1] + 1, len(self.curves)))
        self.register_buffer("strength", torch.ones(()))

    def features(self, values: Tensor, level: Tensor) -> Tensor:
        return torch.cat([values @ self.pooling, level], dim=1)

    def forward(self, ids: Tensor, features: Tensor) -> Tensor:
        """`[rows,h]`"""
        return (features[..., None] * self.weight[ids]).sum(dim=1) @ self.curves

    def fit(self, train: Errors, val: Errors | None = None) -> None:
        """Chooses one strength for all series on `val`, and without it keeps the one that it has."""
        gram, cross = self._moments(train, robust=True)
        size = gram.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None] + 1e-12

        def solved(strength: float) -> Tensor:
            weight: Tensor = torch.linalg.solve(gram + strength * size * torch.eye(gram.shape[1]), cross)
            return weight

        if val is not None:
            val_gram, val_cross = self._moments(val, robust=False)
            errors = [(one * (val_gram @ one - 2 * val_cross)).sum() for one in map(solved, STRENGTHS)]
            self.strength.fill_(STRENGTHS[int(torch.stack(errors).argmin())])
        self.weight.copy_(solved(float(self.strength)))

    def _moments(self, batches: Errors, robust: bool) -> tuple[Tensor, Tensor]:
        """X'X and X'Y of each series, in float64 on the CPU. A blank target counts as no error."""
        series, width, knots = self.weight.shape
        sums = self.weight.new_zeros(series, width, width + knots)
        for ids, features, errors, observed in batches:
            weights = row_weights(errors, observed) if robust else observed.any(dim=1, keepdim=True)
            both = torch.cat([features, errors.where(observed, 0) @ self.curves.T], dim=1)
            sums.index_add_(0, ids, (features * weights)[..., None] * both[:, None])
        gram, cross = sums.cpu().double().split([width, knots], dim=2)
        return gram, cross


def _geometric(steps: int, count: int) -> np.ndarray:
    return np.unique(np.geomspace(1, steps, count).round())


def _pooling(seq_len: int) -> Tensor:
    groups = torch.from_numpy(np.searchsorted(_geometric(seq_len, LAG_GROUPS), np.arange(seq_len, 0, -1)))
    members = nn.functional.one_hot(groups)
    return members / members.sum(dim=0)


def _curves(pred_len: int) -> Tensor:
    knots = _geometric(pred_len, KNOTS)
    hats = np.stack([np.interp(np.arange(1, pred_len + 1), knots, peak) for peak in np.eye(len(knots))])
    return torch.tensor(np.linalg.qr(hats.T).Q.T, dtype=torch.float32)
