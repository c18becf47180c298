"""`Block`."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

Maker = Callable[[int], Any]  # a layer, from the width


class Block(nn.Module):
    """Add, normalise, mix. It returns the mixer's output and the residual, which the next block adds.

    `fused_add_norm` changes no result, and has no effect.
    """

    def __init__(
        self,
        dim: int,
        mixer_cls: Maker,
        mlp_cls: Maker,
        norm_cls: Maker = nn.LayerNorm,
        fused_add_norm: bool = False,
        residual_in_fp32: bool = False,
    ) -> None:
        super().__init__()
        self.fused_add_norm, self.residual_in_fp32 = fused_add_norm, residual_in_fp32
        self.norm, self.mixer = norm_cls(dim), mixer_cls(dim)
        self.norm2 = None if mlp_cls is nn.Identity else norm_cls(dim)
        self.mlp = None if mlp_cls is nn.Identity else mlp_cls(dim)

    def forward(
        self, hidden_states: Tensor, residual: Tensor | None = None, inference_params: Any = None, **keys: Any
    ) -> tuple[Tensor, Tensor]:
        x, residual = self._add_and_normalise(self.norm, hidden_states, residual)
        x = self.mixer(x, inference_params=inference_params, **keys)
        if self.mlp is None:
            return x, residual
        x, residual = self._add_and_normalise(self.norm2, x, residual)
        return self.mlp(x), residual

    def _add_and_normalise(self, norm: Any, x: Tensor, residual: Tensor | None) -> tuple[Tensor, Tensor]:
        total = x if residual is None else x + residual
        return norm(total.to(norm.weight.dtype)), total.float() if self.residual_in_fp32 else total

    def allocate_inference_cache(self, *sizes: Any, **keys: Any) -> Any:
        return self.mixer.allocate_inference_cache(*sizes, **keys)
