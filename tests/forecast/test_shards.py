"""Large panels, made small: a shard here has a few thousand cells."""

import gc
import json
import logging
import os
import signal
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import ssmcast
from ssmcast.cli import main
from ssmcast.data_provider.panels import dealing, panel, parquet, read_panel
from ssmcast.data_provider.tables import ReadOptions, read_series
from ssmcast.errors import InputError
from ssmcast.forecast.shards import fitting, lessons, shelf
from ssmcast.forecast.shards.findings import summarised

HORIZON, DAYS, STORES, ITEMS = 7, 200, 4, 16
KEYWORDS = {"future": "promo", "target": "sales"}


def sales():
    """Each series has its own week and noise. Every fourth item is a slow mover."""
    random, parts = np.random.default_rng(0), []
    dates = pd.date_range("2023-01-02", periods=DAYS + HORIZON)
    for store in range(STORES):
        for item in range(ITEMS):
            promo = random.random(len(dates)) < 0.15
            usual = (100 + random.normal(0, 15, 7))[dates.day_of_week] * (1 + 0.5 * promo)
            noisy = usual + random.normal(0, 1 + 7 * (item % 2), len(dates))
            values = random.poisson(0.3, len(dates)) if item % 4 == 3 else noisy
            values = np.where(np.arange(len(dates)) < DAYS, values, np.nan)
            columns = {
                "store": f"S{store}",
                "item": item,
                "date": dates,
                "sales": values,
                "promo": 1.0 * promo,
            }
            parts.append(pd.DataFrame(columns).assign(usual=usual))
    return pd.concat(parts, ignore_index=True)


TRUTH = sales()
TABLE = TRUTH.drop(columns="usual")


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dealing, "SHARD_CELLS", 5_500)
        patch.setattr(panel, "EXCERPT_ROWS", 1_000)  # all of one store
        patch.setattr(parquet, "PIECE_ROWS", 3_000)
        patch.setattr(shelf, "user_cache_path", lambda _: folder)
        yield folder / "unfinished"


def forecaster(**more):
    return ssmcast.Forecaster(HORIZON, **(KEYWORDS | more))


