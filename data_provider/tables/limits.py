"""How large a table may be. Far above real use: beyond them lies a mistake, not a data set."""

from collections.abc import Iterator
from contextlib import contextmanager

from ssmcast.errors import InputError

LIMITS = {
    "bytes": 2**30,  # also after decompression
    "columns": 20_000,
    "series": 1_000_000,
    "cells": 200_000_000,  # rows times columns, also once gaps have become rows
    "rows of a panel": 2_000_000_000,  # that is read shard by shard
    "rows above the table": 10_000,
}


def check(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(
            f"The table is over the limit of {LIMITS[what]:,} {what}. Split it, or keep only a part."
        )


def check_shape(rows: int, columns: int) -> None:
    check("columns", columns)
    check("cells", rows * columns)


@contextmanager
def unless_damaged(cause: str = "The file is damaged or cut short") -> Iterator[None]:
    """For a library's work on a container. Each has its own kinds of error for a broken one."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{cause} ({error}). Save or download it again.") from error
