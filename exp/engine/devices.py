"""Where a run computes: its device, and in a parallel sweep its share of the machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from ssmcast.errors import InputError

logger = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    """`auto` is a CUDA card that works, or else the CPU, whose kernels MPS lacks."""
    if name == "auto":
        return _best_device(_current_card())
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    kind, _, index = name.partition(":")
    if not available.get(kind) or (
        index and not (index.isdigit() and int(index) < torch.cuda.device_count())
    ):
        usable = ", ".join(kind for kind, present in available.items() if present)
        raise InputError(f"device={name} is not available on this machine. Choose from: auto, {usable}.")
    if kind == "cuda" and (fault := _card_fault(int(index) if index else _current_card())):
        raise InputError(f"{fault} Use device=cpu, or a build of torch that supports this card.")
    return torch.device(name)


def _current_card() -> int:
    """Under torchrun each process tries only its own card, since a trial leaves memory taken there."""
    if torch.cuda.is_initialized():
        return torch.cuda.current_device()
    return int(os.environ.get("LOCAL_RANK", 0)) % max(torch.cuda.device_count(), 1)


@cache
def _best_device(current: int) -> torch.device:
    cards = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    for card in sorted(cards, key=lambda card: card != current):
        if not (fault := _card_fault(card)):
            return torch.device("cuda" if card == current else f"cuda:{card}")
        logger.warning("%s It is left unused.", fault)
    return torch.device("cpu")


def _card_fault(card: int) -> str | None:
    """Why torch cannot compute on a card. It lists those that it holds no code for, too."""
    try:
        torch.ones(1, device=f"cuda:{card}").add(1).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        return f"torch {torch.__version__} cannot compute on cuda:{card} ({cause})."
    return None


@dataclass(frozen=True)
class MachineShare:
    """What each of a sweep's `workers` gets of the machine that they all run on."""

    workers: int
    threads: int  # of all workers together
    locks: Path

    @contextmanager
    def taken(self) -> Iterator[None]:
        if self.workers == 1:
            yield
            return
        torch.set_num_threads(max(self.threads // self.workers, 1))
        # Jobs end in any order, so each takes whichever seat is free, and with it that seat's GPU.
        for seat in cycle(range(self.workers)):
            lock = FileLock(self.locks / str(seat), blocking=False)
            with suppress(Timeout):
                lock.acquire()
                break
        try:
            if gpus := torch.cuda.device_count():
                torch.cuda.set_device(seat % gpus)
            yield
        finally:
            lock.release()
