import shlex
from pathlib import Path

import pandas as pd
import pytest

from ssmcast.config.search import Interval, read_search
from ssmcast.exp.runs.folder import Run

SMALL = (
    "data.path=t.csv seq_len=8 pred_len=4 model.d_model=8 model.e_layers=1 train.epochs=4 train.epoch_steps=2"
)
RANGES = "'train.lr=tag(log,interval(1e-5,1e-1))' model.d_state=2,4"


def trials(folder):
    (path,) = Path(folder).glob("tune_*/trials.csv")
    return pd.read_csv(path)


def test_a_study_prunes_resumes_and_names_a_command_that_gives_its_best_score(ssmcast, table):
    ssmcast(f"tune {SMALL} {RANGES} tune.trials=3")
    printed = ssmcast(f"tune {SMALL} {RANGES} tune.trials=8")
    assert "3 of 8 trials done" in printed and "trial 2:" not in printed
    done = trials("runs")
    assert done["params_train.lr"].nunique() == 8 and set(done["state"]) == {"COMPLETE", "PRUNED"}
    ssmcast(shlex.join([*shlex.split(printed.splitlines()[-1])[1:], "out=best"]))
    assert Run(Path("best")).metrics["val"]["mse"] == pytest.approx(done["value"].min())


def test_needs_no_symbolic_links(ssmcast, table, monkeypatch):
    def not_permitted(*arguments):
        raise OSError(22, "A required privilege is not held by the client")

    monkeypatch.setattr("os.symlink", not_permitted)
    ssmcast(f"tune {SMALL} tune.trials=1")
    assert trials("runs")["state"].tolist() == ["COMPLETE"]


def test_the_test_rows_have_no_say(ssmcast, table):
    ssmcast(f"tune {SMALL} tune.trials=2 out=a")
    table.iloc[240:] *= 1000
    table.to_csv("t.csv")
    ssmcast(f"tune {SMALL} tune.trials=2 out=b")
    assert trials("a")["value"].tolist() == trials("b")["value"].tolist()


def test_settings_that_cannot_run_cost_one_trial(ssmcast, table):
    assert "The train split has" in ssmcast(f"tune {SMALL} seq_len=500,600 tune.trials=2", status=2)
    ssmcast(f"tune {SMALL} seq_len=8,600 tune.trials=4 out=mixed")
    assert set(trials("mixed")["state"]) == {"COMPLETE", "PRUNED"}


def test_ranges_come_from_the_config_unless_the_command_has_some():
    space = "tune.space=['model.e_layers=int(interval(1,3))','train.lr=0.1,0.2']"
    assert read_search([space, "train.lr=0.3"]).ranges == {"model.e_layers": Interval(1, 3, log=False)}
    assert read_search([space, "model.d_model=range(8,10)"]).ranges == {"model.d_model": ["8", "9"]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("pred_len=4,8", "cannot be compared"),
        ("train.lrr=0.1,0.2", "Did you mean 'train.lr'"),
        ("train.lr=tag(log,interval(0,1))", "above 0"),
        ("train.lr=0.1", "nothing to search"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(ssmcast, keys, message):
    assert message in ssmcast(f"tune {keys}", status=2)
