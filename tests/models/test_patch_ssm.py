from functools import partial

import numpy as np
import pytest
import torch

from ssmcast import build_model
from ssmcast.contract import Batch, Prediction
from ssmcast.exp.engine import lookback
from ssmcast.exp.engine.losses import LOSSES
from ssmcast.exp.engine.task import TEST
from ssmcast.exp.engine.trainer import Epoch
from ssmcast.filling import carried_forward

ROWS = 1500
STEPS = np.arange(ROWS)
DAY = np.sin(2 * np.pi * STEPS / 24)


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=ROWS)


def awake(**keys):
    """A model whose last layer, which starts at zero, lets the network show."""
    torch.manual_seed(0)
    model = build_model("PatchSSM", **keys).eval()
    torch.nn.init.normal_(model.out_layer.weight, std=0.1)
    return model


@pytest.fixture
def trainer(closed_form_trainer):
    return partial(closed_form_trainer, "PatchSSM", 6)


def mse(trainer):
    return trainer.task.score(trainer.best_network(), TEST).means["mse"]


@pytest.mark.parametrize(("seq_len", "pred_len"), [(1, 1), (6, 6), (24, 96), (97, 1), (6000, 24)])
@pytest.mark.parametrize("cycles", [(), (24, 168)])
def test_any_sizes_with_the_four_usual_arguments(seq_len, pred_len, cycles):
    model = awake(enc_in=3, c_out=2, seq_len=seq_len, pred_len=pred_len, d_model=7, cycles=cycles, n_future=1)
    forecast = model(torch.randn(2, seq_len, 3), None, None, None)
    forecast.square().sum().backward()
    assert forecast.shape == (2, pred_len, 2)
    assert all(value.grad.isfinite().all() for value in model.parameters())


def test_the_state_space_layers_carry_early_patches_to_the_head():
    def pull_of_the_first_patch(e_layers):
        model = awake(enc_in=1, seq_len=120, e_layers=e_layers)
        x = torch.randn(1, 120, 1)
        swapped = torch.cat([x[:, :12].flip(1), x[:, 12:]], dim=1)
        return (model(x) - model(swapped)).abs().max()

    assert pull_of_the_first_patch(0) < 1e-5 < 1e-4 < pull_of_the_first_patch(2)


def test_blanks_have_no_say():
    model, x = awake(enc_in=2), torch.randn(4, 96, 2)
    observed = torch.rand(x.shape) > 0.3
    assert torch.equal(model(x, observed=observed), model(x.where(observed, 99), observed=observed))


def test_carrying_forward():
    values = torch.tensor([[1.0, 2, 3, 4, 5]] * 2)
    observed = torch.tensor([[0, 1, 0, 1, 0], [0] * 5]).bool()
    assert carried_forward(values, observed).tolist() == [[2, 2, 2, 4, 4], [5] * 5]


def test_a_cycle_longer_than_the_window_is_learned(trainer):
    week = np.random.default_rng(1).normal(size=168)[STEPS % 168]
    columns = {"a": week + 0.1 * noise(), "b": DAY - week + 0.1 * noise(2)}
    assert mse(trainer(columns)) < 0.1 * mse(trainer(columns, "model=Linear"))


def test_the_lift_falls_on_the_known_days(trainer):
    promo = (noise() > 1).astype(float)
    assert mse(trainer({"promo": promo, "y": 10 + 50 * promo}, "data.future=promo")) < 1e-4


def test_a_leading_input_is_used(trainer):
    columns = {"lead": noise(), "OT": np.roll(noise(), 6) + 0.1 * noise(1)}
    assert mse(trainer(columns, "features=MS")) < 0.3
    assert mse(trainer(columns, "features=S")) > 0.8


def test_only_a_series_that_reverts_shows_its_level(trainer):
    model = trainer({"walk": noise().cumsum(), "hum": noise(1), "buzz": noise(2)}).network.model
    assert model.statistics.shown[:, 0].tolist() == [0, 1, 1, 0]


