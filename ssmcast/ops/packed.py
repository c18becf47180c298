"""A linear map that is applied many times over: oneDNN lays out its weight once, in bfloat16 if asked."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ssmcast.ops.dense import linear, onednn_works
from ssmcast.ops.fused import suits_cpu_kernels
from ssmcast.ops.kernels.target import processor

_USUAL_ROWS = 256  # oneDNN chooses the layout for some number of rows, and then takes any


def fastest_dtype() -> torch.dtype:
    """bfloat16 where the processor multiplies it. Elsewhere oneDNN would emulate it, which is slow."""
    return torch.bfloat16 if "+avx512bf16" in processor()[1] else torch.float32


def infers_on_cpu(*tensors: Tensor) -> bool:
    """Whether kernels without a backward pass may take these tensors."""
    return suits_cpu_kernels(*tensors) and not (
        torch.is_grad_enabled() and any(t.requires_grad for t in tensors)
    )


@dataclass(frozen=True)
class Product:
    """Its result has `dtype` where oneDNN runs it, and is float32 on a GPU or under autograd."""

    weight: Tensor
    bias: Tensor | None = None
    dtype: torch.dtype = torch.float32

    def __call__(self, x: Tensor) -> Tensor:
        if not (infers_on_cpu(self.weight) and onednn_works()):
            return linear(x, self.weight, self.bias)
        return torch.ops.mkldnn._linear_pointwise(x.to(self.dtype), self._packed, self.bias, "none", [], "")

    @cached_property
    def _packed(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.detach().to(self.dtype), _USUAL_ROWS)
