"""The frequency that is found, and what is done about gaps, duplicates and codes."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from ssmcast.data_provider.frequency import Frequency
from ssmcast.data_provider.frequency_names import parse_frequency
from ssmcast.data_provider.tables import ReadOptions, read_series, read_table
from ssmcast.errors import InputError


def table(stamps, values=None):
    return pd.DataFrame({"date": stamps, "y": np.arange(len(stamps)) + 0.5 if values is None else values})


def stamps_of(series):
    return series.frequency.stamps(series.positions)


@pytest.mark.parametrize(
    ("alias", "letter", "season", "cycles"),
    [
        ("s", "s", 1, (60, 3600)),
        ("10min", "t", 144, (144, 1008)),
        ("h", "h", 24, (24, 168)),
        ("7h", "h", 24, (24,)),
        ("D", "d", 7, (7, 365)),
        ("B", "b", 1, (5,)),
        ("bh", "h", 8, (8, 40)),
        ("W-SUN", "w", 52, (52,)),
        ("2W-FRI", "w", 26, (26,)),
        ("4W-MON", "w", 13, (13,)),
        ("SMS", "m", 24, (24,)),
        ("SME", "m", 24, (24,)),
        ("MS", "m", 12, (12,)),
        ("ME", "m", 12, (12,)),
        ("BME", "m", 12, (12,)),
        ("BMS", "m", 12, (12,)),
        ("QS-MAR", "q", 4, (4,)),
        ("QE", "q", 4, (4,)),
        ("YE-JUN", "a", 1, ()),
        ("YS", "a", 1, ()),
    ],
)
@pytest.mark.parametrize("start", ["1965-03-09 09:00", "2024-02-27 09:00"])
def test_the_grid_is_found_despite_gaps_and_continues_as_the_calendar_does(
    alias, letter, season, cycles, start
):
    stamps = pd.date_range(start, periods=130, freq=alias)
    kept = np.setdiff1d(np.arange(10, 110), [13, 40, 41, 77])
    series = read_series(table(stamps[kept]))
    frequency = Frequency(**json.loads(json.dumps(asdict(series.frequency))))

    assert frequency == series.frequency
    assert (frequency.letter, frequency.season, frequency.cycles) == (letter, season, cycles)
    assert np.flatnonzero(~np.isnan(series.values[:, 0])).tolist() == (kept - 10).tolist()
    around = series.positions[0] + np.arange(-10, 120)
    assert frequency.stamps(around).tolist() == stamps.tolist()
    assert frequency.positions(stamps).tolist() == around.tolist()


def test_a_cycle_has_the_same_phase_in_every_file():
    for start in ("1950-01-02", "2031-06-09"):  # Mondays
        assert read_series(table(pd.bdate_range(start, periods=30))).positions[0] % 5 == 0
        assert read_series(table(pd.date_range(start, periods=30, freq="h"))).positions[0] % 24 == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("t", "every minute"),
        ("m", "monthly"),
        ("a", "yearly"),
        ("b", "business-daily"),
        ("15min", "every 15 minutes"),
        ("H", "hourly"),
        ("ms", "every millisecond"),
        ("MS", "monthly"),
        ("W-SUN", "weekly"),
        ("daily", "daily"),
    ],
)
def test_names_of_frequencies(text, words):
    assert str(parse_frequency(text)) == words


@pytest.mark.parametrize("text", ["", "0h", "fortnight", "h-MON", "999999W"])
def test_unknown_frequencies(text):
    with pytest.raises(InputError, match="Unknown frequency"):
        parse_frequency(text)


def test_a_disorderly_hourly_file_is_mended_and_each_mend_reported(read):
    local = pd.date_range("2023-10-27", periods=120, freq="h", tz="Europe/Berlin").tz_localize(None)
    values = np.sin(np.arange(120.0)) + 20
    values[30] = -9999
    series = read(table(local, values).drop(index=10)[::-1].to_csv(index=False))

    assert stamps_of(series).tolist() == local.unique().tolist()
    assert np.flatnonzero(np.isnan(series.values[:, 0])).tolist() == [10, 30]
    assert series.values[50, 0] == pytest.approx(values[50:52].mean())
    for words in ("newest first", "-9999", "clock change", "No row for 1 step"):
        assert any(words in finding for finding in series.findings)


def test_without_repair_the_rows_stay_as_they_are():
    stamps = pd.date_range("2020-01-01", periods=30, freq="10min")[[*range(10), 9, *range(20, 30)]]
    values = np.r_[np.arange(20.0), -9999]
    series = read_series(table(stamps, values), repair=False)
    assert series.values[:, 0].tolist() == values.tolist()
    assert stamps_of(series).tolist() == stamps.tolist()


@pytest.mark.parametrize(("alias", "spread"), [("min", "4s"), ("15min", "2min"), ("D", "2h")])
def test_jittered_stamps_go_to_the_nearest_step(alias, spread):
    exact = pd.date_range("2024-01-01 08:00", periods=300, freq=alias)
    jitter = pd.to_timedelta(np.random.default_rng(0).uniform(-1, 1, 300) * pd.Timedelta(spread)).round("s")
    series = read_series(table(exact + jitter))
    assert stamps_of(series).tolist() == exact.tolist()
    assert not np.isnan(series.values).any()


def test_trading_hours_skip_nights_and_weekends_through_a_clock_change():
    days = pd.bdate_range("2024-03-04", periods=15)
    local = pd.DatetimeIndex(
        [day + pd.Timedelta(minutes=570 + 30 * bar) for day in days for bar in range(13)]
    )
    series = read_series(table(local.tz_localize("America/New_York").astype(str)))
    assert stamps_of(series).tolist() == local.tolist()
    assert series.frequency.stamps(series.positions[-1:] + 1)[0] == pd.Timestamp("2024-03-25 09:30")
    assert series.frequency.cycles == (13, 65)


@pytest.mark.parametrize(("weekmask", "season"), [("1111110", 6), ("1111001", 1), ("1010100", 3)])
def test_closed_weekdays(weekmask, season):
    stamps = pd.bdate_range("2024-01-01", periods=60, freq="C", weekmask=weekmask)
    series = read_series(table(stamps))
    assert (stamps_of(series).tolist(), series.frequency.season) == (stamps.tolist(), season)


def test_a_shop_that_has_begun_to_open_at_weekends_keeps_them():
    stamps = pd.bdate_range("2020-01-01", "2023-12-29").union(pd.date_range("2024-01-01", periods=21))
    assert str(read_series(table(stamps)).frequency) == "daily"


def test_three_readings_a_day():
    stamps = [
        day + pd.Timedelta(hours=hour)
        for day in pd.date_range("2024-01-01", periods=20)
        for hour in (7, 14, 21)
    ]
    assert stamps_of(read_series(table(stamps))).tolist() == stamps


def test_transactions_need_a_step_and_a_rule():
    seconds = np.sort(np.random.default_rng(0).integers(0, 10 * 86400, 400))
    orders = table(pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"), np.arange(400.0))
    with pytest.raises(InputError, match="--freq D --duplicates sum"):
        read_series(orders)
    with pytest.raises(InputError, match="--duplicates sum"):
        read_series(orders, ReadOptions(freq="D"))
    series = read_series(orders, ReadOptions(freq="D", duplicates="sum"))
    assert series.values[:, 0].tolist() == np.bincount(seconds // 86400, orders.y).tolist()


def test_a_given_frequency_keeps_the_anchor_of_the_file():
    ends = pd.date_range("2024-01-31", periods=6, freq="ME")
    assert stamps_of(read_series(table(ends), ReadOptions(freq="m"))).tolist() == ends.tolist()
    quarters = read_series(table(ends, np.ones(6)), ReadOptions(freq="QE", duplicates="sum"))
    assert (stamps_of(quarters).tolist(), quarters.values[:, 0].tolist()) == (ends[[2, 5]].tolist(), [3, 3])


def test_rows_with_inputs_for_the_future_stay_and_blank_ones_go(read):
    series = read("date,y,promo\n2024-01-01,,\n2024-01-02,5,0\n2024-01-03,6,1\n2024-01-04,,1\n2024-01-05,,\n")
    np.testing.assert_array_equal(series.values, [[5, 0], [6, 1], [np.nan, 1]])
    series = read("date,y,event\n2024-01-02,5,\n2024-01-03,6,x\n2024-01-04,,x\n")
    assert series.labels["event"].tolist() == [None, "x", "x"]


@pytest.mark.parametrize(
    ("others", "code", "times", "masked"),
    [
        (np.linspace(-20, 30, 50), -9999, 1, True),
        (np.linspace(2, 1500, 50), -200, 5, True),
        (np.linspace(0, 360, 50), 999, 2, True),
        (np.linspace(0, 30, 50), -99.9, 4, True),
        (np.linspace(-150, 400, 50), -200, 5, False),  # a price floor
        (np.linspace(500, 990, 50), 999, 5, False),
        (np.zeros(50), 9999, 1, False),
        (np.linspace(-5000, 5000, 50), -999, 1, False),
    ],
)
def test_only_evident_codes_are_masked(save, others, code, times, masked):
    values = np.insert(others, [20] * times, code)
    path = save(table(pd.date_range("2024-01-01", periods=len(values)), values).to_csv(index=False))
    assert np.isnan(read_series(path).values).sum() == times * masked
    assert not np.isnan(read_series(path, ReadOptions(missing="none")).values).any()
    assert np.isnan(read_series(path, ReadOptions(missing=code)).values).sum() == times


def test_an_earlier_file_settles_what_a_short_one_leaves_open(read):
    days = pd.bdate_range("2024-01-01", periods=40)
    earlier = read(
        "Tag;v\n" + "".join(f"{day:%d/%m/%Y};{-200 if day.day < 4 else f'{day.day},5'}\n" for day in days)
    )
    short = read("Tag;v\n01/03/2024;1,234\n04/03/2024;-200\n05/03/2024;2,000\n", like=earlier)
    assert stamps_of(short).tolist() == pd.bdate_range("2024-03-01", periods=3).tolist()
    np.testing.assert_array_equal(short.values[:, 0], [1.234, np.nan, 2])

    other_style = read("date,v\n03/14/2024,1.5\n", like=earlier)
    assert (stamps_of(other_style)[0], other_style.values[0, 0]) == (pd.Timestamp("2024-03-14"), 1.5)
    with pytest.raises(InputError, match="weekly, but the run is business-daily"):
        read(table(pd.date_range("2024-03-04", periods=9, freq="7D")).to_csv(index=False), like=earlier)
    with pytest.raises(InputError, match="trained on dates"):
        read("v\n1\n2\n", like=earlier)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("when~v\n2024|001~1\n2024|002~2\n", {"sep": "~", "time": "when", "date_format": "%Y|%j"}),
        ("date,v\n2024-01-01,3\n2024-01-02,0\n2024-01-03,1\n", {"missing": "0"}),
        ("date,v\n2024-01-01,3\n2024-01-02,-9999\n2024-01-03,1\n", {"missing": "none"}),
        ("year,v\n2001,3\n2003,4\n2004,1\n", {"time": "none"}),
        ("t,v\n60,3\n120,4\n", {"time": "t", "date_format": "unix-s"}),
        ("date,v\nstamp,load\n2024-01-01,3\n2024-01-02,4\n", {"header": 2}),
        (
            "day,shop,v\n2024-01-01,a,1\n2024-01-01,b,2\n2024-01-08,a,3\n2024-01-09,b,4\n",
            {"id": "none", "freq": "W", "duplicates": "sum"},
        ),
    ],
)
def test_options_given_once_hold_for_later_files(read, text, options):
    first = read(text, **options)
    later = read(text, like=first)
    assert (later.columns, later.ids, later.positions.tolist()) == (
        first.columns,
        first.ids,
        first.positions.tolist(),
    )
    np.testing.assert_array_equal(later.values, first.values)


def test_a_code_is_not_masked_where_it_is_a_measurement(save):
    frame = table(pd.date_range("2024", periods=41), [*np.linspace(0, 360, 40), 999])
    series = read_series(save(frame.assign(pressure=[999, *np.linspace(1005, 1030, 40)]).to_csv(index=False)))
    assert np.isnan(series.values).sum(axis=0).tolist() == [1, 0]


def test_one_entry_a_day_at_any_hour():
    days = pd.date_range("2024", periods=100)
    series = read_series(table(days + pd.to_timedelta(np.random.default_rng(0).integers(0, 86400, 100), "s")))
    assert stamps_of(series).normalize().tolist() == days.tolist()


def test_a_step_that_has_become_shorter():
    stamps = pd.date_range("2025-09-01", "2025-10-01", freq="h").union(
        pd.date_range("2025-10-01", periods=96, freq="15min")
    )
    with pytest.raises(InputError, match="from hourly to every 15 minutes"):
        read_series(table(stamps))
    hourly = read_series(table(stamps), ReadOptions(freq="h", duplicates="mean"))
    assert hourly.values[-1, 0] == table(stamps).y[-4:].mean()


@pytest.mark.parametrize(("freq", "form"), [("D", "%Y-%m"), ("D", "%b %Y"), ("h", "%Y-%m")])
def test_a_month_with_its_day_in_another_column(read, freq, form):
    stamps = pd.date_range("2024-01-28", periods=150, freq=freq)
    parts = {"day": stamps.day, "month": stamps.strftime(form)} | (
        {"hour": stamps.hour} if freq == "h" else {}
    )
    series = read(pd.DataFrame(parts | {"y": np.sin(range(150))}).to_csv(index=False))
    assert (stamps_of(series).tolist(), series.columns) == (stamps.tolist(), ["y"])


def test_a_later_file_with_a_longer_step_is_refused_despite_a_gap():
    daily = read_series(table(pd.date_range("2024-01-01", periods=30)))
    weeks = table(pd.date_range("2024-01-01", periods=30, freq="W").delete(7))
    with pytest.raises(InputError, match="weekly, but the run is daily"):
        read_series(weeks, like=daily.reading, frequency=daily.frequency)


def test_last_rows_with_only_a_date_stay_when_asked_for(save):
    path = save("date,y,promo\n2024-01-01,,\n2024-01-02,5,\n2024-01-03,6,1\n2024-01-04,,\n2024-01-05,,\n")
    assert stamps_of(read_series(path, ahead=True)).day.tolist() == [2, 3, 4, 5]


def next_stamps(series, steps):
    return series.frequency.ahead(series.positions[-1:] + 1, steps)[1]


@pytest.mark.parametrize(("weeks_before", "weeks_since"), [(3, 7), (100, 4), (100, 20)])
def test_days_that_have_ceased_are_not_forecast(weeks_before, weeks_since):
    days = pd.date_range(end="2024-03-08", periods=7 * (weeks_before + weeks_since))
    gone = (days.day_of_week >= 5) & (np.arange(len(days)) >= 7 * weeks_before)
    series = read_series(table(days[~gone]))
    assert next_stamps(series, 5).day.tolist() == [11, 12, 13, 14, 15]
    assert f"Left out {2 * weeks_before} rows" in series.findings[0]
    assert len(read_series(table(days[~gone]), ReadOptions(freq="D")).values) == len(days)


@pytest.mark.parametrize(("before", "now"), [(range(24), range(9, 17)), (range(9, 17), range(9, 21))])
def test_opening_hours_follow_the_recent_rows(before, now):
    hours = pd.date_range("2022-01-01", "2024-03-01", freq="h", inclusive="left")
    is_open = np.where(hours < "2024-02-14", hours.hour.isin(before), hours.hour.isin(now))
    assert next_stamps(read_series(table(hours[is_open])), len(now)).hour.tolist() == list(now)


@pytest.mark.parametrize("share", [0.5, 0.7, 0.9])
def test_rows_that_are_missing_at_random_close_no_day(share):
    days, random = pd.date_range("2023", periods=300), np.random.default_rng(0)
    assert not any(read_series(table(days[random.random(300) < share])).frequency.weekdays for _ in range(25))


def test_a_code_that_is_a_value_in_another_column_is_concluded_by_column(read):
    text = "date,level,balance\n" + "".join(
        f"2024-01-{day:02},{-999 if day == 5 else day},{-999 if day == 7 else (day - 14) * 100}\n"
        for day in range(1, 29)
    )
    series = read(text)
    assert (series.reading.missing, np.isnan(series.values).sum(axis=0).tolist()) == (("level=-999",), [1, 0])
    newer = read("date,level,balance\n2024-02-01,-999,-999\n2024-02-02,3,-1200\n", like=series)
    np.testing.assert_array_equal(newer.values, [[np.nan, -999], [3, -1200]])
    with pytest.raises(InputError, match="Did you mean 'level'"):
        read(text, missing="levl=-999")


def test_blank_future_rows_are_no_missing_values(save):
    text = "day,sales,promo\n2024-01-01,1,0\n2024-01-02,2,1\n2024-01-03,3,0\n2024-01-04,,1\n2024-01-05,,0\n"
    assert read_series(save(text), ahead=True).findings == []
    assert read_series(save(text.replace(",2,", ",,")), ahead=True).findings == [
        "1 missing value in 'sales'."
    ]


def test_a_frame_is_taken_as_it_is(read):
    frame = table(pd.date_range("2024", periods=41), [*np.linspace(100, 300, 40), 999])
    kept, mended = read_table(frame), read_table(frame[::-1], missing=999)
    assert kept.y.iloc[-1] == 999 and "999 is taken as a value" in kept.attrs["findings"][0]
    assert mended.y.isna().sum() == 1 and len(mended.attrs["findings"]) == 2
    run = read(frame.to_csv(index=False))  # a run that has met the code in a file still knows it
    assert np.nanmax(read_series(frame, like=run.reading, frequency=run.frequency).values) == 300
