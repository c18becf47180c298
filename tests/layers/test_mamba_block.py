import math

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from safetensors.torch import load, save

from ssmcast import InputError
from ssmcast.layers import Fast
from ssmcast.layers.Mamba import MambaBlock, MambaState, ResidualBlock
from ssmcast.ops import mamba_pieces
from ssmcast.ops.mamba_shortcuts import shortcut_for


def results(block, x, state, backend):
    """The outputs, and the gradients of the inputs and parameters."""
    getattr(block, "mixer", block).backend = backend
    x, *state = (
        tensor.detach().to(next(block.parameters()).dtype).requires_grad_() for tensor in (x, *state)
    )
    y, final = block(x, initial_state=MambaState(*state), return_state=True)
    loss = sum((out * torch.arange(out.numel()).view(out.shape).cos()).sum() for out in (y, *final))
    return y, *final, *torch.autograd.grad(loss, [x, *state, *block.parameters()])


def assert_kernel_is_right(b, l, d, inner, n, taps, scale=1.0, **options):
    torch.manual_seed(0)
    block = MambaBlock(d, n, taps, inner=inner, **options)
    block.D.data.normal_()
    block.A_log.data.normal_()
    x, state = scale * torch.randn(b, l, d), (torch.randn(b, taps - 1, inner), torch.randn(b, inner, n))
    found = results(block, x, state, "numba")
    for a, exact in zip(found, results(block.double(), x, state, "loop"), strict=True):
        assert a.shape == exact.shape
        assert a.numel() == 0 or (a - exact).abs().max() <= 1e-4 * exact.abs().max()


@given(
    sizes=st.tuples(*(st.integers(1, most) for most in (30, 70, 40, 70, 9, 5))),
    rank=st.integers(1, 35),
    bias=st.booleans(),
    gate=st.sampled_from(["multiply", "add"]),
)
@example(sizes=(1, 700, 3, 5, 2, 40), rank=1, bias=True, gate="multiply")
def test_the_kernel_agrees_with_torch(sizes, rank, bias, gate):
    assert_kernel_is_right(*sizes, rank=rank, bias=bias, gate=gate)


@pytest.mark.parametrize("scale", [1e-4, 1.0, 100.0])
def test_the_kernel_agrees_on_several_threads_and_scales(three_threads, scale):
    assert_kernel_is_right(7, 75, 33, 66, 16, 4, scale, step_range=(1e-3, 0.1))


@pytest.mark.parametrize("backend", ["numba", "parallel"])
@pytest.mark.parametrize("norm", ["RMSNorm", "LayerNorm"])
def test_a_fused_norm_and_residual_equal_separate_ones(three_threads, norm, backend):
    torch.manual_seed(0)
    own_norm = type("OwnNorm", (getattr(torch.nn, norm),), {})  # a subclass is never fused
    fused, separate = (
        ResidualBlock(MambaBlock(37), kind(37, 0.1)) for kind in (getattr(Fast, norm), own_norm)
    )
    for parameter in fused.norm.parameters():
        parameter.data.normal_()
    separate.load_state_dict(fused.state_dict())
    x, state = 1 + torch.randn(7, 45, 37), (torch.randn(7, 3, 74), torch.randn(7, 74, 16))
    for a, b in zip(results(fused, x, state, backend), results(separate, x, state, "loop"), strict=True):
        assert (a - b).abs().max() <= 1e-4 * b.abs().max()


@pytest.mark.parametrize("backend", ["numba", "parallel"])
@pytest.mark.parametrize("chunk", [1, 2, 64])
@torch.no_grad()
def test_chunks_and_single_steps_equal_the_whole_across_a_saved_state(backend, chunk):
    torch.manual_seed(0)
    block, x = MambaBlock(12, step_range=(1e-3, 0.1), backend=backend), torch.randn(2, 256, 12)
    state, outputs = None, []
    for start in range(0, 256, chunk):
        if start == 128:
            state = MambaState(**load(save(state._asdict())))
        y, state = block(x[:, start : start + chunk], initial_state=state, return_state=True)
        outputs.append(y)
    torch.testing.assert_close(torch.cat(outputs, dim=1), block(x), rtol=1e-4, atol=1e-5)


@pytest.fixture
def short_pieces(three_threads, monkeypatch):
    monkeypatch.setattr(mamba_pieces, "_PIECE_STEPS", 5)
    monkeypatch.setattr(mamba_pieces, "_PIECE_WORK", 0)


@pytest.mark.parametrize(("b", "l", "taps", "threads"), [(1, 203, 4, 3), (1, 17, 1, 2), (2, 120, 3, 2)])
def test_long_sequences_in_pieces_agree_with_torch(short_pieces, b, l, taps, threads):
    torch.set_num_threads(2 * b + 1)
    weights = MambaBlock(9, 4, taps)._weights(None)
    assert mamba_pieces.threads_per_sequence(torch.empty(b, l, 9), weights) == threads
    assert_kernel_is_right(b, l, 9, 35, 4, taps, bias=True, step_range=(1e-3, 0.1))


