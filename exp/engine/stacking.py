"""The weights with which several models' forecasts are best averaged, from their held-out errors."""

from dataclasses import replace

import torch
from torch import Tensor

from ssmcast.exp.engine.backtest import Backtest

ROUNDS = 40
PULL_TO_EQUAL = 0.05
PRIOR_WINDOWS = 10  # a series' own errors count as much as everyone's once it has this many windows


def stacking_weights(candidates: list[Backtest], n_ids: int) -> Tensor:
    """`[n_ids + 1, k, h]`, summing to 1 over the candidates. The last row serves new series.

    Mirror descent on the mean's absolute error, every series counting alike. A weight may rise or fall along
    the horizon. With few errors to go by, the weights stay near to equal, and a series' near to everyone's.
    Where most values are the lowest one, as in intermittent demand, the least absolute error is to forecast
    that always. Such series go by the squared error, which aims at the mean, so that their forecasts add up.
    """
    rows = candidates[0]
    errors = (_forecasts(candidates) - rows.y[:, None]).where(rows.observed[:, None], 0)

    def per_series(values: Tensor) -> Tensor:
        return values.new_zeros(n_ids + 1, *values.shape[1:]).index_add_(0, rows.ids, values)

    totals = per_series(errors.abs().sum(dim=2))
    errors = errors / (totals.amin(dim=1) + 0.05 * totals.mean(dim=1) + 1e-12)[rows.ids, None, None]
    scored, windows = totals.sum(dim=1) > 0, rows.independent_windows
    series = scored.sum().clamp(min=1)
    trust = scored[:, None, None] * windows / (windows + PRIOR_WINDOWS * series)
    counts = per_series(rows.observed.sum(dim=1))
    squared = (2 * per_series(_at_the_bottom(rows, n_ids)) > counts)[rows.ids, None, None]
    to_ratio = counts[rows.ids, None, None] / 4

    slope = torch.arange(1, errors.shape[2] + 1).log()
    slope = (slope - slope.mean()) / (slope.std(correction=0) + 1e-6)
    shapes = torch.stack([torch.ones_like(slope), slope])
    logits = torch.zeros(n_ids + 1, len(candidates), len(shapes))
    for done in range(ROUNDS):
        error = (errors * (logits @ shapes).softmax(dim=1)[rows.ids]).sum(dim=1, keepdim=True)
        pull = torch.where(squared, error * to_ratio, error.sign())
        own = per_series((errors - error) * pull @ shapes.T)
        gradient = torch.lerp(own.sum(dim=0) / series, own, trust) + PULL_TO_EQUAL / windows**0.5 * logits
        logits -= 2 / (1 + done / 10) * gradient / gradient.norm(dim=(1, 2), keepdim=True).clamp(min=1)
    return (logits @ shapes).softmax(dim=1)


def blended(candidates: list[Backtest], weights: Tensor) -> Backtest:
    rows = candidates[0]
    return replace(rows, forecast=(_forecasts(candidates) * weights[rows.ids]).sum(dim=1))


def _forecasts(candidates: list[Backtest]) -> Tensor:
    return torch.stack([rows.forecast for rows in candidates], dim=1)


def _at_the_bottom(rows: Backtest, n_ids: int) -> Tensor:
    """How many of each row's values are the lowest of its series."""
    y = rows.y.where(rows.observed, torch.inf)
    lowest = y.new_full((n_ids + 1,), torch.inf).scatter_reduce_(0, rows.ids, y.amin(dim=1), "amin")
    return (rows.observed & (y == lowest[rows.ids, None])).sum(dim=1)
