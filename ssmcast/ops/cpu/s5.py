"""An S5 layer's kernels on tensors. They have no backward pass, and overwrite the products they are given."""

import torch
from torch import Tensor

from ssmcast.ops.cpu.launch import PADDING, count_tasks, launch, workspace

_ELEMENT_WORK = 30  # the multiply-adds that take as long as a number's way through one of these kernels


def _tasks(x: Tensor, pieces: int) -> int:
    return count_tasks(pieces, _ELEMENT_WORK * x.numel())


def factor_rows(factor: Tensor) -> Tensor:
    """A complex `[n]` as the two rows with which the scan multiplies by it."""
    return torch.stack([factor.real, factor.real, -factor.imag, factor.imag]).view(2, 2, -1).mT.flatten(1)


def scan(u: Tensor, factors: Tensor, state: Tensor, stops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    state, at_stops = (
        state.clone(memory_format=torch.contiguous_format),
        state.new_empty(len(stops), u.shape[2]),
    )
    launch(
        "s5.scan",
        workspace(_tasks(u, u.shape[2] // PADDING)),
        u=u.view(-1, u.shape[2]),
        bfloat=u.dtype is torch.bfloat16,
        length=u.shape[1],
        factors=factors,
        state=state,
        stops=stops.float(),
        at_stops=at_stops,
    )
    return u, at_stops, state


def activate(z: Tensor, x: Tensor, skip: Tensor) -> Tensor:
    launch("s5.activate", workspace(_tasks(x, len(x))), z=z, bfloat=z.dtype is torch.bfloat16, x=x, skip=skip)
    return z


def add_gated(z: Tensor, gate: Tensor, x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    out, row = torch.empty_like(x), (1, x.shape[1])
    launch(
        "s5.add_gated",
        workspace(_tasks(x, len(x)), row=row, norm_weight=row, norm_bias=row),
        z=z,
        gate=gate,
        bfloat=z.dtype is torch.bfloat16,
        x=x,
        out=out,
        given_norm_weight=weight,
        given_norm_bias=bias,
        eps=eps,
        centred=True,
    )
    return out
