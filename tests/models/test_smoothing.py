"""Smoothing's grid, of which forecasts and training errors must tell the same story."""

import pytest
import torch
from torch.testing import assert_close

from ssmcast.contract import ModelConfig
from ssmcast.models import Smoothing

LENGTH, HORIZON = 130, 9


def build(cycles):
    return Smoothing.Model(ModelConfig(c_out=1, n_ids=1, seq_len=LENGTH, pred_len=HORIZON, cycles=cycles))


def each_candidate(model, x, **inputs):
    """`[candidates,windows,h]`"""
    forecasts = []
    for weights in torch.eye(model.weights.shape[1]):
        model.weights[:] = weights
        forecasts.append(model(x, **inputs)[..., 0])
    return torch.stack(forecasts)


def test_the_errors_that_earn_weights_are_those_of_the_candidates_forecasts():
    torch.manual_seed(0)
    x, y = torch.randn(3, LENGTH + HORIZON, 1).split([LENGTH, HORIZON], dim=1)
    model, observed, scored = build((7,)), torch.rand(x.shape) > 0.1, torch.rand(y.shape) > 0.2
    zero = torch.tensor([-9.0, 0.0, -5.0])[:, None, None]  # the second window has no logarithms
    missed = (each_candidate(model, x, observed=observed, zero=zero) - y[..., 0]).abs() * scored[..., 0]
    assert_close(model._grid(x, observed, zero).errors(y[..., 0], scored[..., 0]), missed.sum(dim=2).T)


@pytest.mark.parametrize("growing", [False, True])
def test_some_candidate_carries_on_a_trend_and_a_season_through_gaps(growing):
    steps = torch.arange(LENGTH + HORIZON)
    values = 0.02 * steps + torch.tensor([0, 0.1, 0.5, 0.2, -0.3, -0.4, 0])[steps % 7]
    x, y = (values.exp() if growing else values - 1)[None, :, None].split([LENGTH, HORIZON], dim=1)
    observed = (steps[None, :LENGTH, None] % 11) > 0
    forecasts = each_candidate(build((7,)), x.where(observed, x.mean()), observed=observed, zero=0 * y[:, :1])
    assert (forecasts / y[..., 0] - 1).abs().amax(dim=(1, 2)).min() < 0.03
