"""Lets torch's idle threads spin only while the machine has a core for each.

A spinning thread takes up the next operation at once, which saves a small model a quarter of its time. But
beside other work it holds the core that its team is waiting for, and training takes many times as long.
"""

import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import torch

from ssmcast.ops.cpu.threads import start_team, torch_team
from ssmcast.waiting import waiting_is_chosen

_INTERVAL = 0.1  # seconds between looks: ten of the ticks in which Linux counts idle time
_SLACK = 0.3  # cores that others may take: more than those ticks' rounding, less than a rival's share


@contextmanager
def spinning_only_with_room() -> Iterator[None]:
    threads, done = torch.get_num_threads(), Event()
    if waiting_is_chosen() or threads == 1 or sys.platform != "linux" or not torch_team():
        yield
        return
    watcher = Thread(target=_watch, args=(threads, done), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _watch(threads: int, done: Event) -> None:
    cores = os.sched_getaffinity(0)
    rooms = _rooms(cores, done)
    for room in rooms:
        if room < threads - _SLACK:
            with _sleeping_threads(spare_cores=max(len(cores) - threads, 0)):
                next((room for room in rooms if room >= threads - _SLACK), None)


def _rooms(cores: set[int], done: Event) -> Iterator[float]:
    """How many cores other processes left to this one, in each interval until the work is done."""
    then, free = time.monotonic(), _free_seconds(cores)
    while not done.wait(_INTERVAL):
        now, before, free = time.monotonic(), free, _free_seconds(cores)
        yield (free - before) / (now - then)
        then = now


def _free_seconds(cores: set[int]) -> float:
    """The time for which the cores have been idle, have waited for a disk, or have run this process."""
    names, ticks = {f"cpu{core}" for core in cores}, 0
    with suppress(OSError):  # where it is hidden, the machine counts as busy
        rows = map(str.split, Path("/proc/stat").read_text().splitlines())
        ticks = sum(int(row[4]) + int(row[5]) for row in rows if row[0] in names)
    return ticks / os.sysconf("SC_CLK_TCK") + time.process_time()


@contextmanager
def _sleeping_threads(spare_cores: int) -> Iterator[None]:
    """GNU OpenMP has no call for this, but it stops spinning while it has more threads than cores."""
    with ThreadPoolExecutor(1) as leader:  # a team lives as long as its leader, who is not counted
        leader.submit(start_team, spare_cores + 2).result()
        yield
