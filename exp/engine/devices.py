"""Where a run computes: its device, and in a parallel sweep its share of the machine."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from ssmcast.errors import InputError


def choose_device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, present in available.items() if present)
    kind, _, index = name.partition(":")
    if not available.get(kind) or (
        index and not (index.isdigit() and int(index) < torch.cuda.device_count())
    ):
        usable = ", ".join(kind for kind, present in available.items() if present)
        raise InputError(f"device={name} is not available on this machine. Choose from: auto, {usable}.")
    return torch.device(name)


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
