"""The CPU's autocast, which `train.precision=bf16` turns on."""

import logging

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ssmcast
from ssmcast.layers.Fast import RMSNorm
from ssmcast.layers.Mamba import MambaBlock, ResidualBlock
from ssmcast.ops import dense, mamba
from ssmcast.ops.packed import fastest_dtype

rounds = pytest.mark.skipif(fastest_dtype() is not torch.bfloat16, reason="needs AVX-512 BF16")


def results(block, x, autocast):
    x = x.detach().requires_grad_()
    with torch.autocast("cpu", enabled=autocast):
        y = block(x)
    weights = torch.arange(y.numel()).view(y.shape).cos()
    return y, *torch.autograd.grad((y * weights).sum(), [x, *block.parameters()])


def errors(block, x):
    pairs = zip(results(block, x, True), results(block, x, False), strict=True)
    return [((found - exact).norm() / exact.norm()).item() for found, exact in pairs]


@rounds
@given(sizes=st.tuples(st.integers(2, 9), st.integers(9, 60), st.integers(8, 70), st.integers(8, 70)))
def test_the_block_rounds_its_factors_and_no_more(sizes):
    b, l, d, inner = sizes
    torch.manual_seed(0)
    found = errors(MambaBlock(d, 5, inner=inner, bias=True), torch.randn(b, l, d))
    assert found[0] > 1e-4
    assert max(found) < 0.05


@rounds
def test_both_precisions_share_a_workspace_on_several_threads(three_threads):
    torch.manual_seed(0)
    block, x = ResidualBlock(MambaBlock(35, 7, inner=45), RMSNorm(35)), torch.randn(7, 75, 35)
    first = results(block, x, False), results(block, x, True)
    results(block, torch.full_like(x, torch.nan), True)
    for autocast in False, True:
        assert all(map(torch.equal, first[autocast], results(block, x, autocast)))
    assert max(errors(block, x)) < 0.02


@torch.no_grad()
def test_states_stay_float32_and_nan_stays_in_its_sequence():
    block, x = MambaBlock(5, 3), torch.randn(4, 9, 5)
    x[1, 4, 2] = torch.nan
    with torch.autocast("cpu"):
        y, state = block(x.bfloat16(), return_state=True)
    assert {y.dtype, state.conv.dtype, state.scan.dtype} == {torch.float32}
    assert y[1, 4:].isnan().all()
    assert y.isnan().sum() == 5 * 5


def test_with_amx_a_wide_block_leaves_its_products_to_onednn(monkeypatch):
    monkeypatch.setattr(mamba, "_has_amx", lambda: True)
    torch.manual_seed(0)
    block, x = MambaBlock(256, 2, inner=32), torch.randn(2, 20, 256)
    assert results(block, x, True)[0].dtype is torch.bfloat16
    assert max(errors(block, x)) < 0.05


@pytest.mark.parametrize(("width", "rounded"), [(20, False), (128, True)])
def test_a_linear_map_keeps_float32_and_rounds_only_where_it_is_wide(width, rounded):
    x, weight = torch.randn(500, 128), torch.randn(width, 128)
    with torch.autocast("cpu"):
        y = dense.linear(x, weight)
        assert dense.onednn_works.__wrapped__() == dense.onednn_works()
    assert y.dtype is torch.float32
    assert torch.equal(y, y.bfloat16().float()) == rounded
    torch.testing.assert_close(y, x @ weight.T, atol=0.5, rtol=0)


def test_a_processor_without_bfloat16_trains_in_float32_and_says_so(table, small, monkeypatch, caplog):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    monkeypatch.setattr(logging.getLogger("ssmcast"), "propagate", True)
    overrides = small(table(), "MambaSimple")
    exact, asked = (ssmcast.train(*overrides, f"train.precision={one}") for one in ("fp32", "bf16"))
    assert asked.metrics["test"] == exact.metrics["test"]
    assert sum("Training in float32" in line for line in caplog.messages) == 1
