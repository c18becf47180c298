"""The group of processes that torchrun starts. With one process, everything here does nothing."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from ssmcast.errors import InputError
from ssmcast.exp.engine.devices import choose_device

T = TypeVar("T")
_groups = count()


def world_size_asked() -> int:
    """How many processes torchrun has started."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "RANK" in os.environ else 1


@contextmanager
def process_group(device: torch.device) -> Iterator[torch.device]:
    """Under torchrun, joins the other processes and yields this one's own device."""
    if world_size_asked() == 1:
        yield device
        return
    if not dist.is_available():
        raise InputError("This build of torch has no torch.distributed. Start one process, without torchrun.")
    if device.type == "mps":
        raise InputError(
            "Processes cannot share their gradients on MPS. Use device=cpu, or leave out torchrun."
        )
    if device.type == "cuda":
        device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
    if _in_group():
        yield device
        return
    shared, own_rank, size = next(dist.rendezvous("env://"))
    # torchrun's store outlives a group, and the processes if it restarts them.
    store = dist.PrefixStore(f"{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{next(_groups)}", shared)
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, store=store, rank=own_rank, world_size=size)
    with _failing_together(store):
        yield device
        # No process reports success before the first has stored the run.
        summed_over_processes(torch.zeros(1))
    dist.destroy_process_group()


@contextmanager
def _failing_together(store: "dist.Store") -> Iterator[None]:
    """One process's InputError ends them all, with one message on each machine and no traceback.

    The others notice only that their connection broke, and find the reason in the store.
    """
    try:
        yield
    except (InputError, RuntimeError) as error:
        if isinstance(error, InputError):
            store.set("error", str(error))
        elif not store.check(["error"]):
            raise
        if store.add(f"reported/{os.environ.get('GROUP_RANK')}", 1) > 1:
            time.sleep(1)  # torchrun stops every process as soon as one has ended, also the one that reports
            raise SystemExit(2) from None
        raise InputError(store.get("error").decode()) from None


def _in_group() -> bool:
    return dist.is_available() and dist.is_initialized()


def rank() -> int:
    return dist.get_rank() if _in_group() else 0


def world_size() -> int:
    return dist.get_world_size() if _in_group() else 1


def own_share(samples: Tensor) -> Tensor:
    """This process's part. Nothing is repeated to even out the parts, so it may be empty."""
    return samples[rank() :: world_size()]


def summed_over_processes(tensor: Tensor) -> Tensor:
    if world_size() > 1:
        dist.all_reduce(tensor)
    return tensor


def share_buffers(module: nn.Module) -> None:
    """Running statistics differ by each process's last samples. All take the first's, which are stored."""
    if world_size() > 1:
        for buffer in module.buffers():
            buffer.copy_(from_first_process(buffer.cpu()))


def from_every_process(value: T) -> list[T]:
    values: list[Any] = [value] * world_size()
    if world_size() > 1:
        dist.all_gather_object(values, value)
    return values


def from_first_process(value: T) -> T:
    box: list[Any] = [value]
    if world_size() > 1:
        dist.broadcast_object_list(box)
    return box[0]
