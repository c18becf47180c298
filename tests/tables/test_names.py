"""Names come back as typed, and are matched loosely only where that merges nothing."""

import pandas as pd
import pytest

from ssmcast.data_provider.names import match_names
from ssmcast.data_provider.tables import read_table


@pytest.mark.parametrize(
    ("names", "known", "places"),
    [
        (["Tile 5㎡ ½ pack™", "b"], ["b", "Tile 5m2 1\u20442 packTM"], [1, 0]),
        (["Box 10²", "Box 102"], ["Box 102"], [-1, 0]),
        (["Zoe\u0301", "Sales\n(EUR)", "A /x"], ["A/x", "Zoé", "Sales (EUR)"], [1, 2, 0]),
        (["m²", "m₂"], ["m2"], [-1, -1]),
        (["north"], ["North"], [-1]),
    ],
)
def test_names_are_matched_to_those_of_a_run(names, known, places):
    assert match_names(names, known) == places


def two_series(first, second, days=6):
    rows = [
        f'2024-01-{day:02},"{name}",{value + day}\n'
        for day in range(1, days + 1)
        for name, value in ((first, 10), (second, 500))
    ]
    return "date,product,units\n" + "".join(rows)


@pytest.mark.parametrize(
    "names",
    [
        ["Tile 5㎡ ½ pack™", "Tile m²"],
        ["Box 102", "Box 10²"],
        ["a  b", "a\u00a0c"],
        ["Zoe\u0301", "Zoé"],
        ["007", "7"],
    ],
)
def test_ids_come_back_as_typed(read, save, names):
    series = read(two_series(*names), id="product")
    assert sorted(series.ids) == sorted(series.keys["product"]) == sorted(names)
    assert series.values[series.bounds[series.ids.index(names[1])], 0] == 501
    assert set(read_table(save(two_series(*names)), id="product").unique_id) == set(names)


@pytest.mark.parametrize("stray", ["North\0", "North ", "\uff2eorth", "\u200bNorth", "North\u00a0"])
def test_a_stray_mark_in_a_file_makes_no_third_series(read, stray):
    series = read(two_series("North", "South").replace('"North"', f'"{stray}"', 1))
    assert (series.ids, series.bounds.tolist()) == (["North", "South"], [0, 6, 12])
    assert repr(stray) in series.findings[0]


def test_spellings_with_a_row_each_at_one_time_stay_two_series(read):
    series = read(two_series("North", "North "), id="product")
    assert (series.ids, series.values[[0, 6], 0].tolist()) == (["North", "North "], [11, 501])
    assert "almost alike" in series.findings[0]


def test_the_names_in_a_frame_are_not_even_trimmed():
    days = pd.date_range("2024", periods=4)
    table = read_table(pd.DataFrame({"ds": days, "unique_id": [" a", " a", "a ", "a "], " y ": 1.0}))
    assert (list(table), table.unique_id.tolist()) == (["ds", "unique_id", " y "], [" a", " a", "a ", "a "])


def test_column_names_come_back_as_typed_and_are_found_as_they_look(read):
    text = '"Order\ndate",Area  m²,Zoe\u0301\n2024-01-01,1,2\n2024-01-02,3,4\n'
    assert read(text, time="order date").columns == ["Area  m²", "Zoe\u0301"]


def test_different_keys_never_share_an_id(read):
    keys = [("a/b", "c"), ("a", "b/c"), ("", "x"), ("(blank)", "x"), ("d", "e")]
    rows = [f"2024-01-0{day},{a},{b},{n}\n" for day in (1, 2) for n, (a, b) in enumerate(keys)]
    series, backwards = (read("day,a,b,y\n" + "".join(each), id=["a", "b"]) for each in (rows, rows[::-1]))
    assert len(set(series.ids)) == 5 and "d/e" in series.ids
    assert (series.ids, series.keys) == (backwards.ids, backwards.keys)
    assert list(zip(*series.keys.values(), strict=True)) == [keys[int(n)] for n in series.values[::2, 0]]


def test_the_keys_of_a_series_without_values_go_with_it(read):
    series = read("day,shop,y\n2024-01-01,a,\n2024-01-02,a,\n2024-01-01,b,1\n2024-01-02,b,2\n")
    assert (series.ids, series.keys) == (["b"], {"shop": ["b"]})


@pytest.mark.parametrize("name", ["#10 Envelope", "#general"])
def test_a_name_that_begins_like_a_comment(read, name):
    rows = [f"{product},2024-01-{day:02},{day}\n" for product in (name, "Tape") for day in range(1, 21)]
    series = read("# Stationery, 2024\nproduct,date,units\n" + "".join(rows))
    assert (series.ids, series.columns, series.bounds.tolist()) == ([name, "Tape"], ["units"], [0, 20, 40])


@pytest.mark.parametrize("names", [["1 l", "500 ml"], ["5%", "10%"], ["+4412", "+4930"], ["007", "a/b"]])
def test_ids_that_could_be_amounts_are_found(read, names):
    assert read(two_series(*names)).ids == names


def test_codes_keep_their_zeros(save):
    frame = pd.DataFrame({"ds": pd.date_range("2024", periods=3), "zip": "01067", "y": ["01", "05", "12"]})
    assert read_table(frame).iloc[0].tolist()[1:] == ["01067", 1]
    assert "'y' is read as numbers, without its leading zeros" in read_table(frame).attrs["findings"][0]
    saved = read_table(save("date,zip,meter_reading\n2024-01-01,01067,0005\n2024-01-02,01067,0012\n"))
    assert saved.iloc[0].tolist()[1:] == ["01067", 5]


def test_names_in_an_unknown_encoding_are_not_garbled_in_silence(read):
    raw = two_series("Москва", "Омск").encode("cp1251")
    assert "'Ìîñêâà' is garbled, name the --encoding" in read(raw).findings[0]
    named = read(raw, encoding="cp1251")
    assert (named.ids, named.findings) == (["Москва", "Омск"], [])
