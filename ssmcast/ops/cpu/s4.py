"""The three parts of an S4 layer on their kernels, forward and backward, in the form that `Fused` takes."""

from functools import cache

import torch
from torch import Tensor

from ssmcast.ops.cpu.launch import PADDING, Workspace, count_tasks, launch, padded, workspace
from ssmcast.ops.fused import Tensors

_TILE_ROWS = 96


def _response_scratch(systems: Tensor, length: int, **rows: int) -> Workspace:
    tasks = count_tasks(padded(len(systems)) // PADDING, 4 * systems.numel() * length)
    rows["system"] = systems.shape[1]
    return workspace(tasks, **{name: (count, PADDING) for name, count in rows.items()})


def respond(inputs: Tensors, training: bool, length: int) -> tuple[Tensors, Tensors]:
    (systems,) = inputs
    response = systems.new_empty(length, len(systems))
    launch("response.respond", _response_scratch(systems, length), systems=systems.T, response=response)
    return (response.T,), ()


def respond_backward(inputs: Tensors, kept: Tensors, d_outputs: Tensors, length: int) -> Tensors:
    (systems,), rows = inputs, inputs[0].shape[1]
    scratch = _response_scratch(systems, length, d_system=rows, d_lags=length, states=length * rows // 5)
    d_systems = systems.new_empty(rows, len(systems))
    launch(
        "response.respond_backward",
        scratch,
        systems=systems.T,
        d_response=d_outputs[0].T,
        d_systems=d_systems,
    )
    return (d_systems.T.contiguous(),)


@cache
def _roots(levels: int) -> Tensor:
    """Row k is the cosine and sine of node k's w in the tree of `kernels.fourier`."""
    angles = [torch.tensor([torch.pi / 4], dtype=torch.float64, device="cpu")]
    for _ in range(levels - 1):
        angles.append(torch.stack([angles[-1] / 2, (angles[-1] + torch.pi) / 2], dim=1).flatten())
    by_node = torch.cat([angles[0], *angles])  # there is no node 0
    return torch.stack([by_node.cos(), by_node.sin()], dim=1).float()


class _Transform:
    """What the convolution needs in both directions."""

    def __init__(self, u: Tensor, kernel: Tensor, *spectra: str) -> None:
        levels = (u.shape[1] - 1).bit_length()
        self.size = 1 << levels
        shapes = dict.fromkeys(("u", "response", *spectra), (2 * (self.size + 1), PADDING))
        self.scratch = workspace(count_tasks(len(u), 16 * levels * u.numel()), **shapes)
        self.levels, self.inputs = levels, {"all_u": u.flatten(0, 1), "kernel": kernel.T / self.size}

    def run(self, name: str, **tensors: Tensor) -> None:
        launch(name, self.scratch, roots=_roots(self.levels), levels=self.levels, **self.inputs, **tensors)


def convolve(inputs: Tensors, training: bool) -> tuple[Tensors, Tensors]:
    u, kernel = inputs
    y = u.new_empty(u.shape)
    _Transform(u, kernel).run("fourier.convolve", all_y=y.flatten(0, 1))
    return (y,), ()


def convolve_backward(inputs: Tensors, kept: Tensors, d_outputs: Tensors) -> Tensors:
    u, kernel = inputs
    transform = _Transform(u, kernel, "d_y", "d_response")
    d_u, d_kernels = u.new_empty(u.shape), u.new_empty(transform.scratch.tasks, *u.shape[1:])
    all_d_y, all_d_u = d_outputs[0].flatten(0, 1), d_u.flatten(0, 1)
    transform.run("fourier.convolve_backward", all_d_y=all_d_y, all_d_u=all_d_u, d_kernels=d_kernels)
    return d_u, d_kernels.sum(0).T / transform.size


def _rows(**tensors: Tensor | None) -> dict[str, Tensor | None]:
    return {name: None if x is None else x.flatten(0, -2).contiguous() for name, x in tensors.items()}


def _mix_scratch(y: Tensor, tiles: tuple[str, ...], **rows: int) -> Workspace:
    d = y.shape[-1]
    tasks = count_tasks(-(-y.numel() // (d * _TILE_ROWS)), 2 * y.numel() * d)
    rows |= dict.fromkeys(tiles, _TILE_ROWS)
    return workspace(tasks, **{name: (count, d) for name, count in rows.items()})


def mix(inputs: Tensors, training: bool) -> tuple[Tensors, Tensors]:
    (y, weight, bias), d = inputs, inputs[0].shape[-1]
    out, gates = y.new_empty(y.shape), y.new_empty(y.shape) if training else None
    scratch = _mix_scratch(y, ("hidden", "value", "gate"), value_weight=d, gate_weight=d, biases=2)
    rows = _rows(all_y=y, all_out=out, gates=gates)
    launch("gated.forward", scratch, weight=weight, bias=bias.reshape(2, d), **rows)
    return (out,), (out, gates)


def mix_backward(inputs: Tensors, kept: Tensors, d_outputs: Tensors) -> Tensors:
    (y, weight, _), (out, gates) = inputs, kept
    d_y, tiles = y.new_empty(y.shape), ("hidden", "slope", "d_value", "d_gate", "d_hidden")
    scratch = _mix_scratch(y, tiles, weights=len(weight), d_weight=len(weight), d_bias=2)
    rows = _rows(all_y=y, all_out=out, gates=gates, all_d_out=d_outputs[0], all_d_y=d_y)
    launch("gated.backward", scratch, weight=weight, **rows)
    return d_y, scratch.total("d_weight"), scratch.total("d_bias").flatten()
