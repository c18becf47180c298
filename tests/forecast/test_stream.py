"""A stream's forecast is that of `predict` on all its rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ssmcast
from ssmcast import Forecaster, InputError
from ssmcast.data_provider.panels import dealing
from ssmcast.layers.S5Stack import S5Stack

HORIZON, FITTED = 7, 260


def shops(days=FITTED + 30):
    """Two with a promotion's effect, one of which jumps and one has an outlier; a slow mover; a latecomer."""
    rng, dates = np.random.default_rng(0), pd.date_range("2024-04-01", periods=days)
    parts = []
    for place, (region, shop, size) in enumerate(
        [("N", 1, 900), ("N", 2, 300), ("S", 3, 0.4), ("S", 4, 500)]
    ):
        promo = rng.random(days) < 0.15
        mean = size * (1 + 0.3 * (dates.day_of_week > 4)) * (1 + 0.5 * promo)
        mean *= np.where(np.arange(days) >= FITTED + 2, 1 + (place == 0), 1)
        sales = rng.poisson(mean) * np.where(np.arange(days) == FITTED + 3, 1 + 5.0 * (place == 1), 1)
        part = pd.DataFrame(
            {"region": region, "shop": shop, "day": dates, "sales": sales, "promo": promo * 1}
        )
        parts.append(part[(FITTED + 1) * (place == 3) :])
    return pd.concat(parts, ignore_index=True)


def as_of(table, days, first=0):
    """The rows from the `first` day on, with sales for so many `days`, and plans for a horizon more."""
    age = (table["day"] - table["day"].min()).dt.days
    table = table.assign(sales=table["sales"].where(age < days))
    return table[(age >= first) & (age < days + HORIZON) & table.groupby("shop")["sales"].transform("any")]


def assert_same(found, expected, table, tolerance=0.02):
    numbers = found.columns[found.columns.str.match("forecast|lo_|hi_")]
    pd.testing.assert_frame_equal(found.drop(columns=numbers), expected.drop(columns=numbers))
    deviation = table.groupby(table["region"] + "/" + table["shop"].astype(str))["sales"].std()
    deviation = found["unique_id"].map(deviation).fillna(deviation.max())
    assert ((found[numbers] - expected[numbers]).abs().max(axis=1) <= tolerance * deviation).all()


def fitted(**options):
    options |= {"id": ["region", "shop"], "target": "sales", "future": "promo"}
    return Forecaster(HORIZON, **options).fit(as_of(shops(), FITTED))


@pytest.fixture(scope="module")
def every_stage():
    return fitted(holidays="US", totals=True)


@pytest.fixture(scope="module")
def fast():
    return fitted(effort="fast")


@pytest.mark.parametrize("run", ["every_stage", "fast"])
def test_nightly_rows_give_the_forecast_of_the_whole_table(run, request, tmp_path):
    forecaster, table = request.getfixturevalue(run), shops()
    stream = forecaster.stream(as_of(table, FITTED))
    for days in range(FITTED + 1, FITTED + 12, 2):
        table.loc[table["day"] == table["day"][days + 2], "promo"] ^= 1  # plans change
        if days == FITTED + 5:
            table.loc[100, "sales"] += 200
            stream.update(table.loc[[100]])
            stream.save(tmp_path)
            stream = forecaster.open_stream(tmp_path)
        found = stream.update(as_of(table, days, first=days - 3))
        assert_same(found, forecaster.predict(as_of(table, days)), table)
    assert "S/4" in set(found["unique_id"])
    pd.testing.assert_frame_equal(stream.update(as_of(table, days, first=days - 3)), found, check_exact=True)
    assert (stream.intake.taken, stream.findings, len(stream.outside)) == (0, [], 0)


