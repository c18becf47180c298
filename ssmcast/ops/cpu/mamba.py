"""The Mamba block on the kernels of `kernels.mamba`.

The inputs are x, the state and the block's weights. Here a state is one tensor, `[b,n+d_conv-1,inner]`.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.ops.cpu.heap import large_empty
from ssmcast.ops.cpu.launch import PADDING, Workspace, count_tasks, launch, padded, workspace
from ssmcast.ops.cpu.tiling import Shapes, Tiling
from ssmcast.ops.fused import Tensors


class MambaWeights(NamedTuple):
    in_proj: Tensor  # [2*inner,d]
    in_bias: Tensor | None
    taps: Tensor  # [inner,1,d_conv]
    conv_bias: Tensor
    x_proj: Tensor  # [rank+2n,inner]
    dt_proj: Tensor  # [inner,rank]
    dt_bias: Tensor
    A_log: Tensor  # [inner,n]
    D: Tensor
    out_proj: Tensor  # [d,inner]
    out_bias: Tensor | None
    norm_weight: Tensor | None  # with it, the block is x + block(norm(x))
    norm_bias: Tensor | None


class MambaOptions(NamedTuple):
    gate: str
    return_state: bool
    eps: float  # the norm's
    centred: bool  # LayerNorm rather than RMSNorm
    bfloat: bool = False  # the projections may round their factors to bfloat16
    return_elapsed: bool = False  # the sum of the scan's steps, [b,inner]


_GIVEN, _TO = ([f"{prefix}_{name}" for name in MambaWeights._fields] for prefix in ("given", "to"))
_ROWS = 96  # in a tile: enough for a matrix product to pay for fetching its weights
# Steps in a chunk, for the scan's strip to fit the first-level cache. AVX-512's vectors need the shorter.
_STEPS, _AVX512_STEPS = 48, 32


def forward(inputs: Tensors, training: bool, options: MambaOptions) -> tuple[Tensors, Tensors]:
    x = inputs[0]
    tiling, scratch, arguments = _prepare(inputs, options, backward=False)
    out, inner = x.new_empty(x.shape), scratch.matrices["u"].shape[-1]
    final = x.new_empty(tiling.batch, tiling.depth, inner) if options.return_state else None
    elapsed = x.new_zeros(tiling.batch, padded(inner)) if options.return_elapsed else None
    xz = selection = checkpoints = tasks = None
    if training:
        rows = tiling.batch * tiling.length
        xz = large_empty(rows, scratch.matrices["xz"].stride(1))
        selection = large_empty(rows, scratch.matrices["selection"].shape[-1])
        checkpoints = tiling.checkpoints(inner)
        tasks = torch.tensor(scratch.tasks, device="cpu")  # xz is in the order of these tasks' tiles
    launch(
        "mamba.forward",
        scratch,
        **arguments,
        all_xz=xz,
        all_selection=selection,
        checkpoints=checkpoints,
        all_out=_rows(out),
        final=_rows(final),
        elapsed=elapsed,
    )
    return (out, final, None if elapsed is None else elapsed[:, :inner].clone()), (
        xz,
        selection,
        checkpoints,
        tasks,
    )


def backward(inputs: Tensors, kept: Tensors, d_outputs: Tensors, options: MambaOptions) -> Tensors:
    x, initial, *given = inputs
    _, scratch, arguments = _prepare(inputs, options, backward=True, tasks=int(kept[3]))
    d_x, d_initial = x.new_empty(x.shape), None if initial is None else x.new_empty(initial.shape)
    launch(
        "mamba.backward",
        scratch,
        **arguments,
        all_xz=kept[0],
        all_selection=kept[1],
        checkpoints=kept[2],
        all_d_out=_rows(d_outputs[0]),
        d_final=_rows(d_outputs[1]),
        d_elapsed=None if d_outputs[2] is None else _widened(d_outputs[2]),
        all_d_x=_rows(d_x),
        d_initial=_rows(d_initial),
    )
    gradients: Tensors = [None if weight is None else weight.new_empty(weight.shape) for weight in given]
    targets = dict(zip(_TO, gradients, strict=True))
    targets["to_taps"] = targets["to_taps"].squeeze(1)
    launch("mamba_sums.gradients", scratch, **targets, spacing=scratch.spacing)
    return d_x, d_initial, *gradients


def step_work(d: int, inner: int, n: int) -> int:
    """The multiply-adds that take as long as one step of a sequence."""
    return inner * (3 * d + 20 * n)


def _widened(matrix: Tensor) -> Tensor:
    return F.pad(matrix, (0, -matrix.shape[1] % PADDING)).contiguous()


def _rows(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.flatten(0, 1)


def _prepare(
    inputs: Tensors, options: MambaOptions, backward: bool, tasks: int | None = None
) -> tuple[Tiling, Workspace, dict[str, Any]]:
    x, initial, *weights = inputs
    given = dict(zip(_GIVEN, weights, strict=True))
    (b, l, d), (inner, n), taps = x.shape, given["given_A_log"].shape, given["given_taps"].squeeze(1)
    tasks = tasks or count_tasks(b, b * l * step_work(d, inner, n))
    tiling, shapes = _plan(b, tasks, l, d, inner, n, given["given_dt_proj"].shape[1], taps.shape[1], backward)
    given |= {"given_taps": taps, "all_x": _rows(x), "initial": _rows(initial)}
    given |= {"gate_adds": options.gate == "add", "eps": options.eps, "centred": options.centred}
    given["bfloat"] = options.bfloat
    return tiling, workspace(tasks, **shapes), tiling._asdict() | given


@lru_cache
def _plan(
    b: int, tasks: int, l: int, d: int, inner: int, n: int, rank: int, taps: int, backward: bool
) -> tuple[Tiling, Shapes]:
    from ssmcast.ops.kernels.target import has_avx512  # on first use, as it needs llvmlite

    short = has_avx512() and b * _AVX512_STEPS >= tasks * _ROWS  # unless too few sequences would fill a tile
    tiling = Tiling.of(b, tasks, l, n + taps - 1, _ROWS, _AVX512_STEPS if short else _STEPS)
    rows, both, selected = tiling.rows, 2 * padded(inner), rank + 2 * n
    outer, tile, row = (rows, d), (rows, inner), (1, inner)
    weights = {"taps": (taps, inner), "conv_bias": row, "dt_proj_t": (rank, inner), "dt_bias": row}
    ends = {"x": outer, "xz": (rows, both), "in_bias": (1, both), "out": outer, "out_bias": (1, d)}
    weights |= {"norm_weight": (1, d), "norm_bias": (1, d)}
    ends |= {"u": tile, "delta": tile, "y": tile}
    shapes = tiling.scan_scratch(inner, n, selected, backward) | weights | ends
    shapes |= {"normal": outer, "delta_slope": tile, "u_slope": tile, "zeros": (1, max(d, inner, selected))}
    shapes |= {"left": (rows, max(d, both, selected)), "right": (-(-rows // 2), max(d, inner))}
    projections = {"in_proj": (both, d), "x_proj": (selected, inner), "out_proj": (d, inner)}
    if not backward:
        return tiling, shapes | {
            f"{name}_t": (columns, rows) for name, (rows, columns) in projections.items()
        }
    shapes |= projections | {"dt_proj": (inner, rank), "gate": tile, "d_low_rank": (rows, rank)}
    shapes |= {f"d_{name}": shape for name, shape in (weights | ends | projections).items()}
    # The padding of these two reaches d_x, times zero, so the scan must overwrite any old NaN there.
    return tiling, shapes | dict.fromkeys(("y", "d_u"), (rows, padded(inner)))