def test_after_a_short_history_a_larger_window_gives_a_larger_forecast_and_nothing_else(trainer):
    model = trainer({"hum": noise()}).best_network().model
    torch.nn.init.normal_(model.out_layer.weight, std=0.1)
    x, known = torch.randn(4, 12, 1), {"ids": torch.zeros(4, 1).long(), "position": torch.arange(4)}
    torch.testing.assert_close((model(5 * x + 7, **known) - 7) / 5, model(x, **known), atol=1e-3, rtol=0)


def test_a_new_series_keeps_its_whole_season(trainer):
    model = trainer({"a": DAY + 0.1 * noise()}, "seq_len=48").best_network().model
    assert model.closed_form.profiled.tolist() == [True, False]
    x, y = torch.tensor(DAY[5:59], dtype=torch.float32)[None, :, None].split([48, 6], dim=1)
    assert (model(x) - y).abs().max() < 0.1


def test_forecasts_shift_and_scale_with_the_data(trainer):
    values = DAY + 0.3 * noise()
    short = ("train.epochs=1", "train.epoch_steps=5")
    usual, moved = (trainer({"a": column}, *short) for column in (values, 1e4 * values - 3e6))
    usual.fit(), moved.fit()
    assert usual.history[-1].val_score == pytest.approx(moved.history[-1].val_score, rel=1e-3)


def test_the_network_learns_what_no_linear_map_can(trainer):
    chaos = [0.3]
    for _ in range(ROWS - 1):
        chaos.append(3.9 * chaos[-1] * (1 - chaos[-1]))
    made = trainer({"a": chaos}, "pred_len=1", "train.epochs=1", "train.epoch_steps=150", "train.average=0.9")
    closed_form = mse(made)
    made.fit()
    assert mse(made) < 0.3 * closed_form


@pytest.mark.parametrize(
    ("pred_len", "columns", "ratio", "epoch"),
    [(75, "a", 0.6, 0), (75, "a", 0.3, 1), (75, "abcdefgh", 0.97, 1), (3, "a", 0.99, 1), (3, "a", 1.01, 0)],
)
def test_the_fewer_horizons_validate_the_more_it_takes_to_leave_the_closed_form(
    trainer, pred_len, columns, ratio, epoch
):
    made = trainer({name: noise(ord(name)).cumsum() for name in columns}, f"pred_len={pred_len}")
    assert made.val.horizons_spanned == pytest.approx(150 * len(columns) / pred_len)
    made.history.append(Epoch(1, 100, 1.0, ratio * made.history[0].val_score, 0.0))
    assert made.best.epoch == epoch


def test_a_lucky_epoch_on_a_random_walk_is_not_kept(trainer):
    short = ("seq_len=96", "pred_len=96", "train.epochs=2", "train.epoch_steps=20", "train.batch_size=64")
    made = trainer({"a": noise(2).cumsum()}, *short)
    closed_form = mse(made)
    made.fit()
    assert min(epoch.val_score for epoch in made.history) < made.history[0].val_score
    assert mse(made) == closed_form


@pytest.mark.parametrize(
    ("scores", "chosen"), [((1, 1.1, 1.2), 48), ((1, 1.02, 1.2), 96), ((1, 1, 0.9), 192)]
)
def test_a_shorter_lookback_must_win_clearly(trainer, monkeypatch, scores, chosen):
    by_length = dict(zip((48, 96, 192), scores, strict=True))
    monkeypatch.setattr(lookback, "_score", lambda made: by_length[made.task.config.seq_len])
    assert trainer({"a": DAY}, "seq_len=auto").task.config.seq_len == chosen


def test_near_mae_weighs_early_steps_more_and_skips_blanks():
    y = torch.zeros(1, 50, 1)
    fields = dict.fromkeys(Batch.__annotations__) | {
        "y": y,
        "y_observed": torch.arange(50)[None, :, None] != 1,
    }
    first, blank, last = (
        LOSSES["near_mae"](Prediction(y.index_fill(1, torch.tensor(step), 1)), Batch(**fields))
        for step in (0, 1, 49)
    )
    assert first > 2 * last > blank == 0
