"""How large a table may be. Far above real use: beyond them lies a mistake, not a data set."""

from ssmcast.errors import InputError

LIMITS = {
    "bytes": 2**30,  # also after decompression
    "columns": 20_000,
    "series": 1_000_000,
    "cells": 200_000_000,  # rows times columns, also once gaps have become rows
}


def check(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(
            f"The table is over the limit of {LIMITS[what]:,} {what}. Split it, or keep only a part."
        )


def check_shape(rows: int, columns: int) -> None:
    check("columns", columns)
    check("cells", rows * columns)
