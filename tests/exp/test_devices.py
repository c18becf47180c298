"""The choice of a device, on machines that the tests make up."""

import logging
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from ssmcast import InputError
from ssmcast.exp.engine import devices
from ssmcast.exp.engine.devices import choose_device
from ssmcast.exp.engine.distributed import process_group

WITHOUT_DISTRIBUTED = """
import numpy as np, pandas as pd, torch
for name in dir(torch.distributed):
    if name[0] != "_" and callable(getattr(torch.distributed, name)):
        delattr(torch.distributed, name)
torch.distributed.is_available = lambda: False
from ssmcast import Forecaster
table = pd.DataFrame({"ds": pd.date_range("2020", periods=90), "y": np.sin(np.arange(90))})
print(len(Forecaster(3, model="PatchSSM").fit(table).predict()))
"""


@pytest.fixture
def machine(monkeypatch):
    """Gives torch CUDA cards, each of which works or not, and MPS."""

    def build(*cards):
        real_ones = torch.ones

        def ones(size, device):
            if not cards[torch.device(device).index]:
                raise RuntimeError("CUDA error: no kernel image is available\nCompile with ...")
            return real_ones(size)

        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cards))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)

    monkeypatch.setattr(logging.getLogger("ssmcast"), "propagate", True)
    devices._best_device.cache_clear()
    yield build
    devices._best_device.cache_clear()


@pytest.mark.parametrize(
    ("cards", "chosen"), [((), "cpu"), ((True, True), "cuda"), ((False, True), "cuda:1"), ((False,), "cpu")]
)
def test_auto_takes_a_card_that_works_or_else_the_cpu(machine, cards, chosen, caplog):
    machine(*cards)
    assert choose_device("auto") == choose_device("auto") == torch.device(chosen)
    assert caplog.text.count("no kernel image") == cards.count(False)


def test_a_named_device_is_taken_unless_torch_cannot_run_it(machine):
    machine(False, True)
    assert [str(choose_device(name)) for name in ("mps", "cuda:1")] == ["mps", "cuda:1"]
    for name in ("cuda", "cuda:0"):
        with pytest.raises(
            InputError, match=r"cuda:0 \(CUDA error: no kernel image is available\).*device=cpu"
        ):
            choose_device(name)


@pytest.mark.parametrize(("device", "complaint"), [("mps", "MPS"), ("cpu", "no torch.distributed")])
def test_torchrun_is_refused_where_it_cannot_work(device, complaint, monkeypatch):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(torch.distributed, "is_available", lambda: device == "mps")
    with pytest.raises(InputError, match=complaint), process_group(torch.device(device)):
        pass


def test_forecasts_with_a_torch_that_has_no_distributed():
    command = [sys.executable, "-c", WITHOUT_DISTRIBUTED]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True) == "3\n"
