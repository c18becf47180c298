import json
import logging
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ssmcast import Forecaster, InputError, read_table
from ssmcast.cli import main
from ssmcast.exp.engine import progress

QUICK = {"effort": "fast", "model": "Smoothing"}
OPTIONS = ["--horizon", 3, "--effort", "fast", "--model", "Smoothing"]


def panel(ids=(7, 10, 2**60 + 1), **more_ids):
    days = pd.date_range("2024-01-01", periods=60)
    sales = 50 + np.random.default_rng(0).normal(size=60 * len(ids))
    columns = {
        name: pd.Series(values).repeat(60).array for name, values in {"store": ids, **more_ids}.items()
    }
    return pd.DataFrame({**columns, "day": np.tile(days, len(ids)), "sales": sales})


def tables_of(forecaster):
    own = forecaster.backtest, forecaster.scores
    return [forecaster.predict(), forecaster.predict_sum(), forecaster.sample(2), forecaster.explain(), *own]


@pytest.fixture(scope="module")
def fitted():
    return Forecaster(3, **QUICK).fit(panel())


@pytest.fixture
def answer(capsys):
    """Runs a command with --json; its output must be one strict JSON document."""

    def run(*arguments, status=0):
        assert main([*map(str, arguments), "--json"]) == status
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


@pytest.mark.parametrize(
    "ids",
    [
        pd.array([7, 10, 2**60 + 1], "int64"),
        pd.array([7, 10, None], "UInt8"),
        pd.Categorical(["m", "l", "s"], ["xs", "s", "m", "l"], ordered=True),
        pd.Categorical([3, 1, 2]),
        np.array([True, False]),
        np.array([1.0, 2.5]),
    ],
    ids=str,
)
def test_ids_keep_their_type(fitted, ids):
    table = panel(ids)
    for rows in (fitted.predict(table), read_table(table, id="store")):
        assert rows.unique_id.dtype == table.store.dtype
        assert len(
            rows.drop_duplicates("unique_id").merge(table, left_on="unique_id", right_on="store")
        ) == len(table)


def test_each_id_stays_with_its_own_series(fitted):
    rows = fitted.predict(panel().assign(sales=lambda table: table.sales + 1000 * (table.store == 10)))
    assert set(rows.unique_id[rows.forecast > 500]) == {10}
    assert fitted.plot(series=10).layout.title.text == "10"


def test_several_id_columns_keep_their_types_unless_they_hold_totals():
    table = panel((1, 1, 2), size=pd.Categorical(["s", "m", "s"]))
    forecaster = Forecaster(3, id=["store", "size"], **QUICK).fit(table)
    for rows in tables_of(forecaster):
        size = rows.get("size (id)", rows["size"])
        assert (rows.store.dtype, size.dtype) == (table.store.dtype, table["size"].dtype)
        assert set(rows.unique_id) == {"1/s", "1/m", "2/s"}
    summed = Forecaster(3, id=["store", "size"], totals=True, **QUICK).fit(table).predict()
    assert set(summed.store) == {"1", "2", "*"}


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, lambda t: pl.from_pandas(t).lazy(), pa.Table.from_pandas]
)
def test_other_libraries_get_their_own_frames_back(fitted, convert):
    table = convert(panel())
    kind = pa.Table if isinstance(table, pa.Table) else pl.DataFrame
    forecaster = Forecaster(3, **QUICK).fit(table)
    for own, usual in zip(tables_of(forecaster), tables_of(fitted), strict=True):
        assert isinstance(own, kind)
        pd.testing.assert_frame_equal(own.to_pandas(), usual, check_dtype=False)
    assert isinstance(fitted.predict(table), kind) and isinstance(forecaster.predict(panel()), pd.DataFrame)


@pytest.mark.parametrize("kind", [pl.Enum(["c", "b", "a"]), pl.Categorical, pl.String, pl.Int16])
@pytest.mark.parametrize("time", [pl.Date, pl.Datetime("ns")])
def test_a_polars_forecast_joins_the_table_that_it_came_from(fitted, kind, time):
    ids = pd.array([1, 2, None], "Int16") if kind == pl.Int16 else ("a", "b", "c")
    table = pl.from_pandas(panel(ids)).cast({"store": kind, "day": time})
    rows = fitted.predict(table.filter(pl.col("day") < date(2024, 2, 20)))
    assert (rows.schema["unique_id"], rows.schema["ds"]) == (kind, time)
    assert (
        len(rows.join(table, left_on=["unique_id", "ds"], right_on=["store", "day"], nulls_equal=True)) == 9
    )


def test_what_is_no_table_is_refused(fitted):
    with pytest.raises(InputError, match=r"type list.*polars"):
        fitted.predict([1, 2, 3])


def test_commands_answer_in_json_and_write_parquet(answer, fitted, tmp_path, refusal):
    file, run, out = tmp_path / "in.parquet", tmp_path / "run", tmp_path / "next.parquet"
    panel().drop(index=5).to_parquet(file)
    said = answer("forecast", file, *OPTIONS, "--out", run, "--format", "parquet")
    assert said["scores"] == json.loads((run / "metrics.json").read_text())
    assert any("No row for 1 step" in finding for finding in said["findings"])
    assert said["paths"]["forecast"] == str(run / "forecast.parquet")
    assert [path.name for path in run.glob("*.csv")] == ["history.csv"]
    for name in ("forecast", "backtest", "scores", "effects", "sums"):
        assert set(pd.read_parquet(said["paths"][name]).unique_id) == {7, 10, 2**60 + 1}

    for _ in range(2):  # an earlier forecast is replaced
        assert answer("predict", run, file, "--out", out)["paths"] == {"forecast": str(out)}
    stored = pd.read_parquet(run / "forecast.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(out), stored)
    rows = pd.DataFrame(answer("predict", run, file)["forecast"])
    pd.testing.assert_frame_equal(rows.assign(ds=pd.to_datetime(rows.ds)), stored, check_dtype=False)

    assert "no earlier forecast" in refusal("predict", run, file, "--out", file)
    assert "never overwritten" in refusal("predict", run, file, "--out", run / "forecast.parquet")
    assert "--out" in refusal("predict", run, file, "--format", "parquet")
    assert "a.parquet" in refusal("predict", run, file, "--format", "parquet", "--out", "a.csv")


def test_errors_are_json_too(answer, tmp_path):
    assert "cannot be opened" in answer("forecast", tmp_path / "none.csv", *OPTIONS, status=2)["error"]
    assert "--horizon" in answer("forecast", tmp_path / "none.csv", status=2)["error"]
    assert "no run folder" in answer("predict", tmp_path, "none.csv", status=2)["error"]


def test_long_work_logs_the_time_left_now_and_then(monkeypatch, caplog):
    clock = iter(range(0, 1000, 10))
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    with caplog.at_level(logging.INFO):
        assert list(progress.tracked("abcdef", 10, "Shards", done=4)) == list("abcdef")
    assert caplog.messages == ["Shards: 6 of 10, about 0:00:40 left.", "Shards: 8 of 10, about 0:00:20 left."]
