"""`Mamba`, and the `Block` of mamba-ssm 1."""

import math
from typing import Any

import torch
from torch import nn

from ssmcast.errors import unknown
from ssmcast.layers.Mamba import MambaBlock, step_bias
from ssmcast.mamba_ssm.modules import block
from ssmcast.mamba_ssm.utils.generation import Stepping


class Mamba(Stepping, MambaBlock):  # type: ignore[misc]
    """`use_fast_path` has no effect: there is always a fast one."""

    def __init__(
        self,
        d_model: int,
        d_state: int = 16,
        d_conv: int = 4,
        expand: float = 2,
        dt_rank: int | str = "auto",
        dt_min: float = 0.001,
        dt_max: float = 0.1,
        dt_init: str = "random",
        dt_scale: float = 1.0,
        dt_init_floor: float = 1e-4,
        conv_bias: bool = True,
        bias: bool = False,
        use_fast_path: bool = True,
        layer_idx: int | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        if dt_init not in ("random", "constant"):
            raise unknown("dt_init", dt_init, ("random", "constant"))
        inner, rank = int(expand * d_model), math.ceil(d_model / 16) if dt_rank == "auto" else int(dt_rank)
        super().__init__(d_model, d_state, d_conv, inner=inner, rank=rank, bias=bias, conv_bias=conv_bias)
        self.d_model, self.d_state, self.d_conv, self.expand = d_model, d_state, d_conv, expand
        self.d_inner, self.dt_rank, self.state_shape = inner, rank, (inner, d_state)
        self.use_fast_path, self.layer_idx = use_fast_path, layer_idx
        self.activation, self.act = "silu", nn.SiLU()
        self.conv1d.padding = (d_conv - 1,)  # for subclasses that call it
        bound = dt_scale * rank**-0.5
        nn.init.uniform_(self.dt_proj.weight, bound if dt_init == "constant" else -bound, bound)
        self.dt_proj.bias = step_bias(inner, (dt_min, dt_max), dt_init_floor)
        for layer in self.children():  # A_log and D stay float32
            layer.to(dtype=dtype)
        self.to(device)
        # The marks by which mamba-ssm's users spare these parameters in their own loops.
        vars(self.dt_proj.bias)["_no_reinit"] = True
        vars(self.A_log)["_no_weight_decay"] = vars(self.D)["_no_weight_decay"] = True


class Block(block.Block):
    """It has no MLP."""

    def __init__(self, dim: int, mixer_cls: block.Maker, *others: Any, **keys: Any) -> None:
        super().__init__(dim, mixer_cls, nn.Identity, *others, **keys)
