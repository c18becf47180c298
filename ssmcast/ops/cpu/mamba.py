"""The Mamba block on the kernels of `kernels.mamba`.

The inputs are x, the state and the block's weights. Here a state is one tensor, `[b,n+d_conv-1,inner]`.
"""

from functools import lru_cache
from typing import Any

from torch import Tensor

from ssmcast.ops.cpu.heap import large_empty
from ssmcast.ops.cpu.launch import Workspace, count_tasks, launch, padded, workspace
from ssmcast.ops.cpu.tiling import Shapes, Tiling
from ssmcast.ops.fused import Tensors

_ROWS = 96  # in a tile: enough for a matrix product to pay for fetching its weights


def forward(inputs: Tensors, training: bool, gate: str, return_state: bool) -> tuple[Tensors, Tensors]:
    x = inputs[0]
    tiling, scratch, arguments = _prepare(inputs, gate, backward=False)
    out, inner = x.new_empty(x.shape), scratch.matrices["u"].shape[-1]
    final = x.new_empty(tiling.batch, tiling.depth, inner) if return_state else None
    xz = selection = checkpoints = None
    if training:
        rows = tiling.batch * tiling.length
        xz = large_empty(rows, scratch.matrices["xz"].stride(1))
        selection = large_empty(rows, scratch.matrices["selection"].shape[-1])
        checkpoints = tiling.checkpoints(inner)
    launch(
        "mamba.forward",
        scratch,
        **arguments,
        all_xz=xz,
        all_selection=selection,
        checkpoints=checkpoints,
        all_out=_rows(out),
        final=_rows(final),
    )
    return (out, final), (xz, selection, checkpoints)


def backward(inputs: Tensors, kept: Tensors, d_outputs: Tensors, gate: str, return_state: bool) -> Tensors:
    x, initial = inputs[:2]
    _, scratch, arguments = _prepare(inputs, gate, backward=True)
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
        all_d_x=_rows(d_x),
        d_initial=_rows(d_initial),
    )
    total, A = scratch.total, scratch.matrices["A"][0]

    def unpad(halves: Tensor) -> Tensor:
        return halves.unflatten(0, (2, -1))[:, : A.shape[1]].flatten(0, 1)

    return (
        d_x,
        d_initial,
        unpad(total("d_in_proj")),
        unpad(total("d_in_bias")[0]),
        total("d_taps").T[:, None],
        total("d_conv_bias")[0],
        total("d_x_proj"),
        total("d_dt_proj_t").T,
        total("d_dt_bias")[0],
        (total("d_A") * A).T,
        total("d_D")[0],
        total("d_out_proj"),
        total("d_out_bias")[0],
    )


def _rows(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.flatten(0, 1)


def _prepare(inputs: Tensors, gate: str, backward: bool) -> tuple[Tiling, Workspace, dict[str, Any]]:
    x, initial, in_proj, in_bias, taps, conv_bias, x_proj, dt_proj, dt_bias, A_log, D, out_proj, out_bias = (
        inputs
    )
    (b, l, d), (inner, n) = x.shape, A_log.shape
    tasks = count_tasks(b, b * l * inner * (3 * d + 20 * n))
    tiling, shapes = _plan(b, tasks, l, d, inner, n, dt_proj.shape[1], taps.shape[2], backward)
    arguments = dict(
        tiling._asdict(),
        gate_adds=gate == "add",
        all_x=_rows(x),
        initial=_rows(initial),
        given_in_proj=in_proj,
        given_in_bias=in_bias,
        given_taps=taps.squeeze(1),
        given_conv_bias=conv_bias,
        given_x_proj=x_proj,
        given_dt_proj=dt_proj,
        given_dt_bias=dt_bias,
        given_A_log=A_log,
        given_D=D,
        given_out_proj=out_proj,
        given_out_bias=out_bias,
    )
    return tiling, workspace(tasks, **shapes), arguments


@lru_cache
def _plan(
    b: int, tasks: int, l: int, d: int, inner: int, n: int, rank: int, taps: int, backward: bool
) -> tuple[Tiling, Shapes]:
    tiling, both, selected = Tiling.of(b, tasks, l, n + taps - 1, _ROWS), 2 * padded(inner), rank + 2 * n
    rows = tiling.rows
    shapes = tiling.scan_scratch(inner, n, selected, backward)
    shapes |= {"x": (rows, d), "xz": (rows, both), "raw_delta": (rows, inner), "u_slope": (rows, inner)}
    shapes |= {
        "taps": (taps, inner),
        "conv_bias": (1, inner),
        "dt_proj_t": (rank, inner),
        "dt_bias": (1, inner),
    }
    shapes |= {"zeros": (1, max(d, inner, selected))}
    outer = {"out": (rows, d), "in_bias": (1, both), "out_bias": (1, d)}
    if not backward:
        return tiling, shapes | outer | {
            "in_proj_t": (d, both),
            "x_proj_t": (inner, selected),
            "out_proj_t": (inner, d),
        }
    shapes |= {
        "in_proj": (both, d),
        "x_proj": (selected, inner),
        "dt_proj": (inner, rank),
        "out_proj": (d, inner),
    }
    differentiated = "x", "xz", "in_proj", "taps", "conv_bias", "x_proj", "dt_proj_t", "dt_bias", "out_proj"
    shapes |= {f"d_{name}": (shapes | outer)[name] for name in (*differentiated, *outer)}
    return tiling, shapes | {"gate": (rows, inner), "d_low_rank": (rows, rank)}
