"""Has a module's kernels tried once on each machine. Wrong machine code may crash, so a child runs it."""

import os
import subprocess
import sys
import time
from functools import cache
from importlib.metadata import version

import numpy as np
import torch

from ssmcast.ops.cpu.cache import PACKAGE, cache_file, recall, remember

_LONGEST_TRIAL = 600  # seconds: many times what compiling takes, so only a kernel that hangs reaches it
_RETRY_AFTER = 24 * 3600  # seconds: the cause of a failure, such as a lack of memory, may pass


@cache
def trial_fault(module: str) -> str:
    """Why the kernels of a module may not be used. It is empty if they may."""
    try:
        path = cache_file(f"{module}.verdict", PACKAGE, torch.__version__, np.__version__, version("numba"))
        fault = recall(path)
        if fault is None or (fault and time.time() - path.stat().st_mtime > _RETRY_AFTER):
            fault = _run_trial(module)
            remember(path, fault)
    except Exception as error:  # no llvmlite or numba for this machine, or no way to start a child
        return f"{type(error).__name__}: {error}".partition("\n")[0]
    return f"{fault.decode(errors='replace')} (To try again, delete {path}.)" if fault else ""


def _run_trial(module: str) -> bytes:
    # Only the kernel on trial may run, and its oracle must be torch all the way down.
    settings = {"SSMCAST_KERNELS": "off", "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", "ssmcast.ops.cpu.trial", module],
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LONGEST_TRIAL,
        )
    except subprocess.TimeoutExpired:
        return b"Their trial did not end."
    if child.returncode == 0:
        return b""
    last_words = b"".join(child.stderr.strip().splitlines()[-1:])
    return last_words or f"Their trial crashed with status {child.returncode}.".encode()
