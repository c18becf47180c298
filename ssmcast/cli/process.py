"""How the process behaves while a command runs: what it prints, and how it stops."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ssmcast.cli.streams import Progress, forgiving_streams
from ssmcast.heap import keep_freed_memory


class _Printer(logging.Handler):
    """Prints to the current stdout, which a progress bar replaces while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        sys.stdout.write(Progress(f"{printable(record.getMessage())}\n"))
        sys.stdout.flush()


def printable(text: str) -> str:
    """Escapes control characters, so that a name from someone's file cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


@contextmanager
def printing_progress() -> Iterator[None]:
    logger, printer = logging.getLogger("ssmcast"), _Printer()
    before = (logger.handlers, logger.level, logger.propagate)
    logger.handlers, logger.propagate = [printer], False
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        with forgiving_streams():  # a sweep's workers come here without passing through `main`
            yield
    finally:
        logger.handlers, level, logger.propagate = before
        logger.setLevel(level)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # whose bindings report each object that is left at exit as a leak
        gc.freeze()


@contextmanager
def command_process() -> Iterator[None]:
    """A scheduler's SIGTERM stops a command as Ctrl-C does."""
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # not every terminal can show every name
    keep_freed_memory()
    # Importing torch makes a host of lasting objects, which the collector would walk again and again.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with printing_progress():
            yield
    finally:
        signal.signal(signal.SIGTERM, before)
