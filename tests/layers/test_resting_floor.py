import torch

from ssmcast.layers.RestingFloor import resting_floor


def test_a_floor_is_known_only_once_the_series_has_rested_on_it_and_until_it_falls():
    values = torch.tensor([[3.0, 1.0] * 12 + [torch.nan, 0.0, 1.0]])
    floor = resting_floor(values)[0]
    assert floor[:20].isinf().all() and (floor[20:26] == 1).all() and floor[26:].isinf().all()


def test_noise_has_none():
    assert resting_floor(torch.randn(3, 500, generator=torch.Generator().manual_seed(0))).isinf().all()
