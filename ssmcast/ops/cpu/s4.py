"""An S4 layer's response and convolution on their kernels, in the form that `Fused` takes."""

from functools import cache

import torch
from torch import Tensor

from ssmcast.ops.cpu.launch import PADDING, Workspace, count_tasks, launch, padded, workspace
from ssmcast.ops.fused import Tensors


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
