"""Times contenders against each other."""

import time
from collections.abc import Callable, Container, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor

Contenders = dict[str, Callable[[], object]]


@dataclass(frozen=True)
class Case:
    """A row of the table. `prepare` returns the same work in several implementations, ssmcast's first."""

    name: str
    prepare: Callable[[], Contenders]
    setting: Callable[[], AbstractContextManager[object]] = nullcontext
    burst: float = 0.05  # seconds over which calls are averaged


def measure(case: Case, device: torch.device, without: Container[str] = ()) -> dict[str, float]:
    """Each contender's seconds per call, in its best burst. They take turns, so that drift hits all alike."""
    contenders = {name: work for name, work in case.prepare().items() if name not in without}
    bursts: dict[str, list[float]] = {name: [] for name in contenders}
    with case.setting():
        for turn in range(7):
            for name, work in contenders.items():
                if turn < 2 or sum(bursts[name]) < 4:
                    bursts[name].append(_burst(work, case.burst, device))
    return {name: min(times) for name, times in bursts.items()}


def _burst(work: Callable[[], object], seconds: float, device: torch.device) -> float:
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        work()
        calls += 1
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
    return (time.perf_counter() - start) / calls


def require_same(
    name: str, ours: Iterable[Tensor], theirs: Iterable[Tensor], tolerance: float = 1e-4
) -> None:
    """Speed counts only where the results agree to this share of the largest value."""
    for a, b in zip(ours, theirs, strict=True):
        if not (a - b).abs().max() <= tolerance * b.abs().max():
            raise SystemExit(f"The results of {name} differ from ssmcast's.")
