from contextlib import nullcontext

import pytest
import torch
from safetensors.torch import load_file
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts
from torch.utils.flop_counter import FlopCounterMode

from ssmcast import build_model
from ssmcast.config.compose import compose
from ssmcast.exp.profiling import profile
from ssmcast.layers.Mamba import MambaBlock
from ssmcast.ops.fused import suits_cpu_kernels


def flops(call, backward=False):
    with FlopCounterMode(display=False) as counter, nullcontext() if backward else torch.no_grad():
        output = call()
        if backward:
            output.sum().backward()
    return counter.get_total_flops()


def test_a_mamba_block_counts_its_four_projections_and_its_readout():
    b, l, d, inner, n = 2, 10, 32, 64, 8
    block, x, rank = MambaBlock(d, n, inner=inner), torch.randn(b, l, d), d // 16
    for_a_step = d * 2 * inner + inner * (rank + 2 * n) + rank * inner + inner * n + inner * d
    assert flops(lambda: block(x)) == 2 * b * l * for_a_step
    assert suits_cpu_kernels(x)


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(
    "name", ["Mamba", "Mamba2", "MambaEncDec", "MambaSimple", "PatchSSM", "S4", "SMamba"]
)
def test_a_model_counts_as_it_does_without_kernels(name, backward, monkeypatch):
    model = build_model(name, enc_in=3, seq_len=16, pred_len=8, d_model=64).eval()
    x, marks = torch.randn(16, 16, 3), torch.zeros(16, 16, 4)  # enough for oneDNN's linear map

    def count():
        return flops(lambda: model(x, marks, None, marks), backward)

    with_kernels = count()
    monkeypatch.setenv("SSMCAST_KERNELS", "off")
    assert with_kernels == count() > 0


def test_flowstate_counts_as_it_does_without_kernels(small_flowstate, monkeypatch):
    model, x = build_model("FlowState", enc_in=1, pred_len=8), torch.randn(2, 50, 1)
    flops(lambda: model(x))  # what it prepares once
    with_kernels = flops(lambda: model(x))
    monkeypatch.setenv("SSMCAST_KERNELS", "off")
    assert with_kernels == flops(lambda: model(x)) > 0


def test_selective_checkpointing_keeps_the_kernels():
    def contexts():
        return create_selective_checkpoint_contexts([])

    assert checkpoint(suits_cpu_kernels, torch.ones(1), use_reentrant=False, context_fn=contexts)


@pytest.mark.parametrize("epochs", [0, 1])
def test_published_weights_count_once_as_parameters(small_flowstate, table, epochs):
    keys = ["model=FlowState", f"data.path={table()}", "pred_len=4", "train.batch_size=2"]
    cost = profile(compose([*keys, f"train.epochs={epochs}"]))
    assert cost.parameters == sum(value.numel() for value in load_file(small_flowstate).values())
    assert cost.flops > 0
