import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from ssmcast import evaluate
from ssmcast.config.compose import compose
from ssmcast.config.schema import Config
from ssmcast.errors import InputError
from ssmcast.exp.experiment import start
from ssmcast.exp.runs.folder import Run
from ssmcast.exp.sweep import finish, placed
from ssmcast.model_code import version
from ssmcast.models.registry import code_of

MINE = "model=Mine model_dir=lab data.path=t.csv seq_len=8 pred_len=4 train.epochs=1 train.epoch_steps=1"
LAB = {
    "models/Mine.py": """
from pathlib import Path
from torch import nn
from layers.Head import head

Path("imported").touch()

class Model(nn.Module):
    def __init__(self, configs):
        super().__init__()
        self.head = head(configs.seq_len, configs.pred_len)

    def forward(self, x, *others):
        from utils import tools
        return tools.SCALE * self.head(x.mT).mT
""",
    "models/Other.py": "OTHER = 1",
    "layers/Head.py": "from .Parts import nn\n\ndef head(*sizes):\n    return nn.Linear(*sizes, bias=True)\n",
    "layers/Parts.py": "from torch import nn\nWIDTH = 1",
    "utils/tools.py": "SCALE = 1",
}


@pytest.fixture(autouse=True)
def _lab():
    for name, text in LAB.items():
        (Path("lab") / name).parent.mkdir(parents=True, exist_ok=True)
        (Path("lab") / name).write_text(text)


def edit(name, old, new):
    file = Path("lab") / name
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def current(folder="lab"):
    return version(code_of(Config(model={"name": "Mine"}, model_dirs=(Path(folder, "models").resolve(),))))


@pytest.mark.parametrize("name", ["models/Mine.py", "layers/Parts.py", "utils/tools.py"])
def test_whatever_the_model_imports_counts_and_none_of_it_is_run(name):
    before = current()
    edit(name, LAB[name], LAB[name] + "\nMORE = 1")
    assert current() != before and not Path("imported").exists()


def test_what_cannot_matter_does_not_count():
    before = current()
    edit("layers/Head.py", "    return nn.Linear(", "    'Why.'\n    return nn.Linear(  # how\n        ")
    edit("models/Mine.py", "\n", "\r\n")
    edit("models/Other.py", "1", "2")
    Path("lab/layers/__init__.py").write_text("pass")
    assert current(shutil.move("lab", "moved")) == before


def test_a_blend_has_the_code_of_its_members_with_their_layers_and_without_kernels():
    blend = compose(["model=Blend", "model.members=[Mine,MambaSimple]", "model_dir=lab"])
    files = set(code_of(blend))
    assert {"layers/Parts.py", "ssmcast/layers/Embed.py", "ssmcast/ops/scan_torch.py"} <= files
    assert not any("S4" in name or "/cpu/" in name or "Other" in name for name in files)


def test_a_sweep_runs_again_after_a_layer_has_changed_and_results_keeps_both(ssmcast, table):
    ssmcast(f"-m {MINE}")
    first = current()
    edit("utils/tools.py", "1", "1  # as it was")
    assert "0 of the sweep's 1 runs" in ssmcast(f"-m {MINE}")
    edit("utils/tools.py", "1", "9")
    assert "1 of the sweep's 1 runs" in ssmcast(f"-m {MINE}")
    assert len({Run(path).metrics["test"]["mse"] for path in Path("runs").iterdir()}) == 2
    printed = ssmcast("results")
    assert f"code={first}" in printed and f"code={current()}" in printed and "±" not in printed


def test_an_edit_does_not_reach_a_sweep_that_is_under_way(ssmcast, table):
    edit("models/Mine.py", "return tools", "Path('lab/utils/tools.py').write_text('SCALE = 9'); return tools")
    before = current()
    ssmcast(f"-m {MINE} seed=1,2")
    assert (
        [version(Run(path).meta.code) for path in Path("runs").iterdir()]
        == [before, before]
        != [current()] * 2
    )


def test_a_queued_job_does_not_put_new_code_into_the_old_codes_folder(table):
    config = placed(compose(MINE.split()))
    edit("utils/tools.py", "1", "9")
    with pytest.raises(InputError, match="changed since the sweep began"):
        finish(config)


def test_evaluate_names_the_changed_files_even_if_the_weights_no_longer_fit(ssmcast, table, caplog):
    ssmcast(f"{MINE} out=run")
    Path("imported").unlink()
    assert "--model-dir" in ssmcast("evaluate run", status=2)
    assert "Mine" in ssmcast("results run") and not Path("imported").exists()
    evaluate("run", model_dir="lab")
    assert not caplog.text
    edit("utils/tools.py", "1", "9")
    evaluate("run", model_dir="lab")
    assert "has changed since the run, in utils/tools.py." in caplog.text
    edit("layers/Head.py", "bias=True", "bias=False")
    assert "in layers/Head.py, utils/tools.py." in ssmcast("evaluate run --model-dir lab", status=2)


def test_resume_refuses_other_code(ssmcast, table):
    def interrupt(epoch):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        start(replace(compose(MINE.split()), out="run"), interrupt)
    edit("utils/tools.py", "1", "9")
    assert "in utils/tools.py. Restore it" in ssmcast("resume run --model-dir lab", status=2)
    edit("utils/tools.py", "9", "1")
    assert "test windows" in ssmcast("resume run --model-dir lab")
