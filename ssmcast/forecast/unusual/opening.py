"""A gross value in the first rows, which have no past: it is judged from the rows after it."""

import numpy as np

from ssmcast.forecast.unusual.arrays import gathered, median, quantile
from ssmcast.forecast.unusual.baseline import Units, fit_baseline
from ssmcast.forecast.unusual.lanes import Lanes
from ssmcast.forecast.unusual.records import new_records
from ssmcast.forecast.unusual.rhythm import Rhythm
from ssmcast.forecast.unusual.suspects import recurs
from ssmcast.forecast.unusual.verdict import BULK, GROSS, TAIL_MARGIN, judge

OPENING = 16  # rows: from here on, the past alone can tell a gross value


def opening_outliers(lanes: Lanes, rhythm: Rhythm) -> np.ndarray:
    """The record of at most one value of each lane. Only the known rows are read."""
    each, start = np.arange(len(lanes.known)), np.isnan(lanes.values).argmin(axis=1)[:, None]
    rows = start + np.arange(2 * OPENING)
    values = gathered(lanes.values, each, np.where(rows < lanes.known[:, None], rows, -1))
    units = Units.of(values)
    centre = units.working(median(values)[:, None])
    distance = np.abs(units.working(values) - centre)
    spread, distance = quantile(distance, BULK), np.fmax(distance, 0)
    furthest = distance[:, :OPENING].argmax(axis=1)
    lane = np.flatnonzero(distance[each, furthest] > np.maximum(TAIL_MARGIN * spread, GROSS))
    if not len(lane):
        return new_records(lane)
    row = rows[lane, furthest[lane]]
    later = row[:, None] + np.arange(rhythm.window, 0, -1)
    past = gathered(lanes.values, lane, np.where(later < lanes.known[lane, None], later, -1))
    baseline, value = fit_baseline(past, rhythm.periods, 1), lanes.values[lane, row, None]
    verdict = judge(baseline, past, value, np.ones_like(lane), np.zeros_like(past), rhythm.patience)
    odd = (
        verdict.odd & verdict.gross & ~recurs(units.working(lanes.values) - centre, lane, row, lanes, rhythm)
    )
    lane, row, expected = lane[odd], row[odd], baseline.expected[odd, 0]
    return new_records(lane, row=row, onset=row, replaced=True, expected=expected)
