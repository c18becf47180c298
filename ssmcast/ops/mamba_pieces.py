"""Shares few, long sequences among the CPU's threads, by cutting them into pieces in time.

The scan is linear in its state: a piece ends in what it makes of a zero state, plus its true first state
times exp(A * the sum of its steps). So p threads take p + 1 pieces in two rounds. The first round runs all
but the last piece, which gives every true first state, and the second runs all but the first from there.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.ops.cpu.mamba import MambaOptions, MambaWeights, step_work
from ssmcast.ops.fused import Tensors

_PIECE_WORK = 100_000_000  # multiply-adds that pay for a second round and for joining the pieces
_PIECE_STEPS = 192  # and steps that pay for each thread's copy of the weights


def threads_per_sequence(x: Tensor, w: MambaWeights) -> int:
    (b, l, d), (inner, n) = x.shape, w.A_log.shape
    shortest = max(_PIECE_STEPS, w.taps.shape[2], _PIECE_WORK // step_work(d, inner, n))
    return max(1, min(torch.get_num_threads() // b, l // shortest - 1))


def in_pieces(
    block: Callable[..., Tensors],
    to_convolve: Callable[[Tensor], Tensor],
    inputs: Tensors,
    options: MambaOptions,
    threads: int,
) -> Tensors:
    """What `block(inputs, options)` gives. `to_convolve` maps the block's input to its convolution's."""
    x, initial, w = inputs[0], inputs[1], MambaWeights(*inputs[2:])
    (b, l, _), (inner, n), past = x.shape, w.A_log.shape, w.taps.shape[2] - 1
    size = l // (threads + 1)

    def run(pieces: Tensor, states: Tensor, options: MambaOptions) -> Tensors:
        outputs = block((pieces.flatten(0, 1), states.flatten(0, 1), *w), options)
        return [None if output is None else output.unflatten(0, (b, threads)) for output in outputs]

    early = x[:, : threads * size].unflatten(1, (threads, size))
    first = x.new_zeros(b, n + past, inner) if initial is None else initial
    cold = F.pad(to_convolve(early[:, :-1, size - past :]), (0, 0, n, 0))
    asked = options._replace(return_state=True, return_elapsed=True)
    opening, ends, elapsed = run(early, torch.cat([first[:, None], cold], dim=1), asked)

    decays, scans = (elapsed[:, :, None] * -w.A_log.exp().T).exp(), [ends[:, 0, :n]]
    for piece in range(1, threads):
        scans.append(ends[:, piece, :n] + decays[:, piece] * scans[-1])
    starts = torch.cat([torch.stack(scans, dim=1), ends[:, :, n:]], dim=2)
    # The last piece takes the steps that are left over. The others run on as far, and that is dropped.
    late = x[:, size:].unfold(1, l - threads * size, size).mT
    rest, final, _ = run(late, starts, options)
    y = torch.cat([opening[:, 0], rest[:, :-1, :size].flatten(1, 2), rest[:, -1]], dim=1)
    return y, None if final is None else final[:, -1], None
