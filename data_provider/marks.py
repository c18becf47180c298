"""Calendar marks, as TSLib defines them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# A timeF field's lowest value and its span.
_RANGES = {
    "second": (0, 59),
    "minute": (0, 59),
    "hour": (0, 23),
    "day_of_week": (0, 6),
    "day": (1, 30),
    "day_of_year": (1, 365),
    "week": (1, 52),
    "month": (1, 11),
}
_DAILY = ("day_of_week", "day", "day_of_year")
_FIELDS = {
    "s": ("second", "minute", "hour", *_DAILY),
    "t": ("minute", "hour", *_DAILY),
    "h": ("hour", *_DAILY),
    "d": _DAILY,
    "b": _DAILY,
    "w": ("day", "week"),
    "m": ("month",),
    "q": ("month",),
    "a": ("month",),
}


def time_marks(stamps: pd.DatetimeIndex, letter: str, embed: str) -> NDArray[np.float32]:
    """`[rows,m]`: values in [-0.5, 0.5] for `timeF`, and table indices for `fixed` and `learned`."""
    marks: list[np.ndarray]
    if embed == "timeF":
        marks = [
            (_field(stamps, name) - _RANGES[name][0]) / _RANGES[name][1] - 0.5 for name in _FIELDS[letter]
        ]
    else:
        marks = [_field(stamps, name) for name in ("month", "day", "day_of_week", "hour")]
        if letter in "st":
            marks.append(_field(stamps, "minute") // 15)
    return np.stack(marks, axis=1).astype(np.float32)


def _field(stamps: pd.DatetimeIndex, name: str) -> NDArray[np.int64]:
    return np.asarray(stamps.isocalendar().week if name == "week" else getattr(stamps, name), np.int64)
