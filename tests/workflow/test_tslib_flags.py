import os
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ssmcast import Forecaster, InputError
from ssmcast.config.compose import compose
from ssmcast.config.tslib import DEFAULTS, translate
from ssmcast.exp.engine.schedules import rate_factor
from ssmcast.exp.runs.fitted import Fitted
from ssmcast.exp.runs.folder import Run

FLAGS = "--task_name long_term_forecast --model_id t --data custom --root_path . --data_path t.csv --des Exp"
SMALL = f"{FLAGS} --seq_len 24 --label_len 12 --pred_len 12 --d_model 20 --d_ff 6 --train_epochs 1"
SETTING = (
    "long_term_forecast_t_MambaSimple_custom_ftM_sl24_ll12_pl12_dm20_nh8_el2_dl1_df6_expand2_dc4_fc1_ebtimeF"
    "_dtTrue_Exp_"
)


def config_of(line):
    (config,) = translate(shlex.split(line)).runs.values()
    return config


def arrays(folder):
    return [np.load(Path(folder) / f"{name}.npy") for name in ("metrics", "pred", "true")]


def test_the_flags_of_tslibs_script_give_the_benchmark_preset_in_any_order():
    flags = [
        "--model MambaSimple",
        "--data ETTh1",
        "--d_model=128",
        "--d_ff 16",
        "--enc_in 7",
        "--d_layers 1",
    ]
    config = config_of(" ".join(flags))
    assert config == config_of(" ".join(reversed(flags)))
    assert replace(config, runs="runs") == compose(["model=MambaSimple", "data=ETTh1"])


def test_tslibs_models_get_its_defaults_and_our_others_keep_their_presets():
    assert config_of("--model Mamba --data ETTh1").model["d_model"] == 512
    s4, preset = config_of("--model S4 --data ETTh1 --batch_size 5 --d_state 4"), compose(["model=S4"])
    assert (s4.model, s4.train) == (preset.model | {"d_state": 4}, replace(preset.train, batch_size=5))


def test_weather_as_custom_data_is_the_unrepaired_benchmark():
    data = config_of("--model Mamba --data custom --data_path weather.csv").data
    assert (data.name, data.repair, data.marks, data.split) == ("Weather", False, "h", (0.7, 0.1, 0.2))