@pytest.fixture(scope="module")
def fitted():
    return forecaster().fit(TABLE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("sales")
    TABLE.to_parquet(path, partition_cols=["store"])
    (path / "_SUCCESS").touch()
    return path


def same(one, other):
    pd.testing.assert_frame_equal(one, other, rtol=1e-3, atol=0.01, check_dtype=False, check_like=True)


@pytest.mark.parametrize("kind", ["frame", "by date", "indexed", "csv", "file", "folder"])
def test_the_shards_hold_each_series_whole_and_once(kind, folder, tmp_path):
    TABLE.to_csv(tmp_path / "sales.csv", index=False)
    TABLE.to_parquet(tmp_path / "sales.parquet", row_group_size=700)
    table = {
        "frame": TABLE,
        "by date": TABLE.sort_values("date"),
        "indexed": TABLE.set_index(["store", "item"]),
        "csv": tmp_path / "sales.csv",
        "file": tmp_path / "sales.parquet",
        "folder": folder,
    }[kind]
    options = ReadOptions(id=("store", "item") if kind == "folder" else None)  # whose partition comes last
    found, whole = read_panel(table, options, HORIZON, ahead=True), read_series(TABLE, ahead=True)
    shards = [found.shard(number) for number in range(found.shards)]
    assert (found.rows, found.series) == (len(TABLE), STORES * ITEMS)
    assert len(shards) > 1
    assert sorted(name for shard in shards for name in shard.ids) == sorted(whole.ids)
    for shard in shards:
        expected = whole.take(pd.Index(whole.ids).get_indexer(shard.ids))
        np.testing.assert_allclose(shard.values, expected.values)
        np.testing.assert_array_equal(shard.positions, expected.positions)


def test_every_series_has_its_own_forecast_scores_and_bands(fitted):
    forecast, scores = fitted.predict(), fitted.scores
    assert list(scores.unique_id) == [f"S{store}/{item}" for store in range(STORES) for item in range(ITEMS)]
    assert list(forecast.unique_id[::HORIZON]) == list(scores.unique_id)
    assert forecast["item"].dtype == TABLE["item"].dtype
    joined = forecast.merge(TRUTH, left_on=["store", "item", "ds"], right_on=["store", "item", "date"])
    regular = joined[joined["item"] % 4 != 3]
    assert (regular.forecast - regular.usual).abs().mean() < 3  # the weeks alone differ by 12
    widths = (regular.hi_80 - regular.lo_80).groupby(regular["item"] % 2).mean()
    assert widths[1] > 2.5 * widths[0]
    assert joined.forecast[joined["item"] % 4 == 3].mean() == pytest.approx(0.3, rel=0.15)
    assert 0.72 < scores.coverage_80[scores["item"] % 4 != 3].mean() < 0.92
    assert fitted.metrics["test"]["relative_mae"] < 0.8


def test_the_stored_run_forecasts_any_of_its_series_as_the_fit_did(fitted, tmp_path):
    run = fitted.save(tmp_path / "run")
    loaded, forecast = ssmcast.Forecaster.load(run.path), fitted.predict()
    same(loaded.predict(TABLE), forecast)
    few = loaded.predict(TABLE[TABLE["item"] == 5])
    same(few, forecast[forecast["item"] == 5].reset_index(drop=True))
    same(loaded.predict_sum(table=TABLE), fitted.predict_sum())
    assert "S3/15" in (run.path / "report.html").read_text()
    assert len(pd.read_csv(run.path / "effects.csv")) == len(forecast)


def test_other_tables_of_a_fitted_panel(fitted):
    effects, wide = fitted.explain(), fitted.predict(level=99)
    parts = effects.drop(columns=["unique_id", "ds", "target", "forecast", "store", "item"])
    np.testing.assert_allclose(parts.sum(axis=1), effects.forecast)
    assert (wide.hi_99 >= fitted.predict().hi_95).all()
    paths = fitted.sample(200).query("item % 4 != 3")
    first = paths[paths.ds == paths.ds.min()].pivot(index="sample", columns="unique_id", values="value")
    assert np.abs(np.triu(first.corr(), 1)).max() < 0.4  # each shard draws its own
    assert fitted.plot(series="S2/9").layout.title.text == "S2/9"


def test_shards_side_by_side_give_the_results_of_one_after_another(fitted, three_threads):
    together = forecaster().fit(TABLE)
    same(together.predict(), fitted.predict())
    same(together.predict(TABLE), fitted.predict())
    assert torch.get_num_threads() == 3


def test_a_stopped_forecast_goes_on_from_its_finished_shards(fitted, cache, monkeypatch, caplog):
    fit_shard, seen = fitting.fit_shard, []

    def stopping(series, *others):
        seen.append(series.ids)
        if len(seen) == 2:
            raise KeyboardInterrupt
        return fit_shard(series, *others)

    monkeypatch.setattr(fitting, "fit_shard", stopping)
    with pytest.raises(KeyboardInterrupt):
        forecaster().fit(TABLE)
    finished = seen[0]
    monkeypatch.setattr(fitting, "fit", None)  # nor is the sample fitted again
    with caplog.at_level(logging.INFO, "ssmcast"):
        resumed = forecaster().fit(TABLE)
    assert seen.count(finished) == 1
    assert "Going on from the 2 shards" in caplog.text
    same(resumed.predict(), fitted.predict())
    same(resumed.scores, fitted.scores)
    same(resumed.backtest, fitted.backtest)
    assert not list(cache.iterdir())


def test_a_shard_that_changed_or_was_damaged_since_is_fitted_again(cache):
    quick = forecaster(model="SeasonalNaive")
    with pytest.raises(KeyboardInterrupt), quick.fitting(TABLE):
        raise KeyboardInterrupt
    before = quick.predict()
    last = read_panel(TABLE, ReadOptions(), HORIZON, ahead=True).shard(1).ids[0]
    changed = TABLE.store + "/" + TABLE["item"].astype(str) == last
    for file in next(cache.iterdir()).iterdir():
        if file.name != fitting.LESSONS and file.name < "8":
            file.write_bytes(file.read_bytes()[:-1] + b"?")
    after = quick.fit(TABLE.assign(sales=TABLE.sales * (1 + changed))).predict()
    ratio = after.groupby("unique_id").forecast.sum() / before.groupby("unique_id").forecast.sum()
    assert ratio.pop(last) == pytest.approx(2, rel=0.01)
    np.testing.assert_allclose(ratio, 1, rtol=0.01)


def test_a_cluster_gives_the_results_of_one_process_though_a_worker_is_killed(fitted, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    fit_shard, killed = fitting.fit_shard, tmp_path / "killed"

    def dying_once(*arguments):
        if not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return fit_shard(*arguments)

    monkeypatch.setattr(fitting, "fit_shard", dying_once)
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**settings) as cluster:
        remote = forecaster(cluster=cluster.scheduler_address).fit(TABLE)
    assert killed.exists()
    same(remote.predict(), fitted.predict())
    same(remote.scores, fitted.scores)
    assert remote.findings == fitted.findings


def test_a_cluster_that_is_none_is_refused_before_any_work():
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="Give a scheduler's address or a Dask client"):
        forecaster(cluster=4).fit(TABLE)
    with pytest.raises(InputError, match="No Dask scheduler answers at nonsense://"):
        forecaster(cluster="nonsense://127.0.0.1:1").fit(TABLE)


