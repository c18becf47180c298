"""Files with several tables, and headings that are long or far down."""

import io
import zipfile

import pandas as pd
import pytest

from ssmcast.errors import InputError

MONTHS = "Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec\n"


def report(heading, first, days=14, width=1):
    rows = "".join(f"{day:04}" + f",{first + day}" * width + "\n" for day in range(days))
    return f"# Start date: 20240101\n# End date: 20240114\n{heading}\n{rows}\n"


def anomalies(title, value):
    return f"{title}\n{MONTHS}" + "".join(f"{year}" + f",{value}" * 12 + "\n" for year in range(2020, 2024))


def days(first, last, before="", after=""):
    return "".join(f"{before}2024-01-{day:02},{after}{day}\n" for day in range(first, last + 1))


@pytest.mark.parametrize(
    ("second", "width"), [("Nth day,New users", 1), ("Nth day,30 days,7 days,1 day", 3), ("Nth day,Users", 1)]
)
@pytest.mark.parametrize("length", [14, 3000])
def test_the_first_table_is_read_and_the_others_are_named(read, second, width, length):
    text = "# ----\n# Report\n" + report("Nth day,Users", 100, length) + report(second, 900, length, width)
    text += "Country,Users\nChad,5\nPeru,7\n"
    series = read(text)
    assert (series.columns, series.values[:, 0].tolist()) == (["Users"], list(range(100, 100 + length)))
    assert second.replace(",", ", ") in series.findings[0] and "'3' (Country" in series.findings[0]

    chosen = read(text, sheet="2")
    assert (chosen.columns, chosen.values[-1, 0]) == (second.split(",")[1:], 899 + length)
    assert read(text, header=chosen.reading.header).values[-1, 0] == 899 + length
    assert read(text.replace("# Report\n", ""), like=chosen).values[-1, 0] == 899 + length


def test_tables_with_one_heading_are_told_apart_by_their_titles(read):
    text = anomalies("Source A", 1) + anomalies("Source B", 2)
    assert read(text).values[:, 0].tolist() == [1] * 48
    assert "Source B" in read(text).findings[0]
    assert read(text, sheet="Source B").values[:, 0].tolist() == [2] * 48
    for content in (text, anomalies("Source A", 1)):
        with pytest.raises(InputError, match="Unknown table '7'"):
            read(content, sheet="7")


def test_stacked_tables_with_years_across(read):
    text = "".join(
        f"{title}\nCountry,2001,2002,2003\nChad,{n},{n},{n}\nPeru,{n},{n},{n}\n\n"
        for n, title in ((5, "Births"), (7, "Deaths"))
    )
    assert (read(text).values.sum(), read(text, sheet="Deaths").values.sum()) == (30, 42)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("date,v\n" + days(1, 9) + "\nPage 2\ndate,v\n" + days(10, 20), 20),
        ("date,v\n" + days(1, 9) + "Note:,meter replaced\n" + days(10, 20), 20),
        ("".join("date,store,v\n" + days(1, 9, after=f"{n},") for n in (1, 2)), 18),
        ("".join("\ndate,store,v\n" + days(1, 9, after=f"{n},") for n in (1, 2)), 18),
        ("".join(f"Shop {n}\ntown,date,v\n" + days(1, 9, before=f"{n},") for n in ("Ulm", "Kiel")), 18),
    ],
)
def test_a_table_that_goes_on_is_read_whole(read, text, rows):
    assert len(read(text).values) == rows


def test_a_table_in_a_sheet_of_a_workbook_in_an_archive(read):
    workbook, archive = io.BytesIO(), io.BytesIO()
    table = pd.DataFrame({"date": pd.date_range("2024", periods=5)})
    with pd.ExcelWriter(workbook) as book:
        for value, (sheet, row) in enumerate([("Sales", 0), ("Plan", 0), ("Plan", 8)]):
            table.assign(v=value).to_excel(book, sheet_name=sheet, startrow=row, index=False)
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("about.txt", "notes")
        files.writestr("in/book.xlsx", workbook.getvalue())
    assert read(workbook.getvalue(), sheet="Sales").values.max() == 0
    assert "'Plan/2'" in read(workbook.getvalue(), sheet="Plan").findings[0]
    assert read(workbook.getvalue(), sheet="Plan/2").values.max() == 2
    assert read(archive.getvalue(), sheet="in/book.xlsx/Plan/2").values.max() == 2


