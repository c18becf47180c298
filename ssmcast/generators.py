"""Python's own random generator, kept as the caller left it."""

import random
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def undisturbed() -> Iterator[None]:
    """Also for imports: some libraries draw a number as they load."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)
