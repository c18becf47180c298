"""Order statistics and lags along the last axis, for arrays with blanks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


def counted(values: Floats) -> Ints:
    return values.shape[-1] - np.isnan(values).sum(axis=-1)


def ranked(ordered: Floats, rank: Ints) -> Floats:
    """The value at a rank of its own in each sorted row. Blanks sort last."""
    rows = ordered.reshape(-1, ordered.shape[-1])
    return rows[np.arange(len(rows)), np.maximum(rank, 0).ravel()].reshape(rank.shape)


def median(values: Floats) -> Floats:
    """As `np.nanmedian`, which is many times slower on short rows and warns of empty ones."""
    ordered, count = np.sort(values, axis=-1), counted(values)
    return (ranked(ordered, (count - 1) // 2) + ranked(ordered, count // 2)) / 2


def trailing(values: Floats, width: int) -> Floats:
    """`[..., rows, width]`: each value with those before it."""
    blanks = np.full((*values.shape[:-1], width - 1), np.nan)
    return sliding_window_view(np.concatenate([blanks, values], axis=-1), width, axis=-1)


def lagged(values: Floats, lag: int) -> Floats:
    earlier = np.full_like(values, np.nan)
    earlier[..., lag:] = values[..., : max(values.shape[-1] - lag, 0)]
    return earlier


def filled(values: Floats) -> Floats:
    """Blanks take the last value before them."""
    blank = np.isnan(values)
    latest = np.maximum.accumulate(np.where(blank, 0, np.arange(values.shape[-1])), axis=-1)
    return np.take_along_axis(values, latest, axis=-1)


def gathered(values: Floats, lanes: Ints, rows: Ints) -> Floats:
    """`values[lane, row]` for `[n]` lanes and `[n, k]` rows; blank for a row that is not there."""
    inside = rows.clip(0, values.shape[1] - 1)
    return np.where(rows == inside, values.ravel()[lanes[:, None] * values.shape[1] + inside], np.nan)


def run_lengths(flags: Flags) -> Ints:
    """How many flags in a row are set, up to and including each."""
    rows = np.arange(1, flags.shape[-1] + 1)
    return rows - np.maximum.accumulate(rows * ~flags, axis=-1)


def spans(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """All rows of several ranges, and for each the number of its range."""
    owner = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(owner)) + (starts + lengths - lengths.cumsum())[owner], owner
