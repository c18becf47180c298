import sys
from pathlib import Path

import pytest
import yaml

from ssmcast import Forecaster, InputError, build_model, evaluate
from ssmcast.config import presets
from ssmcast.config.compose import compose
from ssmcast.exp.experiment import start
from ssmcast.exp.runs.folder import Run
from ssmcast.layers import Embed

SMALL = "data.path=t.csv seq_len=8 pred_len=4 model.d_model=4 train.max_steps=1"
EMBED = """
import torch

class DataEmbedding(torch.nn.Linear):
    scale = SCALE

    def __init__(self, channels, width, *marks):
        super().__init__(channels, width)
"""
CHECKOUT = {
    "models/Theirs.py": """
from pathlib import Path
import torch.nn as nn
from layers.Embed import DataEmbedding
from layers.Blocks import head

Path("imported").touch()

class Model(nn.Module):
    def __init__(self, configs):
        super().__init__()
        self.embedding = DataEmbedding(configs.enc_in, configs.d_model, configs.embed, configs.freq)
        self.head = head(configs.d_model, configs.c_out)
        self.top_k = configs.top_k

    def forward(self, x_enc, x_mark_enc, x_dec, x_mark_dec, mask=None):
        return self.head(self.embedding(x_dec, x_mark_dec)) + x_enc[:, -1:]
""",
    "models/Needy.py": "import a_package_that_is_absent",
    "models/Empty.py": "",
    "models/Broken.py": "def",
    "layers/__init__.py": "",
    "layers/Blocks.py": """
from . import Parts

def head(*sizes):
    import utils.sizes
    return utils.sizes.KIND(*sizes)
""",
    "models/Naive.py": "",
    "layers/Parts.py": "",
    "utils/sizes.py": "from torch.nn import Linear as KIND",
}


@pytest.fixture(autouse=True)
def _checkout():
    for name, text in CHECKOUT.items():
        (Path("tslib") / name).parent.mkdir(parents=True, exist_ok=True)
        (Path("tslib") / name).write_text(text)


def test_imports_resolve_for_that_file_alone():
    path, modules = list(sys.path), set(sys.modules)
    model = build_model("Theirs", enc_in=3, model_dir="tslib")
    assert (type(model.embedding), model.top_k, model.head.in_features) == (Embed.DataEmbedding, 5, 512)
    assert sys.path == path
    assert not {name.partition(".")[0] for name in set(sys.modules) - modules} & {"layers", "utils", "models"}


@pytest.mark.parametrize(
    ("folder", "line"),
    [
        ("models", "from layers.Embed import DataEmbedding"),
        ("models", "from layers import Embed; DataEmbedding = Embed.DataEmbedding"),
        ("models", "from layers.Embed import *"),
        ("model", "from layers.Embed import DataEmbedding"),
    ],
)
def test_the_checkouts_own_embeddings_win_and_an_edit_counts_at_once(folder, line):
    Path("tslib/models").rename(f"tslib/{folder}")
    file = Path(f"tslib/{folder}/Theirs.py")
    file.write_text(file.read_text().replace("from layers.Embed import DataEmbedding", line))
    for scale in (2, 3):
        Path("tslib/layers/Embed.py").write_text(EMBED.replace("SCALE", str(scale)))
        assert build_model("Theirs", enc_in=3, model_dir=file.parent).embedding.scale == scale


def test_a_checkouts_file_wins_over_an_installed_package_but_not_over_pythons_own():
    Path("tslib/einops.py").write_text("KIND = __import__('torch').nn.Bilinear")
    Path("tslib/math.py").write_text("raise AssertionError")
    Path("tslib/layers/Blocks.py").write_text("import einops, math\nhead = lambda d, c: einops.KIND(d, 1, c)")
    assert type(build_model("Theirs", enc_in=3, model_dir="tslib").head).__name__ == "Bilinear"


def test_a_run_of_format_1_keeps_the_embeddings_that_it_was_trained_with(ssmcast, table, caplog):
    ssmcast(f"model=Theirs model_dir=tslib {SMALL} out=run")
    forecast, run = Forecaster.load("run", model_dir="tslib").predict("t.csv"), Run(Path("run"))
    run.write_json("meta.json", {key: value for key, value in run.json("meta.json").items() if key != "code"})
    Path("tslib/layers/Embed.py").write_text(EMBED.replace("SCALE", "2"))
    assert Forecaster.load("run", model_dir="tslib").predict("t.csv").equals(forecast)
    assert evaluate("run", model_dir="tslib")["test"] == run.metrics["test"]
    assert "stores no hash" in caplog.text


