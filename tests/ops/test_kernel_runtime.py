"""How kernels are compiled, cached and run."""

import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from ssmcast.layers.Mamba import MambaBlock
from ssmcast.ops.cpu import launch

DROPOUT = """
import sys, torch
from ssmcast.ops.dense import dropout
torch.manual_seed(0)
print(dropout(torch.ones(1000), 0.5).sum().item(), "numba" in sys.modules)
"""
BLOCK = """
import torch
from ssmcast.layers.Mamba import MambaBlock
torch.manual_seed(0)
block, x = MambaBlock(21, 5), 9 * torch.randn(3, 40, 21)
def results(backend):
    block.backend = backend
    y = block(x)
    return y, *torch.autograd.grad(y.square().sum(), list(block.parameters()))
print(max(((a - b).abs().max() / b.abs().max()).item() for a, b in zip(results("numba"), results("loop"))))
x[0, 0, 0] = torch.nan
print(results("numba")[0].isnan().sum().item())
"""


def run(script, **environment):
    command, root = [sys.executable, "-c", script], Path(__file__).parents[2]
    return subprocess.check_output(command, cwd=root, env=os.environ | environment, text=True).split()


def test_a_second_process_needs_no_numba_and_a_damaged_cache_is_rebuilt(tmp_path):
    total, compiled = run(DROPOUT, NUMBA_CACHE_DIR=str(tmp_path))
    assert compiled == "True"
    assert run(DROPOUT, NUMBA_CACHE_DIR=str(tmp_path)) == [total, "False"]
    (stored,) = tmp_path.glob("kernels/*")
    stored.write_bytes(stored.read_bytes()[:200])
    assert run(DROPOUT, NUMBA_CACHE_DIR=str(tmp_path)) == [total, "True"]


def test_runs_with_nowhere_to_keep_the_code(tmp_path):
    (tmp_path / "file").touch()
    total, _ = run(DROPOUT, NUMBA_CACHE_DIR=str(tmp_path / "file"))
    assert 900 < float(total) < 1100


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_is_right_without_avx512():
    error, nans = run(BLOCK, NUMBA_CPU_NAME="haswell")
    assert float(error) < 1e-4
    assert int(nans) == 40 * 21


def gradient(block, x):
    return torch.autograd.grad(block(x).square().sum(), block.A_log)[0]


def test_python_threads_can_share_a_block(three_threads):
    block, batches = MambaBlock(32), torch.randn(12, 6, 70, 32)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda x: gradient(block, x), batches))
    torch.testing.assert_close(together, [gradient(block, x) for x in batches])


def test_runs_where_torch_has_no_openmp(three_threads, monkeypatch):
    block, x = MambaBlock(32), torch.randn(6, 70, 32)
    expected = gradient(block, x)
    monkeypatch.setattr(launch, "_torch_team", lambda: None)
    assert torch.equal(gradient(block, x), expected)


def test_leaves_subnormal_numbers_to_the_caller():
    MambaBlock(4)(torch.randn(1, 3, 4))
    assert sys.float_info.min / 2 > 0
