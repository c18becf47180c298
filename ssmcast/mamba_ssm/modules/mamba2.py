"""`Mamba2`."""

from typing import Any

import torch
from torch import Tensor, nn

from ssmcast.layers.Mamba2 import Mamba2Block
from ssmcast.mamba_ssm.refusal import refuse
from ssmcast.mamba_ssm.utils.generation import InferenceParams, Stepping
from ssmcast.ops.mamba2 import NO_LIMIT


class Mamba2(Stepping, Mamba2Block):
    """`chunk_size`, `use_mem_eff_path` and `sequence_parallel` have no effect, as they change no result."""

    def __init__(
        self,
        d_model: int,
        d_state: int = 128,
        d_conv: int = 4,
        conv_init: float | None = None,
        expand: int = 2,
        headdim: int = 64,
        d_ssm: int | None = None,
        ngroups: int = 1,
        A_init_range: tuple[float, float] = (1, 16),
        D_has_hdim: bool = False,
        rmsnorm: bool = True,
        norm_before_gate: bool = False,
        dt_min: float = 0.001,
        dt_max: float = 0.1,
        dt_init_floor: float = 1e-4,
        dt_limit: tuple[float, float] = NO_LIMIT,
        bias: bool = False,
        conv_bias: bool = True,
        chunk_size: int = 256,
        use_mem_eff_path: bool = True,
        layer_idx: int | None = None,
        process_group: Any = None,
        sequence_parallel: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        refuse(type(self).__name__, process_group=process_group)
        inner = int(expand * d_model)
        super().__init__(
            d_model,
            d_state,
            d_conv,
            inner=inner,
            head_width=headdim,
            groups=ngroups,
            scanned=d_ssm,
            bias=bias,
            conv_bias=conv_bias,
            step_range=(dt_min, dt_max),
            step_floor=dt_init_floor,
            step_limit=dt_limit,
            rate_range=A_init_range,
        )
        self.d_model, self.d_state, self.d_conv, self.expand = d_model, d_state, d_conv, expand
        self.d_inner, self.d_ssm, self.nheads = inner, d_ssm or inner, len(self.A_log)
        self.headdim, self.ngroups, self.chunk_size, self.layer_idx = headdim, ngroups, chunk_size, layer_idx
        self.activation, self.act = "silu", nn.SiLU()
        if conv_init is not None:
            nn.init.uniform_(self.conv1d.weight, -conv_init, conv_init)
        self.norm.norm_before_gate = norm_before_gate
        if not rmsnorm:
            del self.norm
        self.to(device=device, dtype=dtype)
        self.D = nn.Parameter(torch.ones(self.d_ssm if D_has_hdim else self.nheads, device=device))
        for parameter in self.dt_bias, self.A_log, self.D:
            vars(parameter)["_no_weight_decay"] = True

    def forward(  # type: ignore[override]
        self,
        u: Tensor,
        seqlen: int | None = None,
        seq_idx: Tensor | None = None,
        cu_seqlens: Tensor | None = None,
        inference_params: InferenceParams | None = None,
    ) -> Tensor:
        """With `seqlen`, u and the output are `[b*l,d]`."""
        refuse(type(self).__name__, seq_idx=seq_idx, cu_seqlens=cu_seqlens)
        if seqlen is None:
            return super().forward(u, inference_params)
        return super().forward(u.unflatten(0, (-1, seqlen)), inference_params).flatten(0, 1)
