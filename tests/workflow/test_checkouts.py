"""Checkouts as papers ship them."""

import sys
from pathlib import Path

import pytest
import torch

from ssmcast import InputError, build_model, evaluate
from ssmcast.config.compose import compose
from ssmcast.config.tslib import translate
from ssmcast.exp.engine.schedules import rate_factor
from ssmcast.exp.experiment import prepare
from ssmcast.exp.runs.folder import Run
from ssmcast.mamba_ssm import Mamba

RUN = """
import argparse, os
open("ran", "w")
fix_seed = 2023
parser = argparse.ArgumentParser()
parser.add_argument('--model', type=str, required=True)
parser.add_argument('--random_seed', type=int, default=7)
parser.add_argument('--batch_size', type=int, default=16)
parser.add_argument('--train_epochs', type=int, default=1)
parser.add_argument('--lradj', default='type3')
parser.add_argument('--loss', default='mse')
parser.add_argument('--use_gpu', type=bool, default=True)
parser.add_argument('--dropout', type=float, default=0.05)
parser.add_argument('-n', '--n-states', type=int, default=2 * 2)
parser.add_argument('--scale', type=float, default='1')
parser.add_argument('--depth', type=int)
parser.add_argument('--sizes', type=int, nargs='+', default=(1, 2))
parser.add_argument('--revin', type=str2bool, default=True)
parser.add_argument('--no_skip', dest='skip', action='store_false')
parser.add_argument('--cache', default=os.getcwd())
parser.add_argument('--pct_start', type=float, default=0.3)
"""
MODEL = """
from torch import nn
from mamba_ssm import Mamba
from layers.Attention import Head

class Model(nn.Module):
    def __init__(self, configs):
        super().__init__()
        self.mamba = Mamba(d_model=configs.enc_in, d_state=configs.n_states)
        self.head = Head(configs.seq_len, configs.pred_len)

    def forward(self, x):
        y = self.head(self.mamba(x).mT).mT
        return y
"""
LAYER = """
from torch.nn import Linear as Head
from a_package_that_is_absent.parts import Hashing
try:
    from another_that_is_absent import faster
except ImportError:
    faster = None
assert faster is None
"""
FLAGS = (
    "--model Paper --model_dir paper --data custom --root_path . --data_path t.csv --seq_len 8 --pred_len 4"
)
KEYS = "model=Paper model_dir=paper data.path=t.csv seq_len=8 label_len=2 pred_len=4 train.max_steps=1"


def write(name, text):
    Path("paper", name).parent.mkdir(parents=True, exist_ok=True)
    Path("paper", name).write_text(text)


def edit(old, new, name="model/Paper.py"):
    text = Path("paper", name).read_text()
    assert old in text
    write(name, text.replace(old, new))


def config_of(flags=""):
    (config,) = translate(f"{FLAGS} {flags}".split()).runs.values()
    return config


def network_and_batch(*keys):
    trainer, _ = prepare(compose([*KEYS.split(), *keys]), torch.device("cpu"))
    return trainer.network, next(trainer.train.batches(3))


@pytest.fixture(autouse=True)
def _checkout(table, monkeypatch):
    monkeypatch.setenv("SSMCAST_MAMBA_SSM", "ssmcast")
    write("run_longExp.py", RUN)
    write("plot.py", "parser.add_argument('--n-states', type=int, default=99)")
    write("model/Paper.py", MODEL)
    write("layers/Attention.py", LAYER)


def test_a_call_runs_with_the_scripts_flags_and_the_script_does_not(ssmcast):
    printed = ssmcast(f"{FLAGS} --is_training 1 --n-states 3 --use_gpu True --depth 2")
    assert "mse:" in printed
    assert "Paper never reads model.depth, so" in printed
    assert not Path("ran").exists()
    assert "mamba_ssm" not in sys.modules
    run = Run.open(next(Path("checkpoints").glob("*/*")))
    assert "ssmcast/mamba_ssm/modules/mamba_simple.py" in run.meta.code
    assert evaluate(run.path, model_dir="paper")["test"] == run.metrics["test"]


