"""A progress bar for training, shown only on a terminal."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

from ssmcast.exp.engine.trainer import StepReport

logger = logging.getLogger(__name__)


@contextmanager
def progress_bar() -> Iterator[Callable[[StepReport], None]]:
    if not (logger.isEnabledFor(logging.INFO) and Console().is_terminal):
        yield lambda report: None
        return
    with Progress(transient=True, refresh_per_second=4) as progress:
        bar = progress.add_task("starting", total=1.001)  # a bar that reaches its total stops its clock

        def show(report: StepReport) -> None:
            text = f"epoch {report.epoch}, loss {report.loss:.4f}"
            progress.update(bar, completed=report.epoch_done, description=text)

        yield show
