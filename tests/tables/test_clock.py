"""The time axis across a change of daylight saving."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from ssmcast.data_provider.frequency import Frequency

LONDON = "Europe/London"


@pytest.mark.parametrize("zone", [LONDON, "America/New_York", "Australia/Sydney", "Asia/Kolkata"])
@pytest.mark.parametrize(("alias", "unit", "count"), [("h", "hours", 1), ("15min", "minutes", 15)])
def test_a_forecast_neither_invents_nor_loses_an_hour(zone, alias, unit, count):
    frequency, horizon = Frequency(unit, count, zone=zone), 120
    year = pd.date_range("2024", "2025", freq=alias, tz=zone, unit="us")
    origins = np.flatnonzero(year[:-horizon].hour == 12)
    firsts = frequency.positions(year[origins])
    steps, stamps = frequency.ahead(firsts, horizon)

    assert stamps.equals(year[(origins[:, None] + np.arange(horizon)).ravel()])
    assert steps.min() == 0 and steps.max() == horizon - 1
    forecast_for = frequency.local_stamps((firsts[:, None] + steps).ravel())
    assert (forecast_for.hour == stamps.hour).all() and (forecast_for.minute == stamps.minute).all()


def test_steps_and_stamps_on_a_local_clock():
    frequency = Frequency("hours", zone=LONDON)
    year = pd.date_range("2024", "2025", freq="h", tz=LONDON, unit="us")
    positions = frequency.positions(year)
    assert (positions % 24 == year.hour).all()
    assert year[frequency.stamps(positions) != year].tolist() == [pd.Timestamp("2024-10-27 01:00+01:00")]
    steps = np.arange(positions[0], positions[-1])
    assert frequency.local_stamps(steps[frequency.skipped(steps)]).tolist() == [
        pd.Timestamp("2024-03-31 01:00")
    ]


def test_a_clock_survives_json():
    frequency = Frequency("hours", utc=True, changes=((0, 0), (10**15, 3600 * 10**6)))
    assert Frequency(**json.loads(json.dumps(asdict(frequency)))) == frequency
