import numpy as np
import pytest
import torch

import ssmcast
from ssmcast.config.compose import compose
from ssmcast.exp.engine.task import TEST
from ssmcast.exp.experiment import prepare

LEVELS = np.arange(1, 10) / 10


def test_every_model_learns_quantiles_that_are_stored(own_model, table, small):
    run = ssmcast.train(*small(table(), own_model), "train.loss=pinball")
    assert (run.config.train.quantile_head, run.config.train.monitor) == (True, "crps")
    assert run.metrics["test"]["crps"] < run.metrics["test"]["mae"]
    assert all("crps" not in scores for scores in run.metrics["baselines"].values())
    assert ssmcast.evaluate(run.path)["test"] == pytest.approx(run.metrics["test"])


def test_the_quantiles_follow_each_channels_noise_and_give_the_crps(table):
    def skewed_noise(frame):
        noise = np.random.default_rng(1).exponential(size=(len(frame), 3))
        frame.iloc[:, 1:] = frame.iloc[:, 1:] + noise * [0.3, 1, 3]
        frame.loc[2900:2905, "a"] = np.nan

    keys = ["model=Linear", "seq_len=48", "pred_len=4", "train.epoch_steps=60", "train.batch_size=256"]
    config = compose(
        [*keys, "train.epochs=3", "train.loss=pinball", f"data.path={table(3000, skewed_noise)}"]
    )
    trainer, _ = prepare(config, torch.device("cpu"))
    network, windows = trainer.fit(), trainer.task.windows(TEST)
    batch = windows.gather(windows.spread())
    prediction = network(batch)
    torch.testing.assert_close(prediction.quantiles[..., 4], prediction.point)
    over = (batch.y[..., None] - prediction.quantiles).detach()
    for channel in range(3):
        below = (over[batch.ids[:, 0] == channel] < 0).float().mean(dim=(0, 1, 2))
        assert below[-1] - below[0] == pytest.approx(0.8, abs=0.05)
    over = over[batch.y_observed].numpy()
    pinball = np.where(over > 0, LEVELS * over, (LEVELS - 1) * over)
    assert trainer.task.score(network, TEST).means["crps"] == pytest.approx(2 * pinball.mean(), rel=1e-5)


def test_a_blend_of_such_models_has_a_crps(table):
    keys = ["model=Blend", "model.members=[Linear,Naive]", "seq_len=24", "pred_len=4", "train.epochs=1"]
    path = table()
    run = ssmcast.train(*keys, "train.loss=pinball", f"data.path={path}", f"runs={path.parent}")
    assert ssmcast.evaluate(run.path)["test"]["crps"] == pytest.approx(run.metrics["test"]["crps"])


def test_a_point_forecast_has_no_crps(table, small, refusal):
    assert "crps" not in ssmcast.train(*small(table(), "Naive")).metrics["test"]
    assert "needs quantiles" in refusal(*small(table(), "Naive"), "train.monitor=crps")
    assert compose(["train.loss=pinball", "train.monitor=mse"]).train.monitor == "mse"
