import subprocess
import sys

import pytest

import ssmcast
from ssmcast.config.compose import compose
from ssmcast.config.presets import GROUPS, options


@pytest.mark.parametrize("choice", [f"{group}={name}" for group in GROUPS for name in options(group)])
def test_every_preset_composes(choice):
    group, name = choice.split("=")
    config = compose([choice])
    chosen = {"model": config.model_name, "data": config.data.name, "task": config.task}
    assert chosen[group] == name if group in chosen else config != compose([])


def test_defaults():
    config = compose([])
    assert (config.model_name, config.data.name, config.features) == ("MambaSimple", "demo", "M")
    assert (config.seq_len, config.pred_len) == (96, 96)


def test_m4_data_brings_its_task():
    assert compose(["data=m4_hourly"]).task == "short_term_forecast"


@pytest.mark.parametrize("name", ["T (degC)", "Umsätze", "sales (1).csv", "a,b", "2020", "it's", "C:\\x y\\"])
def test_names_need_no_quotes(name):
    config = compose([f"data.target={name}", f"data.path={name}", f"out={name}"])
    assert (config.data.target, config.data.path, config.out) == ([name], name, name)


@pytest.mark.parametrize(
    ("argument", "advice"),
    [
        ("pred_lenn=3", "'pred_len'"),
        ("+pred_lenn=3", "'pred_len'"),
        ("++model.d_modle=3", "'model.d_model'"),
        ("lr=0.1", "'train.lr'"),
        ("horizon=7", "'pred_len'"),
        ("data=a.csv", "data.path=a.csv"),
        ("model=MambaSimpel", "'MambaSimple'"),
        ("data=etth1", "'ETTh1'"),
        ("pred_len=0", "pred_len=0"),
        ("pred_len=1000000000", "100000"),
        ("seq_len=long", "seq_len='long'"),
        ("features=X", "'MS'"),
        ("seed=1,2", "-m"),
        ("train.loss=msee", "'mse'"),
        ("model.d_model=wide", "model.d_model='wide'"),
        ("device=tpu", "cpu"),
        ("data.read.sepp=x", "'sep'"),
        ("data.target=OTT", "'OT'"),
        ("data.path=nowhere.csv", "nowhere.csv"),
        ("data.split=[0.5,0.1,0.1]", "sum to 1"),
        ("horizons=[200]", "pred_len"),
        ("forcast", "'forecast'"),
    ],
)
def test_a_slip_gets_one_message_and_no_folder(argument, advice, refusal, tmp_path):
    assert advice in refusal(argument, f"runs={tmp_path}")
    assert not list(tmp_path.iterdir())


def test_build_model_takes_the_models_keys():
    model = ssmcast.build_model("MambaSimple", enc_in=7, seq_len=96, pred_len=96, d_model=128)
    assert sum(parameter.numel() for parameter in model.parameters()) == 237_440
    with pytest.raises(ssmcast.InputError, match="d_model"):
        ssmcast.build_model("MambaSimple", enc_in=7, d_modle=8)


def test_help_does_not_import_torch():
    code = """
import contextlib, sys
from ssmcast.cli import COMMANDS, main
main(["--help"])
for command in COMMANDS:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
assert "torch" not in sys.modules
"""
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--horizon" in shown.stdout
