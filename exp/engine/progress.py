"""How far long work has come: a bar on a terminal, and now and then a line in a log."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

from ssmcast.exp.engine.trainer import StepReport

logger = logging.getLogger(__name__)
T = TypeVar("T")
QUIET_SECONDS = 15  # between two lines of a log: quick work leaves none


def tracked(items: Iterable[T], total: int, what: str, done: int = 0) -> Iterator[T]:
    """Yields the `items`, of which there are `total` with those that were `done` in an earlier run."""
    if _on_a_terminal():
        with Progress(transient=True, refresh_per_second=4, speed_estimate_period=3600) as progress:
            yield from progress.track(items, total, completed=done, description=what)
        return
    started = told = monotonic()
    for count, item in enumerate(items, start=1):
        yield item
        now, left = monotonic(), total - done - count
        if left > 0 and now - told >= QUIET_SECONDS:
            told, seconds = now, round((now - started) / count * left)
            logger.info("%s: %d of %d, about %s left.", what, done + count, total, timedelta(seconds=seconds))


@contextmanager
def progress_bar() -> Iterator[Callable[[StepReport], None]]:
    """For training, whose log has a line for each epoch."""
    if not _on_a_terminal():
        yield lambda report: None
        return
    with Progress(transient=True, refresh_per_second=4) as progress:
        bar = progress.add_task("starting", total=1.001)  # a bar that reaches its total stops its clock

        def show(report: StepReport) -> None:
            text = f"epoch {report.epoch}, loss {report.loss:.4f}"
            progress.update(bar, completed=report.epoch_done, description=text)

        yield show


def _on_a_terminal() -> bool:
    return logger.isEnabledFor(logging.INFO) and Console().is_terminal
