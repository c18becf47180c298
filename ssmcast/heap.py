"""Keeps freed memory in a process. Otherwise page faults take a fifth of a training step."""

import ctypes
import os
import platform

# Each setting's number in mallopt, and its value.
_SETTINGS = {
    "MALLOC_TRIM_THRESHOLD_": (-1, 512 << 20),  # kept for the next step's tensors
    "MALLOC_MMAP_THRESHOLD_": (-3, 32 << 20),  # the most that glibc allows; larger blocks always go back
}
_DASKS_DEFAULT = {"MALLOC_TRIM_THRESHOLD_": "65536"}  # in its workers; it doubles the time of a shard


def keep_freed_memory() -> None:
    """Tunes glibc for this process and for the workers that it starts, unless the user has tuned it."""
    given = {name: os.environ[name] for name in _SETTINGS if name in os.environ}
    tuned = given not in ({}, _DASKS_DEFAULT) or "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "")
    if not tuned and platform.libc_ver()[0] == "glibc":
        for name, (number, value) in _SETTINGS.items():
            ctypes.CDLL(None).mallopt(number, value)
            os.environ[name] = str(value)
