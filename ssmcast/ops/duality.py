"""Mamba-2's scan, the state-space duality (Dao and Gu 2024): each head has one decay for all its states.

Further shapes: `heads`, each of `p` channels, and `groups` of heads that share B and C.
"""

from functools import reduce
from typing import Any

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from ssmcast.errors import InputError, unknown
from ssmcast.ops.scan import BACKENDS, choose_backend, selective_scan
from ssmcast.ops.scan_torch import solve_recurrence

_CHUNK = 64  # steps: the work within chunks grows with it, and that between them falls
_ONE_CHUNK = 128  # up to this length, a single chunk costs less than passing states on
_FEW_STATES = 64  # beyond which matrix products beat the CPU's scan kernel at any length
_FORGOTTEN = -20.0  # the logarithm of a decay that leaves nothing in float32; lower ones would be denormal


def ssd(
    x: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None = None,
    *,
    initial_state: Tensor | None = None,
    return_state: bool = False,
    backend: str = "auto",
) -> Any:
    """The selective scan, where a head's channels share delta and A.

    x is `[b,l,heads,p]`, delta `[b,l,heads]`, A `[heads]`, B and C are `[b,l,groups,n]`, D is `[heads]` or
    `[heads,p]` and a state `[b,heads,p,n]`. `backend` is `chunked`, or one of `selective_scan`'s.
    """
    _check(x, B, delta=delta, A=A, C=C, initial_state=initial_state)
    if backend not in (*BACKENDS, "chunked"):
        raise unknown("scan back end", backend, (*BACKENDS, "chunked"))
    if D is not None:
        D = (D[:, None] if D.dim() == 1 else D).expand(x.shape[2:])
    if backend == "auto" and x.shape[1]:
        backend = "numba" if _suits_the_kernel(x, B) else "chunked"
    if backend == "chunked" and x.shape[1]:
        dtype = reduce(torch.promote_types, (x.dtype, delta.dtype, A.dtype, B.dtype), torch.float32)
        wide, delta, A, B, C = (one.to(dtype) for one in (x, delta, A, B, C))
        with torch.autocast(x.device.type, enabled=False):
            y, state = _chunked(wide, delta, A, B, C, initial_state, return_state)
        y = (y if D is None else torch.addcmul(y, x, D)).to(x.dtype)
    else:
        y, state = _scanned(x, delta, A, B, C, D, initial_state, backend.replace("chunked", "auto"))
    return (y, state) if return_state else y


def _suits_the_kernel(x: Tensor, B: Tensor) -> bool:
    """The scan's work for a step grows with n, and a chunk's with its length, the more in narrow heads."""
    (_, l, _, p), n = x.shape, B.shape[3]
    few_states = n <= _FEW_STATES and n * min(p, _CHUNK) <= l * _CHUNK // 2
    return few_states and x.is_cpu and choose_backend("auto", x, B) == "numba"


def _scanned(
    x: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None,
    h: Tensor | None,
    backend: str,
) -> tuple[Tensor, Tensor]:
    (heads, p), n = x.shape[2:], B.shape[3]
    y, h = grouped_scan(
        x.flatten(2),
        delta[..., None].expand(x.shape).flatten(2),
        A[:, None].expand(heads, p).reshape(-1, 1).expand(-1, n),
        B,
        C,
        None if D is None else D.flatten(),
        None if h is None else h.flatten(1, 2),
        backend,
    )
    return y.unflatten(2, (heads, p)), h.unflatten(1, (heads, p))


