"""What common programs and portals export, and the ways in which they spell a date."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

EXPORTS = yaml.safe_load(Path(__file__).with_name("exports.yaml").read_text("utf-8"))


@pytest.mark.parametrize("name", EXPORTS)
def test_export(read, name):
    export = EXPORTS[name]
    series, (frequency, start) = read(export["text"]), export["axis"]
    assert str(series.frequency) == frequency
    assert series.frequency.stamps(series.positions)[0] == (pd.Timestamp(start) if start else 0)
    assert series.columns[0] == export["column"]
    np.testing.assert_array_equal(series.values[:, 0], np.array(export["values"], float))


@pytest.mark.parametrize(
    ("first", "second", "start", "frequency"),
    [
        ("2024Q4", "2025Q1", "2024-10-01", "quarterly"),
        ("Q4 2024", "Q1 2025", "2024-10-01", "quarterly"),
        ("2024 Q4", "2025 Q1", "2024-10-01", "quarterly"),
        ("2024 M9", "2024 M10", "2024-09-01", "monthly"),
        ("2024 W52", "2025 W01", "2024-12-23", "weekly"),
        ("2024 Mai", "2024 Juni", "2024-05-01", "monthly"),
        ("12.2024", "01.2025", "2024-12-01", "monthly"),
        ("4Q24", "1Q25", "2024-10-01", "quarterly"),
        ("2024M12", "2025M01", "2024-12-01", "monthly"),
        ("12/2024", "1/2025", "2024-12-01", "monthly"),
        ("Dec-59", "Jan-60", "1959-12-01", "monthly"),
        ("2024年12月", "2025年1月", "2024-12-01", "monthly"),
        ("2024-H2", "2025-H1", "2024-07-01", "every 2 quarters"),
        ("2024-W52", "2025-W01", "2024-12-23", "weekly"),
        ("202451", "202452", "2024-12-16", "weekly"),
        ("2019/20", "2020/21", "2019-01-01", "yearly"),
        ("2019", "2020 (p)", "2019-01-01", "yearly"),
        ("20244", "20251", "2024-10-01", "quarterly"),
        ("240130", "240131", "2024-01-30", "daily"),
        ("-315619200", "-315532800", "1960-01-01", "daily"),
        ("FY2019", "FY2020", "2019-01-01", "yearly"),
        ("FY19", "FY20", "2019-01-01", "yearly"),
        ("2019A", "2020E", "2019-01-01", "yearly"),
        ("2024-045", "2024-046", "2024-02-14", "daily"),
        ("2024366", "2025001", "2024-12-31", "daily"),
        ("51.2024", "52.2024", "2024-12-16", "weekly"),
        ("2024-01-01/2024-01-07", "2024-01-08/2024-01-14", "2024-01-01", "weekly"),
        ("Monday, January 1st, 2024", "Tuesday, January 2nd, 2024", "2024-01-01", "daily"),
        ("31 de enero de 2024", "1 de febrero de 2024", "2024-01-31", "daily"),
        ("Mi, 31.01.2024", "Do, 01.02.2024", "2024-01-31", "daily"),
        ("31012024", "01022024", "2024-01-31", "daily"),
        ("1990/1/1 0:00", "1990/1/2 0:00", "1990-01-01", "daily"),
        ("2024-01-01", "2024-01-01 01:00", "2024-01-01", "hourly"),
        ("2024-01-01T13", "2024-01-01T14", "2024-01-01 13:00", "hourly"),
        ("20240101T1300", "20240101T1400", "2024-01-01 13:00", "hourly"),
        ("20240101:0010", "20240101:0110", "2024-01-01 00:10", "hourly"),
        ("01JAN2024:13:00:00", "01JAN2024:14:00:00", "2024-01-01 13:00", "hourly"),
        ("Jan 1, 2024 at 11 AM", "Jan 1, 2024 at 12 PM", "2024-01-01 11:00", "hourly"),
        ("31/01/2024 11:00 a. m.", "31/01/2024 12:00 p. m.", "2024-01-31 11:00", "hourly"),
        ("2024-01-01 13:00:00 UTC", "2024-01-01 14:00:00 UTC", "2024-01-01 13:00Z", "hourly"),
        ("2024-11-03 01:00 EDT", "2024-11-03 01:00 EST", "2024-11-03 05:00Z", "hourly"),
        ("2024-01-01T13:00:00.000+0530", "2024-01-01T14:00:00.000+0530", "2024-01-01 07:30Z", "hourly"),
        ("Mon Jan 01 13:00:00 +0100 2024", "Mon Jan 01 14:00:00 +0100 2024", "2024-01-01 12:00Z", "hourly"),
        (
            "Mon Jan 01 2024 13:00:00 GMT+0100 (CET)",
            "Mon Jan 01 2024 14:00:00 GMT+0100 (CET)",
            "2024-01-01 12:00Z",
            "hourly",
        ),
        (
            "2024-01-01 00:00:00,250",
            "2024-01-01 00:00:00,500",
            "2024-01-01 00:00:00.25",
            "every 250 milliseconds",
        ),
        ("2024-11-03 01:00:00-04:00", "2024-11-03 01:00:00-05:00", "2024-11-03 05:00Z", "hourly"),
        ("2024-03-31T00:00:00Z", "2024-03-31T02:00:00+01:00", "2024-03-31 00:00Z", "hourly"),
        ("1704067200", "1704067260", "2024-01-01", "every minute"),
        ("1704067200000000000", "1704067201000000000", "2024-01-01", "every second"),
    ],
)
def test_spelling_of_dates(read, first, second, start, frequency):
    series = read(f'date,v\n"{first}",1\n"{second}",2\n')
    assert series.frequency.stamps(series.positions)[0] == pd.Timestamp(start)
    assert (str(series.frequency), series.values.tolist()) == (frequency, [[1], [2]])


@pytest.mark.parametrize("unit", ["m3", "kWh", "units"])
def test_amounts_as_large_as_a_year_are_no_periods(read, unit):
    series = read(f"date,v\n2024-01-01,2020 {unit}\n2024-01-02,2021 {unit}\n")
    assert (series.values[:, 0].tolist(), series.units) == ([2020, 2021], {"v": unit})


def test_quarters_with_a_space_across_the_top(read):
    series = read("region,2020 Q1,2020 Q2,2020 Q3\nNorth,1,2,3\nSouth,4,5,6\n")
    assert (str(series.frequency), series.values[:, 0].tolist()) == ("quarterly", [1, 2, 3, 4, 5, 6])


def test_a_rate_is_no_month_and_a_lone_month_no_rate(read):
    rates = read("date,v\n2024-01-01,1.2015\n2024-01-02,1.1999\n")
    assert rates.values[:, 0].tolist() == [1.2015, 1.1999]
    later = read("Monat;v\n10.2024;3\n", like=read("Monat;v\n08.2024;1\n09.2024;2\n"))
    assert later.frequency.stamps(later.positions).tolist() == [pd.Timestamp("2024-10-01")]


@pytest.mark.parametrize("time", [None, ["second", "minute", "hour", "date"]])
def test_a_date_with_hours_minutes_and_seconds_above_a_total(read, time):
    stamps = pd.date_range("2024-01-31 23:58", periods=12, freq="30s")
    rows = "".join(f"{stamp:%Y-%m-%d,%H,%M,%S},1\n" for stamp in stamps)
    series = read(f"date,hour,minute,second,v\n{rows}Total,92,246,180,12\n", time=time)
    assert series.frequency.stamps(series.positions).tolist() == stamps.tolist()


def test_one_column_of_decimal_commas_below_a_title(read):
    assert read("My report\n\nWert\n1,5\n2,25\n3\n").values[:, 0].tolist() == [1.5, 2.25, 3]


def test_step_numbers_in_every_other_row(read):
    series = read("step,v\r\r\n" + "".join(f"{step},{step % 7}\r\r\n" for step in range(5, 45)))
    assert (series.columns, series.positions.tolist()) == (["v"], list(range(5, 45)))
