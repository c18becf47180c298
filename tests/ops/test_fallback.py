"""The trial of the CPU kernels, and plain torch where they fail it, cannot be loaded or are switched off."""

import logging
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

import ssmcast
from ssmcast.layers.Mamba import MambaBlock
from ssmcast.ops import default_backend, dense
from ssmcast.ops.cpu import kernel, machine_code, verdict

TRAINED = ["Linear", "Mamba", "Mamba2", "MambaEncDec", "MambaSimple", "PatchSSM", "S4", "SMamba"]
DOUBLING = """
import os, signal, torch
from ssmcast.ops.cpu.kernel import CpuKernel
DOUBLE = CpuKernel(
    lambda x: [2 * x[0]],
    lambda x, training: ([{forward}], []),
    lambda x, kept, d: [{backward}],
    lambda: ([torch.randn(5)],),
)
"""
WITHOUT_LLVMLITE = """
import sys, torch
sys.modules["llvmlite"] = None
from ssmcast.layers.Mamba import MambaBlock
from ssmcast.layers.S4 import S4Layer
torch.nn.Sequential(MambaBlock(4), S4Layer(4, dropout=0.1))(torch.randn(2, 9, 4)).sum().backward()
"""


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.setattr(kernel, "_faults", [])
    monkeypatch.setattr(logging.getLogger("ssmcast"), "propagate", True)
    monkeypatch.delenv("SSMCAST_KERNELS", raising=False)


def no_machine_code(name, fields):
    raise OSError("cannot map executable memory\nmore detail")


@pytest.mark.parametrize("module", ["dense", "mamba", "s4", "s5", "cpu.scan"])
def test_the_kernels_pass_here(module):
    assert verdict.trial_fault(f"ssmcast.ops.{module}") == ""


@pytest.mark.parametrize(
    ("forward", "backward", "reason"),
    [
        ("2 * x[0]", "2.1 * d[0]", "differ from plain torch"),
        ("os.kill(os.getpid(), signal.SIGILL)", "2 * d[0]", "crashed"),
    ],
    ids=["wrong", "crash"],
)
def test_a_failed_trial_is_remembered_for_a_day(forward, backward, reason, tmp_path, monkeypatch, caplog):
    (tmp_path / "doubling.py").write_text(DOUBLING.format(forward=forward, backward=backward))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "doubling", raising=False)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(kernel, "trial_fault", verdict.trial_fault.__wrapped__)
    from doubling import DOUBLE

    x = torch.ones(3, requires_grad=True)
    assert torch.autograd.grad(DOUBLE([x])[0].sum() + DOUBLE([x])[0].sum(), x)[0].tolist() == [4, 4, 4]
    (line,) = caplog.messages
    (stored,) = tmp_path.glob("kernels/*")
    assert reason in line
    assert str(stored) in line

    trials = []
    monkeypatch.setattr(verdict, "_run_trial", lambda module: trials.append(module) or b"")
    assert reason in kernel.trial_fault("doubling")
    for _ in range(2):  # a pass is kept for good
        os.utime(stored, (0, 0))
        assert kernel.trial_fault("doubling") == ""
    assert trials == ["doubling"]


@pytest.mark.parametrize("model", TRAINED)
def test_every_model_trains_when_the_loader_fails_or_kernels_are_off(
    model, table, small, monkeypatch, caplog
):
    overrides = small(table(), model)
    monkeypatch.setattr(machine_code, "kernel_address", no_machine_code)
    monkeypatch.setenv("SSMCAST_KERNELS", "off")
    off = ssmcast.train(*overrides)
    assert off.meta.scan_backend == "loop"
    assert not kernel.cpu_kernels_failed()
    monkeypatch.delenv("SSMCAST_KERNELS")
    assert math.isfinite(ssmcast.train(*overrides).metrics["test"]["mse"])
    lines = [line for line in caplog.messages if "plain torch" in line]
    assert [line.endswith("cannot map executable memory") for line in lines] == [True] * (model != "Linear")


@pytest.mark.parametrize("failing", ["forward", "backward"])
def test_a_pass_that_cannot_be_loaded_gives_the_same_gradients(failing, monkeypatch):
    block, x, load = MambaBlock(8), torch.randn(2, 20, 8), machine_code.kernel_address
    expected = torch.autograd.grad(block(x).square().sum(), block.A_log)
    monkeypatch.setattr(
        machine_code,
        "kernel_address",
        lambda name, fields: (no_machine_code if failing in name else load)(name, fields),
    )
    torch.testing.assert_close(torch.autograd.grad(block(x).square().sum(), block.A_log), expected)
    assert default_backend("cpu") == "loop"


def test_trains_without_llvmlite():
    command = [sys.executable, "-c", WITHOUT_LLVMLITE]
    child = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    (line,) = child.stderr.splitlines()
    assert "llvmlite" in line


def test_off_holds_for_named_back_ends_and_for_triton(monkeypatch):
    monkeypatch.setattr(machine_code, "kernel_address", no_machine_code)
    monkeypatch.setattr("ssmcast.ops.scan.triton_works", lambda device: True)
    monkeypatch.setenv("SSMCAST_KERNELS", "OFF")
    block, x = MambaBlock(8, backend="loop"), torch.randn(2, 20, 8)
    expected = block(x)
    for block.backend in "numba", "triton":
        assert torch.equal(block(x), expected)
    assert default_backend("cuda:0") == "parallel"
    assert not kernel.cpu_kernels_failed()
    monkeypatch.setenv("SSMCAST_KERNELS", "0")
    with pytest.raises(ssmcast.InputError, match="SSMCAST_KERNELS"):
        block(x)


@pytest.mark.parametrize("operator", [lambda x, weight, *rest: x @ weight.T, lambda x: x])
def test_a_changed_onednn_operator_is_left_alone(operator, monkeypatch):
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", operator, raising=False)
    monkeypatch.setattr(dense, "onednn_works", dense.onednn_works.__wrapped__)
    x, weight, bias = torch.randn(200, 90), torch.randn(80, 90), torch.randn(80)
    assert torch.equal(dense.linear(x, weight, bias), F.linear(x, weight, bias))