def test_a_file_with_a_built_in_name_still_runs_and_so_does_its_run_of_format_1(ssmcast, table):
    Path("tslib/models/Theirs.py").rename("tslib/models/Mamba2.py")
    ssmcast(f"model=Mamba2_file model_dir=tslib {SMALL} out=run")
    forecast, run = Forecaster.load("run", model_dir="tslib").predict("t.csv"), Run(Path("run"))
    run.write_json("meta.json", {key: value for key, value in run.json("meta.json").items() if key != "code"})
    run.write("config.yaml", Path("run/config.yaml").read_text().replace("Mamba2_file", "Mamba2"))
    assert Forecaster.load("run", model_dir="tslib").predict("t.csv").equals(forecast)


def test_the_hint_after_ctrl_c_resumes_the_run(ssmcast, table, caplog):
    def interrupt(epoch):
        raise KeyboardInterrupt

    Path("tslib").rename("my tslib")
    with pytest.raises(KeyboardInterrupt):
        start(compose(["model=Theirs", "model_dir=my tslib", "out=my run", *SMALL.split()]), interrupt)
    assert "test windows" in ssmcast(caplog.text.split("`")[1].removeprefix("ssmcast "))


def test_a_stored_run_loads_only_when_its_folder_is_named_again(ssmcast, table, monkeypatch):
    ssmcast(f"model=Theirs model_dir=tslib features=MS {SMALL} out=run")
    assert "tslib" not in Path("run/config.yaml").read_text()
    for command in ("evaluate run", "predict run t.csv", "export run"):
        assert "--model-dir" in ssmcast(command, status=2)
    with pytest.raises(InputError, match="model_dir"):
        Forecaster.load("run")

    assert len(Forecaster.load("run", model_dir="tslib").predict("t.csv")) == 4
    assert "Theirs" in ssmcast("evaluate run --model-dir tslib/models")
    Path("run/metrics.json").unlink()
    assert "--model-dir" in ssmcast("resume run", status=2)
    monkeypatch.setenv("SSMCAST_MODEL_DIR", "tslib")
    assert "test windows" in ssmcast("resume run")


def test_a_stored_config_cannot_cause_an_import(ssmcast, table, monkeypatch):
    ssmcast("model=Naive data.path=t.csv seq_len=8 pred_len=4 out=run")
    folder, stored = Path("tslib/models").resolve(), yaml.safe_load(Path("run/config.yaml").read_text())
    monkeypatch.setattr(presets, "OUR_MODELS", folder)  # as if the file had been copied into models/
    members = [{"model": {"name": "Theirs"}, "model_dirs": [str(folder)]}]
    for model in ({"name": "Theirs"}, {"name": str(folder / "Theirs")}, {"name": "auto", "members": members}):
        Path("run/config.yaml").write_text(
            yaml.safe_dump(stored | {"model": model, "model_dirs": [str(folder)]})
        )
        assert "never loads code" in ssmcast("evaluate run", status=2)
    assert not Path("imported").exists()
    ssmcast(f"model=Theirs {SMALL}")  # typed by the user, the name is enough
    assert Path("imported").exists()


def test_a_built_in_model_wins_and_says_so(ssmcast, table):
    assert "ssmcast's own Naive" in ssmcast(
        "model=Naive model_dir=tslib data.path=t.csv seq_len=8 pred_len=4"
    )


def test_a_yaml_file_beside_the_model_adds_keys_and_flags(ssmcast):
    Path("tslib/models/Theirs.yaml").write_text("model:\n  depth: 2\n")
    config = yaml.safe_load(
        ssmcast("--cfg --model Theirs --model_dir tslib --data ETTh1 --depth 3 --top_k 2")
    )
    assert (config["model"]["depth"], config["model"]["top_k"]) == (3, 2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("model=Needy model_dir=tslib", "a_package_that_is_absent"),
        ("model=Empty model_dir=tslib", "no nn.Module called Model"),
        ("model=Broken model_dir=tslib", "line 1"),
        ("model=Their model_dir=tslib", "Did you mean 'Theirs'"),
        ("model=Theirs model_dir=nowhere", "no folder nowhere"),
    ],
)
def test_a_file_that_cannot_be_used_is_explained(ssmcast, table, keys, message):
    assert message in ssmcast(f"{keys} {SMALL}", status=2)
    assert not Path("runs").exists()
