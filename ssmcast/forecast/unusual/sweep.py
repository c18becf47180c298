"""Goes through the suspects of many series at once, each series in the order of time.

A lane is one target of one series. A suspect is judged on rows from which earlier events are already gone.
"""

import numpy as np

from ssmcast.forecast.unusual.arrays import Flags, Floats, Ints, gathered, spans
from ssmcast.forecast.unusual.baseline import Baseline, fit_baseline
from ssmcast.forecast.unusual.course import chance_of_lasting, follow
from ssmcast.forecast.unusual.rhythm import Rhythm
from ssmcast.forecast.unusual.suspects import Suspects, find_suspects
from ssmcast.forecast.unusual.verdict import beyond_slow_sales, judge

CELLS = 16_384  # of the windows in one round: enough to spread numpy's overhead, few to judge again

# A record for each row of an event, and for the row after it, from which on the level is settled.
RECORD = np.dtype(
    [
        ("lane", np.int64),
        ("row", np.int64),
        ("onset", np.int64),
        ("outage", bool),
        ("noticed", bool),  # false for the first rows of an event that only later ones gave away
        ("expected", np.float64),  # at the level before the event
        ("before", np.float64, 2),  # scale and offset, from the usual level to that before the event
        ("after", np.float64, 2),  # and to the event's own
        ("lasting", np.float64),  # the chance of the latter
    ]
)


class Sweep:
    def __init__(self, values: Floats, zero: Flags, first: Ints, known: Ints, rhythm: Rhythm) -> None:
        """`values[lanes, rows]` start at the steps `first`. The first `known` rows may inform each other."""
        self.values, self.zero, self.known, self.rhythm = values, zero, known, rhythm
        self.suspects = find_suspects(values, zero, first, known, rhythm)
        self.usual = values.copy()
        self.history = values.copy()  # without events, and its last window at the present level
        self.sizes = np.zeros_like(values)  # of the events, at their onsets
        self.level = np.tile([1.0, 0.0], (len(values), 1))  # scale and offset, from usual to present
        self.free = np.zeros(len(values), dtype=np.int64)  # the first row after each lane's latest event
        self.records = [np.zeros(0, RECORD)]

    def run(self) -> tuple[Floats, np.ndarray]:
        """The usual values, and the records of the events."""
        edges = np.searchsorted(self.suspects.lane, np.arange(len(self.values) + 1))
        turn, ends = edges[:-1].copy(), edges[1:]
        while (waiting := ends - turn).any():
            share = max(CELLS // self.rhythm.window // int(np.count_nonzero(waiting)), 1)
            chosen, _ = spans(turn, waiting.clip(max=share))
            turn += waiting.clip(max=share)
            chosen = chosen[self.suspects.onset[chosen] >= self.free[self.suspects.lane[chosen]]]
            if len(chosen):
                events = chosen[self._examine(self.suspects[chosen])]
                turn[self.suspects.lane[events]] = events + 1
        return self.usual, np.concatenate(self.records)

    def _examine(self, suspects: Suspects) -> Ints:
        """Takes out the first event of each lane, and says which suspects those were."""
        rhythm, lane, onset = self.rhythm, suspects.lane, suspects.onset[:, None]
        window = onset + np.arange(-rhythm.window, 0)
        past = gathered(self.history, lane, window)
        baseline = fit_baseline(past, rhythm, rhythm.followed)
        values = gathered(self.values, lane, onset + np.arange(rhythm.followed))
        errors, proven = baseline.working(values) - baseline.ahead, suspects.row - suspects.onset + 1
        verdict = judge(baseline, errors, proven, gathered(self.sizes, lane, window), rhythm.patience)
        odd = np.flatnonzero(
            np.where(
                suspects.outage,
                np.isfinite(errors[:, 0]),
                verdict.odd & beyond_slow_sales(past, values[:, 0]),
            )
        )
        first = odd[np.unique(lane[odd], return_index=True)[1]]
        if len(first):
            self.sizes[lane[first], suspects.onset[first]] = np.abs(errors[first, 0])
            kept = Baseline(*(part[first] for part in vars(baseline).values()))
            self._take_out(suspects[first], values[first], kept, verdict.deviation[first])
        return first

    def _take_out(self, events: Suspects, values: Floats, baseline: Baseline, deviation: Floats) -> None:
        rhythm, proven = self.rhythm, events.row - events.onset + 1
        course = follow(values, baseline, deviation, proven, rhythm.patience)
        outage = self.zero[events.lane, events.row] & self.zero[events.lane, events.onset]
        outage &= ~np.isnan(baseline.cushion[:, 0])
        length = course.length.copy()
        for one in np.flatnonzero(outage):
            rest = np.s_[events.lane[one], events.onset[one] :]
            length[one] = np.append(self.zero[rest] | np.isnan(self.values[rest]), False).argmin()
        length = length.clip(max=self.values.shape[1] - events.onset)

        row, event = spans(events.onset, length + 1)
        lane, age = events.lane[event], row - events.onset[event]
        over, period = age == length[event], rhythm.periods[-1]
        # A long outage outlasts the forecast, whose last cycle then repeats.
        step = np.where(
            age < rhythm.followed, age, rhythm.followed - 1 - (rhythm.followed - 1 - age) % period
        )
        step = step.clip(0)
        shifted = (length == rhythm.followed) & ~outage
        at = event, np.minimum(age, rhythm.followed - 1)
        scale, offset = course.scale[at] * ~outage[event], course.offset[at] * ~outage[event]
        records = np.zeros(len(row), RECORD)
        records["lane"], records["row"], records["onset"] = lane, row, events.onset[event]
        records["outage"], records["before"] = outage[event], self.level[lane]
        records["noticed"] = (row >= events.row[event]) | (events.row[event] < self.known[lane])
        records["expected"] = np.where(over, np.nan, baseline.expected[event, step])
        records["after"] = self.level[lane] * scale[:, None] + np.outer(offset, (0, 1))
        records["lasting"] = chance_of_lasting(age + 1, outage[event], rhythm.patience) * records["noticed"]
        self.records.append(records[~over])

        cleaned = np.where(outage[event], records["expected"], course.cleaned[at])[~over]
        where = lane[~over], row[~over]
        cleaned[np.isnan(self.values[where])] = np.nan
        self.history[where] = cleaned
        level = self.level[where[0]]
        noticed = records["noticed"][~over]
        self.usual[where] = np.where(noticed, (cleaned - level[:, 1]) / level[:, 0], self.usual[where])
        self.free[events.lane] = events.onset + length
        for one in np.flatnonzero(shifted):
            which, end = events.lane[one], events.onset[one] + length[one]
            past = self.history[which, max(end - rhythm.window, 0) : end]
            past[:] = past * course.scale[one, -1] + course.offset[one, -1]
            self.level[which] = records["after"][over][one]
            self.usual[which, end:] = (self.values[which, end:] - self.level[which, 1]) / self.level[which, 0]
        settled = records[over]
        settled["before"] = settled["after"] = self.level[events.lane]
        settled["lasting"], settled["noticed"] = shifted, True
        self.records.append(settled)