@pytest.mark.parametrize(("autocast", "tolerance"), [(False, 1e-5), (True, 2e-2)])
@torch.no_grad()
def test_pieces_keep_the_norm_and_a_nan_in_its_place(short_pieces, autocast, tolerance):
    block, x = ResidualBlock(MambaBlock(9, step_range=(1e-3, 0.1)), Fast.RMSNorm(9)), torch.randn(1, 103, 9)
    x[0, 60, 0] = torch.nan
    with torch.autocast("cpu", enabled=autocast):
        found = block(x)
    block.mixer.backend = "loop"
    torch.testing.assert_close(found, block(x), atol=tolerance, rtol=tolerance, equal_nan=True)


def test_the_thread_count_may_change_between_forward_and_backward(three_threads):
    block, x = MambaBlock(32), torch.randn(7, 70, 32, requires_grad=True)
    loss = block(x).square().sum()
    expected = torch.autograd.grad(loss, x, retain_graph=True)
    torch.set_num_threads(1)
    torch.testing.assert_close(torch.autograd.grad(loss, x), expected)


def test_nan_spoils_only_the_rest_of_its_own_sequence():
    block, x = MambaBlock(5, 3), torch.randn(4, 9, 5)
    state = torch.randn(4, 3, 10), torch.randn(4, 10, 3)
    clean, bad = results(block, x, state, "numba"), x.clone()
    bad[1, 4, 2] = torch.nan
    y = results(block, bad, state, "numba")[0]
    assert y[1, 4:].isnan().all()
    assert y.isnan().sum() == 5 * 5
    assert all(map(torch.equal, clean, results(block, x, state, "numba")))


def test_backward_twice_and_second_derivatives():
    block, x = ResidualBlock(MambaBlock(5, 3), Fast.RMSNorm(5)), torch.randn(2, 40, 5, requires_grad=True)

    def penalty_gradients(backend):
        block.mixer.backend = backend
        loss = block(x).square().sum()
        first = torch.autograd.grad(loss, x, retain_graph=True)
        assert torch.equal(first[0], torch.autograd.grad(loss, x, retain_graph=True)[0])
        (slope,) = torch.autograd.grad(loss, x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), list(block.parameters()))

    torch.testing.assert_close(penalty_gradients("numba"), penalty_gradients("loop"), rtol=1e-3, atol=1e-5)


def test_a_half_precision_block_carries_its_state():
    block, x = MambaBlock(8).bfloat16(), torch.randn(2, 6, 8).bfloat16()
    _, state = block(x[:, :3], return_state=True)
    torch.testing.assert_close(block(x[:, 3:], initial_state=state), block(x)[:, 3:], rtol=0.05, atol=0.01)


def test_time_scales_are_the_steps_in_which_a_state_falls_to_1_over_e():
    block = MambaBlock(4, 2, step_range=(0.1, 0.1))
    torch.nn.init.zeros_(block.conv1d.bias)
    torch.testing.assert_close(block.time_scales(), torch.tensor([10.0, 5.0]).expand(8, 2))
    start = MambaState(torch.zeros(1, 3, 8), torch.ones(1, 8, 2))
    _, state = block(torch.zeros(1, 10, 4), initial_state=start, return_state=True)
    assert state.scan[0, 0, 0].item() == pytest.approx(1 / math.e, rel=1e-4)


def test_says_what_is_wrong():
    block = MambaBlock(4)
    with pytest.raises(InputError, match=r"\[batch, length, 4\], not \[2, 4, 7\]"):
        block(torch.zeros(2, 4, 7))
    with pytest.raises(InputError, match="same batch"):
        block(torch.zeros(2, 1, 4), initial_state=block(torch.zeros(3, 1, 4), return_state=True)[1])
    with pytest.raises(InputError, match="d_state must be at least 1, not 0"):
        MambaBlock(4, d_state=0)


@pytest.mark.parametrize(
    ("b", "l", "d", "inner", "n", "way"),
    [
        (40, 1, 9, 20, 128, "single_step"),
        (259, 9, 1, 1, 48, "side_by_side"),
        (70, 90, 3, 2, 128, "side_by_side"),
    ],
)
def test_shortcuts_for_single_steps_and_narrow_blocks_agree_with_the_loop(b, l, d, inner, n, way):
    torch.manual_seed(0)
    block = ResidualBlock(MambaBlock(d, n, 3, inner=inner, rank=2, bias=True), Fast.RMSNorm(d, 1.0))
    block.mixer.D.data.normal_()
    x = torch.randn(b, l, d, requires_grad=True)
    assert shortcut_for(x, block.mixer._weights(None)).__name__ == way

    def both_ways(backend):
        block.mixer.backend = backend
        y = block(x)
        return y - x, *torch.autograd.grad((y - x).square().sum(), [x, *block.parameters()])

    for found, exact in zip(both_ways("auto"), both_ways("loop"), strict=True):
        assert (found - exact).abs().max() <= 1e-4 * exact.abs().max()
