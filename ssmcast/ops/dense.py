"""What surrounds the state-space layers, where torch's own CPU code is slow: linear maps, norms, dropout.

Each function is torch's own wherever the faster form does not apply.
"""

import platform

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.ops.cpu.launch import Workspace, count_tasks, launch, workspace
from ssmcast.ops.fused import Fused, Tensors, suits_cpu_kernels

_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
_ONEDNN_WORK = 1_000_000  # multiply-adds, below which the call costs more than it saves
_ELEMENT_WORK = 30  # the multiply-adds that take as long as moving a number in and out


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` by oneDNN, which has twice the speed of torch's default on AMD processors."""
    if (
        _ONEDNN
        and suits_cpu_kernels(x, weight, bias)
        and x.numel() * weight.shape[0] >= _ONEDNN_WORK
        and x.shape[-1:] == weight.shape[1:]
        and not torch.is_autocast_enabled("cpu")
    ):
        return _LINEAR((x.reshape(-1, x.shape[-1]), weight, bias))[0].view(*x.shape[:-1], -1)
    return F.linear(x, weight, bias)


def _onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # oneDNN has fast code only for a weight that is dense, by rows or by columns.
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(
        x, weight, None if bias is None else bias.contiguous(), "none", [], ""
    )


def _linear_backward(inputs: Tensors, kept: Tensors, d_outputs: Tensors) -> Tensors:
    (x, weight, bias), d_y = inputs, d_outputs[0].contiguous()
    d_x = _onednn_linear(d_y, weight.T) if x.requires_grad else None
    # oneDNN copies a transposed left factor, so that is the narrower of the two.
    d_weight = _onednn_linear(x.T, d_y.T).T if x.shape[1] < d_y.shape[1] else _onednn_linear(d_y.T, x.T)
    return d_x, d_weight, None if bias is None else d_y.sum(0)


_LINEAR = Fused(lambda x: [F.linear(*x)], lambda x, training: ([_onednn_linear(*x)], []), _linear_backward)


def normalise(x: Tensor, weight: Tensor, bias: Tensor | None, eps: float, centred: bool) -> Tensor:
    """LayerNorm over the last axis if `centred`, else RMSNorm."""
    fits = x.shape[-1:] == weight.shape and suits_cpu_kernels(x, weight, bias)
    return (_NORM if fits else _plain_norm)((x, weight, bias), eps, centred)[0]


def _plain_norm(inputs: Tensors, eps: float, centred: bool) -> Tensors:
    x, weight, bias = inputs
    if centred:
        return [F.layer_norm(x, weight.shape, weight, bias, eps)]
    return [F.rms_norm(x, weight.shape, weight, eps)]


def _run_norm(kernel: str, inputs: Tensors, eps: float, centred: bool, **tensors: Tensor) -> Workspace:
    x, weight, bias = inputs
    rows = {name: tensor.contiguous().view(-1, x.shape[-1]) for name, tensor in (tensors | {"x": x}).items()}
    tasks, row = count_tasks(rows["x"].shape[0], _ELEMENT_WORK * x.numel()), (1, x.shape[-1])
    scratch = workspace(tasks, norm_weight=row, norm_bias=row, d_norm_weight=row, d_norm_bias=row)
    launch(kernel, scratch, **rows, given_norm_weight=weight, given_norm_bias=bias, eps=eps, centred=centred)
    return scratch


def _norm_forward(inputs: Tensors, training: bool, eps: float, centred: bool) -> tuple[Tensors, Tensors]:
    y = inputs[0].new_empty(inputs[0].shape)
    _run_norm("norm.forward", inputs, eps, centred, y=y)
    return [y], []


def _norm_backward(inputs: Tensors, kept: Tensors, d_outputs: Tensors, eps: float, centred: bool) -> Tensors:
    d_x = inputs[0].new_empty(inputs[0].shape)
    scratch = _run_norm("norm.backward", inputs, eps, centred, d_x=d_x, d_y=d_outputs[0])
    return d_x, scratch.total("d_norm_weight")[0], scratch.total("d_norm_bias")[0]


_NORM = Fused(_plain_norm, _norm_forward, _norm_backward)


def dropout(x: Tensor, share: float) -> Tensor:
    """Zeroes a random `share` of the elements and scales up the rest. torch's seed decides which."""
    dropped = int(share * 2**24)
    if 0 < dropped < 2**24 and suits_cpu_kernels(x) and x.numel() < 2**31:
        return _DROPOUT([x], int(torch.randint(2**63 - 1, (), device="cpu")), dropped)[0]
    return F.dropout(x, share)


def _drop(x: Tensor, seed: int, dropped: int) -> Tensor:
    y, scratch = x.new_empty(x.shape), workspace(count_tasks(x.numel(), _ELEMENT_WORK * x.numel()))
    launch("dropout.drop", scratch, x=x.contiguous().view(-1), y=y.view(-1), seed=seed, dropped=dropped)
    return y


_DROPOUT = Fused(
    lambda x, *mask: [x[0] * _drop(torch.ones_like(x[0]), *mask)],
    lambda x, training, *mask: ([_drop(x[0], *mask)], []),
    lambda x, kept, d_outputs, *mask: [_drop(d_outputs[0], *mask)],
)
