"""A table that comes in parts reads as the whole one does."""

from random import Random

import numpy as np
import pandas as pd
import pytest

from ssmcast.data_provider.growing.table import Columns, GrowingTable, Habits
from ssmcast.data_provider.tables import ReadOptions, read_series
from ssmcast.errors import InputError

SALES = Columns(["sales", "price", "promo"], ahead=["price", "promo"], flags=["promo"])


def shops(days=40, names=("s2", "s10")):
    rng, dates = np.random.default_rng(0), pd.date_range("2024-01-01", periods=days)
    table = pd.DataFrame({"shop": np.repeat(names, days), "day": np.tile(dates, len(names))})
    promo = np.where(rng.random(len(table)) < 0.3, "tv", None)
    return table.assign(sales=rng.poisson(50, len(table)) * 1.0, price=2.5, promo=promo)


def begun(history, **options):
    whole = read_series(history, ReadOptions(**options))
    return GrowingTable.read(history, ReadOptions(), Habits(whole.reading, whole.frequency))[0]


def grown(table, *parts, columns=SALES, **options):
    for part in parts:
        table, intake = table.grown(part, ReadOptions(**options), columns)
    return table, intake


def assert_reads_as(table, whole, **options):
    found, expected = table.series(ahead=True), read_series(whole, ReadOptions(**options), ahead=True)
    for name in ("ids", "keys", "columns", "bounds", "positions", "values", "labels"):
        np.testing.assert_equal(getattr(found, name), getattr(expected, name), err_msg=name)


@pytest.mark.parametrize("seed", range(6))
def test_rows_may_come_in_any_order_and_any_number_of_times(seed):
    random, whole = Random(seed), shops(names=("s1", "s2", "s10"))
    history = whole[(whole["day"] < "2024-01-20") & (whole["shop"] != "s2")]
    later = whole.drop(history.index).sample(frac=1, random_state=seed)
    cuts = sorted(random.sample(range(1, len(later)), 4))
    parts = [
        later.iloc[max(start - 3, 0) : stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)
    ]
    table, _ = grown(begun(history), *parts)
    assert_reads_as(table, whole)
    again, intake = grown(table, random.choice(parts))
    assert intake.taken == 0
    assert_reads_as(again, whole)


def test_late_and_revised_rows_and_new_series_are_named():
    whole = shops()
    part = pd.concat([whole.loc[[5, 7, 8]].assign(sales=[whole.sales[5], 1, np.nan]), shops(1, ["s3"])])
    table, intake = grown(begun(whole.drop(5)), part)
    assert intake.findings == [
        "Took in 1 revised row: 2024-01-08 in 's2'.",
        "Took in 1 late row: 2024-01-06 in 's2'.",
        "1 new series: 's3'.",
    ]
    assert (intake.taken, intake.repeated) == (3, 1)
    whole.loc[7, "sales"] = 1
    assert_reads_as(table, pd.concat([whole, shops(1, ["s3"])]))


def test_plans_and_sales_may_come_apart_and_a_promotion_be_called_off():
    whole = shops().assign(promo="tv")
    last = whole["day"] == whole["day"].max()
    plan, sold = whole[last].drop(columns="sales"), whole.loc[last, ["shop", "day", "sales"]]
    table, _ = grown(begun(whole[~last]), plan.assign(price=9), sold, plan.assign(sales=np.nan))
    assert_reads_as(table, whole)
    table, intake = grown(table, plan.assign(promo=None, price=np.nan))
    assert (intake.taken, intake.revised) == (2, 0)
    assert_reads_as(table, whole.assign(promo=whole["promo"].mask(last, None)))


@pytest.mark.parametrize(
    "text",
    [
        "shop;day;sales;price;promo\ns2;10/02/2024;1.234;2,5;\n",
        "Export of 11 February\n\nPROMO;Sales;Price;Day;Shop;note\n;1234;2,50;10/02/2024; s2 ;ok\n",
        "shop,day,sales,price,promo\ns2,2024-02-10,1234,2.5,\ns2,2024-02-10,1234,2.5,\n",
    ],
)
def test_one_row_is_read_as_the_history_was(text, tmp_path):
    history, whole = shops(), shops()
    history.to_csv(tmp_path / "history.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    (tmp_path / "new.csv").write_text(text)
    whole.loc[len(whole)] = ["s2", pd.Timestamp("2024-02-10"), 1234, 2.5, None]
    assert_reads_as(grown(begun(tmp_path / "history.csv"), tmp_path / "new.csv")[0], whole)


def test_a_night_without_rows_is_no_fault(tmp_path):
    shops().head(0).to_csv(tmp_path / "none.csv", index=False)
    table = begun(shops())
    for nothing in (tmp_path / "none.csv", shops().head(0)):
        assert grown(table, nothing)[0] is table


def test_days_may_come_as_new_columns(tmp_path):
    wide = shops().pivot(index="shop", columns="day", values="sales").rename(columns=lambda day: f"{day:%F}")
    for name, part in {"history": wide.iloc[:, :-1], "new": wide.iloc[:, -1:], "whole": wide}.items():
        part.to_csv(tmp_path / f"{name}.csv")
    table = begun(tmp_path / "history.csv")
    table, _ = grown(table, tmp_path / "new.csv", columns=Columns(table.rows.names, [], []))
    assert_reads_as(table, tmp_path / "whole.csv")


def test_a_summed_step_counts_once_it_is_whole_across_a_change_of_the_clock():
    hours = pd.date_range("2024-10-10", "2024-10-29 23:00", freq="h", tz="Europe/London")
    whole, options = pd.DataFrame({"ds": hours, "sales": 1.0}), {"freq": "D", "duplicates": "sum"}
    table = begun(whole[:300], **options)
    for start in range(300, len(whole), 5):
        table, _ = grown(table, whole[start : start + 5])
        assert_reads_as(table, whole[: start + 5], **options)
    assert table.series(ahead=False).values[-4:, 0].tolist() == [24, 25, 24, 24]


def test_an_order_is_added_with_the_others_of_its_day_and_refused_alone():
    orders = shops().drop(columns=["price", "promo"]).sample(200, replace=True, random_state=0)
    orders, options = orders.assign(sales=np.arange(200.0) % 7), {"id": "shop", "duplicates": "sum"}
    table, late = begun(orders, **options), orders.head(1).assign(sales=40)
    with pytest.raises(
        InputError, match=r"rows of 2024-\S+ in 's\d+' are summed.*send all of its rows again"
    ):
        grown(table, late)
    day = pd.concat([orders.merge(late[["shop", "day"]]), late])
    assert_reads_as(grown(table, day, day)[0], pd.concat([orders, late]), **options)


NEXT = shops(41).tail(1)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (NEXT.drop(columns="shop"), "name their series in 'shop', and these in none"),
        (NEXT.rename(columns={"sales": "units"}), "no column 'sales'"),
        (NEXT.assign(sales="closed"), "'closed' in column 'sales' is no number"),
        (NEXT.drop(columns="day"), "No column of dates"),
        (NEXT.assign(day=NEXT["day"].dt.tz_localize("UTC")), "earlier rows have no time zone"),
        (shops(5).assign(day=pd.date_range("2024-02-10", periods=10, freq="h")), "hourly, but .* daily"),
    ],
)
def test_rows_that_cannot_belong_are_refused(part, message):
    with pytest.raises(InputError, match=message):
        grown(begun(shops()), part)


def test_rows_without_times_cannot_be_told_from_repeats():
    with pytest.raises(InputError, match="no column of times"):
        begun(shops()[["sales"]])