def grouped_scan(
    u: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None,
    h: Tensor | None,
    backend: str,
) -> tuple[Tensor, Tensor]:
    """`selective_scan` and its last state, with B and C `[b,l,groups,n]` for equal runs of the channels."""
    groups = B.shape[2]

    def runs(tensor: Tensor | None, axis: int) -> Any:
        return [tensor] * groups if tensor is None or groups == 1 else tensor.chunk(groups, axis)

    parts = runs(u, 2), runs(delta, 2), runs(A, 0), B.unbind(2), C.unbind(2), runs(D, 0), runs(h, 1)
    results = [
        selective_scan(*inputs, initial_state=start, return_state=True, backend=backend)
        for *inputs, start in zip(*parts, strict=True)
    ]
    if groups == 1:
        return results[0]
    return torch.cat([y for y, _ in results], 2), torch.cat([last for _, last in results], 1)


def _chunked(
    x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, start: Tensor | None, return_state: bool
) -> tuple[Tensor, Tensor | None]:
    """Masked attention within each chunk `c` of `t` steps, and a recurrence over the chunks' states.

    A group `g` has `r` heads. Only logarithms of decays are subtracted, and only within a chunk.
    """
    l, groups = x.shape[1], B.shape[2]
    chunks = 1 if l <= _ONE_CHUNK else -(-l // _CHUNK)
    steps = -(-l // chunks)

    def cut(tensor: Tensor, pattern: str) -> Tensor:
        """Steps of zero at the end leave the state as it is."""
        if spare := chunks * steps - l:
            tensor = F.pad(tensor, (0, 0) * (tensor.dim() - 2) + (0, spare))
        return rearrange(tensor, pattern, t=steps, g=groups)

    drive = cut(x * delta[..., None], "b (c t) (g r) p -> b c g t r p")
    B, C = (cut(one, "b (c t) g n -> b c g t n") for one in (B, C))
    elapsed = cut((delta * A).clamp(min=_FORGOTTEN), "b (c t) (g r) -> b c g r t").cumsum(-1)
    decays = F.hardtanh(elapsed[..., :, None] - elapsed[..., None, :], _FORGOTTEN, -_FORGOTTEN).exp()
    y = (((C @ B.mT).tril()[:, :, :, None] * decays) @ drive.transpose(3, 4)).transpose(3, 4)
    final = None
    if chunks > 1 or start is not None or return_state:
        to_the_end, from_the_start = _decay(elapsed[..., -1:] - elapsed).mT, _decay(elapsed).mT
        added = ((drive * to_the_end[..., None]).flatten(4).mT @ B).unflatten(3, drive.shape[4:])
        first = torch.zeros_like(added[:, :1]) if start is None else start.reshape(added[:, :1].shape)
        whole = F.pad(from_the_start[:, :, :, -1], (0, 0, 0, 0, 1, 0))[..., None, None]
        states = solve_recurrence(whole, torch.cat([first.to(added.dtype), added], dim=1))
        before, last = states.split([chunks, 1], dim=1)
        y = torch.addcmul(y, (C @ before.flatten(3, 4).mT).view(drive.shape), from_the_start[..., None])
        final = last[:, 0].flatten(1, 2).clone()
    y = rearrange(y, "b c g t r p -> b (c t) (g r) p")
    return (y[:, :l] if y.shape[1] > l else y), final


def _decay(logarithm: Tensor) -> Tensor:
    return logarithm.clamp(min=_FORGOTTEN).exp()


def _check(x: Tensor, B: Tensor, **others: Tensor | None) -> None:
    if x.dim() != 4 or B.dim() != 4 or B.shape[:2] != x.shape[:2] or x.shape[2] % max(B.shape[2], 1):
        raise InputError(
            "x must be [batch, length, heads, p] and B [batch, length, groups, n], with as many heads in "
            f"each group, not {list(x.shape)} and {list(B.shape)}."
        )
    (b, l, heads, p), n = x.shape, B.shape[3]
    shapes = {"delta": (b, l, heads), "A": (heads,), "C": B.shape, "initial_state": (b, heads, p, n)}
    for name, tensor in others.items():
        if tensor is not None and tensor.shape != shapes[name]:
            raise InputError(f"{name} must be {list(shapes[name])} here, not {list(tensor.shape)}.")
