"""Norms that first add a residual. mamba-ssm 1 and 2 order the later arguments differently: name them."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ssmcast.mamba_ssm.refusal import refuse
from ssmcast.ops.dense import rms_norm


def layer_norm_fn(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None = None,
    *,
    eps: float = 1e-6,
    dropout_p: float = 0.0,
    prenorm: bool = False,
    residual_in_fp32: bool = False,
    is_rms_norm: bool = False,
    **others: Any,
) -> Any:
    """norm(dropout(x) + residual); with `prenorm`, also that sum."""
    refuse("layer_norm_fn", **others)
    wide = torch.promote_types(x.dtype, torch.float32)
    total = F.dropout(x.to(wide), dropout_p)
    total = total if residual is None else total + residual
    weight = weight.to(total.dtype)
    y = rms_norm(total, weight, eps) if is_rms_norm else F.layer_norm(total, weight.shape, weight, eps=eps)
    y = (y if bias is None else y + bias).to(x.dtype)
    kept = residual.dtype if residual is not None else torch.float32 if residual_in_fp32 else x.dtype
    return (y, total.to(kept)) if prenorm else y


rms_norm_fn = partial(layer_norm_fn, is_rms_norm=True)


class RMSNorm(nn.Module):
    def __init__(
        self,
        hidden_size: int,
        eps: float = 1e-5,
        dropout_p: float = 0.0,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.eps, self.dropout_p = eps, dropout_p
        self.weight, self.bias = nn.Parameter(torch.ones(hidden_size, device=device, dtype=dtype)), None

    def forward(
        self, x: Tensor, residual: Tensor | None = None, prenorm: bool = False, residual_in_fp32: bool = False
    ) -> Any:
        keys: dict[str, Any] = {"eps": self.eps, "dropout_p": self.dropout_p * self.training}
        return rms_norm_fn(
            x, self.weight, None, residual, prenorm=prenorm, residual_in_fp32=residual_in_fp32, **keys
        )
