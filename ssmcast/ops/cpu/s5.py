"""An S5 layer's kernels, in the form that `Fused` takes. They have no backward pass."""

import torch
from torch import Tensor

from ssmcast.ops.cpu.launch import PADDING, count_tasks, launch, workspace
from ssmcast.ops.fused import Tensors

_ELEMENT_WORK = 30  # the multiply-adds that take as long as a number's way through one of these kernels


def _tasks(x: Tensor, pieces: int) -> int:
    return count_tasks(pieces, _ELEMENT_WORK * x.numel())


def scan(inputs: Tensors, training: bool, u: Tensor, stops: Tensor) -> tuple[Tensors, Tensors]:
    (state, factors), (_, length, width) = inputs, u.shape
    final, at_stops = state.clone(memory_format=torch.contiguous_format), state.new_empty(len(stops), width)
    launch(
        "s5.scan",
        workspace(_tasks(u, width // PADDING)),
        u=u.view(-1, width),
        bfloat=u.dtype is torch.bfloat16,
        length=length,
        factors=factors,
        state=final,
        stops=stops.float(),
        at_stops=at_stops,
    )
    return (u, at_stops, final), ()


def activate(inputs: Tensors, training: bool, z: Tensor) -> tuple[Tensors, Tensors]:
    x, skip = inputs
    launch("s5.activate", workspace(_tasks(x, len(x))), z=z, bfloat=z.dtype is torch.bfloat16, x=x, skip=skip)
    return (z,), ()


def add_gated(
    inputs: Tensors, training: bool, z: Tensor, gate: Tensor, eps: float
) -> tuple[Tensors, Tensors]:
    x, weight, bias = inputs
    out, row = x.new_empty(x.shape), (1, x.shape[1])
    launch(
        "s5.add_gated",
        workspace(_tasks(x, len(x)), row=row, norm_weight=row, norm_bias=row),
        z=z,
        gate=gate.to(z.dtype),
        bfloat=z.dtype is torch.bfloat16,
        x=x,
        out=out,
        given_norm_weight=weight,
        given_norm_bias=bias,
        eps=eps,
        centred=True,
    )
    return (out,), ()
