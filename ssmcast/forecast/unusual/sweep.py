"""Goes through the suspects of many lanes at once, each lane in the order of time.

A suspect is judged on a window from which earlier events are already gone.
"""

import numpy as np

from ssmcast.forecast.unusual.arrays import Flags, Floats, Ints, gathered, spans
from ssmcast.forecast.unusual.baseline import Baseline, fit_baseline
from ssmcast.forecast.unusual.course import FADED, Course, follow
from ssmcast.forecast.unusual.lanes import Lanes
from ssmcast.forecast.unusual.odds import chance_of_lasting
from ssmcast.forecast.unusual.opening import opening_outliers
from ssmcast.forecast.unusual.records import UNCHANGED, as_usual, at_level, blank_records, changed
from ssmcast.forecast.unusual.rhythm import Rhythm
from ssmcast.forecast.unusual.suspects import Suspects, find_suspects
from ssmcast.forecast.unusual.verdict import Verdict, judge

CELLS = 8192  # of the windows in one round: enough to spread numpy's overhead, few to judge again
RECORDED = (
    2  # times the rows followed: by then an outage is believed to last, and its further rows say nothing new
)


class Sweep:
    def __init__(self, lanes: Lanes, rhythm: Rhythm) -> None:
        self.lanes, self.rhythm, count = lanes, rhythm, len(lanes.values)
        opening, closing = opening_outliers(lanes, rhythm)
        self.records = [opening, closing]
        self.usual = lanes.values.copy()
        self.usual[opening["lane"], opening["row"]] = opening["expected"]
        self.history = self.usual.copy()  # without events, and its latest window at the present level
        self.sizes = np.zeros_like(self.usual)  # of the events, at their onsets
        self.level, self.former = np.tile(UNCHANGED, (2, count, 1))  # now, and before the latest shift
        self.free = np.zeros(count, dtype=np.int64)  # the first row after each lane's latest event
        self.free[opening["lane"]] = closing["row"]

    def run(self) -> tuple[Floats, np.ndarray]:
        """The usual values, and the records of the events."""
        suspects = find_suspects(self.lanes, self.rhythm)
        edges = np.searchsorted(suspects.lane, np.arange(len(self.usual) + 1))
        turn, ends = edges[:-1].copy(), edges[1:]
        while (waiting := ends - turn).any():
            taken = waiting.clip(max=max(CELLS // self.rhythm.window // int(np.count_nonzero(waiting)), 1))
            chosen, _ = spans(turn, taken)
            turn += taken
            if len(chosen := chosen[suspects.onset[chosen] >= self.free[suspects.lane[chosen]]]):
                events = chosen[self._examine(suspects[chosen])]
                turn[suspects.lane[events]] = events + 1
        return self.usual, np.concatenate(self.records)

    def _examine(self, suspects: Suspects) -> Ints:
        """Takes out the first event of each lane, and says which suspects those were."""
        rhythm, lane, onset = self.rhythm, suspects.lane, suspects.onset
        window = onset[:, None] + np.arange(-min(rhythm.window, max(onset.max(), 2)), 0)
        past, earlier = gathered(self.history, lane, window), gathered(self.sizes, lane, window)
        values = gathered(self.lanes.values, lane, onset[:, None] + np.arange(rhythm.followed))
        baseline = fit_baseline(past, rhythm.periods, rhythm.followed)
        verdict = judge(baseline, past, values, suspects.row - onset + 1, earlier, rhythm.patience)
        odd = verdict.odd & (verdict.gross | ~self._may_be_seasonal(suspects))
        odd |= suspects.outage & ~baseline.units.signed[:, 0]
        found = np.flatnonzero(odd & np.isfinite(baseline.ahead).all(axis=1))
        if len(first := found[np.unique(lane[found], return_index=True)[1]]):
            self._take_out(suspects[first], values[first], baseline[first], verdict[first])
        return first

    def _may_be_seasonal(self, suspects: Suspects) -> Flags:
        """In a first season, until the second is known. A stretch that may still be going on cannot wait."""
        onset, known, rhythm = suspects.onset, self.lanes.known[suspects.lane], self.rhythm
        urgent = (
            (suspects.row > onset) & (onset + rhythm.followed >= known) & (rhythm.followed < rhythm.season)
        )
        return (onset < rhythm.season) & (onset + rhythm.season >= known) & ~urgent

    def _take_out(self, events: Suspects, values: Floats, baseline: Baseline, verdict: Verdict) -> None:
        rhythm, lanes = self.rhythm, self.lanes
        course = follow(values, baseline, verdict.deviation, events.row - events.onset + 1, rhythm.patience)
        outage = lanes.zero[events.lane, events.onset] & lanes.zero[events.lane, events.row]
        length = np.where(outage, self._zeros(events, outage), course.length)
        row, event = spans(events.onset, length.clip(max=self.usual.shape[1] - events.onset))
        lane, age, expected = events.lane[event], row - events.onset[event], baseline.expected
        at = event, rhythm.step_ahead(age)

        records = blank_records(len(row))
        records["lane"], records["row"], records["onset"] = lane, row, events.onset[event]
        records["outage"], records["expected"], records["before"] = (
            outage[event],
            expected[at],
            self.level[lane],
        )
        records["after"] = changed(self.level[lane], course.change[at]) * ~outage[event, None]
        # Rows that only later ones gave away stay as they were seen.
        noticed = (row >= events.row[event]) | (events.row[event] < lanes.known[lane])
        records["lasting"] = noticed * chance_of_lasting(
            age,
            rhythm.patience,
            outage[event],
            verdict.gross[event],
            baseline.wanders[event],
            self._undoes(records),
        )
        cleaned = np.where(outage[event], expected[at], course.cleaned[at])
        cleaned[np.isnan(lanes.values[lane, row])] = np.nan
        self.history[lane, row] = cleaned
        self.usual[lane[noticed], row[noticed]] = as_usual(cleaned, self.level[lane])[noticed]
        self.sizes[events.lane, events.onset] = np.abs(baseline.units.working(values) - baseline.ahead)[:, 0]
        self.free[events.lane] = events.onset + length

        shifted = (length == rhythm.followed) & ~outage
        self._settle(events.lane[shifted], course[shifted])
        closing = blank_records(len(length))
        closing["lane"], closing["row"], closing["onset"] = events.lane, self.free[events.lane], events.onset
        closing["before"] = closing["after"] = self.level[events.lane]
        closing["over"], closing["lasting"] = True, shifted
        self.records += [records[age < RECORDED * rhythm.followed], closing]

    def _zeros(self, events: Suspects, outage: Flags) -> Ints:
        """The rows from each outage's onset to the next value that is not zero."""
        lengths = np.zeros_like(events.onset)
        for one in np.flatnonzero(outage):
            rest = np.s_[events.lane[one], events.onset[one] :]
            lengths[one] = np.append(
                self.lanes.zero[rest] | np.isnan(self.lanes.values[rest]), False
            ).argmin()
        return lengths

    def _undoes(self, records: np.ndarray) -> Flags:
        """Whether the event's level is the one before the latest shift, as at the end of a long lockdown."""
        usual = as_usual(records["expected"], records["before"])
        former = at_level(usual, self.former[records["lane"]])
        return np.abs(at_level(usual, records["after"]) - former) < FADED * np.abs(
            records["expected"] - former
        )

    def _settle(self, lanes: Ints, course: Course) -> None:
        """Makes the level at the end of each course the present one."""
        self.former[lanes], self.level[lanes] = (
            self.level[lanes],
            changed(self.level[lanes], course.change[:, -1]),
        )
        for lane, (scale, offset) in zip(lanes, course.change[:, -1], strict=True):
            end = self.free[lane]
            window = self.history[lane, max(end - self.rhythm.window, 0) : end]
            window[:] = window * scale + offset
            self.usual[lane, end:] = as_usual(self.lanes.values[lane, end:], self.level[lane])
