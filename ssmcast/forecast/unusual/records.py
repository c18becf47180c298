"""What is kept of the events: a record for each of their rows, and one for the row after each."""

import numpy as np
from numpy.typing import ArrayLike

from ssmcast.forecast.unusual.arrays import Floats, Ints

UNCHANGED = (1.0, 0.0)  # a level is the scale and offset that lead to it from the usual one

RECORD = np.dtype(
    [
        ("lane", np.int64),
        ("row", np.int64),
        ("onset", np.int64),
        ("outage", bool),
        ("over", bool),  # the row after the event, from which on the level is settled
        ("replaced", bool),  # by the expected value; the later rows of a shift are only moved
        ("expected", np.float64),  # at the level before the event
        ("before", np.float64, 2),  # that level
        ("after", np.float64, 2),  # the event's own
        ("lasting", np.float64),  # the chance that the latter stays
    ]
)


def new_records(lane: Ints, **fields: ArrayLike) -> np.ndarray:
    records = np.zeros(len(lane), RECORD)
    for name, values in ({"lane": lane, "before": UNCHANGED, "after": UNCHANGED} | fields).items():
        records[name] = values
    return records


def at_level(usual: Floats, level: Floats) -> Floats:
    """`usual[n, ...]` at the levels `[n, 2]`."""
    scale, offset = level.T.reshape(2, -1, *[1] * (np.ndim(usual) - 1))
    return usual * scale + offset


def as_usual(values: Floats, level: Floats) -> Floats:
    """The inverse of `at_level`, for `values[n]`."""
    return (values - level[..., 1]) / level[..., 0]


def changed(level: Floats, change: Floats) -> Floats:
    """The levels `[n, 2]` after a further scale and offset."""
    return level * change[..., :1] + change * (0, 1)
