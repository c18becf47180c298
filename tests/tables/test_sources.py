"""Every container gives the same table."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ssmcast.data_provider.tables import read_series, read_table
from ssmcast.errors import InputError

TABLE = pd.DataFrame(
    {
        "ds": pd.date_range("2024-01-30", periods=4, unit="us"),
        "Umsätze": [1.234, np.nan, 2.125, 3.0],
        "note": ["a", None, 'two\nlines, "quoted"', "b"],
    }
)
TEXT = TABLE.to_csv(index=False)


def zipped(raw):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("notes.txt", "about")
        archive.writestr("data.csv", raw)
    return packed.getvalue()


@pytest.mark.parametrize(
    "pack",
    [gzip.compress, bz2.compress, lzma.compress, zipped, lambda raw: pa.compress(raw, "zstd", asbytes=True)],
)
def test_compression(save, pack):
    pd.testing.assert_frame_equal(read_table(save(pack(TEXT.encode()))), TABLE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_usual_encodings(save, encoding):
    pd.testing.assert_frame_equal(read_table(save(TEXT.encode(encoding))), TABLE)


def test_a_named_encoding_holds_for_later_files(read):
    raw = "Дата,Продажи\n2024-01-01,1\n2024-01-02,2\n".encode("cp1251")
    first = read(raw, encoding="cp1251")
    assert first.columns == read(raw, like=first).columns == ["Продажи"]
    assert read(raw.decode("cp1251"), like=first).columns == ["Продажи"]


def test_a_workbook_with_notes_a_title_and_a_margin(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["Exported in 2024"]}).to_excel(book, sheet_name="Notes", index=False)
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["B1"] = "Sales report"
        TABLE.assign(Umsätze=7.0).to_excel(book, sheet_name="Plan", index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "book.xlsx"), TABLE)
    assert read_table(tmp_path / "book.xlsx", sheet="Plan")["Umsätze"].tolist() == [7] * 4


def test_a_workbook_with_date_and_time_cells(tmp_path):
    stamps = pd.date_range("2024-01-01 22:00", periods=4, freq="h")
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [("Date", "Time", "v"), *((stamp.date(), stamp.time(), 1) for stamp in stamps)]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx").ds.tolist() == stamps.tolist()


@pytest.mark.parametrize(
    "frame",
    [
        TABLE,
        TABLE.set_index("ds"),
        TABLE.set_index("ds").rename_axis(None),
        TABLE.set_index("ds").to_period("D"),
        TABLE[::-1],
        TABLE.astype(object),
        TABLE.convert_dtypes(),
        TABLE.convert_dtypes(dtype_backend="pyarrow"),
        TABLE.assign(ds=TABLE.ds.dt.date, note=TABLE.note.astype("category")),
    ],
)
def test_frames_and_parquet(tmp_path, frame):
    before = frame.copy()
    pd.testing.assert_frame_equal(read_table(frame), TABLE)
    pd.testing.assert_frame_equal(frame, before)
    frame.to_parquet(tmp_path / "table.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.parquet"), TABLE)


def test_a_series():
    pd.testing.assert_frame_equal(read_table(TABLE.set_index("ds")["Umsätze"]), TABLE[["ds", "Umsätze"]])


def test_offsets_become_utc_and_no_row_is_added(save):
    table = read_table(
        save(",p\n2023-10-29 02:00+02:00,1\n2023-10-29 02:00+01:00,2\n2023-10-29 05:00+01:00,3\n")
    )
    assert table.ds.tolist() == [pd.Timestamp(f"2023-10-29 0{hour}:00Z") for hour in (0, 1, 4)]
    table.loc[0, "p"] = 9  # the table is the user's own, not a view of a read-only buffer


@pytest.mark.parametrize(
    ("zone", "freq"), [("Europe/Berlin", "D"), ("Asia/Tokyo", "MS"), ("US/Eastern", "B")]
)
def test_local_dates_survive_the_trip_through_utc(save, zone, freq):
    dates = pd.date_range("2023-01-01", periods=250, freq=freq, tz=zone)
    table = read_table(save(pd.DataFrame({"date": dates, "y": np.arange(250.0)}).to_csv(index=False)))
    assert str(table.ds.dt.tz) == "UTC"
    for rows in (table, table.set_index("ds").y):
        series = read_series(rows[20:])
        assert series.frequency.stamps(series.positions).tolist() == dates[20:].tz_localize(None).tolist()


def test_units_are_kept(save):
    path = save("day,share,n\n2024-01-01,5%,1\n2024-01-02,6%,2\n")
    assert read_series(path).units == read_series(read_table(path)).units == {"share": "%"}


def test_flags_and_categories_with_blanks_are_labels():
    flags, kinds = pd.array([True, None, False, True]), pd.Categorical(["b", "a", None, "b"])
    labels = read_series(TABLE.assign(flag=flags, kind=kinds)).labels
    assert labels["flag"].tolist() == ["True", None, "False", "True"]
    assert labels["kind"].tolist() == ["b", "a", None, "b"]


def test_a_sparse_column():
    pd.testing.assert_frame_equal(read_table(TABLE.astype({"Umsätze": "Sparse[float]"})), TABLE)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (np.arange(20.0), {}, "^The table is of type ndarray"),
        (None, {}, "DataFrame"),
        ("~no-such-user/table.csv", {}, "cannot be opened"),
        (TABLE, {"header": "x"}, "whole number"),
    ],
)
def test_what_is_no_table_or_no_option_is_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        read_table(source, **options)


def test_numbers_that_would_overflow_are_missing(read):
    series = read("date,y\n2024-01-01,1e99\n2024-01-02,-1.797e308\n2024-01-03,2\n")
    np.testing.assert_array_equal(series.values[:, 0], [1e99, np.nan, 2])


def test_mixed_decimal_marks_are_never_passed_over(read):
    text = "date;a;b;c\n2024-01-01;1,5;1,234.5;2,125\n2024-01-02;2,5;1,235.5;3,125\n"
    with pytest.raises(InputError, match=r"'c'.*both decimal marks.*--decimal"):
        read(text)
    assert read(text, decimal=",").values[0].tolist() == [1.5, 1234.5, 2.125]
    series = read("date;a\n2024-01-01;1,5\n2024-01-02;2,5\n2024-01-03;1,234,567\n2024-01-04;1,234\n")
    assert "mixes the decimal marks" in series.findings[0]


def test_the_index_of_a_filtered_frame_is_no_column(tmp_path, save):
    TABLE.set_axis([7, 3, 12, 20]).to_parquet(tmp_path / "table")
    pd.testing.assert_frame_equal(read_table(tmp_path / "table"), TABLE)
    pd.testing.assert_frame_equal(read_table(save(TABLE.set_axis([3, 7, 12, 20]).to_csv())), TABLE)
    assert "column 1" in read_table(save(TABLE.assign(**{"column 1": [7, 3, 12, 20]}).to_csv(index=False)))


def test_a_column_that_numbers_the_rows_is_left_out(save):
    numbered = TABLE.set_axis(range(1, 5)).to_csv(index_label="#")
    pd.testing.assert_frame_equal(read_table(save(numbered)), TABLE)


def test_periods_in_a_parquet_file_that_another_process_wrote(tmp_path):
    quarters = pd.period_range("2024Q1", periods=3, freq="Q")
    pd.DataFrame({"y": [1.0, 5, 2]}, quarters).to_parquet(tmp_path / "t")
    shown = subprocess.check_output([sys.executable, "-m", "ssmcast", "inspect", tmp_path / "t"], text=True)
    assert "quarterly, from 2024-01-01 to 2024-07-01" in shown
