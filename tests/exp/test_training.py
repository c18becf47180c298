import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ssmcast
from ssmcast.cli import main
from ssmcast.config.compose import compose
from ssmcast.exp.engine.task import TEST, VAL
from ssmcast.exp.experiment import prepare
from ssmcast.exp.runs.folder import Run
from ssmcast.ops.packed import fastest_dtype

CPU = torch.device("cpu")
NEEDS_BFLOAT16 = pytest.mark.skipif(fastest_dtype() is not torch.bfloat16, reason="needs AVX-512 BF16")


def stored(run, *names):
    return [(run.path / name).read_bytes() for name in names]


def test_the_default_run_needs_no_file_and_fills_its_folder(tmp_path, capsys):
    assert main(["model=MambaSimple", "model.d_model=8", "train.max_steps=30", f"out={tmp_path}"]) == 0
    printed = capsys.readouterr().out
    assert "synthetic" in printed and "SeasonalNaive" in printed and "\x1b" not in printed
    run = Run.open(tmp_path)
    assert run.metrics["test"]["windows"] == run.metrics["baselines"]["Naive"]["windows"] == 385
    assert run.meta.scan_backend == "numba" or run.meta.device != "cpu"
    assert pd.read_csv(tmp_path / "history.csv").step.tolist() == [30]
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    tags = events.Tags()
    training = ("loss_mse", "val_mse", "lr", "gradient_norm", "samples_per_second")
    assert {f"training/{name}" for name in training} < set(tags["scalars"])
    assert set(tags["images"]) == {"test/forecasts", "test/error_by_step", "memory/time_scales"}
    assert len(tags["histograms"]) == 2 and all("hours" in tag for tag in tags["histograms"])
    assert events.Scalars("test/mse")[0].value == pytest.approx(run.metrics["test"]["mse"])
    assert events.PluginTagToContent("hparams")


@pytest.mark.parametrize("features", ["M", "S", "MS"])
def test_every_model_trains_with_a_horizon_beyond_the_lookback(own_model, features, table, small):
    trainer, _ = prepare(compose([*small(table(), own_model), f"features={features}", "pred_len=30"]), CPU)
    assert 0 < trainer.task.score(trainer.fit(), TEST).means["mse"] < 10


def test_every_model_trains_without_a_compiler(own_models, table, small, tmp_path):
    runs = [small(table(), model) for model in own_models]
    code = f"import ssmcast\nfor keys in {runs}: print(ssmcast.train(*keys).metrics['test']['windows'])"
    bare = os.environ | {"PATH": str(tmp_path), "CC": "none", "CXX": "none", "CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(
        [sys.executable, "-c", code], env=bare, capture_output=True, text=True, check=True
    )
    assert result.stdout.split() == ["69"] * len(runs)


@pytest.mark.parametrize(("seq_len", "pred_len"), [(6, 6), (24, 96), (97, 1), (6000, 24)])
def test_every_model_returns_the_right_shape(own_model, seq_len, pred_len):
    width = {"d_model": 7} if "d_model" in compose([f"model={own_model}"]).model else {}
    model = ssmcast.build_model(own_model, enc_in=3, seq_len=seq_len, pred_len=pred_len, **width).eval()
    with torch.no_grad():
        forecast = model(torch.randn(2, seq_len, 3), None, None, None)
    assert forecast.shape == (2, pred_len, 3) and forecast.isfinite().all()


@pytest.mark.parametrize(
    "option",
    [
        "embed=fixed",
        "embed=learned",
        "train.by_channel=true",
        "train.average=0.9",
        pytest.param("train.precision=bf16", marks=NEEDS_BFLOAT16),  # elsewhere it means float32
        "train.loss=mase",
        "train.clip=0.01",
        "train.schedule=cosine",
        "train.recent=20",
        "seq_len=auto",
    ],
)
def test_each_option_changes_the_training(option, table, small):
    usual, changed = (
        prepare(compose([*small(table()), *extra]), CPU)[0]
        for extra in (["seq_len=23"], ["seq_len=23", option])
    )
    usual.fit(), changed.fit()
    assert 0 < changed.best.val_score != usual.best.val_score


def test_training_learns_and_stops_early(table, small):
    settings = ["train.epochs=99", "train.patience=1", "train.epoch_steps=20", "train.schedule=constant"]
    trainer, _ = prepare(compose([*small(table()), *settings]), CPU)
    network = trainer.fit()
    assert trainer.history[-1].epoch == trainer.best.epoch + 1 < 99
    assert trainer.task.score(network, VAL).means["mse"] == pytest.approx(trainer.best.val_score)
    assert trainer.best.val_score < 0.2


def test_a_short_file_is_refused_with_settings_that_fit(table, refusal, tmp_path):
    common = ["model=Linear", f"runs={tmp_path}"]
    message = refusal(f"data.path={table(99)}", *common)
    assert "train split has 69 rows" in message and "need 192" in message
    fitting = re.search(r"(seq_len=\d+) (pred_len=\d+) would fit", message).groups()
    assert main([f"data.path={table(99)}", *fitting, *common]) == 0
    enough = int(re.search(r"(\d+) rows in all", message)[1])
    assert main([f"data.path={table(enough)}", *common]) == 0
    assert "validation split" in refusal(f"data.path={table(enough - 1)}", *common)


