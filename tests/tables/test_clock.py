"""The time axis across a change of daylight saving."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from ssmcast.data_provider.frequency import Frequency
from ssmcast.data_provider.tables import ReadOptions, read_series, read_table
from ssmcast.data_provider.tables.summary import summarise
from ssmcast.errors import InputError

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


def load(start, periods, zone=LONDON, freq="h"):
    """A peak at 08:00 local."""
    stamps = pd.date_range(start, periods=periods, freq=freq, tz=zone, unit="us")
    return pd.DataFrame({"time": stamps, "load": np.where(stamps.hour == 8, 100.0, 10.0)})


WAYS = {
    "a zone-aware frame": lambda table, save: (table, {}),
    "offsets": lambda table, save: (save(table.to_csv(index=False)), {}),
    "offsets in a format": lambda table, save: (
        save(table.to_csv(index=False, date_format="%Y%m%d %H%z")),
        {"date_format": "%Y%m%d %H%z"},
    ),
    "offsets, read before": lambda table, save: (read_table(save(table.to_csv(index=False))), {}),
    "offsets and a zone": lambda table, save: (save(table.to_csv(index=False)), {"timezone": LONDON}),
    "UTC and a zone": lambda table, save: (
        table.assign(time=table.time.dt.tz_convert("UTC")),
        {"timezone": LONDON},
    ),
    "local times and a zone": lambda table, save: (
        table.assign(time=table.time.dt.tz_localize(None)),
        {"timezone": LONDON},
    ),
    "Unix times and a zone": lambda table, save: (
        table.assign(time=table.time.astype("int64") // 10**6),
        {"timezone": LONDON},
    ),
}


@pytest.mark.parametrize("start", ["2024-03-24", "2024-10-20"])
@pytest.mark.parametrize("way", WAYS)
def test_a_peak_keeps_its_phase_across_a_change(save, way, start):
    table = load(start, 200)
    source, options = WAYS[way](table, save)
    series = read_series(source, ReadOptions(**options))
    assert set(series.positions[series.values[:, 0] == 100] % 24) == {8}
    assert not any("gap" in finding or "Duplicate" in finding for finding in series.findings)
    assert (np.isnan(series.values[:, 0]) == series.frequency.skipped(series.positions)).all()

    stamps = series.frequency.ahead(series.positions[-1:] + 1, 3)[1]
    assert stamps.tolist() == load(start, 203).time[-3:].tolist()
    assert str(stamps.tz) == (LONDON if "zone" in way else "UTC")
    assert summarise(series)["rows"] == 200
    assert read_table(source, **options).ds.tolist() == table.time.tolist()
    assert (
        summarise(read_series(source, ReadOptions(**options), gaps=False))["columns"]["load"]["missing"] == 0
    )


def test_of_a_repeated_hour_the_second_pass_counts_under_its_own_stamp():
    table = load("2024-10-25", 400, freq="15min").assign(load=np.arange(400.0))
    series = read_series(table)
    stamps = series.frequency.stamps(series.positions)
    assert series.values[:, 0].tolist() == table.set_index("time").load[stamps].tolist()
    assert len(stamps) == 396 and "4 rows from 2024-10-27 01:00" in series.findings[0]


def test_what_is_known_ahead_covers_a_skipped_hour():
    table = load("2024-03-28", 96).assign(price=2.0, event="sale")
    table.loc[72:, "load"] = np.nan
    series = read_series(table, ahead=True)
    assert (series.values[72:, 1] == 2).all() and set(series.labels["event"]) == {"sale"}


@pytest.mark.parametrize("options", [{}, {"timezone": LONDON}])
def test_days_are_summed_from_local_midnight(read, options):
    series = read(
        load("2024-03-29", 119).assign(load=1).to_csv(index=False), freq="D", duplicates="sum", **options
    )
    assert series.values[:, 0].tolist() == [24, 24, 23, 24, 24]
    assert series.frequency.stamps(series.positions)[-1] == pd.Timestamp(
        "2024-04-02", tz=options.get("timezone")
    )


def test_steps_that_keep_to_utc_stay_on_it():
    table = load("2024-03-20", 100, freq="6h")
    series = read_series(table)
    assert series.frequency.stamps(series.positions).equals(pd.DatetimeIndex(table.time))
    assert series.frequency.local_stamps(series.positions)[-1] == table.time.iloc[-1].tz_localize(None)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "UTC"])
def test_a_later_file_is_read_on_the_clock_of_the_run(read, zone):
    later = load("2024-03-28", 200, "Europe/Berlin")
    text = later.assign(time=later.time.dt.tz_convert(zone)).to_csv(index=False)
    for options in ({"timezone": "Europe/Berlin"}, {}):
        history = load("2024-03-01", 800 if zone == "UTC" else 200, "Europe/Berlin")
        series = read(text, like=read(history.to_csv(index=False), **options))
        assert set(series.positions[series.values[:, 0] == 100] % 24) == {8}
        assert series.frequency.stamps(series.positions)[-1] == later.time.iloc[-1]


def test_a_run_that_was_stored_in_utc_stays_in_it():
    table = load("2024-03-28", 200)
    series = read_series(table, like=ReadOptions(), frequency=Frequency("hours", utc=True))
    assert series.frequency == Frequency("hours", utc=True)
    assert series.values[:, 0].tolist() == table.load.tolist()


@pytest.mark.parametrize(("zone", "hint"), [("Europe/Londn", LONDON), ("../passwd", "Choose from")])
def test_an_unknown_zone_is_named(zone, hint):
    with pytest.raises(InputError, match=f"time zone '{zone}'.*{hint}"):
        ReadOptions(timezone=zone)


@pytest.mark.parametrize(
    ("zone", "options", "phase"),
    [
        (LONDON, {}, {8}),
        (LONDON, {"timezone": LONDON}, {8}),
        ("Europe/Berlin", {}, {7, 8}),
        (LONDON, {"timezone": "Asia/Tokyo"}, {7, 8}),
    ],
)
def test_a_run_at_offset_zero_takes_up_only_a_clock_that_agrees_with_it(read, zone, options, phase):
    winter, later = read(load("2024-02-01", 200).to_csv(index=False)), load("2024-03-28", 200)
    series = read(
        later.assign(time=later.time.dt.tz_convert(zone)).to_csv(index=False), like=winter, **options
    )
    assert set(series.positions[series.values[:, 0] == 100] % 24) == phase
    assert series.frequency.stamps(series.positions)[-1] == later.time.iloc[-1]


def test_a_change_in_the_last_rows_of_a_file_is_seen(read):
    series = read(load("2024-03-01", 730).to_csv(index=False))
    assert set(series.positions[series.values[:, 0] == 100] % 24) == {8}