@pytest.mark.parametrize(
    ("lradj", "rates"),
    [
        ("type1", [1e-3, 1e-3, 5e-4, 2.5e-4, 1.25e-4, 6.25e-5]),
        ("type2", [1e-3, 1e-3, 5e-5, 5e-5, 1e-5, 1e-5]),
        ("type3", [1e-3, 1e-3, 1e-3, 1e-3, 9e-4, 8.1e-4]),
        ("cosine", [1e-3, 9.330e-4, 7.5e-4, 5e-4, 2.5e-4, 6.699e-5]),
    ],
)
def test_each_epoch_has_tslibs_learning_rate(lradj, rates):
    train = config_of(
        f"--model Mamba --data ETTh1 --lradj {lradj} --learning_rate 0.001 --train_epochs 6"
    ).train
    got = [train.lr * rate_factor(train, epoch, 10 * epoch - 5, 60) for epoch in range(1, 7)]
    assert got == pytest.approx(rates, rel=1e-3)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--augmentation_ratio 1 --jitter", "--augmentation_ratio"),
        ("--use_dtw", "--use_dtw"),
        ("--task_name imputation", "--task_name imputation"),
        ("--data UEA", "--data UEA"),
        ("--lradj plateau", "--lradj plateau"),
        ("--lerning_rate 1", "Did you mean '--learning_rate'"),
        ("--seq_len many", "--seq_len"),
        ("--model_id ../up", "--model_id"),
        ("--is_training 0", "finds no finished run"),
        ("--model TimesNet", "model_dir"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(ssmcast, flags, named):
    assert named in ssmcast(f"--model Mamba --data ETTh1 {flags}", status=2)
    assert not any(Path().iterdir())


@given(st.lists(st.tuples(st.sampled_from(list(DEFAULTS)), st.text(max_size=6)), max_size=2))
def test_any_flags_give_a_config_or_an_input_error(pairs):
    words = [word for name, value in pairs for word in (f"--{name}", value)]
    try:
        assert translate(["--model", "Mamba", "--data", "custom", *words]).runs
    except InputError as error:
        assert str(error)


def test_a_call_leaves_tslibs_files_and_can_be_tested_again(ssmcast, write_table):
    table = write_table(columns=("a", "OT", "b"))
    line = ssmcast(f"--model MambaSimple {SMALL} --itr 2").splitlines()[-1]
    assert Path("result_long_term_forecast.txt").read_text().endswith(f"{SETTING}1  \n{line}\n\n")
    metrics, pred, true = arrays(f"results/{SETTING}0")
    assert not np.array_equal(pred, arrays(f"results/{SETTING}1")[1])

    values = table[["a", "b", "OT"]].to_numpy()  # TSLib moves the target last
    mean, std = values[:210].mean(axis=0), values[:210].std(axis=0)
    windows = np.stack([values[row : row + 12] for row in range(240, 289)])
    np.testing.assert_allclose(true, (windows - mean) / std, atol=1e-5)
    error = pred - true
    mse = np.mean(error**2)
    wanted = [np.mean(abs(error)), mse, mse**0.5, np.mean(abs(error / true)), np.mean((error / true) ** 2)]
    assert metrics == pytest.approx(wanted, rel=1e-4)
    (run,) = map(Run, Path(f"checkpoints/{SETTING}0").iterdir())
    assert run.metrics["test"]["mse"] == pytest.approx(mse, rel=1e-5)

    assert "epoch" not in ssmcast(f"--model MambaSimple {SMALL} --is_training 0 --inverse")
    _, own_pred, own_true = arrays(f"results/{SETTING}0")
    np.testing.assert_allclose(own_true, windows, rtol=1e-5)
    np.testing.assert_allclose(own_pred, pred * std + mean, rtol=1e-5)


def test_a_model_that_trains_by_channel_leaves_whole_windows(ssmcast, table):
    ssmcast(f"--model Linear {FLAGS} --seq_len 24 --pred_len 12 --batch_size 7 --inverse")
    _, pred, true = arrays(next(Path("results").iterdir()))
    np.testing.assert_allclose(true[-1], table[-12:], rtol=1e-5)
    np.testing.assert_allclose(pred, true, rtol=0.3)


def test_m4_takes_its_lengths_from_the_frequency_and_leaves_its_forecasts(ssmcast):
    series = pd.DataFrame(np.arange(1, 6)[:, None] * 100 + np.arange(93.0), [f"W{n}" for n in range(5)])
    series.iloc[:, :80].to_csv("Weekly-train.csv")
    series.iloc[:, 80:].to_csv("Weekly-test.csv")
    flags = "--task_name short_term_forecast --data m4 --seasonal_patterns Weekly --root_path . --loss SMAPE"
    assert ssmcast(f"{flags} --model Naive").splitlines()[-1].startswith("smape:")
    forecasts = pd.read_csv("m4_results/Naive/Weekly_forecast.csv")
    np.testing.assert_allclose(forecasts, series[[79] * 13], rtol=1e-5)
    config = config_of(f"{flags} --model Mamba --batch_size 16")
    assert (config.seq_len, config.label_len, config.pred_len) == (26, 13, 13)
    assert (config.train.loss, config.train.schedule, config.train.epoch_steps) == ("smape", "halving", 23)


@pytest.fixture
def checkpoint():
    path = Path(f"checkpoints/{SETTING}0/checkpoint.pth")
    path.parent.mkdir(parents=True)
    return path


def test_an_imported_checkpoint_gives_the_references_forecasts(ssmcast, table, golden, checkpoint):
    reference = golden("mamba_simple")
    weights = {
        key.replace("weights/", "module."): value for key, value in reference.items() if "weights/" in key
    }
    torch.save(weights | {"module.embedding.position_embedding.pe": torch.zeros(1, 5000, 20)}, checkpoint)
    ssmcast(f"--model MambaSimple {SMALL} --is_training 0")
    (folder,) = filter(Path.is_dir, checkpoint.parent.iterdir())
    model = Fitted.load(Run(folder), "cpu").network.model
    with torch.no_grad():
        torch.testing.assert_close(
            model(reference["x_enc"], reference["x_mark_enc"]), reference["y"], atol=1e-4, rtol=1e-4
        )
    assert len(Forecaster.load(folder).predict("t.csv")) == 36

    other = checkpoint.parent.with_name(checkpoint.parent.name.replace("dm20", "dm8"))
    other.mkdir()
    checkpoint.rename(other / checkpoint.name)
    assert "does not fit" in ssmcast(f"--model MambaSimple {SMALL} --is_training 0 --d_model 8", status=2)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_a_checkpoint_cannot_run_code(ssmcast, table, checkpoint):
    torch.save({"weight": MakesAFolder()}, checkpoint)
    assert "not safe" in ssmcast(f"--model MambaSimple {SMALL} --is_training 0", status=2)
    assert not Path("ran").exists()


def test_the_zero_shot_task_is_for_pretrained_models_and_gives_them_seq_len_steps(ssmcast):
    flags = "--task_name zero_shot_forecast --is_training 0 --data ETTh1 --seq_len 512"
    (config,) = translate(f"{flags} --model Chronos2".split()).runs.values()
    assert (config.model["context"], config.model["point"], config.train.by_channel) == (512, "median", False)
    assert "ssmcast evaluate RUN --data" in ssmcast(f"{flags} --model MambaSimple", status=2)
    assert "choose one model" in ssmcast(f"{flags} --model Blend", status=2)
    assert "trains nothing" in ssmcast(f"{flags} --model FlowState train.epochs=1", status=2)
