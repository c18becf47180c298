"""The Triton kernels against the loop: on the GPU if there is one, else under Triton's interpreter."""

import json
import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from ssmcast.errors import InputError
from ssmcast.layers.Mamba import MambaBlock, MambaState
from ssmcast.layers.Mamba2 import Mamba2Block
from ssmcast.ops import default_backend, selective_scan
from ssmcast.ops.gpu.check import triton_works

pytest.importorskip("triton")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
if DEVICE.type == "cpu" and os.environ.get("TRITON_INTERPRET") != "1":
    pytest.skip("needs a CUDA build of torch, or TRITON_INTERPRET=1", allow_module_level=True)

# Half precision rounds each result once.
TOLERANCES = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}


def scan_inputs(b, l, d, n, dtype=torch.float32):
    torch.manual_seed(0)
    u, delta, B, C = torch.randn(b, l, d), torch.rand(b, l, d), torch.randn(b, l, n), torch.randn(b, l, n)
    inputs = u.to(dtype), delta.to(dtype), -4 * torch.rand(d, n), B.to(dtype), C.to(dtype), torch.randn(d)
    return [x.to(DEVICE) for x in (*inputs, torch.randn(b, d, n))]


def with_gradients(outputs, leaves):
    """The outputs, then the gradients of a fixed mix of them."""
    weights = [torch.arange(y.numel(), device=y.device).reshape(y.shape) % 7 - 3 for y in outputs]
    loss = sum((y * weight).sum() for y, weight in zip(outputs, weights, strict=True))
    return [*outputs, *torch.autograd.grad(loss, leaves)]


def scan_results(backend, inputs):
    leaves = [x.detach().requires_grad_() for x in inputs]
    initial = leaves[6] if len(leaves) > 6 else None
    return with_gradients(
        selective_scan(*leaves[:6], initial_state=initial, return_state=True, backend=backend), leaves
    )


def assert_all_near(found, expected, tolerance=1e-5):
    for actual, wanted in zip(found, expected, strict=True):
        if wanted.numel():
            assert_close(actual.double(), wanted.double(), rtol=0, atol=tolerance * wanted.abs().max().item())


def assert_matches_loop(inputs):
    found = scan_results("triton", inputs)
    assert_all_near(found, scan_results("loop", [x.double() for x in inputs]), TOLERANCES[inputs[0].dtype])
    return found


@pytest.mark.parametrize(
    "sizes", [(1, 1, 1, 1), (2, 9, 17, 5), (1, 16, 16, 16), (1, 3, 9, 130), (1, 63, 2, 3)]
)
def test_every_gradient_at_awkward_sizes(sizes):
    assert_matches_loop(scan_inputs(*sizes))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_accumulates_in_float32(dtype):
    inputs = scan_inputs(1, 20, 5, 4, dtype)
    y, state, *_ = assert_matches_loop(inputs)
    assert (y.dtype, state.dtype) == (dtype, torch.float32)
    assert_all_near([state], [scan_results("loop", [x.double() for x in inputs])[1]])


def test_without_a_skip_or_an_initial_state():
    assert_matches_loop(scan_inputs(2, 5, 3, 2)[:5])


def test_transposed_sliced_and_repeated_inputs():
    u, delta, A, B, C, D, state = scan_inputs(2, 6, 3, 2)
    sliced = torch.cat([B, C], dim=-1).chunk(2, dim=-1)
    repeated = delta[:1, :1].expand_as(delta)
    assert_matches_loop([u.mT.contiguous().mT, repeated, A[:1].expand_as(A), *sliced, D[:1].expand(3), state])


def test_a_decay_that_underflows_stays_right():
    inputs = scan_inputs(1, 10, 3, 4)
    inputs[1][:, 1::3] *= 500
    assert_matches_loop(inputs)


def test_matches_the_golden_scan(golden):
    g = {name: x.to(DEVICE) for name, x in golden("selective_scan").items()}
    y = selective_scan(*(g[name] for name in ("u", "delta", "A", "B", "C", "D")), backend="triton")
    assert_all_near([y], [g["y"]], 1e-4)


def test_second_derivatives():
    def curvature(backend):
        leaves = [x.requires_grad_() for x in scan_inputs(1, 4, 2, 2)[:6]]
        slopes = torch.autograd.grad(
            selective_scan(*leaves, backend=backend).square().sum(), leaves, create_graph=True
        )
        return with_gradients(slopes, leaves)

    assert_all_near(curvature("triton"), curvature("loop"))


@pytest.mark.parametrize(
    ("gate", "b", "l", "inner", "taps", "autocast"),
    [
        ("multiply", 2, 9, 35, 4, False),
        ("add", 1, 33, 3, 1, False),
        ("add", 2, 1, 4, 3, False),
        ("multiply", 1, 31, 6, 3, True),
    ],
)
def test_the_block_with_its_state(gate, b, l, inner, taps, autocast):
    def results(backend):
        torch.manual_seed(0)
        block = MambaBlock(4, 3, taps, inner=inner, gate=gate, step_range=(1e-5, 3), backend=backend).to(
            DEVICE
        )
        shapes = (b, l, 4), (b, taps - 1, inner), (b, inner, 3)
        x, *state = (torch.randn(shape).to(DEVICE).requires_grad_() for shape in shapes)
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=autocast and backend == "triton"):
            y, last = block(x, initial_state=None if autocast else MambaState(*state), return_state=True)
        return with_gradients([y, *last], [x, *block.parameters(), *([] if autocast else state)])

    assert_all_near(results("triton"), results("loop"), 0.1 if autocast else 1e-5)


