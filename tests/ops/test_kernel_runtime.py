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
from ssmcast.ops.cpu import threads
from ssmcast.ops.dense import dropout

# These tests are about the machine code. tests/ops/test_fallback.py has the trial.
NO_TRIAL = """
import ssmcast.ops.cpu.kernel
ssmcast.ops.cpu.kernel.trial_fault = lambda module: ""
"""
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
block.A_log.data[::2, -1] = 6  # these decays are below float32's range, and the others within it
def results(backend):
    block.backend = backend
    with torch.autocast("cpu", enabled=backend == "numba"):  # these processors stay with float32
        y = block(x)
    return y, *torch.autograd.grad(y.square().sum(), list(block.parameters()))
print(max(((a - b).abs().max() / b.abs().max()).item() for a, b in zip(results("numba"), results("loop"))))
x[0, 0, 0] = torch.nan
print(results("numba")[0].isnan().sum().item(), ssmcast.ops.default_backend("cpu"))
from ssmcast.ops.kernels.vector import LANES
print(LANES)
"""
FORK = """
import os, signal, sys, threading, time, torch
from ssmcast.ops.dense import dropout
torch.set_num_threads(2)
def work():
    torch.manual_seed(0)
    return dropout(torch.ones(10**6), 0.5).sum().item()
def in_child():
    if not (child := os.fork()):
        signal.alarm(120)
        os._exit(0 if 9e5 < work() < 11e5 else 1)
    return os.waitpid(child, 0)[1]
compiling = threading.Thread(target=work)
compiling.start()
while compiling.is_alive() and "numba" not in sys.modules:
    time.sleep(0.01)
print(in_child())
compiling.join()
before = work()
print(in_child(), work() == before)
"""
FULL_DISK = """
import resource, sys
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
"""
NO_OPENMP = """
import ctypes, os, torch, llvmlite.binding
def missing(*arguments):
    raise OSError("no such library")
ctypes.CDLL = missing
del os.register_at_fork
torch.set_num_threads(3)
from ssmcast.ops.dense import dropout
print(dropout(torch.ones(10**6), 0.5).mean().item(), ssmcast.ops.default_backend("cpu"))
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and POSIX files")


def run(script, **environment):
    command, root = [sys.executable, "-c", NO_TRIAL + script], Path(__file__).parents[2]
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


@on_linux
def test_a_full_disk_keeps_no_part_of_the_code(tmp_path):
    total, _ = run(FULL_DISK + DROPOUT, NUMBA_CACHE_DIR=str(tmp_path))
    assert 900 < float(total) < 1100
    assert not list(tmp_path.glob("kernels/*"))


@on_linux
def test_processes_that_compile_at_once_leave_one_file_with_ordinary_permissions(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: run(DROPOUT, NUMBA_CACHE_DIR=str(tmp_path)), range(2))
    assert first[0] == second[0]
    (stored,) = tmp_path.glob("kernels/*")
    (tmp_path / "ordinary").touch()
    assert stored.stat().st_mode == (tmp_path / "ordinary").stat().st_mode


@on_linux
def test_a_child_forked_during_compilation_or_after_use_runs_kernels(tmp_path):
    assert run(FORK, NUMBA_CACHE_DIR=str(tmp_path)) == ["0", "0", "True"]


def test_runs_without_an_openmp_library():
    dropout(torch.ones(9), 0.5)  # compiles it, which numba cannot do without libraries
    mean, backend = run(NO_OPENMP)
    assert (float(mean), backend) == (pytest.approx(1, abs=0.01), "numba")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
@pytest.mark.parametrize(("processor", "lanes"), [("haswell", "16"), ("nehalem", "8")])
def test_is_right_with_narrower_vectors(processor, lanes):
    error, nans, backend, found_lanes = run(BLOCK, NUMBA_CPU_NAME=processor)
    assert (backend, found_lanes) == ("numba", lanes)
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
    monkeypatch.setattr(threads, "torch_team", lambda: None)
    assert torch.equal(gradient(block, x), expected)


def test_leaves_subnormal_numbers_to_the_caller():
    MambaBlock(4)(torch.randn(1, 3, 4))
    assert sys.float_info.min / 2 > 0
