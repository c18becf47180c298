"""The weights with which several models' forecasts are best averaged, from their held-out errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ssmcast.exp.engine.backtest import Backtest

ROUNDS = 40
FIRST_RATE, RATE_ROUNDS = 2, 10  # the step size, which has halved after so many rounds
NEAR_PERFECT = 0.05  # of the members' mean error: keeps a series that one member fits exactly in proportion


@dataclass(frozen=True)
class Prior:
    """What the weights lean on where errors are few."""

    weights: Sequence[float] = ()  # of the candidates; by default equal
    pull: float = 0.05  # towards those
    windows: float = 10  # a series' own errors count as much as everyone's once it has so many


def stacking_weights(candidates: list[Backtest], n_ids: int, prior: Prior, squared: bool = False) -> Tensor:
    """`[n_ids + 1, k, h]`, summing to 1 over the candidates. The last row serves new series.

    Mirror descent on the mean's absolute or `squared` error, every series counting alike. A weight may rise
    or fall along the horizon. With few errors to go by, the weights stay near the prior's, and a series' near
    everyone's. A series for which a candidate's forecasts are NaN goes without it.
    """
    rows = candidates[0]

    def per_series(values: Tensor) -> Tensor:
        return values.new_zeros(n_ids + 1, *values.shape[1:]).index_add_(0, rows.ids, values)

    forecasts = torch.stack([candidate.forecast for candidate in candidates], dim=1)
    absent = _absent(forecasts, rows.ids, n_ids)
    forecasts = forecasts.where(forecasts.isfinite(), forecasts.nanmean(dim=1, keepdim=True))
    errors = (forecasts - rows.y[:, None]).where(rows.observed[:, None], 0)
    totals = per_series(errors.abs().sum(dim=2))
    errors = errors / (totals.amin(dim=1) + NEAR_PERFECT * totals.mean(dim=1) + 1e-12)[rows.ids, None, None]

    counts, lowest = per_series(rows.observed.sum(dim=1)), per_series(_at_the_bottom(rows, n_ids))
    scored = (totals.sum(dim=1) > 0) & (lowest < counts)  # a constant series tells nothing
    # Where most values are the lowest one, as in intermittent demand, the least absolute error is to forecast
    # that always. The squared error aims at the mean, so that such forecasts add up.
    by_square = ((2 * lowest > counts) | squared)[rows.ids, None, None]
    to_unit_size = counts[rows.ids, None, None] / 4  # makes both kinds of gradient about as large
    windows = rows.select(scored[rows.ids]).independent_windows if scored.any() else 1
    series = scored.sum().clamp(min=1)
    own_share = scored[:, None, None] * windows / (windows + prior.windows * series)

    shapes = _shapes(errors.shape[2])
    offsets = absent + torch.tensor(prior.weights or [1.0] * len(candidates)).log()[:, None]
    logits = torch.zeros(n_ids + 1, len(candidates), len(shapes))
    for done in range(ROUNDS):
        error = (errors * (logits @ shapes + offsets).softmax(dim=1)[rows.ids]).sum(dim=1, keepdim=True)
        slope = torch.where(by_square, error * to_unit_size, error.sign())
        own = per_series((errors - error) * slope @ shapes.T)
        gradient = torch.lerp(own[scored].sum(dim=0) / series, own, own_share)
        gradient += prior.pull / windows**0.5 * logits
        length = gradient.norm(dim=(1, 2), keepdim=True).clamp(min=1)
        logits -= FIRST_RATE / (1 + done / RATE_ROUNDS) * gradient / length
    return (logits @ shapes + offsets).softmax(dim=1)


def blended(candidates: list[Backtest], weights: Tensor) -> Backtest:
    """The rows that a Blend with these weights would give, of those candidates that have a forecast."""
    rows, forecasts = candidates[0], torch.stack([one.forecast for one in candidates], dim=1)
    shares = weights[rows.ids] * forecasts.isfinite()
    forecast = (forecasts * shares).nansum(dim=1) / shares.sum(dim=1)
    spread = total = torch.zeros_like(rows.spread)
    for one, share in zip(candidates, shares[..., None].unbind(dim=1), strict=True):
        if (given := one.spread.isfinite()).any():
            spread, total = spread + (share * one.spread).nan_to_num(), total + share * given
    return replace(rows, forecast=forecast, spread=spread / total)


def _absent(forecasts: Tensor, ids: Tensor, n_ids: int) -> Tensor:
    """`[n_ids + 1, k, 1]`, to add to logits. What not every series has, those without a backtest lack."""
    given = forecasts[..., 0].isfinite()
    present = torch.zeros(n_ids + 1, given.shape[1]).index_add_(0, ids, given.float()) > 0
    return torch.where(present | given.all(dim=0), 0, -torch.inf)[..., None]


def _shapes(horizon: int) -> Tensor:
    """`[2,h]`: the ways in which a logit may run along the horizon: flat, and with the step's logarithm."""
    rising = torch.arange(1, horizon + 1).log()
    rising = (rising - rising.mean()) / (rising.std(correction=0) + 1e-6)
    return torch.stack([torch.ones_like(rising), rising])


def _at_the_bottom(rows: Backtest, n_ids: int) -> Tensor:
    """How many of each row's values are the lowest of its series."""
    y = rows.y.where(rows.observed, torch.inf)
    lowest = y.new_full((n_ids + 1,), torch.inf).scatter_reduce_(0, rows.ids, y.amin(dim=1), "amin")
    return (rows.observed & (y == lowest[rows.ids, None])).sum(dim=1)
