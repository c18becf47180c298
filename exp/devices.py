"""Where a run computes: the device, and under torchrun the group of processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from ssmcast.errors import InputError

T = TypeVar("T")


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


@contextmanager
def process_group(device: torch.device) -> Iterator[torch.device]:
    """Under torchrun, joins the other processes and yields this one's own device."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ or dist.is_initialized():
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def own_share(samples: Tensor) -> Tensor:
    """This process's part. Nothing is repeated to even out the parts, so it may be empty."""
    return samples[rank() :: world_size()]


def summed_over_processes(tensor: Tensor) -> Tensor:
    if world_size() > 1:
        dist.all_reduce(tensor)
    return tensor


def from_first_process(value: T) -> T:
    box: list[Any] = [value]
    if world_size() > 1:
        dist.broadcast_object_list(box)
    return box[0]
