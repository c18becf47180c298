"""The S4 layer (Gu et al. 2022, arXiv 2111.00396) and its diagonal variant S4D (arXiv 2206.11893)."""

import math
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ssmcast.errors import InputError, unknown
from ssmcast.layers.Fast import Dropout, Linear
from ssmcast.ops.linear_ssm import hippo_legs
from ssmcast.ops.modal import ModalSystem, bilinear_modes, hippo_modes, zero_order_hold_modes
from ssmcast.ops.s4 import convolve_channels, impulse_response

KERNELS = ("dplr", "diag")


class S4Kernel(nn.Module):
    """One linear system for each channel. Called with a length, it gives their kernels `[d,l]`.

    `dplr` starts as HiPPO-LegS in another basis. `diag` leaves out the rank-one term that couples its modes.
    The official DPLR code learns C (I - A^l) for one length l; this learns C, and serves every length.
    """

    def __init__(
        self,
        d_model: int,
        d_state: int = 64,
        kernel: str = "dplr",
        step_range: tuple[float, float] = (1e-3, 0.1),
    ) -> None:
        super().__init__()
        if kernel not in KERNELS:
            raise unknown("S4 kernel", kernel, KERNELS)
        if d_state < 2 or d_state % 2:
            raise InputError(f"S4's states come in pairs: d_state must be even and positive, not {d_state}.")

        def for_each_channel(row: Tensor) -> nn.Parameter:
            return nn.Parameter(row.to(torch.get_default_dtype()).repeat(d_model, 1))

        frequency, basis = hippo_modes(d_state)
        B = hippo_legs(d_state, torch.float64)[1][:, 0] @ basis
        coupled = kernel == "dplr"
        self.log_step = nn.Parameter(torch.empty(d_model, 1).uniform_(*map(math.log, step_range)))
        self.log_decay = for_each_channel(torch.full_like(frequency, math.log(0.5)))
        self.frequency = for_each_channel(frequency)
        self.coupling = for_each_channel(B / math.sqrt(2)) if coupled else None
        self.B = for_each_channel(
            B if coupled else B / 2
        )  # halved, uncoupled modes approach HiPPO as n grows
        self.C = nn.Parameter(torch.randn(d_model, d_state))
        self.state_parameters = tuple(name for name, _ in self.named_parameters() if name != "C")

    def system(self) -> ModalSystem:
        """The discrete systems, in at least float32: half precision cannot hold a slow decay."""
        wide = torch.promote_types(self.C.dtype, torch.float32)
        step, decay = self.log_step.to(wide).exp(), self.log_decay.to(wide).exp()
        frequency, B, C = self.frequency.to(wide), self.B.to(wide), self.C.to(wide)
        if self.coupling is None:
            return zero_order_hold_modes(decay, frequency, B, C, step)
        return bilinear_modes(decay, frequency, self.coupling.to(wide), B, C, step)

    def forward(self, length: int) -> Tensor:
        with _without_autocast(self.C.device):
            return impulse_response(self.system(), length)

    @torch.no_grad()
    def time_scales(self) -> Tensor:
        """`[d,n/2]`: the steps in which each mode, taken alone, decays to 1/e in the continuous system."""
        rate = self.log_decay.exp()
        if self.coupling is not None:
            rate = rate + self.coupling.unflatten(1, (2, -1)).square().mean(1)
        return 1 / (self.log_step.exp() * rate)


class S4Layer(nn.Module):
    """`[b,l,d]` to `[b,l,d]`, causally: each channel's system, a skip, GELU, then a gated mix of channels.

    It runs as one convolution, or as a recurrence when a state `[b,d,n]` is given or asked for.
    """

    def __init__(
        self,
        d_model: int,
        d_state: int = 64,
        *,
        kernel: str = "dplr",
        dropout: float = 0.0,
        step_range: tuple[float, float] = (1e-3, 0.1),
    ) -> None:
        super().__init__()
        self.kernel = S4Kernel(d_model, d_state, kernel, step_range)
        self.D = nn.Parameter(torch.randn(d_model))
        self.dropout = Dropout(dropout)
        self.out_proj = Linear(d_model, 2 * d_model)

    def forward(
        self, x: Tensor, *, initial_state: Tensor | None = None, return_state: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        if x.ndim != 3 or x.shape[1] == 0 or x.shape[2] != len(self.D):
            raise InputError(f"Expected [b,l,{len(self.D)}] with at least one step, got {list(x.shape)}.")
        if initial_state is None and not return_state:
            return self._mix_channels(self._convolve(x))
        y, state = self._recur(x, initial_state)
        return (self._mix_channels(y), state) if return_state else self._mix_channels(y)

    def _convolve(self, x: Tensor) -> Tensor:
        l = x.shape[1]
        skip = F.pad(self.D[:, None], (0, l - 1))  # a tap at lag 0 saves two passes over x
        return convolve_channels(x, self.kernel(l) + skip)

    def _recur(self, x: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        system = self.kernel.system()
        shape = (x.shape[0], *system.B.shape)
        if state is None:
            state = system.B.new_zeros(shape)
        elif state.shape != shape:
            raise InputError(f"Expected initial_state of shape {list(shape)}, got {list(state.shape)}.")
        y, state = system.recur(x, state)
        return (y + self.D * x).to(x.dtype), state

    def _mix_channels(self, y: Tensor) -> Tensor:
        return self.dropout(F.glu(self.out_proj(F.gelu(y))))


def _without_autocast(device: torch.device) -> AbstractContextManager:
    if torch.is_autocast_enabled(device.type):
        return torch.autocast(device.type, enabled=False)
    return nullcontext()
