"""A gross value in the first rows, which have no past: it is judged from the rows after it."""

import numpy as np

from ssmcast.forecast.unusual.arrays import gathered, median, quantile
from ssmcast.forecast.unusual.baseline import fit_baseline
from ssmcast.forecast.unusual.lanes import Lanes
from ssmcast.forecast.unusual.records import blank_records
from ssmcast.forecast.unusual.rhythm import Rhythm
from ssmcast.forecast.unusual.suspects import recurs
from ssmcast.forecast.unusual.verdict import BULK, DEVIATIONS, judge

OPENING = 12  # rows: from here on, the past alone can tell a gross value


def opening_outliers(lanes: Lanes, rhythm: Rhythm) -> np.ndarray:
    """`[2, n]`: the records of at most one value of each lane, and of the row after it.

    Only the known rows are read.
    """
    each, start = np.arange(len(lanes.known)), np.isnan(lanes.values).argmin(axis=1)[:, None]
    rows = start + np.arange(2 * OPENING)
    values = gathered(lanes.values, each, np.where(rows < lanes.known[:, None], rows, -1))
    centre = median(values)[:, None]
    distance = np.fmax(np.abs(values - centre), 0)
    furthest = distance[:, :OPENING].argmax(axis=1)
    spread = quantile(np.abs(values - centre), BULK)
    lane = np.flatnonzero(distance[each, furthest] > DEVIATIONS * spread)
    if not len(lane):
        return blank_records(0).reshape(2, 0)
    row = rows[lane, furthest[lane]]
    later = row[:, None] + np.arange(rhythm.window, 0, -1)
    past = gathered(lanes.values, lane, np.where(later < lanes.known[lane, None], later, -1))
    baseline, value = fit_baseline(past, rhythm.periods, 1), lanes.values[lane, row, None]
    verdict = judge(baseline, past, value, np.ones_like(lane), np.zeros_like(past), rhythm.patience)
    odd = verdict.odd & verdict.gross & ~recurs(lanes.values - centre, lane, row, lanes, rhythm)
    records = blank_records(2 * odd.sum()).reshape(2, -1)
    records["lane"], records["onset"], records["expected"] = lane[odd], row[odd], baseline.expected[odd, 0]
    records["row"], records["over"][1] = (row[odd], row[odd] + 1), True
    return records