def test_scores_do_not_depend_on_the_batch_size(table, small):
    trainer, _ = prepare(compose(small(table(905))), CPU)
    network = trainer.fit()
    for split in (VAL, TEST):
        one, *others = (trainer.task.score(network, split, batch_size=size).means for size in (1, 16, 128))
        assert others == [pytest.approx(one, abs=1e-6)] * 2
    assert one["windows"] == 170


def test_a_shorter_horizon_is_scored_on_all_its_windows(table, small):
    long = ssmcast.train(*small(table(), "SeasonalNaive"), "horizons=[5]").metrics["horizons"]["5"]
    short = ssmcast.train(*small(table(), "SeasonalNaive"), "pred_len=5").metrics["test"]
    assert long == pytest.approx({key: short[key] for key in long})


@pytest.mark.parametrize("model", ["MambaSimple", "PatchSSM", "Linear"])
def test_the_test_rows_change_nothing_that_is_learned(model, table, small):
    def gaps(frame):
        frame.loc[316:321, "a"] = np.nan  # across the border of the test split

    def inflate(frame):
        gaps(frame)
        frame.iloc[320:, 1:] *= 1000

    usual, inflated = (ssmcast.train(*small(table(change=change), model)) for change in (gaps, inflate))
    learned = ("model.safetensors", "intervals.safetensors", "series-00000.safetensors")
    assert stored(usual, *learned) == stored(inflated, *learned)
    assert [usual.metrics[key] for key in ("val", "best_epoch")] == [
        inflated.metrics[key] for key in ("val", "best_epoch")
    ]
    assert inflated.metrics["test"]["mse"] > 100 * usual.metrics["test"]["mse"]


def test_blanks_are_left_out_of_the_scores(table, small):
    def blank(frame):
        frame.iloc[1:-1, 1:] = frame.iloc[1:-1, 1:].mask(np.random.default_rng(1).random((398, 3)) < 0.05)

    path = table(change=blank)
    run = ssmcast.train(*small(path))
    values = pd.read_csv(path, index_col=0)
    errors = [values[row : row + 12] - values.ffill().iloc[row - 1] for row in range(320, 389)]
    assert run.metrics["baselines"]["Naive"]["mae_units"] == pytest.approx(
        np.nanmean(np.abs(errors)), rel=1e-5
    )
    assert np.isfinite(pd.read_csv(run.path / "history.csv").to_numpy()).all()
    assert ssmcast.train(*small(path, "Linear")).metrics["test"]["mse"] < 0.06


def test_divergence_fails_clearly_and_keeps_the_best_weights(table, small, refusal, tmp_path):
    message = refusal(
        *small(table(), "PatchSSM"), "train.lr=1e30", "train.clip=null", f"out={tmp_path / 'run'}"
    )
    assert "diverged" in message and "train.lr" in message
    run = Run.open(tmp_path / "run")
    assert all(weight.isfinite().all() for weight in run.tensors("model.safetensors")[0].values())
    assert not run.has("metrics.json")


def test_a_seed_reproduces_and_runs_share_no_folder(table, small):
    first, again, faster, reseeded = (
        ssmcast.train(*small(table()), *extra) for extra in ([], [], ["train.lr=0.02"], ["seed=1"])
    )
    assert stored(first, "model.safetensors") == stored(again, "model.safetensors")
    assert first.metrics["test"] == again.metrics["test"] != reseeded.metrics["test"]
    assert len({run.path for run in (first, again, faster)}) == 3


def test_units_change_only_the_score_in_own_units(table, small, capsys):
    def rectify(frame, factor=1):
        frame.iloc[:, 1:] = frame.iloc[:, 1:].clip(lower=0) * factor

    usual = ssmcast.train(*small(table(change=rectify))).metrics["test"]
    path = table(change=lambda frame: rectify(frame, 1000))
    scaled = ssmcast.train(*small(path)).metrics["test"]
    assert (scaled["mse"], scaled["mae_units"]) == pytest.approx(
        (usual["mse"], 1000 * usual["mae_units"]), rel=1e-3
    )
    assert main([*small(path, "Naive"), "task=short_term_forecast"]) == 0
    printed = capsys.readouterr().out
    assert "MSE (scaled)" in printed and "MAE (own units)" in printed and "sMAPE" in printed
    assert not re.search(r"\b(inf|nan)\b", printed)


def test_a_model_that_loses_to_naive_is_told_so(table, small, capsys):
    def wander(frame):
        frame.iloc[:, 1:] = np.random.default_rng(0).normal(size=(400, 3)).cumsum(axis=0)

    assert main(small(table(change=wander))) == 0
    assert "MambaSimple does not beat Naive" in capsys.readouterr().out


def test_a_model_of_the_wrong_shape_is_not_broadcast(table, small):
    trainer, _ = prepare(compose(small(table())), CPU)
    trainer.network.model.out_layer = torch.nn.Linear(8, 1)
    with pytest.raises(ssmcast.InputError, match=r"returned \[32, 12, 1\], but the target is \[32, 12, 3\]"):
        trainer.fit()
