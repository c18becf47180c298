"""Keeps freed memory in the process. Otherwise page faults take a fifth of a training step."""

import ctypes
import os
import platform
from functools import cache

import numpy as np
import torch
from torch import Tensor

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@cache
def keep_freed_memory() -> None:
    """Lets glibc keep up to 512 MiB for the next step's tensors, unless the user has tuned it."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most it allows; larger blocks always go back


def large_empty(rows: int, width: int) -> Tensor:
    """Unlike torch, numpy asks for huge pages, which makes the first write several times faster."""
    memory = torch.from_numpy(np.empty(rows * width + 16, np.float32))
    return memory.as_strided((rows, width), (width, 1), -memory.data_ptr() % 64 // 4)  # on a cache line