def test_the_scripts_defaults_take_the_place_of_tslibs():
    config = config_of()
    assert (config.train.batch_size, config.train.schedule, config.seed) == (16, "type3", 2023)
    keys = {"dropout": 0.05, "n_states": 4, "scale": 1.0, "depth": None, "sizes": [1, 2], "skip": True}
    assert keys.items() <= config.model.items()
    assert keys.items() <= compose(KEYS.split()).model.items()
    assert config_of("--model MambaSimple").train.batch_size == 32


def test_flags_are_parsed_as_the_script_declares_them():
    config = config_of("-n 5 --depth 3 --sizes 4 5 6 --revin false --no_skip --random_seed 9 --cache here")
    keys = {"n_states": 5, "depth": 3, "sizes": [4, 5, 6], "revin": False, "skip": False, "cache": "here"}
    assert keys.items() <= config.model.items()
    assert config.seed == 9
    for flags, message in [("--depth deep", "invalid int"), ("--dpeth 1", "Did you mean '--depth'")]:
        with pytest.raises(InputError, match=message):
            config_of(flags)


def test_a_default_that_is_computed_is_not_guessed():
    edit("configs.n_states", "len(configs.cache)")
    with pytest.raises(InputError, match="cache"):
        build_model("Paper", enc_in=3, model_dir="paper")
    assert build_model("Paper", enc_in=3, model_dir="paper", cache="abc").mamba.d_state == 3
    edit("default=16", "default=os.cpu_count()", "run_longExp.py")
    assert "--batch_size" in " ".join(translate(FLAGS.split()).notes)


def test_a_script_reads_alike_however_it_is_saved_and_a_broken_one_is_named(ssmcast):
    clean, script = config_of(), Path("paper/run_longExp.py")
    for head, encoding in ("", "utf-8-sig"), ("# coding: gbk\n# 参数", "gbk"):
        script.write_text(head + RUN, encoding=encoding, newline="\r\n")
        assert config_of() == clean
    script.write_text(RUN + "(")
    assert "run_longExp.py is not valid Python" in ssmcast(f"{FLAGS} --cfg")


def test_a_model_may_read_the_flags_of_the_run():
    edit("d_state=configs.n_states", "d_state=configs.batch_size + configs.use_gpu, device=configs.device")
    assert build_model("Paper", enc_in=3, model_dir="paper").mamba.d_state == 32
    assert network_and_batch("train.batch_size=5", "device=cpu")[0].model.mamba.d_state == 5


def test_one_cycle_rises_for_its_share_and_then_falls():
    train = config_of("--lradj TST --pct_start 0.2").train
    rates = [rate_factor(train, 1, step, 100) for step in range(100)]
    assert rates[0] < 0.1 and rates[20] == 1 and rates[60] == pytest.approx(0.5) and rates[-1] < 0.01


@pytest.mark.parametrize(
    ("criterion", "loss", "noted"),
    [
        ("nn.MSELoss()", "mse", True),
        ("nn.L1Loss()", "mae", False),
        ("nn.L1Loss() if self.args.loss == 'MAE' else nn.MSELoss()", "mae", False),
        ("Frequencies()", "mse", True),
    ],
)
def test_the_loss_is_that_of_the_checkouts_loop(criterion, loss, noted):
    write("exp/exp_main.py", f"def _select_criterion(self):\n    return {criterion}")
    script = translate(f"{FLAGS} --loss MAE".split())
    (config,) = script.runs.values()
    assert (config.train.loss, config.train.monitor, bool(script.notes)) == (loss, loss, noted)


def test_a_checkout_one_level_down_is_pointed_out():
    Path("repository").mkdir()
    Path("paper").rename("repository/supervised")
    with pytest.raises(InputError, match=r"Name that one: .*supervised"):
        build_model("Paper", enc_in=3, model_dir="repository")


