import copy
from pathlib import Path

import pytest

from ssmcast.config.tslib import translate
from ssmcast.exp.results import gather
from ssmcast.exp.runs.folder import Run
from ssmcast.model_keys import WatchedConfig, unread

SMALL = "model=Mine model_dir=. data.path=t.csv seq_len=8 pred_len=4 train.max_steps=1"
MINE = """
import copy
from torch import nn

class Model(nn.Module):
    def __init__(self, configs):
        super().__init__()
        self.configs = copy.deepcopy(configs)
        self.head = nn.Linear(configs.seq_len, configs.pred_len, bias=getattr(configs, "use_norm", 1))

    def forward(self, x, *others):
        x = nn.functional.dropout(x, self.configs.dropout) if self.training else x
        return self.head(x.mT).mT
"""


@pytest.fixture(autouse=True)
def _model_file():
    Path("Mine.py").write_text(MINE)


def test_a_key_that_is_set_and_never_read_is_named_by_the_run_and_by_results(ssmcast, table):
    Path("Mine.yaml").write_text("model:\n  d_modle: 8\n")
    printed = ssmcast(
        f"{SMALL} model.e_layers=5 model.use_norm=0 model.dropout=0.3 train.average=0.9 out=run"
    )
    note = "Mine never reads model.d_modle, model.e_layers, so what was set there has no effect."
    assert note in printed
    assert gather([Run(Path("run"))])[1] == [note]


def test_a_search_over_such_a_key_says_so(ssmcast, table):
    assert "never reads model.top_k," in ssmcast(f"tune {SMALL} model.top_k=1,2 tune.trials=1")


def test_copies_read_nothing_and_vars_reads_all():
    keys = {"name": "Mine", "top_k": 1}
    configs = WatchedConfig(**keys)
    assert copy.copy(configs) == copy.deepcopy(configs)
    assert unread(keys, configs) == ["model.top_k"]
    assert vars(configs) == keys and unread(keys, configs) == []


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--model Mamba --e_layers 3 --d_ff 8 --d_model 8", "--e_layers"),
        ("--model MambaSimple --e_layers 3 --d_ff 8 --d_state 4", "--d_ff"),
        ("--model S4 --d_ff 8 --n_heads 2 --enc_in 7", "--d_ff, --n_heads"),
    ],
)
def test_a_flag_for_which_a_built_in_model_has_no_key_is_named(flags, named):
    assert f"never reads {named}, so" in translate(f"{flags} --data ETTh1".split()).notes[-1]
