"""Runs a C function on torch's own OpenMP threads. A second pool would fight them for the cores."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial

import torch

from ssmcast.waiting import waiting_is_chosen

_Function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_Team = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)
_OMP_PAUSE_SOFT = 1


def run_together(function: int, argument: int, tasks: int) -> None:
    """Calls the function at this address on several threads, among which it must share out its tasks."""
    if tasks == 1:
        _Function(function)(argument)
    elif team := _torch_team():
        team(function, argument, torch.get_num_threads(), 0)
    else:
        with ThreadPoolExecutor(tasks - 1) as pool:
            for _ in range(tasks - 1):
                pool.submit(_Function(function), argument)
            _Function(function)(argument)


@contextmanager
def without_spinning() -> Iterator[None]:
    """For a torch that was loaded before ssmcast, too early for `ssmcast.waiting`.

    GNU OpenMP has no call for this, but it stops spinning while it owns more threads than there are cores.
    So a second team is kept asleep for as long as the block lasts.
    """
    threads = torch.get_num_threads()
    if waiting_is_chosen() or threads == 1 or sys.platform != "linux" or not (team := _torch_team()):
        yield
        return
    spare_cores = max(len(os.sched_getaffinity(0)) - threads, 0)
    with ThreadPoolExecutor(1) as leader:  # a team lives as long as its leader, who is not counted
        leader.submit(team, _Function(lambda _: None), None, spare_cores + 2, 0).result()
        yield


@cache
def _torch_team() -> Callable[..., None] | None:
    try:
        openmp = ctypes.CDLL(torch._C.__file__)
        team = _Team(("GOMP_parallel", openmp))
        # A forked child would wait for ever for its parent's threads, so they end first and start anew.
        os.register_at_fork(before=partial(openmp.omp_pause_resource_all, _OMP_PAUSE_SOFT))
    except (AttributeError, OSError):  # Windows, or a torch without OpenMP
        return None
    return team
