"""Whether a kernel computes what its form in torch does."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ssmcast.ops.fused import Tensors

TOLERANCE = 1e-4  # of the largest value: a hundred times what float32 sums in another order differ by
BFLOAT_TOLERANCE = 5e-2  # a factor is rounded by up to 4e-3, and a gradient passes through several


def require_agreement(
    kernel: Callable[..., Tensors],
    oracle: Callable[..., Tensors],
    inputs: Tensors,
    *options: Any,
    tolerance: float = TOLERANCE,
) -> None:
    """Compares the outputs and the gradients."""

    def results(operation: Callable[..., Tensors], device: torch.device) -> list[Tensor]:
        leaves = [x.detach().to(device).requires_grad_() for x in inputs]
        outputs = operation(leaves, *options)
        gradients = torch.autograd.grad([y.square().sum() for y in outputs], leaves)
        return [x.detach().cpu() for x in (*outputs, *gradients)]

    # The oracle runs on the CPU, where the user's choice of TF32 cannot blur it.
    pairs = zip(results(kernel, inputs[0].device), results(oracle, torch.device("cpu")), strict=True)
    for found, expected in pairs:
        require_close(found, expected, tolerance)


def require_close(found: Tensor, expected: Tensor, tolerance: float = TOLERANCE) -> None:
    error = ((found - expected).abs().max() / expected.abs().max()).item()
    if not error < tolerance:
        raise ArithmeticError(f"they differ from plain torch by {error:.1e}")
