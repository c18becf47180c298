"""Telling the series of a long table apart, and not seeing series where there are none."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from ssmcast.data_provider.tables import ReadOptions, read_series, read_table
from ssmcast.errors import InputError

DAYS = pd.date_range("2024-01-01", periods=30)


def panel(**keys):
    table = pd.DataFrame(product(DAYS, *keys.values()), columns=["date", *keys])
    random = np.random.default_rng(0)
    return table.assign(promo=random.integers(0, 2, len(table)), sold=random.poisson(2, len(table)))


@pytest.mark.parametrize(
    ("keys", "key", "ids"),
    [
        ({"shop": ["H10", "H2", "NA"]}, ("shop",), ["H2", "H10", "NA"]),
        ({"Store": [1, 2, 10]}, ("Store",), ["1", "2", "10"]),
        ({"kiosk": [7, 8]}, ("kiosk",), ["7", "8"]),
        ({"zip": ["00501", "01001"]}, ("zip",), ["00501", "01001"]),
        ({"store": [1, 2], "family": ["a", "b"]}, ("store", "family"), ["1/a", "1/b", "2/a", "2/b"]),
        ({"unique_id": ["only"]}, ("unique_id",), ["only"]),
    ],
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_the_key_is_found(read, keys, key, ids, shuffled):
    table = panel(**keys)
    series = read((table.sample(frac=1, random_state=0) if shuffled else table).to_csv(index=False))
    assert (series.reading.id, series.ids, series.columns) == (key, ids, ["promo", "sold"])
    assert series.bounds.tolist() == list(range(0, len(table) + 1, 30))
    last = table[table[list(key)].astype(str).agg("/".join, axis=1) == ids[-1]]
    assert series.values[-30:, 1].tolist() == last.sold.tolist()


def test_series_that_never_overlap():
    stamps = pd.date_range("2020-01-01", periods=30).union(pd.date_range("2022-01-01", periods=20))
    series = read_series(pd.DataFrame({"market": ["a"] * 30 + ["b"] * 20, "date": stamps, "y": 1.0}))
    assert (series.ids, series.bounds.tolist()) == (["a", "b"], [0, 30, 50])


def test_a_label_that_changes_once_is_no_key():
    stamps = pd.date_range("2023-10-27", periods=100, freq="h", tz="Europe/Berlin")
    table = pd.DataFrame(
        {"time": stamps.tz_localize(None), "zone": stamps.strftime("%Z"), "y": np.arange(100.0)}
    )
    series = read_series(table)
    assert series.ids is None
    assert set(series.labels["zone"]) == {"CEST", "CET"}


def test_orders_are_not_taken_for_series():
    random = np.random.default_rng(0)
    orders = pd.DataFrame(
        {
            "date": DAYS[np.sort(random.integers(0, 30, 600))],
            "order_id": np.arange(600) + 1000,
            "customer": [f"c{n}" for n in random.integers(0, 250, 600)],
            "product": random.choice(["tea", "jam"], 600),
            "amount": random.integers(1, 90, 600),
        }
    )
    with pytest.raises(InputError, match=r"--id.*--duplicates"):
        read_series(orders)
    series = read_series(orders, ReadOptions(id="product", duplicates="sum"))
    assert series.ids == ["jam", "tea"]
    assert np.nansum(series.values[:, series.columns.index("amount")]) == orders.amount.sum()


def test_numbered_steps_and_no_time_at_all(read):
    numbered = read("store,week,y\n1,11,5\n1,12,6\n1,14,8\n2,11,7\n2,12,8\n2,13,9\n")
    assert numbered.frequency.stamps(numbered.positions).tolist() == [11, 12, 13, 14, 11, 12, 13]
    untimed = read("unique_id,y\na,1\nb,5\na,2\nb,6\na,3\n")
    assert (untimed.positions.tolist(), untimed.values[:, 0].tolist()) == ([0, 1, 2, 0, 1], [1, 2, 3, 5, 6])


def test_columns_with_reserved_or_repeated_names(save):
    path = save("date,ds,unique_id,v,v\n2024-01-01,0.5,r1,1,2\n2024-01-02,0.1,r2,3,4\n")
    assert list(read_table(path)) == ["ds", "ds.1", "unique_id.1", "v", "v.1"]
    assert "'v.1'" in read_table(path).attrs["findings"][0]


def test_a_short_series_beside_a_long_one():
    days = pd.date_range("2020", periods=1000)
    table = pd.concat(
        [pd.DataFrame({"date": days[-n:], "kiosk": k, "y": n}) for k, n in (("a", 1000), ("b", 20))]
    )
    assert read_series(table.sort_values("date")).bounds.tolist() == [0, 1000, 1020]


def test_a_duration_is_no_time_of_day():
    table = panel(shop=["a", "b", "c"]).rename(columns={"sold": "time"})
    assert read_series(table).columns == ["promo", "time"]


def test_names_that_look_alike(read):
    series = read("shop,day,y\nZoé,2024-01-01,1\nZoe\u0301,2024-01-02,2\nzoé,2024-01-01,3\n", id="shop")
    assert series.ids == ["Zoé", "zoé"]
    assert "named almost alike" in series.findings[-1]


@pytest.mark.parametrize("shops", [["Ulm", "Kiel", "Bonn"], [7, 12, 30]])
def test_a_pivot_table_names_each_series_in_its_first_row_only(read, shops):
    table = panel(shop=shops).sort_values(["shop", "date"])[["shop", "date", "sold"]]
    pivot = table.assign(shop=table.shop.astype(str).mask(table.shop.duplicated()))
    found, clean = (read(each.to_csv(index=False)) for each in (pivot, table))
    assert (found.ids, found.values.tolist()) == (clean.ids, clean.values.tolist())
    assert found.findings == ["A blank in 'shop' is read as the name above it."]


def test_a_rare_label_is_not_filled_down(read):
    series = read("event,date,y\n" + "".join(f"{'fair' * (day.day % 9 == 1)},{day},1\n" for day in DAYS))
    assert series.labels["event"].tolist().count("fair") == 4
