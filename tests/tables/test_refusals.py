"""Ambiguous, broken and oversized files: a message that names the cause and the remedy."""

import gzip
import json
import subprocess
import sys
import tracemalloc

import pandas as pd
import pytest

from ssmcast.cli import main
from ssmcast.data_provider.tables import limits, read_series, read_table
from ssmcast.errors import InputError

JANUARY = "date,v\n" + "".join(f"2024-01-{day:02},{day}\n" for day in range(1, 29))
MONTHS = "date,v\n" + "".join(
    f"{month:%d/%m/%Y},1\n" for month in pd.date_range("2020", periods=30, freq="MS")
)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("date,v\n", {}, "no rows"),
        ("<!DOCTYPE html>\n<p>404</p>\n", {}, "web page"),
        (
            "Month,Week,v\n" + "".join(f"2024-0{m},{d},1\n" for m in (1, 2, 3) for d in (1, 2, 3)),
            {},
            "--duplicates",
        ),
        ("name,town\nAda,Oslo\nBo,Rome\n", {}, "No column holds numbers"),
        ("date,v\n2024-01-01,5 Cr\n2024-01-02,7 Dr\n", {}, "No column holds numbers.*units 'Cr', 'Dr'"),
        ("date,v\n2024-01-01,1.5 s\n2024-01-02,340 ms\n", {}, "mixes the units 'ms', 's'"),
        ("date,v\n2024-01-01,RM5.50\n2024-01-02,RM7.25\n", {}, "Write cells like 'RM7.25' as plain numbers"),
        ("date,v\n2024-01-01,5 CR\n2024-01-02,7\n2024-01-03,9\n", {}, "'CR' on only some numbers"),
        ("date,v\n2024-01-01,2.1 K\n2024-01-02,700\n2024-01-03,900\n", {}, "'K' on only some numbers"),
        (
            ",2021,,2022,,2023,\nshop,Plan,Real,Plan,Real,Plan,Real\na,1,2,3,4,5,6\nb,6,5,4,3,2,1\n",
            {},
            "several columns each",
        ),
        ('{"date": {"0": "2024-01-01"}, "v": {"0": 1}}', {}, "JSON, but not one row a line"),
        ('"date,v"\n"2024-01-01,5.5"\n"2024-01-02,7.5"\n', {}, "Each row is one cell"),
        (
            "land,gdp2020,gdp2021,gdp2022,pop2020,pop2021,pop2022\nChad,1,2,3,4,5,6\nPeru,6,5,4,3,2,1\n",
            {},
            "names like 'gdp2020'",
        ),
        (bytes(range(256)) * 4, {}, "not CSV, Excel or Parquet"),
        (gzip.compress(JANUARY.encode())[:-20], {}, "damaged"),
        (b"PAR1 and no more", {}, "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), {}, "workbook cannot be read"),
        ("date,v\n01/02/2024,1\n01/03/2024,2\n01/04/2024,3\n", {}, "'01/02/2024'.*--date-order"),
        ("date;v\n2024-01-01;1.234\n2024-01-02;2.345\n", {}, "'1.234'.*--decimal"),
        ("date\tv\n2024-01-01\t1,234\n2024-01-02\t2,345\n", {}, "'1,234'.*--decimal"),
        (JANUARY.replace("2024-01-15", "2024-01-45"), {}, "'2024-01-45' in row 16"),
        (MONTHS.replace("01/05/2021", "01/15/2021"), {}, "'01/15/2021' in row 18"),
        (JANUARY.replace("2024-01-15", "2204-01-15"), {}, "2204-01-15 lies far"),
        (JANUARY.replace(",15", ",1,500"), {}, "Row 16 has 3 cells"),
        ("date,v\n2024-01-01,1,5\n2024-01-02,2,5\n", {}, "Row 2 has 3 cells"),
        (JANUARY.replace(",15", ',"15'), {}, "quote in row 16"),
        (
            "date,v\n" + "".join(f"{day:%b-%d},1\n" for day in pd.date_range("2024", periods=60)),
            {},
            "no year",
        ),
        ("date,v\n5 xyzzy 2024,1\n6 xyzzy 2024,2\n", {}, "--date-format"),
        ("date,v\n2024-01-01,1\n", {}, "--freq"),
        ("date,v\n2024-01-01,1e150\n2024-01-02,2e150\n", {}, "limit of 1e100.*larger unit"),
        pytest.param(JANUARY + "2024-01-29," + "9" * 2**22 + "\n", {}, "limit of 1 MiB", id="long row"),
        pytest.param("note\n" * 10_050 + JANUARY, {}, "limit of 10,000 rows above", id="long preamble"),
        (JANUARY, {"time": "dat"}, "Did you mean 'date'"),
        (JANUARY, {"date_format": "%d.%m.%Y"}, "is not a date"),
        (JANUARY, {"encoding": "klingon"}, "--encoding"),
        (JANUARY, {"sep": ";;"}, "--sep"),
        (JANUARY, {"header": 99}, "--header"),
        (JANUARY, {"layout": "across"}, "--layout"),
    ],
)
def test_refusal(read, content, options, message):
    with pytest.raises(InputError, match=rf"table\.csv: .*{message}"):
        read(content, **options)


