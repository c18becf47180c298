"""Monash's .tsf and GluonTS's JSON Lines."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from ssmcast.data_provider.tables import read_table
from ssmcast.errors import InputError


def tsf(frequency, *lines, start="@attribute start_timestamp date\n"):
    head = f"# Made up: é\n@relation demo\n@attribute series_name string\n{start}@frequency {frequency}\n"
    return (head + "@horizon 3\n@data\n" + "\n".join(lines) + "\n").encode("cp1252")


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    ("frequency", "alias"),
    [
        ("yearly", "YS"),
        ("quarterly", "QS"),
        ("monthly", "MS"),
        ("weekly", "7D"),
        ("daily", "D"),
        ("hourly", "h"),
        ("half_hourly", "30min"),
        ("10_minutes", "10min"),
        ("minutely", "min"),
        ("4_seconds", "4s"),
    ],
)
def test_tsf(save, frequency, alias):
    stamps = pd.date_range("1990-01-01", periods=5, freq=alias)
    content = tsf(frequency, "T10:1990-01-01 00-00-00:1,?,3.5,4", f"T2:{stamps[3]:%Y-%m-%d %H-%M-%S}:999,7")
    table = read_table(save(content))
    assert table.ds.tolist() == stamps[[3, 4, 0, 1, 2, 3]].tolist()
    assert table.unique_id.tolist() == ["T2"] * 2 + ["T10"] * 4
    np.testing.assert_array_equal(table.value, [999, 7, 1, np.nan, 3.5, 4])


def test_tsf_with_labels_and_without_dates(read):
    series = read(tsf("daily", "1:NSW:5,6,7", "2:VIC:8,9", start="@attribute state string\n"))
    assert (series.ids, series.positions.tolist(), series.columns) == (["1", "2"], [0, 1, 2, 0, 1], ["value"])
    assert series.labels["state"].tolist() == ["NSW"] * 3 + ["VIC"] * 2


def test_json_lines_with_features(read):
    first = {"start": "2021-01-01 05:00", "target": [1, "NaN", 3], "item_id": "a", "feat_static_cat": [4]}
    second = {"start": "2021-01-01 06:00", "target": [5, None], "item_id": "b", "feat_static_cat": [7]}
    text = lines(first | {"feat_dynamic_real": [[0, 1, 0, 1]]}, second | {"feat_dynamic_real": [[1, 1]]})
    series = read(gzip.compress(text.encode()), freq="h")
    assert (series.ids, series.columns) == (["a", "b"], ["target", "feat_dynamic_real_0"])
    np.testing.assert_array_equal(series.values.T, [[1, np.nan, 3, np.nan, 5, np.nan], [0, 1, 0, 1, 1, 1]])
    assert series.frequency.stamps(series.positions).hour.tolist() == [5, 6, 7, 8, 6, 7]
    assert series.labels["feat_static_cat_0"].tolist() == ["4"] * 4 + ["7"] * 2
    assert read(text, like=series).positions.tolist() == series.positions.tolist()


@pytest.mark.parametrize(
    ("freq", "second"), [("M", "2021-02-01"), ("Q", "2021-04-01"), ("Y", "2022-01-01"), ("W", "2021-01-04")]
)
def test_a_period_as_the_start_tells_the_step(save, freq, second):
    table = read_table(save(lines({"start": str(pd.Period("2021-01-01", freq)), "target": [[1, 2], [3, 4]]})))
    assert (table.ds[1], table.target_1.tolist(), table.unique_id[0]) == (pd.Timestamp(second), [3, 4], "0")


def test_the_step_comes_from_the_metadata_or_the_user(save, tmp_path):
    (tmp_path / "train").mkdir()
    path = save(lines({"start": "2021-01-01", "target": [1, 2, 3]}), "train/data.json")
    with pytest.raises(InputError, match=r"how long a step is. Pass --freq"):
        read_table(path)
    assert read_table(path, freq="D").ds.dt.day.tolist() == [1, 2, 3]
    save(json.dumps({"freq": "1B"}), "metadata.json")
    assert read_table(path).ds.dt.day.tolist() == [1, 4, 5]


def test_json_lines_of_plain_rows(read):
    series = read(lines({"day": "2024-01-01", "y": 1.5}, {"day": "2024-01-02", "y": 2}))
    assert series.values[:, 0].tolist() == [1.5, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tsf("daily", "a:1990-01-01 00-00-00:1,2", "b:1990-01-01 00-00-00:1,x"), "Series 2 has no numbers"),
        (tsf("daily", "a:1990-13-45 00-00-00:1,2"), "Series 1 has no date"),
        (tsf("daily"), "no rows"),
        ('{"start": "2021-01", "target": [1, 2]}\n{"start": ', "not one object a line"),
        ('[{"day": "2024-01-01", "y": 1}]', "is JSON"),
    ],
)
def test_refusal(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_line_with_its_own_step_and_sagemaker_s_categories(read):
    series = read(lines({"start": "2021-01-01", "freq": "h", "target": [1, 2, 3], "cat": [4]}))
    assert (str(series.frequency), series.columns) == ("hourly", ["target"])
    assert {name: texts.tolist() for name, texts in series.labels.items()} == {"cat_0": ["4"] * 3}


def test_hours_from_a_start_with_an_offset_pass_through_a_clock_change(save):
    path = save(lines({"start": "2021-03-28T00:00+01:00", "target": [1, 2, 3, 4]}))
    assert read_table(path, freq="h", timezone="Europe/Berlin").ds.dt.hour.tolist() == [0, 1, 3, 4]
