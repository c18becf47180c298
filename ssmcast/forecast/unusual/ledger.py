"""The lanes as events are taken out of them one after another, and the level that each has reached."""

import numpy as np

from ssmcast.forecast.unusual.arrays import Flags, Floats, Ints, spans
from ssmcast.forecast.unusual.baseline import Baseline
from ssmcast.forecast.unusual.course import FADED, follow
from ssmcast.forecast.unusual.lanes import Lanes
from ssmcast.forecast.unusual.odds import chance_of_lasting
from ssmcast.forecast.unusual.records import UNCHANGED, as_usual, at_level, changed, new_records
from ssmcast.forecast.unusual.rhythm import Rhythm
from ssmcast.forecast.unusual.suspects import Suspects
from ssmcast.forecast.unusual.verdict import TAIL_MARGIN, Verdict

OFTEN = 3  # shifts one way, as in a stock that is refilled: taking out more would make a trend without end


class Ledger:
    def __init__(self, lanes: Lanes, rhythm: Rhythm, outages: Suspects, opening: np.ndarray) -> None:
        self.lanes, self.rhythm, self.outages, count = lanes, rhythm, outages, len(lanes.numbers)
        self.usual = lanes.values.copy()
        self.usual[opening["lane"], opening["row"]] = opening["expected"]
        self.history = self.usual.copy()  # without events, and its latest window at the present level
        self.sizes = np.zeros_like(self.usual)  # of the events, at their onsets
        self.level, self.former = np.tile(UNCHANGED, (2, count, 1))  # now, and before the latest shift
        self.shifts, self.largest = np.zeros((2, count, 2))  # their number and size, down and up
        self.shocks = np.zeros((count, 2, 2), dtype=np.int64)  # the latest down and up: its end and length
        self.free = np.zeros(count, dtype=np.int64)  # the first row after each lane's latest event
        self.records = [opening]
        self._close(opening["lane"], opening["onset"], 1, False)

    def often_shifts(self, lane: Ints, error: Floats) -> Flags:
        """Whether a jump of this size and direction is a habit of the lane."""
        where = lane, _way(error)
        return (self.shifts[where] >= OFTEN) & (np.abs(error) < TAIL_MARGIN * self.largest[where])

    def take_out(self, events: Suspects, values: Floats, baseline: Baseline, verdict: Verdict) -> None:
        """One event for each of some lanes, with the `values[n, followed]` from its onset on."""
        rhythm, lanes, expected = self.rhythm, self.lanes, baseline.expected
        course = follow(values, baseline, verdict.deviation, events.rows, rhythm.patience)
        outage = lanes.zero[events.lane, events.onset] & lanes.zero[events.lane, events.row]
        length = np.minimum(course.length, self._until_outage(events))
        length[outage] = self._zeros(events[outage])
        inside = np.minimum(length, rhythm.followed).clip(max=self.usual.shape[1] - events.onset)
        way = _way(verdict.error)
        ended, like = self.shocks[events.lane, way].T
        like = like * (events.onset - ended < rhythm.window)

        # From here on, arrays have an entry for each row of each event.
        row, event = spans(events.onset, inside)
        lane, onset, level = events.lane[event], events.onset[event], self.level[events.lane[event]]
        step, observed = (event, row - onset), ~np.isnan(lanes.values[lane, row])
        cleaned = np.where(outage[event], expected[step], course.cleaned[step])
        self.history[lane, row] = cleaned = np.where(observed, cleaned, np.nan)
        # Zeros that only later ones gave away stay as they were seen.
        noticed = (row >= events.row[event]) | (events.row[event] < lanes.known[lane])
        self.usual[lane[noticed], row[noticed]] = as_usual(cleaned, level)[noticed]

        records = new_records(lane=lane, row=row, onset=onset, outage=outage[event], expected=expected[step])
        records["before"], records["after"] = (
            level,
            changed(level, course.change[step]) * ~outage[event, None],
        )
        records["replaced"] = noticed & (cleaned == expected[step])
        last = inside.cumsum() - 1
        age = observed.cumsum() - observed.cumsum()[last - inside + 1][event]
        traits = outage[event], verdict.gross[event], baseline.wanders[event], like[event]
        records["lasting"] = noticed * chance_of_lasting(age, rhythm.patience, *traits, self._undoes(records))
        self.records.append(records)

        # The rest of a long outage is blank once it is known to end. Until then its zeros may be the truth.
        rest, owner = spans(events.onset + inside, (length - inside) * outage)
        self.history[events.lane[owner], rest] = np.nan
        ends = (events.onset + length < lanes.known[events.lane])[owner]
        self.usual[events.lane[owner][ends], rest[ends]] = np.nan
        passed = outage | ((length == course.length) & (length < rhythm.followed))
        shifted = ~passed & (records["lasting"][last] > 0.5)
        shock = passed & ~outage & (length > 1)
        self.shocks[events.lane[shock], way[shock]] = np.column_stack([events.onset + length, length])[shock]
        for one in np.flatnonzero(shifted):
            self._shift(
                events.lane[one], row[last[one]] + 1, course.change[step][last[one]], verdict.error[one]
            )
        self.sizes[events.lane, events.onset] = np.abs(verdict.error)
        self._close(events.lane, events.onset, length, shifted)

    def _until_outage(self, events: Suspects) -> Ints:
        """The rows from each onset to a known outage, as when stock runs low and then out."""
        outages, rows = self.outages, self.usual.shape[1]
        starts = np.where(outages.row < self.lanes.known[outages.lane], outages.onset, outages.row)
        starts, onsets = np.append(outages.lane * rows + starts, 2**62), events.lane * rows + events.onset
        found = starts[np.searchsorted(starts, onsets, side="right")]
        return np.where(found // rows == events.lane, found - onsets, self.rhythm.followed)

    def _zeros(self, outages: Suspects) -> list[int]:
        """The rows from each onset to the next value that is not zero."""
        rests = (np.s_[lane, onset:] for lane, onset in zip(outages.lane, outages.onset, strict=True))
        quiet = (self.lanes.zero[rest] | np.isnan(self.lanes.values[rest]) for rest in rests)
        return [int(np.append(rows, False).argmin()) for rows in quiet]

    def _undoes(self, records: np.ndarray) -> Flags:
        """Whether the event's level is the one before the latest shift, as at the end of a long lockdown."""
        usual = as_usual(records["expected"], records["before"])
        former, new = at_level(usual, self.former[records["lane"]]), at_level(usual, records["after"])
        return np.abs(new - former) < FADED * np.abs(records["expected"] - former)

    def _shift(self, lane: int, end: int, change: Floats, error: float) -> None:
        """Makes the level of an event that has lasted the present one."""
        self.former[lane], way = self.level[lane], int(error > 0)
        self.level[lane] = changed(self.level[lane], change)
        self.shifts[lane, way] += 1
        self.largest[lane, way] = max(self.largest[lane, way], abs(error))
        window = np.s_[lane, max(end - self.rhythm.window, 0) : end]
        self.history[window] = at_level(self.history[window], change)
        self.usual[lane, end:] = as_usual(self.lanes.values[lane, end:], self.level[lane])

    def _close(self, lane: Ints, onset: Ints, length: Ints | int, shifted: Flags | bool) -> None:
        self.free[lane], level = onset + length, self.level[lane]
        settled = {"before": level, "after": level, "lasting": shifted}
        self.records.append(new_records(lane=lane, row=onset + length, onset=onset, over=True, **settled))


def _way(error: Floats) -> Ints:
    return (error > 0).astype(np.int64)
