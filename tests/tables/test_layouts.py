"""One table in the layouts of pivot tables, reports and database clients; and what only looks like them."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from ssmcast.data_provider.tables import read_table
from ssmcast.errors import InputError

MONTHS = pd.date_range("2021", periods=36, freq="MS", unit="us")
HOURS = pd.date_range("2024-01-01 01:00", periods=96, freq="h", unit="us")
SHOPS = ["NA", "Total Wine", "West"]
PANEL = pd.DataFrame(product(SHOPS, MONTHS), columns=["shop", "date"]).assign(
    sold=np.random.default_rng(0).integers(100, 999, 108),
    year=lambda table: table.date.dt.year,
    month=lambda table: table.date.dt.month,
    name=lambda table: table.date.dt.strftime("%b"),
    quarter=lambda table: "Qtr" + table.date.dt.quarter.astype(str),
)
SINGLE = PANEL[PANEL.shop == "West"]


def assert_reads(series, table):
    assert series.frequency.stamps(series.positions).tolist() == table.date.tolist()
    assert series.values.T.tolist() == [table.sold.tolist()]
    assert series.ids == (SHOPS if table is PANEL else None)


def compact(table, levels, totals_below=False):
    """The rows of a pivot table that has all its levels in one column."""
    for name, rows in table.groupby(levels[0], sort=False):
        yield f"{name},{'' if totals_below and levels[1:] else rows.sold.sum()}\n"
        yield from compact(rows, levels[1:], totals_below) if levels[1:] else ()
        yield from [f"{name} Total,{rows.sold.sum()}\n"] * bool(totals_below and levels[1:])


@pytest.mark.parametrize("totals_below", [False, True])
@pytest.mark.parametrize(
    "levels", ["shop date", "date shop", "year name", "year quarter name", "shop year name"]
)
def test_headings_above_their_rows(read, levels, totals_below):
    table = PANEL if "shop" in levels else SINGLE
    rows = "".join(compact(table, levels.split(), totals_below))
    series = read(f"Row Labels,Sum of sold\n{rows}Grand Total,{table.sold.sum()}\n")
    assert_reads(series, table)
    assert series.findings[0].startswith("Split 'Row Labels' into")


def test_headings_that_divide_one_series_make_no_panel(read):
    rows = "".join(compact(SINGLE.assign(year="Year " + SINGLE.name.str[0] + "x"), ["year", "date"], True))
    assert_reads(read(f"date,sold\n{rows}"), SINGLE)


def test_names_of_several_kinds_are_no_headings(read):
    table = PANEL.assign(shop=PANEL.shop.map(dict(zip(SHOPS, ["2001", "MAR", "West"], strict=True))))
    text = table.sort_values(["date", "shop"])[["shop", "date", "sold"]].to_csv(index=False)
    assert (read(text).ids, len(read(text).values)) == (["2001", "MAR", "West"], 108)


@pytest.mark.parametrize(
    "index", ["date shop", "shop date", "shop year month", "year quarter name shop", "year month shop"]
)
def test_merged_cells(tmp_path, read, index):
    table = PANEL.sort_values("date", kind="stable") if index.endswith("shop") else PANEL
    table.set_index(index.split())[["sold"]].to_excel(path := tmp_path / "book.xlsx")
    assert_reads(read(path.read_bytes()), PANEL)


def test_a_name_beside_its_subtotal_and_above_its_rows(read):
    groups = (
        f"{shop},,{rows.sold.sum()}\n" + rows.assign(shop="").iloc[:, :3].to_csv(index=False, header=False)
        for shop, rows in PANEL.groupby("shop")
    )
    assert_reads(read("shop,date,sold\n" + "".join(groups)), PANEL)


def test_dates_are_filled_down_past_units_and_spaces(read):
    table = PANEL.sort_values(["date", "shop"])[["date", "shop", "sold"]]
    rows = table.assign(date=table.date.mask(table.date.duplicated())).to_csv(index=False).splitlines()
    assert_reads(read("\n".join([rows[0], ",,kg", rows[1], "  ", *rows[2:]])), PANEL)


def test_a_subtotal_below_its_rows_gets_no_date(read):
    groups = (
        shop + rows.assign(shop="").iloc[:, :3].to_csv(index=False, header=False) + f"{shop} Total,,9999\n"
        for shop, rows in PANEL.groupby("shop")
    )
    assert_reads(read("shop,date,sold\n" + "".join(groups)), PANEL)


@pytest.mark.parametrize(
    "names",
    ["order_year,order_month", "SalesYear,SalesMonth", "Year,Period", "GJAHR,MONAT", "Rok,Miesiąc", "年,月"],
)
def test_a_year_and_a_month_under_any_name(read, names):
    def saved(table):
        return f"shop,{names},sold\n" + table[["shop", "year", "month", "sold"]].to_csv(
            index=False, header=False
        )

    assert_reads(series := read(saved(PANEL)), PANEL)
    newer = read(saved(PANEL[PANEL.month <= 4]), like=series)  # which could be quarters
    assert newer.positions[:4].tolist() == series.positions[:4].tolist()


@pytest.mark.parametrize("name", ["store", "grade", "firm"])
def test_twelve_series_beside_a_year_are_no_months(read, name):
    assert len(read(SINGLE[["year", "month", "sold"]].to_csv(index=False).replace("month", name)).ids) == 12


def test_years_with_their_subtotals(read):
    groups = (
        str(year) + "".join(f",{row.name},{row.sold}\n" for row in rows.itertuples()) + f"{year} Total,,9\n"
        for year, rows in SINGLE.groupby("year")
    )
    assert_reads(read("Years,Date,sold\n" + "".join(groups)), SINGLE)


def test_a_key_that_could_be_the_month_is_reported(read):
    text = SINGLE[["year", "month", "sold"]].to_csv(index=False).replace("month", "kk")
    assert read(text).findings == ["'kk' tells series apart. If it is part of the time, pass --time."]
    assert_reads(read(text, time=["year", "kk"]), SINGLE)


def test_days_below_their_months_and_year(read):
    days = pd.date_range("2023", periods=70)
    table = pd.DataFrame({"date": days, "sold": range(70), "year": 2023, "month": days.strftime("%b")})
    rows = compact(table.assign(day=days.strftime("%d-%b")), ["year", "month", "day"])
    assert_reads(read("Row Labels,sold\n" + "".join(rows)), table)


def test_a_part_of_the_time_can_be_the_key(read):
    assert len(read(SINGLE[["year", "month", "sold"]].to_csv(index=False), id="month").ids) == 12


@pytest.mark.parametrize("year", ["{}", "FY{}"])
@pytest.mark.parametrize("across", [False, True])
def test_fiscal_years_are_not_scrambled(read, year, across):
    table = SINGLE[3:27].assign(year=lambda rows: (rows.year + (rows.month > 3)).map(year.format))
    wide = table.pivot_table("sold", "name", "year", sort=False)
    with pytest.raises(InputError, match=r"from April to March.*calendar year"):
        read(wide.to_csv() if across else table[["year", "name", "sold"]].to_csv(index=False))


@pytest.mark.parametrize(
    ("index", "columns"),
    [
        ("shop year", "month"),
        ("year shop", "month"),
        ("shop", "year month"),
        ("shop name", "year"),
        ("shop month", "year"),
    ],
)
def test_pivoted_by_pandas(read, index, columns):
    wide = PANEL.rename(columns={"name": "Labels"}).pivot_table(
        "sold", index.replace("name", "Labels").split(), columns.split(), "sum", sort=False
    )
    assert_reads(read(wide.to_csv()), PANEL)


def test_two_years_side_by_side(read):
    wide = SINGLE[:24].pivot_table("sold", "name", "year", "sum", sort=False)
    assert_reads(read(wide.to_csv(index_label="Row Labels")), SINGLE[:24])


@pytest.mark.parametrize(
    ("names", "frequency"),
    [
        ([f"X{year}" for year in range(2001, 2013)], "yearly"),
        ([f"Sales {year}" for year in range(2001, 2013)], "yearly"),
        ([f"{year} Sales" for year in range(2001, 2013)], "yearly"),
        ([*range(2001, 2011), "2011A", "2012E"], "yearly"),
        (range(1960, 2020, 5), "every 5 years"),
        (MONTHS[:12].strftime("X%Y.%m.%d"), "monthly"),
        ((MONTHS[:12] - pd.Timestamp("1899-12-30")).days, "monthly"),
        ([f"d_{step}" for step in range(1, 13)], "row numbers"),
    ],
)
def test_times_across_as_programs_name_them(read, names, frequency):
    values = PANEL.sold.to_numpy()[:36]
    series = read(pd.DataFrame(values.reshape(3, 12), SHOPS, names).to_csv(index_label="shop"))
    assert (series.ids, str(series.frequency)) == (SHOPS, frequency)
    assert series.values[:, 0].tolist() == values.tolist()


def test_other_numbered_columns_run_across_only_when_asked(read):
    text = "V1,V2,V3,V4\nH1,3,1,4\nH2,1,5,9\n"
    assert read(text).columns == ["V2", "V3", "V4"]
    assert read(text, layout="across").values[:, 0].tolist() == [3, 1, 4, 1, 5, 9]


def test_quarters_run_across_only_beside_years(read):
    rows = "".join(f"{year},3,1,4,{year % 7}\n" for year in range(2015, 2024))
    assert str(read(f"year,Q1,Q2,Q3,Q4\n{rows}").frequency) == "quarterly"
    assert len(read(f"day,Q1,Q2,Q3,Q4\n{rows.replace(',3,', '-03-15,3,')}").columns) == 4
    run = read(f"year,Q1,Q2,Q3,Q4\n{rows}", layout="down")
    assert read(f"year,Q1,Q2,Q3,Q4\n{rows}", like=run).columns == run.columns


def test_numbered_columns_beside_days_are_hours_only_when_asked(read):
    text = pd.DataFrame(np.ones((30, 24)), pd.date_range("2024", periods=30)).to_csv()
    assert (read(text).values.shape, read(text, layout="across").values.shape) == ((30, 24), (720, 1))


HOURLY = pd.DataFrame({"date": HOURS, "sold": PANEL.sold[:96]})
DAYS = (HOURS - pd.Timedelta("1h")).strftime("%Y-%m-%d")
ENDING = (HOURS.hour - 1) % 24 + 1


@pytest.mark.parametrize(
    "time",
    [
        {"day": DAYS, "OPR_HR": ENDING},
        {"day": DAYS, "Hour (PST)": [f"{hour:02}00" for hour in ENDING]},
        {"day": DAYS, "time": HOURS.strftime("%H:%M")},
        {"day": DAYS + HOURS.strftime(" %H:%M")},
        {"day": HOURS.date, "Hours": [f"{hour:02} - {(hour + 1) % 24:02}" for hour in HOURS.hour]},
        {"day": HOURS.date, "time": HOURS.strftime("%I:%M"), "half": HOURS.strftime("%p")},
        {"Data": DAYS, "Godzina": ENDING},
        {"day": HOURS.date, "time": HOURS.strftime("1899-12-31 %H:%M:%S")},
        {"day": DAYS.where(ENDING == 1), "hour": ENDING},
    ],
)
def test_hours_beside_their_day(read, time):
    assert_reads(read(pd.DataFrame(time | {"sold": HOURLY.sold}).to_csv(index=False)), HOURLY)


@pytest.mark.parametrize("name", ["H{}", "HE{:02}", "Hour {}"])
def test_numbered_hours_across(read, name):
    wide = pd.DataFrame(HOURLY.sold.to_numpy().reshape(4, 24), DAYS[::24], map(name.format, range(1, 25)))
    assert_reads(read(wide.to_csv(index_label="date")), HOURLY)


@pytest.mark.parametrize("first", [True, False])
def test_a_total_that_has_a_date(read, first):
    rows, total = PANEL.iloc[:, :3].to_csv(index=False, header=False), f",2021-01-01,{PANEL.sold.sum()}\n"
    series = read("shop,date,sold\n" + (total + rows if first else rows + total))
    assert_reads(series, PANEL)
    assert series.findings == [
        f"Left out 1 row with the total of the others, from row {2 if first else 110}."
    ]


def test_a_day_and_its_total_are_summed_once(read):
    totals = PANEL.groupby("date", as_index=False).sold.sum()
    both = pd.concat([PANEL.iloc[:, :3], totals.assign(shop="Total")]).replace("Total Wine", "East")
    assert_reads(read(both.to_csv(index=False), id="none", duplicates="sum"), totals)
    assert "Total" in read(both.to_csv(index=False)).ids


def test_a_series_that_sums_the_others_stays_in_a_newer_file(read):
    def saved(months):
        rows = (f"{month},shop {n},{100 * n}\n" for month in months for n in (1, 2, 3, 4, 5, 6, 7, 28))
        return "date,shop,sold\n" + "".join(rows)

    assert len(read(saved(MONTHS[-1:]), like=read(saved(MONTHS[:-1]))).ids) == 8


def test_hours_worked_are_no_time_of_day(read):
    series = read(PANEL[["date", "shop", "sold"]].assign(Hours=8).to_csv(index=False))
    assert (series.columns, str(series.frequency)) == (["sold", "Hours"], "monthly")


@pytest.mark.parametrize(
    "names", ["Year,Month,DayofMonth", "year,month,date_of_month", "Rok,Miesiąc,Dzień", "年,月,日"]
)
def test_a_day_beside_its_month(read, names):
    table = pd.DataFrame({"date": pd.date_range("2023", periods=400), "sold": range(400)})
    rows = "".join(f"{day:%Y,%m,%d},{sold}\n" for day, sold in table.itertuples(index=False))
    assert_reads(read(f"{names},sold\n{rows}"), table)


@pytest.mark.parametrize("order", ["sorted", "joined"])
def test_the_index_of_a_rearranged_frame_is_no_column(read, order):
    table = PANEL.iloc[:, :3]
    moved = table.sort_values("date") if order == "sorted" else table.set_axis(table.index % 36)
    assert_reads(read(moved.to_csv()), PANEL)


def test_a_blank_among_columns_in_line(read):
    rows = (f"{day:%Y-%m-%d} {'' if day.month == 2 else 100:>6} {7:>6}\n" for day in MONTHS)
    series = read("date        north  south\n" + "".join(rows))
    assert (np.isnan(series.values).sum(axis=0).tolist(), np.nanmin(series.values[:, 0])) == ([3, 0], 100)


def test_an_underlined_title_is_no_ruler(read):
    assert_reads(read("Our sales\n--- -----\n" + SINGLE.iloc[:, 1:3].to_csv(index=False)), SINGLE)


def test_newer_rows_follow_the_layout_of_the_run(read):
    run = read("Row Labels,sold\n" + "".join(compact(PANEL, ["shop", "date"])))
    assert read("Row Labels,sold\nWest,5\n2024-01-01,5\n", like=run).ids == ["West"]
    rows = [f"{day},{hour:%H:%M},1\n" for day, hour in zip(DAYS, HOURS, strict=True)]
    run, newer = (f"day,time,kW\n{''.join(part)}" for part in (rows[:-3], rows[-3:]))
    assert (read(newer, like=read(run)).positions - read(run).positions[-1]).tolist() == [1, 2, 3]


def test_names_above_the_names_of_the_index(read):
    series = read(PANEL.groupby(["shop", "date"]).agg({"sold": ["sum", "max"]}).to_csv())
    assert (series.ids, series.columns) == (SHOPS, ["sold sum", "sold max"])


@pytest.mark.parametrize(
    "heading", ["shop       date                sold", "shop       date                   n"]
)
def test_columns_in_line_below_a_ruler(read, heading):
    ruler = "".join(" " if letter == " " else "-" for letter in heading)
    rows = (f"{row.shop:10} {row.date} {row.sold:4}\n" for row in PANEL.itertuples())
    assert_reads(read(f"{heading}\n{ruler}\n{''.join(rows)}\n(108 rows affected)\n"), PANEL)


def test_dates_that_a_spreadsheet_has_half_converted(read):
    table = pd.DataFrame({"date": pd.date_range("2023", periods=365), "sold": range(365)})
    dates = [f"{day:%Y-%d-%m}" if day.day <= 12 else f"{day:%d/%m/%Y}" for day in table.date]
    assert_reads(read(table.assign(date=dates).to_csv(index=False)), table)
    honest = [f"{day:%Y-%m-%d}" if day.day <= 12 else f"{day:%d/%m/%Y}" for day in table.date]
    assert_reads(read(table.assign(date=honest).to_csv(index=False)), table)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$2.020", "$411", "$1.028", "$950"], [2020, 411, 1028, 950]),
        (["12.50 CR", "760.69 CR", "0.00", "4.25CR"], [12.5, 760.69, 0, 4.25]),
        (["290 K", "291 K", "289 K", "288 K"], [290, 291, 289, 288]),
        (["£2.02m", "£1.5m", "£950k", "£3m"], [2_020_000, 1_500_000, 950_000, 3_000_000]),
        (["20,-", "19,90", "5,-", "7,50"], [20, 19.9, 5, 7.5]),
        (["'-7.5", "3", "Rs. -2", "1"], [-7.5, 3, -2, 1]),
    ],
)
def test_marks_on_some_numbers(read, cells, values):
    assert read(pd.DataFrame({"date": MONTHS[:4], "v": cells}).to_csv(index=False)).values.T.tolist() == [
        values
    ]


def test_a_hidden_sheet_is_not_the_default(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        PANEL.iloc[:, :3].to_excel(book, sheet_name="Old", index=False)
        SINGLE.iloc[:, 1:3].to_excel(book, sheet_name="Now", index=False)
        book.sheets["Old"].sheet_state = "hidden"
    assert (len(read_table(path)), len(read_table(path, sheet="Old"))) == (36, 108)
