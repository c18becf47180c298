"""What an earlier sweep left of a lane, which holds for as long as the lane begins with the same rows.

A suspect that was dismissed is not judged again. And a lane is not swept at all while it is calm: its events
are over, no new row surprises, and none falls where an event could turn out to recur.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ssmcast.contract import State
from ssmcast.data_provider.dataset import Dataset
from ssmcast.forecast.unusual.arrays import Columns, Flags, Floats, Ints
from ssmcast.forecast.unusual.lanes import file_columns
from ssmcast.forecast.unusual.ledger import Ledger
from ssmcast.forecast.unusual.opening import OPENING
from ssmcast.forecast.unusual.records import RECORD, as_usual
from ssmcast.forecast.unusual.rhythm import Rhythm
from ssmcast.forecast.unusual.suspects import STRETCHES, Suspects, Watch, errors_of

# A state holds:
#   seen      the lane's rows, their checksum, and up to how many rows it may be calm; 0 for a young lane
#   watch     the periods and limits of its Watch
# and if it has an event or an outage:
#   decisive  those suspects, and the opening outlier, as keys
#   records   its records, as bytes
#   usual     its usual values from the first event to `free`, the end of the last, and its `level` then


@dataclass(frozen=True)
class Recall(Columns):
    """The states of some lanes, held against the data as it is now."""

    numbers: Ints
    states: np.ndarray  # of State
    judged: Ints  # the rows that each lane had then
    until: Ints  # as in the state; 0 if those rows have changed
    seen: Ints  # [lanes, 2]: its rows now, and their checksum

    @classmethod
    def of(cls, data: Dataset, numbers: Ints, states: Sequence[State]) -> "Recall":
        firsts, found = data.series.positions[data.bounds[:-1]], []
        for number, state in zip(numbers.tolist(), states, strict=True):
            judged, checksum, until = state["seen"].tolist() if state else (0, 0, 0)
            values = np.ascontiguousarray(data.raw[_cells(data, number)])
            before = zlib.crc32(values[:judged].data, int(firsts[number // len(data.layout.targets)]))
            after = zlib.crc32(values[judged:].data, before)
            found.append((judged, until * (before == checksum), len(values), after))
        table = np.array(found, np.int64).reshape(-1, 4)
        return cls(numbers, np.fromiter(states, object), table[:, 0], table[:, 1], table[:, 2:])

    def calm(self, data: Dataset, rhythm: Rhythm) -> Flags:
        calm = self.seen[:, 0].clip(1) <= self.until
        if calm.any():
            calm[calm] = self[calm]._unsurprised(data, rhythm)
        return calm

    def reinstate(self, data: Dataset, usual: Floats) -> np.ndarray:
        """For calm lanes: takes their events out of `usual`, and returns their records."""
        found = [np.zeros(0, RECORD)]
        for number, state, seen in zip(self.numbers.tolist(), self.states, self.seen, strict=True):
            state["seen"] = torch.from_numpy(np.append(seen, int(state["seen"][2])))
            if "records" in state:
                values, free, cleaned = (
                    usual[_cells(data, number)],
                    int(state["free"]),
                    state["usual"].numpy(),
                )
                values[free - len(cleaned) : free] = cleaned
                values[free:] = as_usual(values[free:], state["level"].numpy())
                found.append(state["records"].numpy().view(RECORD).copy())
                found[-1]["lane"] = number
        return np.concatenate(found)

    def unjudged(self, suspects: Suspects, opening: np.ndarray) -> Flags:
        """The new suspects, and the events, which are taken out again in their turn."""
        unjudged = np.ones(len(suspects.lane), bool)
        keys, edges = _keys(suspects), np.searchsorted(suspects.lane, np.arange(len(self.states) + 1))
        for lane in np.flatnonzero(self.until):
            state, own = self.states[lane], slice(edges[lane], edges[lane + 1])
            decisive = state["decisive"].tolist() if "decisive" in state else []
            again = suspects.outage[own] | np.isin(keys[own], decisive)
            # Else an event has since recurred, or an outage has shown, and later verdicts may change with it.
            if _decisive(keys[own][again], opening, lane).tolist() == decisive:
                unjudged[own] = again | (suspects.row[own] >= self.judged[lane])
        return unjudged

    def renew(self, ledger: Ledger, suspects: Suspects, events: Flags, watch: Watch) -> None:
        """After a sweep, which found `events` among the suspects."""
        suspects, opening = suspects[events | suspects.outage], ledger.records[0]
        keys, until = _keys(suspects), _calm_until(ledger, suspects, watch)
        records = np.concatenate(ledger.records)
        records = records[np.argsort(records["lane"], kind="stable")]
        lanes = np.arange(len(self.states) + 1)
        edges, record_edges = (
            np.searchsorted(sorted_, lanes) for sorted_ in (suspects.lane, records["lane"])
        )
        seen, watched = np.c_[self.seen, until], np.stack([watch.period, watch.limit], axis=1)
        for lane, state in enumerate(self.states):
            arrays = {"seen": seen[lane], "watch": watched[lane]}
            own, free = records[record_edges[lane] : record_edges[lane + 1]], ledger.free[lane]
            if len(own) or edges[lane] < edges[lane + 1]:
                arrays |= {
                    "decisive": _decisive(keys[edges[lane] : edges[lane + 1]], opening, lane),
                    "records": own.view(np.uint8),
                    "usual": ledger.usual[lane, own["onset"].min(initial=free) : free],
                    "free": np.array(free),
                    "level": ledger.level[lane],
                }
            state.clear()
            state.update({name: torch.from_numpy(values.copy()) for name, values in arrays.items()})

    def _unsurprised(self, data: Dataset, rhythm: Rhythm) -> Flags:
        """Whether no new row is a suspect. A zero may be one, and so may any row near a blank."""
        series, target = np.divmod(self.numbers[:, None], len(data.layout.targets))
        reach = int((self.seen[:, 0] - self.judged).max()) + 2 * STRETCHES[-1]
        rows, start = self.seen[:, :1] + np.arange(-reach, 0), data.bounds[series]
        new, watch = rows >= self.judged[:, None], np.array([state["watch"].numpy() for state in self.states])
        stirred = data.series.values[start + rows, file_columns(data)[target]] == 0
        for period in rhythm.periods:
            # Errors read only the same rows of the last three cycles. Side by side, they make a short cycle.
            back = np.hstack([rows - cycles * period for cycles in (3, 2, 1, 0)])
            values = data.raw[start + back, len(data.layout.past) + target]
            for stretch, errors in enumerate(errors_of(values, reach if period > 1 else 1)):
                counts, limit = watch[:, 0, stretch, None] == period, watch[:, 1, stretch, None]
                stirred |= counts & ~(np.abs(errors[:, -reach:]) <= limit)
        return ~(stirred & new).any(axis=1)


def _calm_until(ledger: Ledger, decisive: Suspects, watch: Watch) -> Ints:
    lanes, opening, until = ledger.lanes, ledger.records[0], watch.until.copy()
    lane, row = np.append(decisive.lane, opening["lane"]), np.append(decisive.row, opening["row"])
    repeats = row[:, None] + ledger.rhythm.repeats(lanes.first[lane] + row)
    which, place = np.nonzero(repeats >= lanes.known[lane, None])
    np.minimum.at(until, lane[which], repeats[which, place])
    until[ledger.free >= lanes.known] = 1  # an event goes on
    # Until a window has passed, the first rows are still being judged by those after them.
    return until * (lanes.known - np.isnan(lanes.values).argmin(axis=1) > 2 * OPENING + ledger.rhythm.window)


def _cells(data: Dataset, lane: int) -> tuple[slice, int]:
    series, target = divmod(lane, len(data.layout.targets))
    return slice(start := data.bounds[series], start + data.lengths[series]), len(data.layout.past) + target


def _keys(suspects: Suspects) -> Ints:
    return (suspects.row << 32) + (suspects.onset << 1) + suspects.outage


def _decisive(keys: Ints, opening: np.ndarray, lane: int | np.integer) -> Ints:
    return np.append(opening["row"][opening["lane"] == lane], keys)
