import math

import pytest
import torch

from ssmcast.layers import Embed
from ssmcast.layers.RevIN import RevIN


@pytest.mark.parametrize("l", [1, 2, 9])
def test_values_are_embedded_by_a_circular_convolution(l):
    layer, x = Embed.TokenEmbedding(3, 5), torch.randn(2, l, 3)
    torch.testing.assert_close(layer(x), layer.tokenConv(x.mT).mT)


def test_positions_have_any_width_and_length_and_are_not_stored():
    layer = Embed.PositionalEmbedding(7)
    table = layer(torch.zeros(1, 6000, 1))[0]
    expected = [(math.sin, math.cos)[k % 2](5999 * 10000 ** (-(k - k % 2) / 7)) for k in range(7)]
    assert table[-1].tolist() == pytest.approx(expected, abs=1e-3)
    assert torch.equal(layer(torch.zeros(1, 9, 1))[0], table[:9])
    assert not layer.state_dict()


@pytest.mark.parametrize(("kind", "trained"), [("fixed", False), ("learned", True)])
def test_integer_marks_sum_one_row_of_each_table(kind, trained):
    layer, fields = (
        Embed.TemporalEmbedding(6, kind, "t"),
        {"month": 12, "day": 31, "weekday": 6, "hour": 23, "minute": 3},
    )
    expected = sum(getattr(layer, f"{name}_embed")(torch.tensor(value)) for name, value in fields.items())
    found = layer(torch.tensor([[list(fields.values())]]).float())
    torch.testing.assert_close(found[0, 0], expected)
    assert found.requires_grad == trained


def test_the_other_embeddings_have_tslibs_shapes():
    x, marks = torch.randn(2, 24, 3), torch.randn(2, 24, 4)
    assert Embed.DataEmbedding_inverted(24, 8)(x, marks).shape == (2, 7, 8)
    assert Embed.DataEmbedding_wo_pos(3, 8, "timeF")(0 * x, None).count_nonzero() == 0
    patches, channels = Embed.PatchEmbedding(8, 6, 3, 3, 0.1)(x.mT)
    assert (patches.shape, channels) == ((6, 8, 8), 3)


@pytest.mark.parametrize("affine", [False, True])
def test_revin_restores_the_last_channels(affine):
    layer, x = RevIN(3, affine=affine), torch.randn(2, 30, 3) * 5 + torch.tensor([0.0, 100.0, -50.0])
    for parameter in layer.parameters():
        torch.nn.init.uniform_(parameter, 1, 2)
    normal, statistics = layer(x)
    torch.testing.assert_close(layer.restore(normal[..., 1:], statistics), x[..., 1:])


def test_revin_measures_only_what_was_observed():
    x, observed = torch.randn(1, 10, 2), torch.zeros(1, 10, 2, dtype=torch.bool)
    observed[0, 4:, 0] = True
    x[0, :4, 0] = 1e6
    normal, _ = RevIN(2)(x, observed)
    torch.testing.assert_close(normal[:, 4:, :1], RevIN(1)(x[:, 4:, :1])[0])
    assert normal.abs().max() < 4
