"""Whether a network may see what normalising a window took away: its level and its deviation."""

import torch
from torch import Tensor, nn

from ssmcast.contract import WindowSource
from ssmcast.layers.Rows import centred, sample_size, whole_windows

MIN_WINDOWS = 128  # that do not overlap, over all series
REVERTING = 0.65  # the least share of a series' variance that lies within windows, not between them


class StatisticsGate(nn.Module):
    """On a short history both would only tell its few episodes apart, so they stay hidden.

    The level is shown only for a series that keeps returning to its mean. Even a random walk seems to return
    within its training rows, which a model must not learn.
    """

    shown: Tensor  # [n_ids + 1, 2]
    per_series = ("shown",)

    def __init__(self, n_ids: int) -> None:
        super().__init__()
        self.register_buffer("shown", torch.zeros(n_ids + 1, 2))

    def forward(self, ids: Tensor, level: Tensor, deviation: Tensor) -> Tensor:
        """`[rows,2]`, bounded so that data far from the training rows cannot run away with the forecast."""
        return 2 * torch.tanh(torch.cat([level, deviation.log() + 1], dim=1) / 2) * self.shown[ids]

    def fit(self, train: WindowSource) -> None:
        targets, steps = sample_size(train)
        if len(train) * targets < MIN_WINDOWS * steps:
            return
        self.shown[:, 0] = reverting(train, self.shown)
        self.shown[:, 1] = 1


def reverting(train: WindowSource, like: Tensor, fewest_windows: int = 0) -> Tensor:
    """For each row of `like`, whether that series keeps returning to its mean, over so many windows."""
    within, total = torch.zeros(2, len(like), device=like.device)
    first, last = (torch.full_like(total, bound, dtype=torch.int64) for bound in (2**60, -(2**60)))
    for rows, values, observed in whole_windows(train):
        within.index_add_(0, rows.ids, centred(values, observed).square().sum(dim=1))
        total.index_add_(0, rows.ids, (values * observed).square().sum(dim=1))
        first.scatter_reduce_(0, rows.ids, rows.position, "amin")
        last.scatter_reduce_(0, rows.ids, rows.position + values.shape[1], "amax")
    return (within > REVERTING * total) & (last - first >= fewest_windows * sample_size(train)[1])
