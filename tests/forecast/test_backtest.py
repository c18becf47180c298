import json
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ssmcast import Forecaster, InputError, backtest
from ssmcast.cli import main
from ssmcast.data_provider.panels import dealing
from ssmcast.forecast.shards import shelf

QUICK = {"effort": "fast", "model": "Smoothing"}
OPTIONS = ["--horizon", 7, "--effort", "fast", "--model", "Smoothing"]
DAYS = pd.date_range("2024-01-01", periods=150)
CUTOFFS = [DAYS[119], DAYS[129]]
KEYS, BANDS = ["unique_id", "cutoff", "ds", "target"], ["forecast", "lo_80", "hi_80", "lo_95", "hi_95"]


def shops():
    """A ragged panel in which each shop invites some decision to be taken from later rows."""
    rng, parts = np.random.default_rng(0), []
    for shop in range(8):
        promo, visits = rng.random(150) < 0.15, rng.normal(size=153)
        mean = 20 * (shop + 1) * (1 + 0.2 * (DAYS.day_of_week > 4) + 0.5 * promo + 0.1 * visits[:-3])
        columns = {"region": "NS"[shop % 2], "shop": shop, "size": "sl"[shop > 3], "day": DAYS}
        rows = pd.DataFrame(columns | {"promo": promo * 1, "visits": visits[3:], "sales": rng.poisson(mean)})
        parts.append(rows.astype({"sales": float}))
    parts[1], parts[2], parts[3] = parts[1][122:], parts[2][:125], parts[3].drop(range(127, 131))
    parts[4].loc[:99, "sales"] = 0  # a launch, unless the zeros come back
    parts[5]["sales"] = rng.poisson(0.3, 150)
    parts[6].loc[50, "sales"] = 999  # a code for 'missing', unless later values come near it
    return pd.concat(parts, ignore_index=True)


def with_another_future(table, cutoff, seed, kept=()):
    """Every row after the cutoff is changed, but for the columns `kept` within the horizon."""
    rng, later = np.random.default_rng(seed), table.day > cutoff
    past, future = table[~later], table[later].copy()
    changes = [lambda x: 40 * x + 1000, lambda x: -x - 0.5, lambda x: 0 * x, lambda x: x * rng.random(len(x))]
    for shop, rows in future.groupby("shop").groups.items():
        for column in ("sales", "visits"):
            future.loc[rows, column] = changes[(shop + seed) % 4](future.loc[rows, column])
    free = future.day > cutoff + pd.Timedelta(days=7 * bool(kept))
    future.loc[free, "promo"] = 7
    future["size"] = "xl"
    future = future[~free | (rng.random(len(future)) < 0.8)]
    opened = future[future.shop == 0].assign(shop=99, region="W")
    return pd.concat([past, future, opened, future[free[future.index]].tail(5)], ignore_index=True)


@pytest.fixture(scope="module")
def result():
    return backtest(shops()[["shop", "day", "sales"]], 7, 3, step=10, **QUICK)


