"""How torch's idle threads wait. By default they spin, on the core that a busy thread may be waiting for."""

import os
import sys

_SETTINGS = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME", "KMP_LIBRARY")


def waiting_is_chosen() -> bool:
    return any(name in os.environ for name in _SETTINGS)


def ask_for_sleeping_threads() -> None:
    """OpenMP reads this once, as torch loads. On Linux, `ops.cpu.spinning` follows the load instead."""
    if sys.platform != "linux" and not waiting_is_chosen() and "torch" not in sys.modules:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
