"""Joins a pair of hand-written kernels to autograd, and says when kernels cannot be used."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from ssmcast.errors import unknown

Tensors = Sequence[Any]  # each a tensor or None


def kernels_wanted() -> bool:
    """`SSMCAST_KERNELS=off` asks for plain torch on every device."""
    setting = os.environ.get("SSMCAST_KERNELS", "").lower() or "on"
    if setting not in ("on", "off"):
        raise unknown("value of SSMCAST_KERNELS", setting, ("on", "off"))
    return setting == "on"


def needs_torch_form(*tensors: Tensor | None) -> bool:
    """Whether torch is tracing, transforming or counting the computation, to which a kernel is opaque."""
    return (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or operations_are_counted()
        or not all(map(_is_plain_memory, tensors))
    )


def operations_are_counted() -> bool:
    """By FlopCounterMode or another dispatch mode. Those of tracing and checkpointing count nothing."""
    if torch.compiler.is_compiling() or not torch._C._len_torch_dispatch_stack():
        return False
    return any(
        not mode.is_infra_mode() and type(mode).__module__ != "torch.utils.checkpoint"
        for mode in _get_current_dispatch_mode_stack()
    )


def _is_plain_memory(tensor: Tensor | None) -> bool:
    """Subclasses, batched gradients, and torch's lazy zeros and negations do not hold their values."""
    return tensor is None or (
        type(tensor) in (Tensor, nn.Parameter)
        and torch._C._has_storage(tensor)
        and not (tensor.is_neg() or tensor._is_zerotensor())
    )


def suits_cpu_kernels(*tensors: Tensor | None) -> bool:
    return (
        not needs_torch_form(*tensors)
        and all(t is None or (t.dtype is torch.float32 and t.is_cpu and t.numel() > 0) for t in tensors)
        and kernels_wanted()
    )


def needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)


@dataclass(frozen=True)
class Fused:
    """An operation in three forms. Each takes the input tensors as one sequence, and the options last."""

    plain: Callable[..., Tensors]  # (inputs) -> outputs, in torch
    forward: Callable[..., tuple[Tensors, Tensors]]  # (inputs, training) -> outputs, what backward needs
    # (inputs, what it needs, the outputs' gradients) -> the inputs'. Without it, `plain` does the training.
    backward: Callable[..., Tensors] | None

    def __call__(self, inputs: Tensors, *options: Any) -> Tensors:
        if not needs_gradient(*inputs):
            return self.forward(inputs, False, *options)[0]
        return (
            _Differentiable.apply(self, options, *inputs) if self.backward else self.plain(inputs, *options)
        )

    def gradients(self, inputs: Tensors, kept: Tensors, d_outputs: Tensors, *options: Any) -> Tensors | None:
        """The backward kernel's, or None where torch must work them out."""
        if not self.backward or torch.is_grad_enabled() or needs_torch_form(*d_outputs):
            return None
        return self.backward(inputs, kept, d_outputs, *options)


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operation: Fused, options: tuple[Any, ...], *inputs: Tensor | None) -> Tensors:
        outputs, kept = operation.forward(inputs, True, *options)
        ctx.operation, ctx.options, ctx.count = operation, options, len(inputs)
        ctx.save_for_backward(*inputs, *kept)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor | None) -> Tensors:
        saved, needed = ctx.saved_tensors, ctx.needs_input_grad[2:]
        inputs, kept = saved[: ctx.count], saved[ctx.count :]
        d_inputs = ctx.operation.gradients(inputs, kept, d_outputs, *ctx.options) or _differentiate(
            lambda *x: ctx.operation.plain(x, *ctx.options), inputs, needed, d_outputs
        )
        return None, None, *(d if need else None for d, need in zip(d_inputs, needed, strict=True))


def _differentiate(
    plain: Callable[..., Tensors], inputs: Tensors, needed: Sequence[bool], d_outputs: Tensors
) -> Tensors:
    """The torch form's gradients, which can be differentiated again."""
    again = torch.is_grad_enabled()
    with torch.enable_grad():
        # Views keep apart inputs that are the same tensor, or that were computed from one another.
        inputs = [x.view_as(x) if need else x for x, need in zip(inputs, needed, strict=True)]
        pairs = zip(plain(*inputs), d_outputs, strict=True)
        outputs, weights = zip(*((y, d) for y, d in pairs if d is not None and y.requires_grad), strict=True)
        sources = [x for x, need in zip(inputs, needed, strict=True) if need]
        found = iter(torch.autograd.grad(outputs, sources, weights, create_graph=again, allow_unused=True))
    return [next(found) if need else None for need in needed]