@pytest.mark.parametrize("use", ["Head = Hashing", "class Head(Hashing): pass", "assert not Hashing.on"])
def test_an_absent_package_is_named_when_it_is_used(use):
    write("layers/Attention.py", LAYER + use)
    with pytest.raises(InputError, match="a_package_that_is_absent, which is not installed"):
        build_model("Paper", enc_in=3, model_dir="paper")


@pytest.mark.parametrize(
    ("parameters", "shapes"),
    [
        ("x, mask=None", [(8, 3), None]),
        ("x, x_mark", [(8, 3), (8, 4)]),
        ("x, x_mark=None, y_mark=None", [(8, 3), (8, 4), (6, 4)]),
        ("x_dec, x_mark_dec, dec_self_mask=None", [(6, 3), (6, 4), None]),
        ("a, b, c, d, e=None", [(8, 3), (8, 4), (6, 3), (6, 4), None]),
    ],
)
def test_forward_gets_the_inputs_that_it_names(parameters, shapes):
    names = parameters.replace("=None", "")
    edit("x):\n", f"{parameters}):\n        self.got = {names}\n        x = self.got[0].new_ones(3, 8, 3)\n")
    network, batch = network_and_batch()
    network(batch)
    assert [None if one is None else one.shape[1:] for one in network.model.got] == shapes


def test_an_input_that_only_the_checkouts_loop_can_make_is_named(ssmcast):
    edit("x):", "x, cycle_index):")
    assert "needs `cycle_index`" in ssmcast(KEYS, status=2)


def test_of_a_tuple_only_single_numbers_with_gradients_join_the_loss():
    edit("return y", "return y, [x, x], x @ x.mT, None, x.mean(), self.head.bias.square().sum()")
    network, batch = network_and_batch("model.auxiliary_weight=0.5")
    prediction = network(batch)
    assert prediction.point.shape == (3, 4, 3)
    assert prediction.auxiliary_loss == 0.5 * network.model.head.bias.square().sum()


@pytest.mark.parametrize(
    "line",
    [
        "from mamba_ssm.modules.mamba_simple import Mamba",
        "import mamba_ssm; Mamba = mamba_ssm.Mamba",
        "import mamba_ssm.modules.mamba_simple as simple; Mamba = simple.Mamba",
    ],
)
def test_each_way_to_import_gives_our_block(line):
    edit("from mamba_ssm import Mamba", line)
    assert type(build_model("Paper", enc_in=3, model_dir="paper").mamba) is Mamba


@pytest.mark.parametrize("line", ["from mamba_ssm import Mamba9", "import mamba_ssm.Mamba9"])
def test_a_part_that_ours_lacks_is_named(line):
    edit("from mamba_ssm import Mamba", line)
    with pytest.raises(InputError, match=r"ssmcast's mamba_ssm has no mamba_ssm\.Mamba9"):
        build_model("Paper", enc_in=3, model_dir="paper")


def test_a_setting_chooses_the_installed_package_and_the_checkouts_own_copy_wins(monkeypatch):
    def block(setting):
        monkeypatch.setenv("SSMCAST_MAMBA_SSM", setting)
        return build_model("Paper", enc_in=3, model_dir="paper").mamba

    Path("site").mkdir()
    Path("site/mamba_ssm.py").write_text("def Mamba(**sizes): return 'installed'")
    monkeypatch.syspath_prepend("site")
    monkeypatch.setitem(sys.modules, "mamba_ssm", None)  # so that it is gone after the test
    del sys.modules["mamba_ssm"]
    assert block("installed") == "installed"
    assert type(block("ssmcast")) is Mamba
    for cuda in False, True:
        monkeypatch.setattr(torch.cuda, "is_available", lambda cuda=cuda: cuda)
        assert (block("") == "installed") == cuda
    with pytest.raises(InputError, match="SSMCAST_MAMBA_SSM"):
        block("theirs")
    write("mamba_ssm/__init__.py", "def Mamba(**sizes): return 'edited'")
    assert block("ssmcast") == "edited"
