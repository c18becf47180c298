"""What surrounds the state-space layers, where torch's own CPU code is slow: linear maps, norms and more.

Each function is torch's own wherever the faster form does not apply.
"""

import platform
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.ops.agreement import require_close
from ssmcast.ops.cpu.kernel import CpuKernel, Example
from ssmcast.ops.cpu.launch import Workspace, count_tasks, launch, workspace
from ssmcast.ops.fused import Fused, Tensors, suits_cpu_kernels
from ssmcast.ops.scan_torch import convolve_window

_ONEDNN_WORK = 1_000_000  # multiply-adds, below which the call costs more than it saves
_BFLOAT_WIDTH = 128  # for a narrower map, converting to bfloat16 and back costs what its product saves
_ELEMENT_WORK = 30  # the multiply-adds that take as long as moving a number in and out


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` by oneDNN, which has twice the speed of torch's default on AMD processors.

    Under the CPU's autocast a float32 input gives a float32 result, so that kernels can take it from there.
    """
    if torch.is_autocast_enabled("cpu") and x.is_cpu:
        if min(weight.shape) >= _BFLOAT_WIDTH or x.dtype is not weight.dtype:
            return F.linear(x, weight, bias).to(x.dtype)
        with torch.autocast("cpu", enabled=False):
            return linear(x, weight, bias)
    if (
        suits_cpu_kernels(x, weight, bias)
        and x.numel() * weight.shape[0] >= _ONEDNN_WORK
        and x.shape[-1:] == weight.shape[1:]
        and onednn_works()
    ):
        return _LINEAR((x.reshape(-1, x.shape[-1]), weight, bias))[0].view(*x.shape[:-1], -1)
    return F.linear(x, weight, bias)


@cache
@torch.autocast("cpu", enabled=False)
def onednn_works() -> bool:
    """The operator is private to torch, and any release may drop or change it."""
    if platform.machine() not in ("x86_64", "AMD64"):
        return False
    x = torch.arange(70 * 70, dtype=torch.float32, device="cpu").sin().view(70, 70)
    try:
        for left, weight in (x, x), (x, x.T), (x.T, x.T):  # the layouts of both passes
            require_close(_onednn_linear(left, weight, x[0]), F.linear(left, weight, x[0]))
    except (ArithmeticError, AttributeError, RuntimeError, TypeError):
        return False
    return True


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


def depthwise(window: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
    """`convolve_window` by oneDNN, which reads the window once and not once for each tap."""
    if suits_cpu_kernels(window, taps, bias):
        return _DEPTHWISE((window, taps, bias))[0]
    return convolve_window(window, taps, bias)


@torch.autocast("cpu", enabled=False)
def _slide(x: Tensor, taps: Tensor, bias: Tensor | None, padding: int = 0) -> Tensor:
    """As an image of one row with its channels last, `[b,l,d]` needs no copy."""
    image = x.contiguous()[:, None].permute(0, 3, 1, 2)
    return F.conv2d(image, taps[:, :, None], bias, padding=(0, padding), groups=len(taps))[:, :, 0].mT


def _depthwise_forward(inputs: Tensors, training: bool) -> tuple[Tensors, Tensors]:
    convolved = _slide(*inputs)
    return [F.silu(convolved)], [convolved]


def _depthwise_backward(inputs: Tensors, kept: Tensors, d_outputs: Tensors) -> Tensors:
    """oneDNN's own gradient of the taps takes several times as long."""
    (window, taps, _), d_sum = inputs, torch.ops.aten.silu_backward(d_outputs[0], kept[0])
    count, l, product = taps.shape[2], d_sum.shape[1], torch.empty_like(d_sum)
    d_taps = [torch.mul(window[:, k : k + l], d_sum, out=product).sum((0, 1)) for k in range(count)]
    return _slide(d_sum, taps.flip(2), None, count - 1), torch.stack(d_taps, 1)[:, None], d_sum.sum((0, 1))


_DEPTHWISE = Fused(lambda inputs: [convolve_window(*inputs)], _depthwise_forward, _depthwise_backward)


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    """RMSNorm over the last axis."""
    return (_NORM if x.shape[-1:] == weight.shape else _plain_norm)((x, weight), float(eps))[0]


def _plain_norm(inputs: Tensors, eps: float) -> Tensors:
    x, weight = inputs
    return [F.rms_norm(x, weight.shape, weight, eps)]


def _run_norm(kernel: str, inputs: Tensors, eps: float, **tensors: Tensor) -> Workspace:
    x, weight = inputs
    rows = {name: tensor.contiguous().view(-1, x.shape[-1]) for name, tensor in (tensors | {"x": x}).items()}
    tasks, row = count_tasks(rows["x"].shape[0], _ELEMENT_WORK * x.numel()), (1, x.shape[-1])
    scratch = workspace(tasks, norm_weight=row, norm_bias=row, d_norm_weight=row, d_norm_bias=row)
    launch(kernel, scratch, **rows, given_norm_weight=weight, given_norm_bias=None, eps=eps, centred=False)
    return scratch


def _norm_forward(inputs: Tensors, training: bool, eps: float) -> tuple[Tensors, Tensors]:
    y = inputs[0].new_empty(inputs[0].shape)
    _run_norm("norm.forward", inputs, eps, y=y)
    return [y], []


def _norm_backward(inputs: Tensors, kept: Tensors, d_outputs: Tensors, eps: float) -> Tensors:
    d_x = inputs[0].new_empty(inputs[0].shape)
    scratch = _run_norm("norm.backward", inputs, eps, d_x=d_x, d_y=d_outputs[0])
    return d_x, scratch.total("d_norm_weight")[0]


def _norm_example() -> Example:
    return [torch.randn(2000, 75), torch.randn(75)], 1e-5


_NORM = CpuKernel(_plain_norm, _norm_forward, _norm_backward, _norm_example)


def dropout(x: Tensor, share: float) -> Tensor:
    """Zeroes a random `share` of the elements and scales up the rest. torch's seed decides which."""
    dropped = int(share * 2**24)
    if 0 < dropped < 2**24 and _DROPOUT.takes(x) and x.numel() < 2**31:
        return _DROPOUT([x], int(torch.randint(2**63 - 1, (), device="cpu")), dropped)[0]
    return F.dropout(x, share)


def _drop(x: Tensor, seed: int, dropped: int) -> Tensor:
    y, scratch = x.new_empty(x.shape), workspace(count_tasks(x.numel(), _ELEMENT_WORK * x.numel()))
    launch("dropout.drop", scratch, x=x.contiguous().view(-1), y=y.view(-1), seed=seed, dropped=dropped)
    return y


def _plain_drop(inputs: Tensors, seed: int, dropped: int) -> Tensors:
    """The mask of `kernels.dropout`, in torch."""
    (x,), word = inputs, 2**32 - 1
    bits = torch.arange(x.numel(), device=x.device).view(x.shape)
    for half, shift, factor in (seed & word, 16, 0x85EBCA6B), (seed >> 32, 13, 0xC2B2AE35):
        bits = (bits + half) & word
        bits = ((bits ^ (bits >> shift)) * factor) & word
    return [x * (bits >> 8 >= dropped) * (2**24 / (2**24 - dropped))]


def _dropout_example() -> Example:
    return [torch.randn(2000, 75)], 3**39, 2**22


_DROPOUT = CpuKernel(
    _plain_drop,
    lambda x, training, *mask: ([_drop(x[0], *mask)], []),
    lambda x, kept, d_outputs, *mask: [_drop(d_outputs[0], *mask)],
    _dropout_example,
)
