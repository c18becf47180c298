from functools import partial

import numpy as np
import pytest
import torch

from ssmcast import build_model
from ssmcast.config.compose import compose
from ssmcast.exp.engine import lookback, per_series
from ssmcast.exp.engine.task import TEST, VAL

ROWS = 1500


def noise(seed, rows=ROWS):
    return np.random.default_rng(seed).normal(size=rows)


def echoing(factor, seed):
    values = noise(seed)
    for step in range(1, ROWS):
        values[step] += factor * values[step - 1]
    return values


def awake(**keys):
    torch.manual_seed(0)
    model = build_model("PatchSSMLarge", seq_len=24, pred_len=4, d_model=8, **keys)
    for network in model.networks:
        torch.nn.init.normal_(network.out_layer.weight, std=0.1)
    return model


@pytest.fixture
def trainer(closed_form_trainer):
    return partial(closed_form_trainer, "PatchSSMLarge", 1)


def mse(trainer):
    return trainer.task.score(trainer.best_network(), TEST).means["mse"]


def test_series_with_opposite_habits_each_get_their_own(trainer):
    columns = {"a": echoing(0.9, 0), "b": echoing(-0.9, 1)}
    assert mse(trainer(columns)) < 0.8 * mse(trainer(columns, "model=PatchSSM"))


def test_a_shard_gets_the_same_regressions_from_the_samples_strength(trainer):
    columns = {"a": echoing(0.9, 0), "b": echoing(-0.9, 1)}
    sample, shard = trainer(columns).network.model, trainer(columns)
    model = shard.network.model
    per_series.share(sample, model)
    assert not model.own.weight.any()
    with torch.no_grad():
        model.fit_series(shard.train, sample)
    torch.testing.assert_close(model.own.weight, sample.own.weight)


def test_only_a_long_history_shows_that_a_series_returns_to_its_mean(trainer):
    columns = {"a": noise(0), "b": noise(1).cumsum()}
    assert trainer(columns).network.model.reverts.tolist() == [True, False, False]
    assert not trainer(columns, "seq_len=200", "pred_len=50").network.model.reverts.any()


def test_a_channel_learns_from_one_that_leads_it(trainer):
    columns = {"a": noise(0), "b": np.roll(noise(0), 1)}
    short = ["train.epochs=1", "train.epoch_steps=80", "train.batch_size=128", "train.average=0.8"]
    made = trainer(columns, *short, "model.networks=2", "model.e_layers=0", "train.lr=2e-2")
    closed_form = mse(made)
    made.fit()
    assert mse(made) < 0.85 * closed_form


def test_each_row_trains_one_network():
    model = awake(enc_in=4)
    model(torch.randn(3, 24, 4))[0, :, 0].sum().backward()
    assert sum(bool(network.out_layer.weight.grad.any()) for network in model.networks) == 1


def test_a_forecast_is_steady_and_owes_nothing_to_other_windows_or_blanks():
    model, x = awake(enc_in=3).eval(), torch.randn(4, 24, 3)
    observed = torch.rand(x.shape) > 0.3
    alone = model(x.where(observed, 99)[2:3], observed=observed[2:3])
    torch.testing.assert_close(model(x, observed=observed)[2:3], alone)


def test_a_batch_holds_as_many_channels_however_wide_the_table(trainer):
    train = trainer({name: noise(ord(name), 200) for name in "abcdefgh"}).task.config.train
    assert (train.batch_size, train.val_samples, train.counts_targets) == (128, 1536, False)


def test_the_epoch_is_chosen_for_all_the_horizons_that_are_scored(trainer):
    made = trainer({"a": noise(0).cumsum()}, "pred_len=8", "horizons=[2]")
    by_step = made.task.score(made.judged, VAL).by_step["mse"]
    assert made.best.val_score == pytest.approx(float(by_step[:2].mean() + by_step.mean()) / 2)


@pytest.mark.parametrize(
    ("model", "rows", "longest"),
    [("PatchSSMLarge", 34_000, 1440), ("PatchSSMLarge", 12_000, 720), ("PatchSSM", 34_000, 720)],
)
def test_the_longest_lookback_needs_a_long_history(trainer, model, rows, longest):
    task = trainer({"a": noise(0, rows)}, "model=Naive").task
    assert lookback.candidates(compose([f"model={model}"]), task.data)[-1] == longest
