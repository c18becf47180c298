"""Standard output and error that may fail. The work goes on, and the exit status tells what was lost."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO, cast

from ssmcast.errors import InputError

_CLOSED_PIPE = errno.EINVAL if sys.platform == "win32" else errno.EPIPE


class Progress(str):
    """Text that is no part of a command's result, so its reader may leave early."""


class ReaderLeftError(Exception):
    """The result went to a pipe that was closed, as by `| head`."""


class ForgivingStream:
    """Keeps the first error instead of raising it, and discards what follows."""

    def __init__(self, stream: TextIO) -> None:
        self.stream, self.carries_result = stream, False
        self.error: OSError | None = None

    def write(self, text: str) -> int:
        self.carries_result |= bool(text) and not isinstance(text, Progress)
        with self._forgiving():
            self.stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._forgiving():
            self.stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = self.error or error
            # Python would otherwise complain at exit, as it tries the buffered rest again.
            with suppress(OSError), Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), self.stream.fileno())


@contextmanager
def forgiving_streams() -> Iterator[ForgivingStream]:
    """Yields standard output."""
    with Path(os.devnull).open() as unwritable:  # stands in for a stream that was closed from the start
        output, errors = (ForgivingStream(stream or unwritable) for stream in (sys.stdout, sys.stderr))
        with redirect_stdout(cast(TextIO, output)), redirect_stderr(cast(TextIO, errors)):
            try:
                yield output
            finally:
                output.flush()


def require_written(output: ForgivingStream) -> None:
    output.flush()
    if output.error and output.error.errno == _CLOSED_PIPE:
        if output.carries_result:
            raise ReaderLeftError
    elif output.error:
        raise InputError(
            f"Cannot write the output: {output.error.strerror or output.error}. Send it to a place that can "
            "be written. Any files that the command stores are complete."
        )
