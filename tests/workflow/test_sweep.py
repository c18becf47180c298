import os
import shlex
import subprocess
from pathlib import Path

import pytest
import torch

from ssmcast.config.compose import compose
from ssmcast.config.presets import GROUPS, options
from ssmcast.config.sweep import Launcher
from ssmcast.exp.experiment import start
from ssmcast.exp.runs.folder import Run
from ssmcast.exp.sweep import placed

SMALL = "data.path=t.csv seq_len=8 pred_len=4"
SCRIPTS = Path(__file__).parents[2] / "scripts"
# Notes its threads, and on request fails or kills its process, once.
PROBE = """
import os, signal, torch

class Model(torch.nn.Module):
    def __init__(self, configs):
        super().__init__()
        self.fate = configs.activation
        with open("threads.txt", "a") as file:
            print(torch.get_num_threads(), file=file)

    def forward(self, x, *others):
        if self.fate == "killed" and not os.path.exists("killed"):
            os.mkdir("killed")
            os.kill(os.getpid(), signal.SIGKILL)
        assert self.fate != "bug", "a bug in the model"
        return x
"""


def finished(folder):
    return [Run(path.parent) for path in sorted(Path(folder).glob("*/metrics.json"))]


def test_a_failed_job_loses_no_other_and_a_repeat_skips_the_finished(ssmcast, table):
    line = f"-m model=S4 {SMALL} model=Naive pred_len=900,4 out=sweep"
    assert "1 of 2 runs failed" in ssmcast(line, status=2)
    (run,) = finished("sweep")
    assert (run.config.model_name, run.config.pred_len) == ("Naive", 4)
    written = (run.path / "metrics.json").stat().st_mtime_ns

    assert "0 of the sweep's 1 runs" in ssmcast(f"{line} pred_len=4 device=cpu")
    assert (run.path / "metrics.json").stat().st_mtime_ns == written
    assert sorted(map(str, Path().iterdir())) == ["sweep", "t.csv"]
    assert list(Path("sweep").iterdir()) == [run.path]


def test_a_changed_table_is_another_run(ssmcast, write_table):
    for seed in (0, 1):
        write_table(seed=seed)
        ssmcast(f"-m model=Naive {SMALL}")
    assert len(finished("runs")) == 2


def test_a_repeat_resumes_an_interrupted_run(ssmcast, table):
    def interrupt(epoch):
        raise KeyboardInterrupt

    keys = f"{SMALL} model.d_model=8 train.epochs=2"
    with pytest.raises(KeyboardInterrupt):
        start(placed(compose(keys.split())), interrupt)
    printed = ssmcast(f"-m {keys}")
    assert "epoch 2" in printed and "epoch 1" not in printed
    assert len(finished("runs")) == len(list(Path("runs").iterdir())) == 1


@pytest.mark.parametrize("typo", ["pred_lne=4", "model=Mamab", "lr=1", "train.epochs=0", "model_dri=x"])
def test_typos_get_the_messages_of_a_single_run(ssmcast, typo):
    assert ssmcast(f"-m seed=1,2 {typo}", status=2) == ssmcast(typo, status=2)
    assert not any(Path().iterdir())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-m hydra/launcher=joblb", "Did you mean 'joblib'"),
        ("hydra/launcher=joblib", "Add -m"),
        ("-m train.lr=interval(0,1)", "ssmcast tune"),
        ("-m seed=range(0,1000000000)", "10,000 jobs"),
    ],
)
def test_a_sweep_that_cannot_run_is_refused(ssmcast, line, message):
    assert message in ssmcast(line, status=2)


def test_joblib_divides_the_threads_and_survives_a_bug_and_a_killed_worker(ssmcast, table):
    Path("Probe.py").write_text(PROBE)
    threads = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        with pytest.raises(SystemExit) as stop:
            ssmcast(
                f"-m model=Probe model_dir=. {SMALL} model.activation=killed,bug device=cpu "
                "hydra/launcher=joblib hydra.launcher.n_jobs=2"
            )
    finally:
        torch.set_num_threads(threads)
    assert "1 of 2 runs failed" in stop.value.code and "a bug in the model" in stop.value.code
    assert Path("killed").exists()
    assert [run.config.model["activation"] for run in finished("runs")] == ["killed"]
    assert set(Path("threads.txt").read_text().split()) == {"2"}


def test_joblib_runs_one_job_on_each_gpu():
    launcher = Launcher(["hydra/launcher=joblib"], Path())
    assert (launcher.workers(jobs=9, gpus=3), launcher.workers(jobs=2, gpus=3)) == (3, 2)


def test_submitit_runs_a_job_on_its_local_executor(ssmcast, table):
    printed = ssmcast(f"-m model=Naive {SMALL} hydra/launcher=submitit_local")
    (run,) = finished("runs")
    assert f"{run.metrics['test']['mse']:.3f}" in printed
    assert any("test windows" in log.read_text() for log in Path("runs/.submitit").rglob("*.out"))


def test_every_script_runs(ssmcast, table):
    """The scripts call a `python` that only echoes, and this process runs what they would have run."""
    echo = Path("python").resolve()
    echo.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    echo.chmod(0o755)
    environment = os.environ | {"PATH": f"{echo.parent}{os.pathsep}{os.environ['PATH']}"}
    small = f"model=Naive data=demo {SMALL}".split()
    for script in sorted(SCRIPTS.rglob("*.sh")):
        program, *arguments = subprocess.check_output(
            [script, *small], env=environment, text=True
        ).splitlines()
        assert Path(program).resolve() == SCRIPTS.parent / "run.py"
        for group, _, choices in (argument.partition("=") for argument in arguments):
            assert group not in GROUPS or set(choices.split(",")) <= set(options(group)), script
        assert "t.csv" in ssmcast(shlex.join(arguments))
    assert finished("runs")
