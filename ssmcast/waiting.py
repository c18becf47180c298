"""Lets torch's idle threads sleep. By default they spin, on the core that a busy thread is waiting for."""

import os
import sys

_SETTINGS = {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME", "KMP_LIBRARY"}


def waiting_is_chosen() -> bool:
    return bool(_SETTINGS & os.environ.keys())


def ask_for_sleeping_threads() -> None:
    """OpenMP reads this once, as torch loads. `ops.cpu.threads` helps where that has happened already."""
    if not waiting_is_chosen() and "torch" not in sys.modules:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