def test_the_command_forecasts_a_folder_of_parquet_files(folder, tmp_path, capsys):
    flags = (
        f"--horizon {HORIZON} --future promo --effort fast --format parquet --json --out {tmp_path / 'run'}"
    )
    assert main(["forecast", str(folder), *flags.split()]) == 0
    forecast = pd.read_parquet(Path(json.loads(capsys.readouterr().out)["paths"]["forecast"]))
    assert len(
        forecast.merge(TABLE, left_on=["store", "item", "ds"], right_on=["store", "item", "date"])
    ) == (STORES * ITEMS * HORIZON)


def test_a_folder_without_parquet_files_or_with_a_damaged_one_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.parquet file"):
        forecaster().fit(tmp_path)
    TABLE.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-100])
    with pytest.raises(InputError, match=r"damaged.*b\.parquet"):
        forecaster().fit(tmp_path)


def test_findings_are_told_once_for_each_kind():
    everywhere = "Effects that the forecast uses: 'promo'."
    found = summarised([[everywhere, "1 missing value in 'y'."], [everywhere, "20 missing values in 'y'."]])
    assert found == [
        everywhere,
        "1 missing value in 'y'. (In one of 2 shards. The panel has 1 more of this kind.)",
    ]


@pytest.mark.parametrize("stored", [False, True])
def test_a_column_that_few_series_fill_is_known_to_the_sample(stored, tmp_path):
    first = read_panel(TABLE, ReadOptions(), HORIZON, ahead=True).first.ids
    names = TABLE.store + "/" + TABLE["item"].astype(str)
    table = TABLE.assign(event=names.where(names.isin(sorted({*names} - {*first})[:6]) & (TABLE.promo > 0)))
    table.to_parquet(tmp_path / "sales.parquet")
    quick = forecaster(model="SeasonalNaive", future=["promo", "event"])
    assert (
        len(quick.fit(tmp_path / "sales.parquet" if stored else table).predict()) == STORES * ITEMS * HORIZON
    )


def test_a_panel_of_newcomers_gets_no_shard_without_a_series_to_test():
    table = pd.concat([TABLE[TABLE["item"] == 0][: 2 * (DAYS + HORIZON)], TABLE[TABLE["item"] > 0]])
    table = table[(table["item"] == 0) | (table.date >= table.date.max() - pd.Timedelta(days=HORIZON + 1))]
    quick = ssmcast.Forecaster(4 * HORIZON, model="Smoothing", target="sales").fit(table.dropna())
    assert quick.predict().unique_id.nunique() == 2 + STORES * (ITEMS - 1)


def test_a_shard_that_is_done_is_freed_without_waiting_for_the_collector(monkeypatch):
    fit_like, tables = lessons.fit_like, []

    def watching(*arguments):
        fit = fit_like(*arguments)
        tables.append(weakref.ref(fit.selection.future.data.raw))
        return fit

    monkeypatch.setattr(lessons, "fit_like", watching)
    gc.disable()
    try:
        forecaster(model="Linear").fit(TABLE)
        assert [table() is None for table in tables] == [True] * 3
    finally:
        gc.enable()
