"""`selective_scan` on the kernels of `kernels.scan`. Here a state is `[b,n,d]`."""

from functools import lru_cache

import torch
from torch import Tensor

from ssmcast.ops.cpu.kernel import CpuKernel, Example
from ssmcast.ops.cpu.launch import PADDING, count_tasks, launch, workspace
from ssmcast.ops.cpu.tiling import Shapes, Tiling
from ssmcast.ops.fused import Tensors
from ssmcast.ops.scan_torch import loop_scan, parallel_scan


def numba_scan(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, state: Tensor | None
) -> tuple[Tensor, Tensor]:
    if not _SCAN.takes(u):
        return loop_scan(u, delta, A, B, C, D, state)
    y, final = _SCAN((u, delta, A, B, C, D, None if state is None else state.mT))
    return y, final.mT


@lru_cache
def _plan(b: int, l: int, d: int, n: int, tasks: int, backward: bool) -> tuple[Tiling, int, Shapes]:
    """Tasks share out the sequences or, where there are too few, equal runs of channels."""
    by_batch = min(tasks, b)
    by_channel = next(parts for parts in range(max(1, min(tasks, d // PADDING)), 0, -1) if d % parts == 0)
    parts = by_channel if by_channel > by_batch else 1
    tiling = Tiling.of(b, by_batch if parts == 1 else 1, l, n)
    return tiling, parts, tiling.scan_scratch(d // parts, n, 2 * n, backward)


class _Layout:
    def __init__(self, inputs: Tensors, backward: bool) -> None:
        u, delta, A, B, C, D, initial = inputs
        (b, l, d), n = u.shape, A.shape[1]
        self.tiling, self.parts, shapes = _plan(b, l, d, n, count_tasks(b * d, 20 * b * l * d * n), backward)
        self.scratch = workspace(self.tiling.batch_parts * self.parts, **shapes)
        self.arguments = self.tiling._asdict() | {"all_B": B.flatten(0, 1), "all_C": C.flatten(0, 1)}
        self.arguments |= self.cut(
            u=_by_rows(u), delta=_by_rows(delta), given_A=A.T, given_D=D[None], initial=initial
        )

    def cut(self, **tensors: Tensor | None) -> dict[str, Tensor | None]:
        """Tensors whose last axis is the channels, as a matrix for each run of channels."""
        return {name: None if x is None else self._runs(x.flatten(0, -2)) for name, x in tensors.items()}

    def _runs(self, matrix: Tensor) -> Tensor:
        return matrix if self.parts == 1 else matrix.unflatten(1, (self.parts, -1)).movedim(1, 0)

    def total(self, name: str) -> Tensor:
        sums = self.scratch.matrices[name]
        return sums.sum(0) if self.parts == 1 else torch.cat(sums.unbind(), dim=1)


def _by_rows(x: Tensor) -> Tensor:
    """The kernels read these tensors in place, in vectors of channels."""
    return x if x.stride(2) == 1 else x.contiguous()


def _plain(inputs: Tensors) -> Tensors:
    u, delta, A, B, C, D, initial = inputs
    y, final = parallel_scan(u, delta, A, B, C, D, None if initial is None else initial.mT)
    return y, final.mT


def _forward(inputs: Tensors, training: bool) -> tuple[Tensors, Tensors]:
    u, layout = inputs[0], _Layout(inputs, backward=False)
    b, _, d = u.shape
    y, final = u.new_empty(u.shape), u.new_empty(b, layout.tiling.depth, d)
    checkpoints = layout.tiling.checkpoints(d) if training else None
    outputs = layout.cut(y=y, final=final, checkpoints=checkpoints)
    launch("scan.forward", layout.scratch, **layout.arguments, **outputs)
    return (y, final), (checkpoints,)


def _backward(inputs: Tensors, kept: Tensors, d_outputs: Tensors) -> Tensors:
    u, initial, layout = inputs[0], inputs[-1], _Layout(inputs, backward=True)
    b, l, _ = u.shape
    d_u, d_delta = u.new_empty(u.shape), u.new_empty(u.shape)
    d_selection = u.new_empty(layout.parts, b * l, 2 * layout.tiling.depth)
    d_initial = None if initial is None else u.new_empty(initial.shape)
    launch(
        "scan.backward",
        layout.scratch,
        **layout.arguments,
        **layout.cut(checkpoints=kept[0], d_y=_by_rows(d_outputs[0]), d_final=d_outputs[1]),
        **layout.cut(d_u=d_u, d_delta=d_delta, d_initial=d_initial),
        y=None,
        all_d_selection=d_selection.squeeze(0),
    )
    d_B, d_C = (d_selection if layout.parts == 1 else d_selection.sum(0)).view(b, l, -1).chunk(2, dim=-1)
    return d_u, d_delta, layout.total("d_A").T, d_B, d_C, layout.total("d_D")[0], d_initial


def _example() -> Example:
    b, l, d, n = 3, 70, 75, 16
    u, B, C, D, state = (torch.randn(shape) for shape in [(b, l, d), (b, l, n), (b, l, n), (d,), (b, n, d)])
    return ([u, torch.rand(b, l, d), -torch.rand(d, n), B, C, D, state],)


_SCAN = CpuKernel(_plain, _forward, _backward, _example)