@pytest.mark.parametrize(
    "options",
    [
        {"totals": True, "static": "size", "future": "promo", "holidays": "US", "model": "Linear"},
        {"refit": True, "model": "Smoothing"},
        {},
    ],
    ids=["pooled effects and totals", "refitted", "the default blend"],
)
def test_no_row_after_a_cutoff_reaches_its_forecast(options, tmp_path):
    def forecasts(table):
        table.to_csv(tmp_path / "in.csv", index=False)
        return backtest(
            tmp_path / "in.csv", 7, CUTOFFS, id=["region", "shop"], target="sales", **options
        ).forecasts

    usual = forecasts(shops())
    for seed, cutoff in enumerate([*CUTOFFS, CUTOFFS[0]]):
        other = forecasts(with_another_future(shops(), cutoff, 2 * seed - seed // 2, options.get("future")))
        both = usual.merge(other, on=KEYS, suffixes=("", " then"))
        before, after = both[both.cutoff <= cutoff], both[both.cutoff > cutoff]
        assert len(before) > 0.7 * (usual.cutoff <= cutoff).sum()
        assert (before.actual != before["actual then"])[before.ds > cutoff].mean() > 0.6
        for column in (*BANDS, "SeasonalNaive", "Naive"):
            np.testing.assert_array_equal(before[column], before[f"{column} then"])
        assert after.empty or (after.forecast != after["forecast then"]).mean() > 0.5


def test_the_step_is_read_from_the_rows_so_far():
    table = shops().query("shop == 0")[["day", "sales"]]
    weekdays = table[table.day.dt.day_of_week < 5]
    opens_at_weekends = pd.concat([weekdays[weekdays.day < "2024-03-04"], table[table.day >= "2024-03-04"]])
    one, other = (
        backtest(rows, 7, ["2024-03-01"], **QUICK).forecasts for rows in (weekdays, opens_at_weekends)
    )
    pd.testing.assert_frame_equal(one, other)


@pytest.mark.parametrize(("refit", "in_shards"), [(False, False), (True, False), (False, True)])
def test_each_forecast_is_that_of_the_table_as_it_stood(refit, in_shards, monkeypatch, tmp_path):
    if in_shards:
        monkeypatch.setattr(dealing, "SHARD_CELLS", 900)
        monkeypatch.setattr(shelf, "user_cache_path", lambda _: tmp_path)
    table, options = shops()[["shop", "day", "sales"]], {"model": "Linear"}
    rows = backtest(table, 7, CUTOFFS, refit=refit, **options).forecasts
    for cutoff in CUTOFFS:
        forecaster = Forecaster(7, **options).fit(table[table.day <= (cutoff if refit else CUTOFFS[0])])
        then = forecaster.predict(table[table.day <= cutoff])
        then = then.merge(table.rename(columns={"shop": "unique_id", "day": "ds", "sales": "actual"}))
        own = rows[rows.cutoff == cutoff].reset_index(drop=True)
        pd.testing.assert_frame_equal(own[then.columns], then, rtol=1e-4)


def test_a_number_of_cutoffs_ends_a_horizon_before_the_table(result):
    assert sorted(result.forecasts.cutoff.unique()) == [DAYS[122], DAYS[132], DAYS[142]]
    assert list(result.forecasts) == [*KEYS, "forecast", "actual", *BANDS[1:], "Naive", "SeasonalNaive"]
    assert result.forecasts.unique_id.dtype == int


def test_scores_are_those_of_the_forecasts(result):
    rows = result.forecasts.assign(step=lambda rows: (rows.ds - rows.cutoff).dt.days)
    errors = pd.DataFrame(
        {
            "mae": (rows.forecast - rows.actual).abs(),
            "bias": rows.forecast - rows.actual,
            "coverage_80": rows.actual.between(rows.lo_80, rows.hi_80),
            "mae_SeasonalNaive": (rows.SeasonalNaive - rows.actual).abs(),
            "mae_Naive": (rows.Naive - rows.actual).abs(),
        }
    )
    for key, scores in {
        "unique_id": result.scores,
        "step": result.by_step,
        "cutoff": result.by_cutoff,
    }.items():
        expected = errors.groupby(rows[key]).mean()
        expected["relative_mae"] = expected.mae / expected.mae_SeasonalNaive
        pd.testing.assert_frame_equal(scores.set_index(key)[expected.columns], expected)
    ratio = np.exp(np.log(result.scores.relative_mae).mean())
    assert result.metrics["test"]["relative_mae"] == pytest.approx(ratio)
    assert result.metrics["test"]["windows"] == len(rows[["unique_id", "cutoff"]].drop_duplicates())


def test_a_series_that_is_late_or_new_at_a_cutoff():
    result = backtest(shops()[["shop", "day", "sales"]], 7, CUTOFFS, **QUICK)
    rows = result.forecasts.set_index(["unique_id", "cutoff"]).sort_index()
    assert list(rows.loc[3, CUTOFFS[1]].ds) == list(DAYS[131:134])  # as `predict`, from its last value
    assert set(rows.loc[1].index) == {CUTOFFS[1]}
    assert result.findings[-1].startswith("Not forecast from some cutoff") and result.findings[-1].endswith(
        ": 1."
    )


@pytest.mark.parametrize(
    ("freq", "zone", "asked", "last_seen"),
    [
        ("h", None, "2024-01-04", "2024-01-04 23:00"),
        ("h", None, date(2024, 1, 4), "2024-01-04 23:00"),
        ("h", "Asia/Tokyo", "2024-01-04 06:30", "2024-01-04 06:00+09:00"),
        ("h", "Asia/Tokyo", pd.Timestamp("2024-01-04", tz="UTC"), "2024-01-04 09:00+09:00"),
        ("B", None, "2024-04-07", "2024-04-05"),
        ("ME", None, "2030-03-15", "2030-02-28"),
        ("MS", None, "2030-03", "2030-03-01"),
    ],
)
def test_a_cutoff_is_the_last_step_by_that_time(freq, zone, asked, last_seen):
    times = pd.date_range("2024-01-01", periods=120, freq=freq, tz=zone)
    rows = backtest(pd.Series(np.arange(120.0), times), 3, [asked], model="Naive", effort="fast").forecasts
    assert set(rows.cutoff) == {pd.Timestamp(last_seen)}
    np.testing.assert_allclose(rows.forecast, times.get_loc(pd.Timestamp(last_seen)), atol=1e-3)


def test_a_cutoff_without_the_columns_known_ahead_is_named():
    table = shops().query("shop == 0")[["day", "promo", "sales"]]
    table.loc[131, "promo"] = np.nan
    result = backtest(table, 7, CUTOFFS, future="promo", model="Smoothing")
    assert set(result.forecasts.cutoff) == {CUTOFFS[0]}
    assert any("No forecast from the cutoff 2024-05-09" in finding for finding in result.findings)
    assert "as weather is" in result.findings[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cutoffs": 30}, "the table has 150.*fewer"),
        ({"cutoffs": 0}, "cutoffs=0"),
        ({"cutoffs": []}, "no cutoffs"),
        ({"cutoffs": ["2024-01-05"]}, "At the first cutoff, 2024-01-05.*more history"),
        ({"cutoffs": ["2025-01-05"]}, "run from 2024-01-01 to 2024-05-29"),
        ({"cutoffs": ["5/4/2024"]}, "year first"),
        ({"cutoffs": CUTOFFS, "step": 2}, "Leave it out"),
        ({"cutof": 3}, "cutof"),
    ],
)
def test_impossible_cutoffs_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        backtest(shops().query("shop == 0")[["day", "sales"]], 7, **arguments, **QUICK)


def test_polars_gets_polars():
    result = backtest(pl.from_pandas(shops()[["shop", "day", "sales"]]), 7, 1, **QUICK)
    for table in (result.forecasts, result.scores, result.by_step, result.by_cutoff):
        assert isinstance(table, pl.DataFrame)


def test_the_command_writes_its_tables_once(result, tmp_path, capsys, refusal):
    shops()[["shop", "day", "sales"]].to_parquet(file := tmp_path / "in.parquet")
    command = list(map(str, ["backtest", file, *OPTIONS, "--out", tmp_path / "a"]))
    assert main([*command, "--cutoffs", "3", "--step", "10", "--json", "--format", "parquet"]) == 0
    said = json.loads(capsys.readouterr().out)
    assert said["scores"] == result.metrics == json.loads((tmp_path / "a" / "metrics.json").read_text())
    pd.testing.assert_frame_equal(pd.read_parquet(said["paths"]["backtest"]), result.forecasts)
    pd.testing.assert_frame_equal(pd.read_parquet(said["paths"]["scores_by_step"]), result.by_step)
    assert "would overwrite" in refusal(*command)

    assert main([*command[:-1], str(tmp_path / "b"), "--cutoffs", "2024-05-01,2024-04-01", "2024-04-20"]) == 0
    assert "Over 3 cutoffs" in capsys.readouterr().out
    cutoffs = pd.read_csv(tmp_path / "b" / "scores_by_cutoff.csv").cutoff
    assert list(cutoffs) == ["2024-04-01", "2024-04-20", "2024-05-01"]
