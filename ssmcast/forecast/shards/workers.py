"""Where shards run: on this machine's cores, or on a Dask cluster."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import torch

import ssmcast
from ssmcast.data_provider.panels import Panel
from ssmcast.data_provider.series import SeriesSet
from ssmcast.errors import InputError, listed
from ssmcast.exp.engine.progress import tracked
from ssmcast.heap import keep_freed_memory

if TYPE_CHECKING:
    from distributed import Client

logger = logging.getLogger(__name__)
Cluster: TypeAlias = "str | Client | None"  # a scheduler's address, or a client of it
Label = TypeVar("Label")
Result = TypeVar("Result")
MOST_THREADS = 4  # shards at a time in one process: each has its memory, and they share Python's lock
WAIT_SECONDS = 60  # for a cluster's first worker


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Callable[[], Any]], Future[Any]]
    room: Callable[[], int]  # how many tasks may be under way, each with its shard in memory

    def run(self, tasks: Iterable[tuple[Label, Callable[[], Result]]]) -> Iterator[tuple[Label, Result]]:
        """In the order in which they end. A task is drawn only shortly before its turn."""
        running: dict[Future[Result], Label] = {}

        def ended() -> Iterator[tuple[Label, Result]]:
            done = wait(running, return_when=FIRST_COMPLETED).done
            for future in filter(done.__contains__, list(running)):
                yield running.pop(future), future.result()

        try:
            for label, task in tasks:
                running[self.submit(task)] = label
                while len(running) >= self.room():
                    yield from ended()
            while running:
                yield from ended()
        finally:
            for future in running:
                future.cancel()


def map_shards(work: Callable[[SeriesSet, int], Result], panel: Panel) -> list[Result]:
    """On this machine. `work` gets each shard and its number."""
    if panel.shards == 1:
        return [work(panel.first, 0)]
    tasks = ((number, partial(work, panel.shard(number), number)) for number in range(panel.shards))
    with _threads() as workers:
        results = dict(tracked(workers.run(tasks), panel.shards, "Shards"))
    return [results[number] for number in range(panel.shards)]


@contextmanager
def workers_on(cluster: Cluster) -> Iterator[Workers]:
    with _threads() if cluster is None else _dask(cluster) as workers:
        yield workers


@contextmanager
def _threads() -> Iterator[Workers]:
    """Much of a shard's work is numpy's, on one core, so shards side by side beat one on all cores."""
    cores = torch.get_num_threads()
    threads = min(cores, MOST_THREADS)
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(cores // threads,))
    try:
        yield Workers(pool.submit, lambda: threads + 1)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


@contextmanager
def _dask(cluster: "str | Client") -> Iterator[Workers]:
    if find_spec("distributed") is None:
        raise InputError("A cluster needs dask.distributed. Run `pip install 'dask[distributed]'`.")
    import dask.config
    from distributed import KilledWorker

    with ExitStack() as stack:
        client = stack.enter_context(_connected(cluster)) if isinstance(cluster, str) else cluster
        _require_workers(client)
        # A shard goes with its task, as one that was scattered would be lost with its worker.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}))
        try:
            submit = partial(client.get_executor(pure=False).submit, _on_a_dask_worker)
            yield Workers(submit, lambda: 2 * sum(client.nthreads().values()) or 1)
        except KilledWorker as error:
            raise InputError(
                "Several workers died on the same shard, probably for lack of memory. Give each 2 GB a "
                "thread, and run the forecast again: it goes on from the finished shards."
            ) from error


def _on_a_dask_worker(task: Callable[[], Result]) -> Result:
    keep_freed_memory()
    return task()


def _connected(address: str) -> "Client":
    from distributed import Client

    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from error


def _require_workers(client: Any) -> None:
    from distributed import Client

    if not isinstance(client, Client):
        raise InputError(f"cluster={client!r:.80} is not valid. Give a scheduler's address or a Dask client.")
    try:
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except TimeoutError as error:
        raise InputError("The cluster has no worker. Start some with `dask worker ADDRESS`.") from error
    found: Any = client.get_versions(packages=["ssmcast"])
    machines = {"the scheduler": found["scheduler"]} | found["workers"]
    if others := [
        name for name, one in machines.items() if one["packages"]["ssmcast"] != ssmcast.__version__
    ]:
        raise InputError(f"Install ssmcast {ssmcast.__version__}, as here, for {listed(others, 5)}.")
