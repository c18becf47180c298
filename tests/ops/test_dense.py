import pytest
import torch
from torch import nn

from ssmcast.layers import Fast


def results(layer, x):
    x = x.detach().requires_grad_()
    y = layer(x)
    return y, *torch.autograd.grad(y.sin().sum(), [x, *layer.parameters()])


@pytest.mark.parametrize(
    ("name", "arguments", "shape"),
    [
        ("Linear", (70, 33), (8, 96, 70)),
        ("Linear", (5, 300, False), (8, 96, 5)),
        ("Linear", (2000, 1), (700, 2000)),
        ("Linear", (1, 2000), (700, 1)),
        ("Linear", (1100, 1000), (1100,)),
        ("RMSNorm", (1, 1.0), (3, 1)),
        ("RMSNorm", (75, 1e-5), (40, 96, 75)),
    ],
)
@pytest.mark.parametrize("transposed", [False, True])
def test_layers_equal_torchs(three_threads, name, arguments, shape, transposed):
    torch.manual_seed(0)
    fast, stock = getattr(Fast, name)(*arguments), getattr(nn, name)(*arguments).double()
    for parameter in fast.parameters():
        nn.init.normal_(parameter, std=0.2)
    stock.load_state_dict(fast.state_dict())
    x = 3 + (
        torch.randn(shape[::-1]).permute(*reversed(range(len(shape)))) if transposed else torch.randn(shape)
    )
    for found, expected in zip(results(fast, x), results(stock, x.double()), strict=True):
        assert (found - expected).abs().max() <= 1e-4 * expected.abs().max()


def test_dropout_is_independent_seeded_and_unbiased(three_threads):
    layer, x = Fast.Dropout(0.3), torch.ones(999, 301, requires_grad=True)
    torch.manual_seed(1)
    first, second = layer(x), layer(x)
    torch.manual_seed(1)
    torch.set_num_threads(1)
    assert torch.equal(layer(x), first)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert first.mean().item() == pytest.approx(1, abs=0.005)
    masks = torch.stack([first, second, first.roll(1, 0), first.roll(1, 1), first.roll(32, 1)]).flatten(1)
    assert (masks.corrcoef() - torch.eye(5)).abs().max() < 0.01
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)
    assert layer.eval()(x) is x


@pytest.mark.parametrize("share", [0.0, 1.0])
def test_dropout_of_nothing_and_of_everything(share):
    assert torch.equal(Fast.Dropout(share)(torch.ones(9)), torch.full((9,), 1 - share))