def test_mamba2_on_the_kernels():
    def results(backend):
        torch.manual_seed(0)
        block = Mamba2Block(4, 3, head_width=2, groups=2, backend=backend).to(DEVICE)
        x = torch.randn(1, 5, 4).to(DEVICE).requires_grad_()
        return with_gradients([block(x)], [x, *block.parameters()])

    assert_all_near(results("triton"), results("loop"), 1e-4)


def test_a_B_and_C_that_only_repeat_one_row():
    def results(backend):
        u, delta, A, B, C, *_ = leaves = [x.requires_grad_() for x in scan_inputs(2, 5, 3, 4)]
        y = selective_scan(u, delta, A, B[0, 0].expand_as(B), C[0, 0].expand_as(C), backend=backend)
        return with_gradients([y], leaves[:5])

    assert_all_near(results("triton"), results("loop"), 1e-5)


def test_the_first_use_check_passes_in_any_mode_and_draws_no_random_numbers():
    before = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast(DEVICE.type):
        assert triton_works.__wrapped__(DEVICE)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("fault", ["no compiler", "wrong result"])
def test_auto_says_so_and_falls_back_but_a_named_back_end_does_not(fault, monkeypatch, caplog):
    def broken_launch(kernel, inputs, gate, *tensors):
        if fault == "no compiler":
            raise RuntimeError(fault)
        for tensor in tensors[1:]:
            if tensor is not None:
                tensor.detach().fill_(1)

    monkeypatch.setattr("ssmcast.ops.gpu.scan._launch", broken_launch)
    monkeypatch.setattr("ssmcast.ops.scan.triton_works", lambda device: triton_works.__wrapped__(DEVICE))
    monkeypatch.setattr(logging.getLogger("ssmcast"), "propagate", True)
    assert default_backend("cuda:0") == "parallel"
    assert "parallel form" in caplog.text
    assert ("no compiler" if fault == "no compiler" else "differ from plain torch") in caplog.text
    if fault == "no compiler":
        with pytest.raises(RuntimeError, match=fault):
            selective_scan(*scan_inputs(1, 2, 2, 2)[:6], backend="triton")


def test_cpu_tensors_need_the_interpreter(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with pytest.raises(InputError, match="cannot take cpu tensors"):
        selective_scan(*(x.cpu() for x in scan_inputs(1, 2, 2, 2)[:6]), backend="triton")


@pytest.mark.parametrize("architecture", [80, 90])
def test_compiles_with_its_states_in_registers_and_no_atomics(architecture):
    script = Path(__file__).with_name("compile_kernels.py")
    paths = os.pathsep.join([str(script.parents[2]), *sys.path])
    environment = os.environ | {"TRITON_INTERPRET": "0", "PYTHONPATH": paths}
    printed = subprocess.check_output([sys.executable, script, str(architecture)], env=environment, text=True)
    kernels = [json.loads(line) for line in printed.splitlines()]
    assert len({kernel["name"] for kernel in kernels}) == 5
    for kernel in kernels:
        assert kernel["target"] == f"sm_{architecture}"
        assert kernel["spilled"] < 256, kernel  # bytes for each thread, beside 1,020 of registers
        assert not kernel["atomic"], kernel


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("sizes", [(32, 96, 256, 16), (3, 720, 100, 64), (2, 37, 33, 300), (70_000, 3, 2, 2)])
def test_full_sizes_on_the_gpu_are_right_and_reproducible(sizes, dtype):
    inputs = scan_inputs(*sizes, dtype)
    for first, again in zip(assert_matches_loop(inputs), scan_results("triton", inputs), strict=True):
        assert torch.equal(first, again)


@pytest.mark.gpu
def test_offsets_beyond_32_bits():
    if torch.cuda.mem_get_info()[0] < 40e9:
        pytest.skip("needs 40 GB of GPU memory")
    u, delta, A, B, C, D, _ = scan_inputs(1, 1024, 512, 1, torch.bfloat16)
    batch = 2**31 // u.numel() + 1
    many = [x.repeat(batch, 1, 1).requires_grad_() for x in (u, delta, B, C)]
    y = selective_scan(*many[:2], A, *many[2:], D, backend="triton")
    for result in (y, *torch.autograd.grad(y, many[:2], y.detach())):
        assert torch.equal(result[0], result[-1])


@pytest.mark.gpu
def test_auto_takes_triton_and_never_waits_for_the_gpu():
    assert default_backend("cuda") == "triton"
    block, x = MambaBlock(32).cuda(), torch.randn(4, 50, 32, device="cuda")
    block(x).sum().backward()
    torch.cuda.set_sync_debug_mode("error")
    try:
        block(x).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
