"""The speed benchmark's cases for `ssmcast.mamba_ssm`, beside plain torch."""

import copy
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.stock_mamba import PlainLoopBlock
from benchmarks.timing import Case, Contenders, require_same
from ssmcast.mamba_ssm import Mamba, Mamba2

# Batch, length, width and state; for Mamba2 also the width of a head.
# The blocks of S-Mamba on few and on many channels, and two of TimeMachine's.
PUBLISHED = (32, 11, 256, 2), (4, 325, 512, 16), (56, 512, 1, 256), (56, 1, 512, 256)
HEADED = (32, 96, 128, 16, 64), (32, 96, 128, 128, 64), (8, 720, 64, 64, 64), (224, 12, 64, 32, 32)
CHUNK = 64  # for transformers, whose default of 256 would pad these lengths


def cases(device: torch.device) -> Iterator[Case]:
    for sizes in PUBLISHED:
        yield Case(f"Mamba block {sizes}", partial(_mamba, device, *sizes))
    for headed in HEADED:
        yield Case(f"Mamba2 block {headed}", partial(_mamba2, device, *headed))


def _mamba(device: torch.device, b: int, l: int, d: int, n: int) -> Contenders:
    """transformers' loop is no fair rival here, as its backward pass is quadratic."""
    torch.manual_seed(0)
    blocks = {"ssmcast": Mamba(d, n, 2, 1), "plain loop": PlainLoopBlock(d, n, 2, inner=d)}
    return _both_ways(blocks, torch.randn(b, l, d), device)


def _mamba2(device: torch.device, b: int, l: int, d: int, n: int, p: int) -> Contenders:
    from transformers.models.mamba2.modeling_mamba2 import Mamba2Config, Mamba2Mixer

    torch.manual_seed(0)
    blocks: dict[str, nn.Module] = {"ssmcast": Mamba2(d, n, headdim=p)}
    for name, backend in {
        "chunked": "chunked",
        "scan": "triton" if device.type == "cuda" else "numba",
    }.items():
        blocks[name] = copy.deepcopy(blocks["ssmcast"])
        blocks[name].backend = backend
    sizes = {"hidden_size": d, "state_size": n, "head_dim": p, "num_heads": 2 * d // p, "n_groups": 1}
    blocks["transformers"] = Mamba2Mixer(Mamba2Config(**sizes, chunk_size=min(l, CHUNK)), 0)
    return _both_ways(blocks, torch.randn(b, l, d), device)


def _both_ways(blocks: dict[str, nn.Module], x: Tensor, device: torch.device) -> Contenders:
    weights, x = blocks["ssmcast"].state_dict(), x.to(device).requires_grad_()

    def run(block: nn.Module) -> tuple[Tensor, ...]:
        y = block(x)
        return y, *torch.autograd.grad(y.square().sum(), [x, *map(block.get_parameter, weights)])

    for block in blocks.values():
        block.to(device).load_state_dict(weights)
    ours = run(blocks["ssmcast"])
    for name, block in blocks.items():
        require_same(name, ours, run(block))
    return {name: partial(run, block) for name, block in blocks.items()}
