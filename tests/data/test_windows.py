import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ssmcast.config.compose import compose
from ssmcast.config.schema import Config, TrainConfig
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import choose_layout
from ssmcast.data_provider.marks import time_marks
from ssmcast.data_provider.scaling import Scaler, per_row
from ssmcast.data_provider.splits import RollingSplits, by_shares
from ssmcast.data_provider.tables import read_series
from ssmcast.exp.engine.task import TEST, TRAIN, VAL, Task
from ssmcast.exp.experiment import prepare


def numbered_task(lengths, **keys):
    """Row r of series s holds 1000 s + r in `y`, and its negative in `z`."""
    parts = [
        pd.DataFrame(
            {
                "unique_id": f"s{s}",
                "ds": pd.date_range("2021-03-01", periods=rows),
                "y": 1000.0 * s + np.arange(rows),
            }
        )
        for s, rows in enumerate(lengths)
    ]
    series = read_series(pd.concat(parts).assign(z=lambda frame: -frame.y))
    config = Config(**keys)
    return Task(config, Dataset.arrange(series, choose_layout(series, config)[0]), torch.device("cpu"))


@given(
    lengths=st.lists(st.integers(3, 90), max_size=3),
    lookback=st.integers(1, 20),
    horizon=st.integers(1, 9),
    kind=st.sampled_from(["long_term_forecast", "short_term_forecast", "rolling_forecast"]),
    by_channel=st.booleans(),
)
def test_windows_never_cross_a_split_or_a_series(lengths, lookback, horizon, kind, by_channel):
    train = TrainConfig(by_channel=by_channel)
    task = numbered_task([100, *lengths], task=kind, seq_len=lookback, pred_len=horizon, train=train)
    borders = [0 * task.splits.train_end, task.splits.train_end, task.splits.val_end, task.splits.test_end]
    for split in (TRAIN, VAL, TEST):
        windows = task.windows(split)
        batch, where = windows.gather(windows.spread()), windows.locate(windows.spread())
        series, target = (index.numpy() for index in where)
        std, mean = (part[series, target][:, None] for part in (task.scaler.std, task.scaler.mean))
        x, y = (
            np.abs(values.numpy() * std + mean).round() - 1000 * series[:, None]
            for values in (batch.x, batch.y)
        )
        steps = y[:, :1] + np.arange(-x.shape[1], horizon)[:, None]
        assert (x == steps[:, :-horizon].clip(0)).all()
        assert (batch.observed.numpy() == (steps[:, :-horizon] >= 0)).all()
        inside = (steps >= borders[split][series, None]) & (steps < borders[split + 1][series, None])
        assert (batch.y_observed.numpy() == inside[:, -horizon:]).all()
        assert (y == steps[:, -horizon:])[batch.y_observed].all()
        assert (batch.y[~batch.y_observed] == 0).all()


def test_the_final_fit_trains_on_all_but_the_validation_rows():
    splits = RollingSplits(np.array([10]), np.array([14]), np.array([18]), min_history=2, final=True)
    _, origins, room = splits.spans(4, 3)[TRAIN].origins()
    targets = {
        row for origin, rows in zip(origins, room, strict=True) for row in range(origin, origin + rows)
    }
    assert targets == {*range(2, 10), *range(14, 18)}


def test_the_protocols_window_counts():
    ett = by_shares(np.array([17_420]), (8640, 2880, 2880))
    assert [span.counts.sum() for span in ett.spans(96, 96)] == [8449, 2785, 2785]
    weather = by_shares(np.array([52_696]), (0.7, 0.1, 0.2))
    assert (weather.train_end, weather.test_end - weather.val_end) == (36_887, 10_539)


@given(st.floats(-1e12, 1e12), st.floats(1e-3, 1e9), st.integers(0, 30))
def test_scaling_inverts(centre, spread, train_rows):
    values, bounds = centre + spread * np.random.default_rng(0).normal(size=(50, 2)), np.array([0, 30, 50])
    values[::7, 0] = np.nan
    scaler = Scaler.fit(values, bounds, np.array([train_rows, 20]))
    restored = scaler.standardise(values, bounds) * per_row(scaler.std, bounds) + per_row(scaler.mean, bounds)
    np.testing.assert_allclose(restored, values, rtol=1e-12, atol=1e-9 * spread)


def test_the_scaler_is_the_training_rows_population_deviation():
    scaler = Scaler.fit(np.array([[1.0], [np.nan], [3.0], [99.0]]), np.array([0, 4]), np.array([3]))
    assert (scaler.mean, scaler.std) == (2, 1)


@pytest.mark.parametrize(
    ("letter", "fields"),
    [
        ("h", [13 / 23, 3 / 6, 28 / 30, 59 / 365]),
        ("t", [45 / 59, 13 / 23, 3 / 6, 28 / 30, 59 / 365]),
        ("b", [3 / 6, 28 / 30, 59 / 365]),
        ("w", [28 / 30, 8 / 52]),
        ("m", [1 / 11]),
    ],
)
def test_time_marks(letter, fields):
    stamps = pd.DatetimeIndex(["2024-02-29 13:45"])
    np.testing.assert_allclose(time_marks(stamps, letter, "timeF")[0] + 0.5, fields, atol=1e-6)
    assert time_marks(stamps, letter, "fixed")[0].tolist() == [2, 29, 3, 13] + [3] * (letter == "t")


def test_a_device_that_cannot_index_views_gathers_the_same_batches(table, small, monkeypatch):
    task = prepare(compose([*small(table()), "data.future=a"]), torch.device("cpu"))[0].task
    test = task.windows(TEST)
    usual = test.gather(test.spread(9))
    monkeypatch.setattr("ssmcast.data_provider.windows.INDEXES_VIEWS", ())
    monkeypatch.setattr(torch.Tensor, "unfold", None)
    for name, values in vars(test.gather(test.spread(9))).items():
        assert torch.equal(values, getattr(usual, name))