def test_names_above_a_blank_row_and_a_row_of_flags(read):
    heading = (
        "Downloaded:2024/02/01\n\n,大阪,大阪,大阪\n年月日,気温(℃),気温(℃),気温(℃)\n,,,\n,,品質情報,均質番号\n"
    )
    series = read(heading + days(1, 9).replace("\n", ",8,1\n"))
    assert (series.reading.header, series.columns) == (4, ["気温(℃)", "気温(℃) 品質情報", "気温(℃) 均質番号"])


@pytest.mark.parametrize(
    "line", ["# a comment, with a comma", "note number {}", "key {},some value", "{},,,"]
)
def test_a_header_far_down(read, line):
    series = read("".join(line.format(f"n{n}") + "\n" for n in range(600)) + "date,v\n" + days(1, 28))
    assert (series.reading.header, series.columns, len(series.values)) == (601, ["v"], 28)


def test_blank_values_at_the_top_are_no_heading(read):
    series = read(
        "shop,date,v\n" + "".join(f"a,2024-01-{d:02},{d if d > 15 else ''}\n" for d in range(1, 29))
    )
    assert (series.reading.header, series.columns) == (1, ["v"])


@pytest.mark.parametrize("sep", [" ", "   ", ", "])
def test_padding_goes_and_quoted_cells_stay(read, sep):
    rows = [
        ("date", '"a  name"', '"note"'),
        *((f"2024-01-0{d}", str(d), '"x,  ""y"", ""z"""') for d in (1, 2, 3)),
    ]
    series = read("".join(sep.join(row) + "\n" for row in rows))
    assert (series.columns, series.labels["note"][0]) == (["a  name"], 'x,  "y", "z"')


def test_a_cell_of_200_kilobytes(read):
    series = read(f'date,note,v\n2024-01-01,"{"x" * 200_000}",1\n2024-01-02,,2\n2024-01-03,{"y" * 200_000}\n')
    assert (series.values[:2, 0].tolist(), len(series.labels["note"][0])) == ([1, 2], 200_000)


def test_summaries_among_months_are_named(read):
    series = read(
        '"Title","X"\n"2023",9\n"2023 Q1",8\n"2023 Q2",8\n'
        + "".join(f'"2023 {m}",1\n' for m in ("JAN", "FEB", "MAR", "APR"))
    )
    assert series.findings == [
        "Left out 1 yearly row and 2 quarterly rows, as the other rows have shorter steps."
    ]


def test_tables_without_times(read):
    series = read("a,b\n1,5\n3,2\n8,1\n\nc,d\n10,50\n30,20\n80,10\n")
    assert series.values[:, 0].tolist() == [1, 3, 8] and "(c, d)" in series.findings[0]


def test_stars_for_the_months_to_come(read):
    series = read(anomalies("Source A", 1) + "2024,1,1" + ",*******" * 10 + "\n" + anomalies("Source B", 2))
    assert series.values[:, 0].tolist() == [1] * 50


def test_a_first_column_of_words_and_then_numbers_hides_no_header(read):
    rows = [f"{store},{45292 + day},{day * day}\n" for store in ("North", "007", "008") for day in range(9)]
    series = read("store,date,units\n" + "".join(rows))
    assert (series.columns, len(series.values)) == (["units"], 27)


@pytest.mark.parametrize("odd", ["North,NA", "North,closed", "\nNorth,NA"])
def test_a_row_without_a_number_starts_no_table(read, odd):
    rows = [f"North,{n * n}" for n in range(30)]
    series = read("\n".join(["shop,v", *rows[:5], odd, *rows[5:]]))
    assert (series.columns, len(series.values), series.values[0, 0]) == (["v"], 31, 0)


@pytest.mark.parametrize(
    "above",
    [
        "January 2024\n",
        "Sales report,,\n2024,,\n,,\n",
        "Sales report\n2024-02-01\n\n",
        'Campaign report\n"January 1, 2024 - January 9, 2024"\n',
        "Report date,clicks,cost\n2024-01-10,900,45\n\n",
        "From,To,Opening balance\n2024-01-01,2024-01-09,3700\n\n",
        "latitude,longitude\n52.5,13.4\n\ntime,now\n2024-01-09T10:15,3.2\n\n",
    ],
)
def test_a_date_in_a_title_or_a_summary_is_no_row_of_the_table(read, above):
    series = read(above + "day,clicks,cost\n" + days(1, 9, after="100,"))
    assert (series.columns, series.values.tolist()) == (["clicks", "cost"], [[100, n] for n in range(1, 10)])


