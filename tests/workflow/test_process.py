"""The command as a process: output that cannot be written, memory that runs out, and what it tunes."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch

from ssmcast import InputError
from ssmcast.memory import memory_errors

ROOT = Path(__file__).parents[2]
TUNING = ("MALLOC_", "GLIBC_", "PYTHONUNBUFFERED")
GREEDY = """
import torch
class Model(torch.nn.Module):
    def __init__(self, configs):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
    def forward(self, x, *rest):
        return self.weight * torch.empty(2**58)
"""
MAPS_A_BLOCK = """
import ctypes
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
block = libc.malloc(31 << 20)
heap = next(line for line in open("/proc/self/maps") if "[heap]" in line)
start, end = (int(address, 16) for address in heap.split()[0].split("-"))
print("kept" if start <= block < end else "mapped")
"""
on_linux = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc, /proc and /dev/full")


def python(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **settings):
    untuned = {name: value for name, value in os.environ.items() if not name.startswith(TUNING)}
    environment = untuned | {"PYTHONPATH": str(ROOT)} | settings
    return subprocess.run(
        [sys.executable, *arguments], stdout=stdout, stderr=stderr, env=environment, text=True
    )


def command(line, **streams):
    done = python(ROOT / "run.py", *line.split(), **streams)
    return done.returncode, done.stderr


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@on_linux
def test_a_run_outlives_its_reader_but_a_lost_forecast_is_an_error(table, closed_pipe):
    line = "forecast t.csv --horizon 3 --model Naive --out run"
    assert command(line, stdout=closed_pipe, stderr=closed_pipe)[0] == 0
    assert Path("run/report.html").exists()
    with Path("/dev/full").open("w") as full:
        status, complaint = command("predict run t.csv", stdout=full)
    assert (status, complaint.count("\n")) == (2, 1)
    assert "Cannot write the output: No space left" in complaint


def test_a_result_that_is_cut_short_ends_quietly(table, closed_pipe):
    assert command("inspect t.csv", stdout=closed_pipe) == (141, "")


@on_linux
@pytest.mark.parametrize("line", ["--help", "predict --help"])
def test_help_that_cannot_be_written_is_an_error(line):
    with Path("/dev/full").open("w") as full:
        assert command(line, stdout=full)[0] == 2


def test_output_that_was_never_open_is_an_error(ssmcast, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        assert "Cannot write the output" in ssmcast("--version", status=2)


@pytest.mark.parametrize(
    ("allocate", "what"),
    [
        (lambda: np.empty((2**29, 2**29), np.float32), r"a \[536870912, 536870912\] array of 1.00 EiB"),
        (lambda: torch.empty(2**58), "an array of 1,073,741,824.0 GiB"),
        (lambda: pa.allocate_buffer(2**60), "an array of 1,073,741,824.0 GiB"),
        (lambda: bytes(2**60), "the work"),
    ],
)
def test_running_out_of_memory_names_the_size(allocate, what):
    with pytest.raises(InputError, match=f"no room for {what}. Lower the size"), memory_errors("the size"):
        allocate()


def test_a_full_gpu_is_named_and_other_errors_pass():
    with pytest.raises(InputError, match=r"Out of GPU memory.* 2\.00 GiB"), memory_errors("the size"):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total ...")
    with pytest.raises(RuntimeError, match="must match"), memory_errors("the size"):
        torch.ones(2) + torch.ones(3)


@pytest.mark.parametrize("form", ["{}", "-m {} seed=1,2", "tune {} train.lr=0.1,0.2 tune.trials=1"])
def test_commands_say_what_to_lower(form, ssmcast, table):
    Path("own").mkdir()
    Path("own/Greedy.py").write_text(GREEDY)
    keys = "model=Greedy model_dir=own data.path=t.csv seq_len=8 pred_len=4"
    assert "GiB. Lower train.batch_size" in ssmcast(form.format(keys), status=2)


def test_a_model_too_large_to_build_is_out_of_memory(ssmcast, table):
    assert "Out of memory" in ssmcast(f"data.path=t.csv pred_len=4 model.d_model={2**45}", status=2)


@on_linux
def test_only_the_command_retunes_malloc():
    library = "import torch, ssmcast.ops.dense as ops; ops.dropout(torch.ones(9), 0.5)"
    own_command = "from ssmcast.cli import main; main(['--version'])"
    assert python("-c", library + MAPS_A_BLOCK).stdout.split()[-1] == "mapped"
    assert python("-c", own_command + MAPS_A_BLOCK).stdout.split()[-1] == "kept"
    assert (
        python("-c", own_command + MAPS_A_BLOCK, MALLOC_TRIM_THRESHOLD_="4096").stdout.split()[-1] == "mapped"
    )
