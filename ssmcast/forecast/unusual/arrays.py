"""Order statistics and lags along the last axis, for arrays with blanks."""

import math
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Columns:
    """For a dataclass of arrays with a row for each item: indexing picks items."""

    def __getitem__(self, chosen: Ints | Flags) -> Self:
        return type(self)(**{name: column[chosen] for name, column in vars(self).items()})


def counted(values: Floats) -> Ints:
    return values.shape[-1] - np.isnan(values).sum(axis=-1)


def mean(values: Floats) -> Floats:
    """As `np.nanmean`, without its warning of empty rows."""
    count = counted(values)
    return np.nansum(values, axis=-1) / np.where(count > 0, count, np.nan)


def quantile(values: Floats, share: float) -> Floats:
    """As `np.nanquantile`, which is many times slower on short rows."""
    ordered = np.sort(values.reshape(-1, values.shape[-1]))
    place = share * (ordered.shape[1] - 1)
    found = _between(ordered[:, math.floor(place)], ordered[:, math.ceil(place)], place % 1)
    if len(gappy := np.flatnonzero(np.isnan(ordered[:, -1]))):
        places = share * (counted(some := ordered[gappy]) - 1)
        found[gappy] = _between(ranked(some, np.floor(places)), ranked(some, np.ceil(places)), places % 1)
    return found.reshape(values.shape[:-1])


def _between(low: Floats, high: Floats, share: np.ndarray | float) -> Floats:
    return low + (high - low) * share


def median(values: Floats) -> Floats:
    return quantile(values, 0.5)


def ranked(ordered: Floats, rank: np.ndarray) -> Floats:
    """The value at a rank of its own in each sorted row. Blanks sort last."""
    return ordered[np.arange(len(ordered)), np.maximum(rank, 0).astype(np.int64)]


def trailing(values: Floats, width: int) -> Floats:
    """`[..., rows, width]`: each value with those before it."""
    blanks = np.full((*values.shape[:-1], width - 1), np.nan)
    return sliding_window_view(np.concatenate([blanks, values], axis=-1), width, axis=-1)


def lagged(values: Floats, lag: int) -> Floats:
    earlier = np.empty_like(values)
    earlier[..., :lag] = np.nan
    earlier[..., lag:] = values[..., : max(values.shape[-1] - lag, 0)]
    return earlier


def median_of_three(values: Floats, lag: int) -> Floats:
    """Of the values one, two and three lags back."""
    a, b, c = (lagged(values, lag * times) for times in (1, 2, 3))
    return np.fmax(np.fmin(a, b), np.fmin(np.fmax(a, b), c))


def filled(values: Floats) -> Floats:
    """Blanks take the last value before them."""
    latest = np.maximum.accumulate(~np.isnan(values) * np.arange(values.shape[-1]), axis=-1)
    return values.ravel()[latest + np.arange(len(values))[:, None] * values.shape[-1]]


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
