"""Runs a C function on torch's own OpenMP threads. A second pool would fight them for the cores."""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import torch

_Function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_Team = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)
_OMP_PAUSE_SOFT = 1


def run_together(function: int, argument: int, tasks: int) -> None:
    """Calls the function at this address on several threads, among which it must share out its tasks."""
    if tasks == 1:
        _Function(function)(argument)
    elif team := torch_team():
        team(function, argument, torch.get_num_threads(), 0)
    else:
        with ThreadPoolExecutor(tasks - 1) as pool:
            for _ in range(tasks - 1):
                pool.submit(_Function(function), argument)
            _Function(function)(argument)


def start_team(threads: int) -> None:
    """Gives the calling thread a team of its own, with nothing to do."""
    if team := torch_team():
        team(_Function(lambda _: None), None, threads, 0)


@cache
def torch_team() -> Callable[..., None] | None:
    try:
        openmp = ctypes.CDLL(torch._C.__file__)
        team = _Team(("GOMP_parallel", openmp))
        # A forked child would wait for ever for its parent's threads, so they end first and start anew.
        os.register_at_fork(before=partial(openmp.omp_pause_resource_all, _OMP_PAUSE_SOFT))
    except (AttributeError, OSError):  # Windows, or a torch without OpenMP
        return None
    return team
