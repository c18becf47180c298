"""The history as the models should see it, and the way from their forecasts back to the real level."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ssmcast.data_provider.dataset import Dataset
from ssmcast.exp.engine.inference import Carry, states_of
from ssmcast.forecast.unusual import listing
from ssmcast.forecast.unusual.arrays import Flags, Floats, Ints
from ssmcast.forecast.unusual.lanes import Lanes
from ssmcast.forecast.unusual.recall import Recall
from ssmcast.forecast.unusual.records import RECORD, at_level, new_records
from ssmcast.forecast.unusual.rhythm import Rhythm
from ssmcast.forecast.unusual.sweep import sweep

Restore = Callable[[Floats, Ints, Ints, Ints], Floats]
PART = "unusual values"  # its name in a carry, which no model can have


@dataclass(frozen=True)
class Screened:
    """`series`, `target` (among the targets) and `seen` (rows from the series' start) are `[n]`."""

    data: Dataset
    usual: Dataset  # at the level before any shift, with expected values for odd ones, or blanks
    records: np.ndarray  # of `RECORD`, by lane and row
    told: Ints  # [lanes]: the rows that an earlier update has screened, whose events are no news

    def restore(self, values: Floats, series: Ints, target: Ints, seen: Ints) -> Floats:
        """Forecasts or quantiles `[n, ...]` of the usual values, at the likelier level. Keeps their order."""
        state = self._state(series, target, seen)
        return at_level(values, np.where(state["lasting"][:, None] > 0.5, state["after"], state["before"]))

    def alternative(self, values: Floats, series: Ints, target: Ints, seen: Ints) -> tuple[Floats, Floats]:
        """The same at the other level where the latest rows are in doubt (else blank), and its chance."""
        state = self._state(series, target, seen)
        chance = np.minimum(state["lasting"], 1 - state["lasting"])
        level = np.where(state["lasting"][:, None] > 0.5, state["before"], state["after"])
        return at_level(values, np.where(chance[:, None] > 0, level, np.nan)), chance

    def replaced(self, series: Ints, target: Ints, seen: Ints, horizon: int) -> Flags:
        """`[n, horizon]`: which of the next rows of `usual` are made up, and so say nothing of errors."""
        keys = self._keys(self._lanes(series, target), seen)[:, None] + np.arange(horizon)
        records = self.records[self.records["replaced"]]
        return np.isin(keys, self._keys(records["lane"], records["row"]))

    def table(self, with_effects: Restore | None = None) -> pd.DataFrame:
        """A row for each odd value, with the verdict on it after all rows.

        `with_effects` puts back into the expected values what an earlier stage took out of the data.
        """
        return listing.table(self.data, self._shown(with_effects, self.records))

    def findings(self, with_effects: Restore | None = None) -> list[str]:
        return listing.findings(self.data, self._shown(with_effects, self._news()), self.told)

    def _news(self) -> np.ndarray:
        """The records of the events that reach beyond the rows that were told of."""
        records, lane = self.records, self.records["lane"]
        end = np.minimum(records["row"], self.data.lengths[lane // len(self.data.layout.targets)])
        events = self._keys(lane, records["onset"])
        return records[np.isin(events, events[records["over"] & (end > self.told[lane])])]

    def _shown(self, with_effects: Restore | None, records: np.ndarray) -> np.ndarray:
        records, odd = records.copy(), ~records["over"]
        if with_effects and odd.any():
            where = *np.divmod(records["lane"][odd], len(self.data.layout.targets)), records["row"][odd]
            records["expected"][odd] = with_effects(records["expected"][odd, None], *where)[:, 0]
        return records

    def _state(self, series: Ints, target: Ints, seen: Ints) -> np.ndarray:
        """The latest record before `seen` rows."""
        lane, records = self._lanes(series, target), self.records
        state = new_records(lane)
        if len(records):
            keys = self._keys(lane, np.minimum(seen, self.data.lengths[series]))
            latest = np.searchsorted(self._keys(records["lane"], records["row"]), keys) - 1
            found = (latest >= 0) & (records["lane"][latest] == lane)
            state[found] = records[latest[found]]
        return state

    def _lanes(self, series: Ints, target: Ints) -> Ints:
        return np.asarray(series) * len(self.data.layout.targets) + np.asarray(target)

    @staticmethod
    def _keys(lane: Ints, row: Ints) -> Ints:
        return (lane << 32) + row


def screen(
    data: Dataset, known: Ints | None = None, spared: Flags | None = None, carry: Carry | None = None
) -> Screened:
    """Takes odd values out. What it gives for a row, or after it, depends on no later row.

    The exception is the first `known[series]` rows, which are judged together, and so better. Give the rows
    before a backtest's first cutoff, or `data.lengths` for a forecast from the end. The
    `spared[series, targets]` are left as they are. A `carry` is for a forecast from the end.
    """
    rhythm, usual, found = Rhythm.of(data.layout), data.raw, [np.zeros(0, RECORD)]
    known = np.zeros_like(data.lengths) if known is None else np.asarray(known)
    shape = len(known), len(data.layout.targets)
    done = np.zeros(shape, bool).ravel() if spared is None else spared.flatten()
    told, recall = np.zeros(len(done), np.int64), None
    if carry is not None:
        numbers = np.flatnonzero(~done)
        recall = Recall.of(data, numbers, states_of(carry, PART, data, numbers.tolist()))
        told[numbers], done[numbers] = recall.judged, recall.calm(data, rhythm)
        found.append(recall[done[numbers]].reinstate(data, usual := usual.copy()))
    for lanes in Lanes.batches(data, known, done.reshape(shape)):
        ledger = sweep(lanes, rhythm, recall and recall[np.searchsorted(recall.numbers, lanes.numbers)])
        usual, records = lanes.written(usual, ledger.usual), np.concatenate(ledger.records)
        records["lane"] = lanes.numbers[records["lane"]]
        found.append(records)
    records = np.concatenate(found)
    records = records[np.lexsort((records["onset"], records["row"], records["lane"]))]
    return Screened(data, replace(data, raw=usual), records, told)
