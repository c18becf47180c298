"""Any table, written in any supported style, reads back the same."""

import csv
import io

import numpy as np
import pandas as pd
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ssmcast.data_provider.tables import read_series, read_table
from ssmcast.errors import InputError

DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]
CLOCKS = [" %H:%M", "T%H:%M:%S", " %I:%M %p", " %H.%M.%S"]
MARKS = [("", "."), (",", "."), ("", ","), (".", ","), ("\u00a0", ","), ("'", ".")]
DRESS = ["{}", " {} ", "${}", "{} €", "{}%"]
NAMES = ["sales", "Côte, nord", 'T "max" (°C)', "a;b", "=1+1", "visitors per day"]
TITLES = [
    [],
    [["Monthly report"], []],
    [["# exported by a program"]],
    [["Site", "Oslo"], []],
    [["Sales"], ["January 2024"]],
    [["Printed", "Rows"], ["2024-02-01", "120"], []],
]


@st.composite
def tables(draw):
    freq = draw(st.sampled_from(["15min", "h", "D", "B", "W-SUN", "MS", "ME", "QS"]))
    start = draw(st.dates(pd.Timestamp("1990").date(), pd.Timestamp("2020").date()))
    stamps = pd.date_range(start, periods=draw(st.integers(15, 60)), freq=freq, unit="us")
    ids = draw(st.sampled_from([[], ["north", "south east"]]))
    table = pd.DataFrame({"ds": np.tile(stamps, len(ids) or 1)})
    if ids:
        table["unique_id"] = np.repeat(ids, len(stamps))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    for name in draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True)):
        values = np.round(random.normal(size=len(table)) * 10 ** draw(st.integers(0, 7)), 2)
        table[name] = np.where(random.random(len(table)) < 0.1, np.nan, values)
    return table


@st.composite
def written(draw, table):
    stamp = draw(st.sampled_from(DATES)) + (draw(st.sampled_from(CLOCKS)) if table.ds.dt.hour.any() else "")
    (group, decimal), dress = draw(st.sampled_from(MARKS)), draw(st.sampled_from(DRESS))
    blank = draw(st.sampled_from(["", "NA", "#N/A", "-", "null"]))
    negative = draw(st.sampled_from(["-{}", "({})", "\u2212{}"]))

    def cell(value):
        if isinstance(value, str | pd.Timestamp):
            return value if isinstance(value, str) else value.strftime(stamp)
        digits = f"{abs(value):,.2f}".translate(str.maketrans({",": group, ".": decimal}))
        return blank if np.isnan(value) else dress.format(negative.format(digits) if value < 0 else digits)

    rows = [[cell(value) for value in row] for row in table.itertuples(index=False)]
    rows = rows[:: draw(st.sampled_from([1, -1]))]
    above = draw(st.sampled_from(TITLES))
    below = draw(st.sampled_from([[], [["Total", *rows[0][1:]]], [[], ["Source: our own figures"]]]))
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=draw(st.sampled_from(",;\t|")),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        lineterminator=draw(st.sampled_from(["\n", "\r\n", "\r"])),
    ).writerows([*above, ["Date", *table.columns[1:]], *rows, *below])
    return text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


@settings(max_examples=60)
@given(table=tables(), data=st.data())
def test_any_style_reads_back_the_same(tmp_path_factory, table, data):
    path = tmp_path_factory.mktemp("styles") / "table.csv"
    path.write_bytes(data.draw(written(table)))
    try:
        found = read_table(path)
    except InputError as error:
        assume(
            not (
                "--date-order" in str(error)
                and table.ds.dt.day.max() <= 12
                and table.ds.dt.year.nunique() == 1
            )
        )
        raise
    pd.testing.assert_frame_equal(found, table)


@settings(max_examples=60)
@given(data=st.data())
def test_time_across_reads_back_the_same(tmp_path_factory, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    freq, form = one_of(("YS", "%Y"), ("MS", "%b %Y"), ("MS", "%Y-%m"), ("D", "%Y-%m-%d"), ("D", "%d.%m.%Y"))
    stamps = pd.date_range("1970", periods=one_of(4, 15, 55), freq=freq, unit="us")
    ids = one_of(["Kiel", "Ulm"], ["007", "12", "300"], [f"#{n}" for n in range(40)])
    random = np.random.default_rng(one_of(0, 1, 2))
    values = random.integers(3, 999, (len(ids), len(stamps))).astype(float)
    values[np.arange(len(stamps)) < random.integers(0, one_of(1, len(stamps)), (len(ids), 1))] = np.nan
    total = one_of(0, 1)
    names = [one_of("shop", "", "Row Labels"), *stamps.strftime(form), *["Total"] * total]
    status = ["", *["Actual"] * (len(stamps) - 1), "Forecast", *[""] * total]
    rows = [
        [name, *("" if np.isnan(value) else f"{value:.0f}" for value in row), *["5000"] * total]
        for name, row in zip(ids, values, strict=True)
    ]
    heading, below = (
        one_of([names], [status, names], [names, status]),
        one_of([], [[], ["Source: our tills"]]),
    )
    path = tmp_path_factory.mktemp("across") / "table.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=one_of(*",;\t")).writerows([*one_of(*TITLES), *heading, *rows, *below])
    long = pd.DataFrame({"ds": np.tile(stamps, len(ids)), "unique_id": np.repeat(ids, len(stamps))})
    expected = long.assign(value=values.ravel()).dropna(ignore_index=True)
    pd.testing.assert_frame_equal(read_table(path), expected)


@given(table=tables())
def test_reading_a_table_again_changes_nothing(table):
    pd.testing.assert_frame_equal(read_table(table), table)
    series = read_series(table)
    stamps = series.frequency.stamps(series.positions)
    assert set(stamps) <= set(table.ds)
    assert np.count_nonzero(~np.isnan(series.values)) == table[series.columns].count().sum()
