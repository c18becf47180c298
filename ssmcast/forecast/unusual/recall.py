"""What an earlier sweep found in the rows that a lane still begins with, so that they are not judged again.

Suspects are cheap to find and costly to judge. So they are always found anew, and an earlier verdict stands
if it would meet the same values and the same earlier events.
"""

import zlib
from collections.abc import Sequence

import numpy as np
import torch

from ssmcast.contract import State
from ssmcast.forecast.unusual.arrays import Flags, Ints
from ssmcast.forecast.unusual.ledger import Ledger
from ssmcast.forecast.unusual.records import RECORD, as_usual
from ssmcast.forecast.unusual.suspects import Suspects

YOUNG = 3  # cycles: within so many, a verdict may still change by what the next cycle shows


def rows_judged(state: State) -> int:
    return int(state["seen"][0]) if state else 0


class Recall:
    """Takes a ledger in which no suspect has been judged yet, and a state for each of its lanes."""

    def __init__(self, ledger: Ledger, suspects: Suspects, states: Sequence[State]) -> None:
        self.ledger, self.suspects, self.states = ledger, suspects, states
        self.keys = (suspects.row << 32) + (suspects.onset << 1) + suspects.outage
        self.edges = np.searchsorted(suspects.lane, np.arange(len(states) + 1))
        self.seen = np.zeros((len(states), 2), np.int64)  # of each lane: its rows, and their checksum
        self.unjudged = np.ones(len(self.keys), bool)
        self._settled = np.zeros(len(states), bool)
        self._opening = len(ledger.records)  # the parts of the records that are there before any event
        for lane in np.flatnonzero(self._unchanged()).tolist():
            self._recall(lane)

    def renew(self, events: Flags) -> None:
        """After the sweep, which found `events` among the suspects."""
        ledger, decisive = self.ledger, events | self.suspects.outage
        records = np.concatenate([np.zeros(0, RECORD), *ledger.records[self._opening :]])
        records = records[np.argsort(records["lane"], kind="stable")]
        edges = np.searchsorted(records["lane"], np.arange(len(self.states) + 1))
        eventful = np.bincount(self.suspects.lane[decisive], minlength=len(self.states)) > 0
        for lane, state in enumerate(self.states):
            arrays = {"seen": self.seen[lane]}
            if not self._settled[lane]:
                state.clear()
            if eventful[lane] and not self._settled[lane]:
                own, free = self._of(lane), ledger.free[lane]
                arrays |= {
                    "decisive": self.keys[own][decisive[own]],
                    "records": records[edges[lane] : edges[lane + 1]].view(np.uint8),
                    "free": np.array(free),
                    "level": ledger.level[lane],
                    "usual": ledger.usual[lane, self.suspects.onset[own][decisive[own]].min() : free],
                }
            state.update({name: torch.from_numpy(values.copy()) for name, values in arrays.items()})

    def _of(self, lane: int) -> slice:
        return slice(self.edges[lane], self.edges[lane + 1])

    def _unchanged(self) -> Flags:
        """The lanes that begin with the same rows at the same time, with the same opening outlier."""
        lanes, opening = self.ledger.lanes, self.ledger.records[0]
        marks = np.zeros((len(self.states), 3))
        marks[:, 0], marks[opening["lane"], 1:] = lanes.first, np.c_[opening["row"], opening["expected"]]
        earlier: Ints = np.array([state["seen"].tolist() if state else (0, 0) for state in self.states])
        same = np.zeros(len(marks), bool)
        for lane, (rows, checksum) in enumerate(earlier.tolist()):
            values = lanes.values[lane, : lanes.known[lane]]
            before = zlib.crc32(values[:rows].data, zlib.crc32(marks[lane].data))
            same[lane], self.seen[lane] = (
                before == checksum,
                (len(values), zlib.crc32(values[rows:].data, before)),
            )
        return same & (earlier[:, 0] > YOUNG * self.ledger.rhythm.periods[-1])

    def _recall(self, lane: int) -> None:
        """Dismisses again what was dismissed. If all events are over and none can be new, that is all."""
        state, own = self.states[lane], self._of(lane)
        rows, decisive = rows_judged(state), state["decisive"].tolist() if "decisive" in state else []
        keys, outage = self.keys[own], self.suspects.outage[own]
        again = outage | np.isin(keys, decisive) if decisive else outage
        if keys[again].tolist() != decisive:  # an event has since recurred, or an outage has shown
            return
        new = self.suspects.row[own] >= rows
        self._settled[lane] = bool(decisive) and not new.any() and state["free"] < rows
        self.unjudged[own] = new if self._settled[lane] else new | again
        if self._settled[lane]:
            self._reinstate(lane, state)

    def _reinstate(self, lane: int, state: State) -> None:
        ledger, free, usual = self.ledger, int(state["free"]), state["usual"].numpy()
        ledger.usual[lane, free - len(usual) : free] = usual
        ledger.usual[lane, free:] = as_usual(ledger.lanes.values[lane, free:], state["level"].numpy())
        records = state["records"].numpy().view(RECORD).copy()
        records["lane"] = lane
        ledger.records.append(records)
