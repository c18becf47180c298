"""Tables whose time runs across the columns, as people keep them in spreadsheets."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from ssmcast.errors import InputError

KEYS = ["date", "region", "shop"]
DAYS = "2024-01-05,2024-01-06,2024-01-07,2024-01-08"
YEARS = "2020,2021,2022,2023"
ROWS = "a,1,2,3,4\nb,5,6,7,8\n"


def test_dates_across_read_as_the_long_table_does(read):
    long = pd.DataFrame(product(pd.date_range("2024", periods=30), "ns", ["H10", "H2"]), columns=KEYS)
    long = long.assign(sold=np.random.default_rng(0).poisson(2, 120)).drop(index=[0, 5, 6, 119])
    long = long.assign(date=long.date.dt.strftime("%d.%m.%Y"), kind=long.shop.str.lower())
    wide = long.pivot(index=["region", "shop", "kind"], columns="date", values="sold").iloc[:, ::-1]
    across, down = read(wide.to_csv() + "Source: our tills\n"), read(long.to_csv(index=False))
    assert (across.ids, across.bounds.tolist()) == (down.ids, down.bounds.tolist())
    assert across.labels["kind"].tolist() == down.labels["kind"].tolist()
    np.testing.assert_array_equal(across.values, down.values)
    np.testing.assert_array_equal(across.positions, down.positions)


@pytest.mark.parametrize("name", ["store_id", "kiosk", ""])
def test_whole_numbers_name_the_rows_of_dates_across(read, name):
    series = read(f"{name},2024-01-01,2024-01-02,2024-01-03\n1001,1,2,3\n007,4,5,6\n")
    assert (series.ids, series.values[:, 0].tolist()) == (["007", "1001"], [4, 5, 6, 1, 2, 3])


def test_an_index_beside_the_names_of_such_rows_is_left_out(read):
    series = read(",shop,2024-01-01,2024-01-02,2024-01-03\n0,a,1,2,3\n1,b,4,5,6\n")
    assert (series.ids, series.columns) == (["a", "b"], ["value"])


@pytest.mark.parametrize(
    "text",
    [
        f",Actual,Actual,Actual,Forecast\nshop,{DAYS}\n{ROWS}",
        f",Actual,Actual,Actual,Forecast\nshop,{YEARS}\n{ROWS}",
        f",{DAYS}\nshop,Actual,Actual,Actual,Forecast\n{ROWS}",
        f",Fri,Sat,Sun,Mon\nshop,{DAYS}\n{ROWS}",
        f",{DAYS}\nshop,Fri,Sat,Sun,Mon\n{ROWS}",
        f",{YEARS}\n,$m,$m,$m,$m\n{ROWS}",
        f"Week,1,1,1,2\nshop,{DAYS}\n{ROWS}",
        f"Time Period,{YEARS}\n{ROWS}",
        f"Income,{YEARS}\na,1,2,3,4\n\nBalance,{YEARS}\nb,5,6,7,8\n",
    ],
)
def test_what_stands_beside_the_dates_is_neither_a_name_nor_a_series(read, text):
    series = read(text)
    assert (series.ids, series.values[:, 0].tolist()) == (["a", "b"], list(range(1, 9)))
    assert str(series.frequency) == ("daily" if DAYS in text else "yearly")


def test_a_row_with_words_at_both_ends_is_a_series(read):
    series = read(f"shop,{DAYS}\n{ROWS}c,closed,9,9,closed\n")
    assert (series.ids, series.values[-2:, 0].tolist()) == (["a", "b", "c"], [9, 9])


def test_other_years_further_down_are_another_table(read):
    text = f"shop,{YEARS}\n{ROWS}\nshop,2010,2011,2012,2013\nc,1,1,1,1\nd,1,1,1,1\n"
    assert (read(text).ids, read(text, sheet="2").ids) == (["a", "b"], ["c", "d"])


@pytest.mark.parametrize("corner", ["Month", "", "Row Labels"])
def test_months_down_and_years_across(read, corner):
    months = pd.date_range("2020", periods=48, freq="MS")
    table = pd.DataFrame(np.arange(48).reshape(4, 12).T, months[:12].strftime("%b"), range(2020, 2024))
    series = read(table.to_csv(index_label=corner))
    assert series.frequency.stamps(series.positions).tolist() == months.tolist()
    assert series.values[:, 0].tolist() == list(range(48))


def test_a_group_is_named_once_unless_its_blanks_tell_rows_apart(read):
    pivot = read(f"region,shop,{YEARS}\nEast,a,1,1,1,1\n,b,1,1,1,1\nWest,a,1,1,1,1\n,b,1,1,1,1\n")
    assert pivot.ids == ["East/a", "East/b", "West/a", "West/b"]
    rows = "Ontario,Canada,1,1,1,1\n,Chad,1,1,1,1\nQuebec,Canada,1,1,1,1\n,Peru,1,1,1,1\n"
    assert "(blank)/Chad" in read(f"province,country,{YEARS}\n{rows}").ids


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("year,Oct,Nov,Dec,Jan,Feb,Mar", "from October to March, so each 'year' holds parts of two years"),
        ("shop,Jan,Feb,Mar,Apr,May,Jun", "names like 'Jan' are no known form of date"),
        (
            "shop," + ",".join(f"Jan {day}-{day + 3} 2024" for day in range(1, 24, 4)),
            "like 'Jan 1-4",
        ),
    ],
)
def test_headings_that_leave_the_year_open_are_refused(read, header, message):
    rows = (f"{n if 'year' in header else f'shop {n}'},3,1,4,1,5,9\n" for n in (2021, 2022, 2023))
    with pytest.raises(InputError, match=message):
        read(header + "\n" + "".join(rows))


def test_series_that_begin_late_start_no_table(read):
    days = pd.date_range("2024", periods=100).strftime("%Y-%m-%d")
    names = pd.MultiIndex.from_product([["Bags", "Day creams", "Soap"], list("abc")], names=["kind", "shop"])
    table = pd.DataFrame(1.0, names, days)
    table.iloc[3:5, :60] = np.nan
    assert np.diff(read(table.to_csv()).bounds).tolist() == [100] * 3 + [40, 40] + [100] * 4


@pytest.mark.parametrize("since", [1960, 2005])
def test_an_indicator_that_few_countries_and_years_have(read, since):
    years, known = range(1960, 2024), [20, 21, 30]
    header = ["Country Name", "Indicator Name", *map(str, years)]
    rows = [
        [
            f"Land {chr(256 + n)}",
            "Income per day",
            *("1.5" * (n in known and y >= since) for y in years),
        ]
        for n in range(40)
    ]
    series = read("Last Updated Date,2024-06-28\n\n" + "\n".join(map(",".join, [header, *rows])))
    assert np.diff(series.bounds).tolist() == [2024 - since] * 3


def test_merged_years_above_their_quarters(read):
    heading = ",2021,,,,2022,,,,2023,,,\nshop" + ",Q1,Q2,Q3,Q4" * 3
    series = read(heading + "".join(f"\n{shop}" + ",3,1,4,1" * 3 for shop in "ab"))
    assert (str(series.frequency), series.bounds.tolist()) == ("quarterly", [0, 12, 24])


@pytest.mark.parametrize("above", ["", "Station,Kiel\nHeight,27\n", "Exported,2024-05-01\nSource,ERP\n\n"])
def test_one_series_among_rows_with_only_a_comment(read, above):
    rows = "a,,,,,\nb,,,,,closed\nc,1,2,3,4,\nd,NaN,NaN,NaN,NaN,\ne,NaN,NaN,NaN,NaN,closed\n"
    assert read(f"{above}shop,{YEARS},comment\n{rows}").values[:, -1].tolist() == [1, 2, 3, 4]
    assert read(f"{above}shop,{YEARS},comment\n{rows}f,5,6,7,8,\n").ids == ["c", "f"]


def test_a_small_table_below_adds_no_series(read):
    assert read(f"shop,{YEARS}\n{ROWS},,,,\nStatistic,Value,,,\nMean,4,,,\nLeast,1,,,\n").ids == ["a", "b"]


def test_names_that_only_begin_like_months(read):
    assert len(read("SEP1,SEP2,SEP3,SEP4\n5,1,4,1\n2,7,1,8\n9,2,6,5\n").columns) == 4
