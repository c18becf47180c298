"""The speed benchmark's cases for the S4 layer."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.stock_s4 import StockS4
from benchmarks.timing import Case, Contenders, require_same
from ssmcast.layers.S4 import KERNELS, S4Layer

RIVAL = "official method"


def cases(device: torch.device) -> Iterator[Case]:
    for kernel in KERNELS:
        for l in 96, 720:
            yield Case(
                f"S4 layer forward and backward, {kernel}, {l} steps", partial(_layer, device, kernel, l)
            )
    yield Case("S4 layer, dplr, 300 steps, width 50, state 16", partial(_layer, device, "dplr", 300, 50, 16))


def _layer(device: torch.device, kernel: str, l: int, d: int = 128, n: int = 64) -> Contenders:
    torch.manual_seed(0)
    layer = S4Layer(d, n, kernel=kernel).to(device)
    x, d_y = torch.randn(2, 32, l, d, device=device)
    # Each gets its input in its own layout, so neither pays for a transposition.
    ours = partial(_both_passes, layer, x.clone().requires_grad_(), d_y)
    theirs = partial(_both_passes, StockS4(layer, l), x.mT.contiguous().requires_grad_(), d_y.mT.contiguous())
    require_same(RIVAL, ours(), [result.mT for result in theirs()])
    return {"ssmcast": ours, RIVAL: theirs}


def _both_passes(layer: nn.Module, x: Tensor, d_y: Tensor) -> tuple[Tensor, Tensor]:
    """The output and the input's gradient. Every parameter's gradient is computed too."""
    y = layer(x)
    return y, torch.autograd.grad(y, [x, *layer.parameters()], d_y, allow_unused=True)[0]
