"""Keeps the caller's global state and ours apart: random generators, default dtype, and autograd's mode."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from ssmcast.generators import undisturbed
from ssmcast.ops.cpu.spinning import spinning_only_with_room

# The generators and the default dtype belong to the process, so threads take turns with them.
_turn = threading.RLock()


@contextmanager
def isolated(device: torch.device) -> Iterator[None]:
    """For work that draws random numbers: building a model, and training it."""
    devices = [] if device.type == "cpu" else [device]
    kind = "cuda" if device.type == "cpu" else device.type
    with (
        _turn,
        undisturbed(),
        torch.random.fork_rng(devices, device_type=kind),
        usual_modes(device),
    ):
        numpy_state = np.random.get_state()
        try:
            yield
        finally:
            np.random.set_state(numpy_state)


@contextmanager
def usual_modes(device: torch.device) -> Iterator[None]:
    """Torch as a fresh process has it. Under the usual dtype, threads need not wait for one another."""
    with (
        _float32(),
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
        spinning_only_with_room(),
    ):
        yield


def seed(value: int, device: torch.device) -> None:
    """Unlike `torch.manual_seed`, it leaves other devices alone. Model files may draw from numpy too."""
    random.seed(value)
    np.random.seed(value)
    torch.default_generator.manual_seed(value)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(value)
    elif device.type == "mps":
        torch.mps.manual_seed(value)


_callers_dtypes: list[torch.dtype] = []


@contextmanager
def _float32() -> Iterator[None]:
    if torch.get_default_dtype() == torch.float32 and not _callers_dtypes:
        yield
        return
    with _turn:
        _callers_dtypes.append(torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        try:
            yield
        finally:
            torch.set_default_dtype(_callers_dtypes[-1])
            _callers_dtypes.pop()
