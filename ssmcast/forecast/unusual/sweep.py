"""Goes through the suspects of many lanes at once, each lane in the order of time.

A suspect is judged on a window from which earlier events are already gone.
"""

from dataclasses import replace

import numpy as np

from ssmcast.forecast.unusual.arrays import Flags, Floats, Ints, gathered, median, spans
from ssmcast.forecast.unusual.baseline import fit_baseline
from ssmcast.forecast.unusual.lanes import Lanes
from ssmcast.forecast.unusual.ledger import Ledger
from ssmcast.forecast.unusual.opening import opening_outliers
from ssmcast.forecast.unusual.recall import Recall
from ssmcast.forecast.unusual.rhythm import Rhythm
from ssmcast.forecast.unusual.suspects import ALIKE, Suspects, find_suspects
from ssmcast.forecast.unusual.verdict import judge

CELLS = 8192  # of the windows in one round: enough to spread numpy's overhead, few to judge again


def sweep(lanes: Lanes, rhythm: Rhythm, recall: Recall | None = None) -> Ledger:
    """With a `recall` of these lanes, all rows must be known."""
    (suspects, watch), opening = find_suspects(lanes, rhythm), opening_outliers(lanes, rhythm)
    ledger = Ledger(lanes, rhythm, suspects[suspects.outage], opening)
    if recall is None:
        _judge_in_turn(suspects, ledger)
    else:
        unjudged, events = recall.unjudged(suspects, opening), np.zeros(len(suspects.lane), bool)
        events[unjudged] = _judge_in_turn(suspects[unjudged], ledger)
        recall.renew(ledger, suspects, events, watch)
    return ledger


def _judge_in_turn(suspects: Suspects, ledger: Ledger) -> Flags:
    """Takes out the events, and says which suspects those were."""
    edges = np.searchsorted(suspects.lane, np.arange(len(ledger.free) + 1))
    turn, ends, rhythm, found = edges[:-1].copy(), edges[1:], ledger.rhythm, np.zeros(edges[-1], bool)
    while (waiting := ends - turn).any():
        taken = waiting.clip(max=max(CELLS // rhythm.window // int(np.count_nonzero(waiting)), 1))
        chosen, _ = spans(turn, taken)
        turn += taken
        these = suspects[chosen]
        free = ledger.free[these.lane]
        # An outage takes over from the event that it cut short.
        these = replace(these, onset=np.where(these.outage, free.clip(these.onset, these.row), these.onset))
        if (fresh := these.onset >= free).any():
            events = chosen[fresh][_examine(these[fresh], ledger)]
            turn[suspects.lane[events]], found[events] = events + 1, True
    return found


def _examine(suspects: Suspects, ledger: Ledger) -> Ints:
    """Takes out the first event of each lane, and says which suspects those were."""
    rhythm, lane, onset = ledger.rhythm, suspects.lane, suspects.onset
    window = onset[:, None] + np.arange(-min(rhythm.window, max(onset.max(), 2)), 0)
    past, earlier = gathered(ledger.history, lane, window), gathered(ledger.sizes, lane, window)
    values = gathered(ledger.lanes.values, lane, onset[:, None] + np.arange(rhythm.followed))
    baseline = fit_baseline(past, rhythm.periods, rhythm.followed)
    sales = np.where(ledger.lanes.zero[lane[:, None], window.clip(0)], 0 * past, past)
    verdict = judge(baseline, sales, values, suspects.rows, earlier, rhythm.patience)
    usual = _may_be_seasonal(suspects, verdict.gross, ledger) | ledger.often_shifts(lane, verdict.error)
    for lag in (way * period for period in rhythm.periods[1:] for way in (-1, 1)):
        usual |= _same_jump(suspects, values[:, 0] - baseline.expected[:, 0], ledger.lanes, lag)
    odd = (verdict.odd & ~usual) | (suspects.outage & ~baseline.units.signed[:, 0])
    found = np.flatnonzero(odd & np.isfinite(baseline.ahead).all(axis=1))
    if len(first := found[np.unique(lane[found], return_index=True)[1]]):
        ledger.take_out(suspects[first], values[first], baseline[first], verdict[first])
    return first


def _same_jump(suspects: Suspects, surprise: Floats, lanes: Lanes, lag: int) -> Flags:
    """Whether the jump from the three rows before also came a cycle away, in the first two cycles.

    From then on the baseline knows the cycle's shape.
    """
    rows, lane = suspects.onset[:, None] + np.arange(-3, 1), suspects.lane
    now, then = (gathered(lanes.values, lane, rows + at) for at in (0, lag))
    now, then = ((part[:, -1] - median(part[:, :-1])) * np.sign(surprise) for part in (now, then))
    alike = (then >= ALIKE * np.abs(surprise)) & (now - then < (1 - ALIKE) * np.abs(surprise))
    return alike & (suspects.onset < 2 * abs(lag)) & ((lag < 0) | (suspects.onset + lag < lanes.known[lane]))


def _may_be_seasonal(suspects: Suspects, gross: Flags, ledger: Ledger) -> Flags:
    """In a first season, until the second is known. A gross value or a recent shift cannot wait a year."""
    onset, known, rhythm = suspects.onset, ledger.lanes.known[suspects.lane], ledger.rhythm
    urgent = gross | ((suspects.rows > 1) & (onset + rhythm.followed >= known))
    return (onset < rhythm.season) & (onset + rhythm.season >= known) & ~(urgent & rhythm.yearly)