def test_a_large_table_goes_by_the_shards_of_predict(tmp_path, monkeypatch):
    table = pd.concat([shops().assign(shop=lambda one, more=more: one["shop"] + more) for more in (0, 4, 8)])
    table, ahead = table.assign(note="open"), {"target": "sales", "future": "promo", "id": ["region", "shop"]}
    forecaster = Forecaster(HORIZON, model="Linear", **ahead).fit(as_of(table, FITTED))
    monkeypatch.setattr(dealing, "SHARD_CELLS", 1300)
    monkeypatch.setattr(dealing, "FEWEST_SERIES", 3)
    as_of(table, FITTED).to_parquet(tmp_path / "history.parquet", index=False)
    forecaster.stream(tmp_path / "history.parquet").save(tmp_path / "state")
    stream = forecaster.open_stream(tmp_path / "state")
    assert_same(
        stream.update(as_of(table, FITTED + 3, FITTED)),
        forecaster.predict(as_of(table, FITTED + 3)),
        table,
        0,
    )
    assert any("shards" in finding for finding in stream.findings)
    assert {"N/1", "N/5", "N/9"} <= set(stream.outside["unique_id"])


def test_with_effects_most_nights_read_only_the_latest_steps(every_stage, monkeypatch):
    table, steps, advance = shops(), [], S5Stack.advance

    def counting(stack, inputs, *rest):
        steps[-1] += inputs[..., 0].numel()
        return advance(stack, inputs, *rest)

    stream = every_stage.stream(as_of(table, FITTED + 20))
    monkeypatch.setattr(S5Stack, "advance", counting)
    for days in range(FITTED + 21, FITTED + 24):
        steps.append(0)
        stream.update(as_of(table, days, first=days - 1))
    assert every_stage.predictor.stages.effects
    assert np.median(steps) < FITTED  # fewer than one series has


def test_a_surprise_is_reported_once(every_stage):
    table = shops()
    stream = every_stage.stream(as_of(table, FITTED + 3))
    before = stream.forecast
    stream.update(as_of(table, FITTED + 4, first=FITTED + 3))
    worst, band = stream.outside.iloc[0], before[before["unique_id"] == "N/2"].iloc[0]
    assert worst["unique_id":"hi_95"].drop("actual").equals(band["unique_id":"hi_95"])
    assert worst["actual"] == table.loc[(table["shop"] == 2) & (table["day"] == worst["ds"]), "sales"].item()
    told = [text.split(":")[0] for text in stream.findings if "'sales' of N/2 was" in text]
    assert told == ["Outlier", "Outside the last 95% band"]
    stream.update(as_of(table, FITTED + 5, first=FITTED + 4))
    assert not [text for text in stream.findings if text.startswith("Outlier: 'sales' of N/2")]


def test_a_refused_update_changes_nothing(every_stage):
    table = shops()
    stream, night = every_stage.stream(as_of(table, FITTED)), as_of(table, FITTED + 1, first=FITTED)
    with pytest.raises(InputError, match=r"known ahead .* 6 of the 7 steps"):
        stream.update(night.dropna().assign(sales=0))
    with pytest.raises(InputError, match="2204-01-01 lies far from all other dates"):
        stream.update(night.head(1).assign(day=pd.Timestamp("2204-01-01")))
    assert_same(stream.update(night), every_stage.predict(as_of(table, FITTED + 1)), table)
    assert stream.intake.revised == 0


@pytest.mark.parametrize("kind", [pl.from_pandas, lambda frame: pl.from_pandas(frame).to_arrow()])
def test_frames_and_ids_come_back_as_they_came(kind, fast, tmp_path):
    table = shops()
    fast.stream(kind(as_of(table, FITTED)), level=50).save(tmp_path)
    stream = fast.open_stream(tmp_path)
    as_of(table, FITTED + 2, first=FITTED).to_csv(tmp_path / "night.csv", index=False)
    assert stream.update(tmp_path / "night.csv")["shop"].unique().tolist() == [1, 2, 3, 4]
    found, whole = stream.update(kind(as_of(table, FITTED + 3, FITTED + 2))), kind(as_of(table, FITTED + 3))
    assert found.equals(fast.predict(whole, level=50))
    assert type(stream.outside) is type(whole)


def test_an_experiments_run_goes_on_by_single_rows(table, small):
    forecaster, rows = Forecaster.load(ssmcast.train(*small(table(), "S4")).path), pd.read_csv(table())
    stream = forecaster.stream(rows[:-3])
    for row in range(len(rows) - 3, len(rows)):
        found = stream.update(rows[row : row + 1])
    pd.testing.assert_frame_equal(found, forecaster.predict(rows))