def test_facts_about_a_series_do_not_name_it(read):
    facts = "Title,Consumer prices\nUnit,Index\nRelease date,17-02-2024\nImportant notes,\n"
    assert read(facts + days(1, 9)).columns == ["Consumer prices"]


def test_a_total_that_is_named_beyond_the_last_column(read):
    assert read("date,v\n,45,Grand total\n" + days(1, 9)).values.sum() == 45
    with pytest.raises(InputError, match="Row 11 has 4 cells"):
        read("date,shop,v\n" + days(1, 9, after="Total Wine,") + "2024-01-10,Total Wine,1,500\n")


@pytest.mark.parametrize("header", ["DATE,V,", "date,v,returns"])
def test_an_appended_export_whose_header_has_changed_a_little(read, header):
    text = "date,v,\n" + days(1, 9).replace("\n", ",\n") + f"{header}\n" + days(10, 20).replace("\n", ",0\n")
    assert read(text).values[:, 0].tolist() == list(range(1, 21))


@pytest.mark.parametrize(
    "heading",
    [
        "Date,Change\n2024-01-05,First draft\n2024-02-12,Checked\n\nwhen,load\n",
        "Meter,Kind,Start date,End date\n1234567,Load,01/01/2024,09/01/2024\nwhen,load\n",
    ],
)
def test_a_description_with_dates_does_not_name_the_columns(read, heading):
    assert read(heading + days(1, 9)).columns == ["load"]


def test_a_sentence_above_aligned_columns_does_not_name_them(read):
    rows = "".join(f"  2024 {month:3} {month * 1.5:5} {month:4}\n" for month in range(1, 13))
    series = read("Estimated values are marked with a star here\n  yyyy  mm  tmax rain\n" + rows)
    assert (series.columns, str(series.frequency)) == (["tmax", "rain"], "monthly")


def test_units_and_flags_below_the_names(read):
    rows = days(1, 9).replace("\n", ",A,7,A\n")
    assert read("day,sales,,cost,\n,EUR,flag,hours,flag\n" + rows).columns == ["sales", "cost"]


def test_tables_side_by_side_are_not_joined_by_row(read):
    def text(lag):
        return "Date,A,Date,B\n" + "".join(f"2024-01-0{d},1,2024-01-0{d + lag},2\n" for d in (1, 2, 3))

    assert read(text(0) + "2024-01-04,1,,\nTotal,4,,6\n").columns == ["A", "B"]
    with pytest.raises(InputError, match="side by side"):
        read(text(4))


@pytest.mark.parametrize("stamp", ["12 months to Dec 2023", "Week ending 2024-01-05", "Week of 1 Jan 2024"])
def test_a_subtotal_that_is_named_for_its_period(read, stamp):
    assert read("date,v\n" + days(1, 5) + f"{stamp},15\n" + days(8, 12)).values.sum() == 65


def test_a_fact_above_the_header_and_a_total_below_it(read):
    assert read("Period,Daily\ndate,sales\nTotal,45\n" + days(1, 9)).columns == ["sales"]


def test_a_wider_table_under_its_own_title_is_another_one(read):
    text = "date,v\n" + days(1, 9) + "\nForecast\ndate,v,low,high\n" + days(10, 20, after="1,1,")
    assert (len(read(text).values), read(text, sheet="Forecast").columns) == (9, ["v", "low", "high"])


def test_a_first_column_that_begins_late_hides_no_header(read):
    series = read("a,b,c\n" + "".join(f"{n if n > 20 else 'NA'},{n * 3 % 7},5\n" for n in range(60)))
    assert (series.columns, len(series.values)) == (["a", "b", "c"], 60)


def test_a_row_with_several_dates_and_no_amount_starts_no_table(read):
    rows = (
        f"acme,2024-01-{d:02},2024-02-{d:02},2024-03-{d:02},{d if d != 5 else ''}\n" for d in range(1, 21)
    )
    assert len(read("customer,ordered,shipped,due,amount\n" + "".join(rows)).values) == 20
