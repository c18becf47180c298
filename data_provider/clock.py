"""The local clock: a two-way map between instants and what the clock on the wall shows. Both are ticks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Changes = tuple[tuple[int, int], ...]  # from which instant on the clock is how far ahead of UTC
_DAY = 86_400_000_000  # no offset is as large, and no two changes are as close


@dataclass(frozen=True)
class Clock:
    """Goes by the `changes` that a file shows, holding the last offset for ever; without any, by `zone`."""

    zone: str | None = None
    changes: Changes = ()

    def offsets(self, instants: Ints) -> Ints:
        if not self.changes:
            local = pd.DatetimeIndex(instants.view("M8[us]"), tz="UTC").tz_convert(self.zone)
            return local.tz_localize(None).to_numpy("M8[us]").view(np.int64) - instants
        since, offsets = np.array(self.changes).T
        return offsets[np.searchsorted(since[1:], instants, side="right")]

    def passes(self, ticks: Ints) -> tuple[Ints, Ints]:
        """The first and the last instant at which the clock shows each time.

        They differ in the hour that is repeated. In the hour that is skipped, the first is after the last.
        """
        first, last = (ticks - self.offsets(ticks + side) for side in (-_DAY, _DAY))
        near = np.flatnonzero(first != last)
        early, late = (each[near] + self.offsets(each[near]) == ticks[near] for each in (first, last))
        last[near[early & ~late]] = first[near[early & ~late]]
        first[near[late & ~early]] = last[near[late & ~early]]
        return first, last

    def in_passing(self, ticks: Ints, count: int) -> tuple[Ints, Ints]:
        """For each row of times, the first `count` that the clock shows: their places and their instants."""
        (first, last), never = self.passes(ticks.ravel()), np.iinfo(np.int64).max
        both = np.stack([np.where(first <= last, first, never), np.where(first < last, last, never)], axis=1)
        instants = both.reshape(len(ticks), 2 * ticks.shape[1])
        order = instants.argsort(axis=1, kind="stable")[:, :count]
        return order // 2, np.take_along_axis(instants, order, axis=1)


def changes_of(instants: Ints, offsets: Ints) -> Changes:
    """Each change of offset that these stamps show. Across a gap, it is dated to the first stamp after it."""
    edges = np.flatnonzero(np.r_[True, offsets[1:] != offsets[:-1]])
    if len(edges) > 1:
        instants, rows = np.unique(instants, return_index=True)
        offsets = offsets[rows]
        edges = np.flatnonzero(np.r_[True, offsets[1:] != offsets[:-1]])
    return tuple(zip(instants[edges].tolist(), offsets[edges].tolist(), strict=True))