def test_a_missing_file_and_a_mistyped_option(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv.*cannot be opened"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="Did you mean 'decimal'"):
        read_table(tmp_path, decimals=",")


def test_options_settle_what_is_ambiguous(read):
    text = "date;v\n01/02/2024;1.234\n01/03/2024;2.345\n"
    monthly, daily = (
        read(text, date_order="dmy", decimal="."),
        read(text, date_format="%m/%d/%Y", decimal=","),
    )
    assert (str(monthly.frequency), monthly.values[0, 0]) == ("monthly", 1.234)
    assert (str(daily.frequency), daily.values[0, 0]) == ("daily", 1234)


def test_even_spacing_tells_day_from_month(read):
    assert read(MONTHS).reading.date_order == "dmy"
    assert str(read(MONTHS).frequency) == "monthly"


@pytest.mark.parametrize(("what", "limit"), [("columns", 2), ("series", 1), ("cells", 8), ("bytes", 50)])
def test_limits(save, monkeypatch, what, limit):
    monkeypatch.setitem(limits.LIMITS, what, limit)
    with pytest.raises(InputError, match=f"limit of {limit} {what}"):
        read_series(save("unique_id,ds,y\na,2024-01-01,1\na,2024-01-02,1\nb,2024-01-01,1\n"))


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory through Linux's resource limits")
def test_huge_tables_in_small_files_are_refused_within_a_gigabyte(save, tmp_path):
    seconds = pd.date_range("2024", periods=50, freq="s").union(pd.date_range("2064", periods=50, freq="s"))
    book = pytest.importorskip("openpyxl").Workbook()
    book.active["A1"], book.active["XFD1048576"] = 1, 2
    book.save(tmp_path / "stray.xlsx")
    files = {
        save(gzip.compress(bytes(2**24)) * 200, "zeros.gz"): "bytes",
        save(pd.DataFrame({"t": seconds, "v": 1}).to_csv(index=False), "century.csv"): "mistyped date",
        save(",".join(f"c{n}" for n in range(15_000)) + "\n" + "1,2\n\n" * 200_000, "ragged.csv"): "cells",
        tmp_path / "stray.xlsx": "cells",
    }
    script = """
import resource, sys
from ssmcast.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
assert [main(["inspect", path]) for path in sys.argv[1:]] == [2] * 4
peak = next(line for line in open("/proc/self/status") if line.startswith(("VmHWM", "VmRSS")))
assert int(peak.split()[1]) < 2**20, peak
"""
    result = subprocess.run(
        [sys.executable, "-c", script, *files], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    for line, words in zip(result.stderr.splitlines(), files.values(), strict=True):
        assert words in line


def test_a_wide_table_with_a_long_gap_is_inspected_without_opening_it(save, capsys):
    minutes = pd.date_range("2024", periods=70_030, freq="min").delete(slice(15, -15))
    path = save(pd.DataFrame(1, minutes, [f"c{n}" for n in range(300)]).to_csv())
    tracemalloc.start()
    assert main(["inspect", str(path), "--json"]) == 0
    with pytest.raises(InputError, match="the limit is 33,333; the longest gap is 70,000 steps"):
        read_series(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    summary = json.loads(capsys.readouterr().out)
    assert (summary["rows"], summary["columns"]["c7"]["missing"]) == (70_030, 70_000)
    assert peak < 30e6  # the open gap takes 168 MB
