"""A linear map that is applied many times over: oneDNN lays out its weight once, in bfloat16 if asked."""

from dataclasses import dataclass
from functools import cache, cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.ops.dense import linear, onednn_works
from ssmcast.ops.fused import needs_gradient, suits_cpu_kernels

_USUAL_ROWS = 256  # oneDNN chooses the layout for some number of rows, and then takes any
_ROW_BLOCK = 32  # it compiles for 3 ms at each new number of rows, so ragged batches are padded to these


def fastest_dtype() -> torch.dtype:
    """bfloat16 where the processor multiplies it. Elsewhere oneDNN would emulate it, which is slow."""
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@dataclass(frozen=True)
class Product:
    """Maps rows. The result has `dtype` where oneDNN runs it, and is float32 wherever plain torch does."""

    weight: Tensor
    bias: Tensor | None = None
    dtype: torch.dtype = torch.float32

    def __call__(self, x: Tensor) -> Tensor:
        if suits_cpu_kernels(self.weight) and not needs_gradient(x, self.weight) and _packs(self.dtype):
            return self._by_onednn(x)
        return linear(x.float(), self.weight, self.bias)

    def _by_onednn(self, x: Tensor) -> Tensor:
        rows, spare = x.to(self.dtype), -len(x) % _ROW_BLOCK
        rows = F.pad(rows, (0, 0, 0, spare)) if spare else rows
        return torch.ops.mkldnn._linear_pointwise(rows, self._packed, self.bias, "none", [], "")[: len(x)]

    @cached_property
    def _packed(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.detach().to(self.dtype), _USUAL_ROWS)


@cache
def _packs(dtype: torch.dtype) -> bool:
    """The operators are private to torch. Their trial is on whole numbers, which bfloat16 holds exactly."""
    x = torch.arange(70 * 70, dtype=torch.float32, device="cpu").sin().round().view(70, 70)
    try:
        return onednn_works() and torch.equal(Product(x, x[0], dtype)._by_onednn(x).float(), x @ x.T + x[0])
    except (AttributeError, RuntimeError, TypeError):
        return False
