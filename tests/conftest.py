import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")

# Triton reads this as it is imported, which torch may do in any test.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("TRITON_INTERPRET", "1")

ROOT = Path(__file__).parent.parent


def pytest_generate_tests(metafunc):
    """A test that takes `own_model` runs for each built-in model that needs no published weights."""
    if "own_model" in metafunc.fixturenames:
        metafunc.parametrize("own_model", _own_models())


def _own_models():
    from ssmcast.config.presets import model_preset, options
    from ssmcast.config.traits import traits_of

    alone = [name for name in options("model") if "members" not in model_preset(name)["model"]]
    return [name for name in alone if not traits_of(name).pretrained]


@pytest.fixture(scope="session")
def own_models():
    return _own_models()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session")
def golden():
    """Loads tests/golden/NAME.npz as tensors."""
    import torch

    def load(name):
        with np.load(ROOT / "tests" / "golden" / f"{name}.npz") as arrays:
            return {key: torch.from_numpy(arrays[key]) for key in arrays}

    return load


@pytest.fixture(scope="session")
def benchmark_file():
    """The path of a public benchmark file in the data folder; skips the test without it."""

    def find(name):
        path = Path(os.environ.get("SSMCAST_DATA", ROOT / "dataset")) / name
        if not path.exists():
            pytest.skip(f"{name} is not in the data folder (set SSMCAST_DATA)")
        return path

    return find


@pytest.fixture
def three_threads():
    """An odd number of torch threads, so that kernels share out their work unevenly on any machine."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def table(tmp_path):
    """Writes a CSV of three noisy daily cycles, `a`, `b` and `OT`, after `change` has had its way with it."""
    import pandas as pd

    def write(rows=400, change=None, name="table.csv", freq="h"):
        noise = np.random.default_rng(0).normal(size=(rows, 3))
        values = np.sin(2 * np.pi * np.arange(rows)[:, None] / 24 + np.arange(3)) + 0.1 * noise
        frame = pd.DataFrame(values, columns=["a", "b", "OT"])
        frame.insert(0, "date", pd.date_range("2020-01-01", periods=rows, freq=freq))
        if change:
            change(frame)
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


@pytest.fixture
def small(tmp_path):
    """The overrides for a run of a fraction of a second on a table."""

    from ssmcast.config.presets import model_preset

    def overrides(path, model="MambaSimple"):
        width = ["model.d_model=8"] * ("d_model" in model_preset(model)["model"])
        sizes = ["seq_len=24", "pred_len=12", "train.epochs=2", "train.epoch_steps=4", "train.lr=1e-2"]
        return [
            f"model={model}",
            *width,
            *sizes,
            f"data.path={path}",
            f"runs={tmp_path / 'runs'}",
            "device=cpu",
        ]

    return overrides


@pytest.fixture
def refusal(capsys):
    """Runs a command that must exit with status 2, and returns its one line of complaint."""
    from ssmcast.cli import main

    def run(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 2
        (message,) = capsys.readouterr().err.splitlines()
        return message

    return run


@pytest.fixture
def published():
    """Fetches a model's real weights. Where they cannot be had the test is skipped, except in CI."""

    from ssmcast import pretrained

    def fetch(weights):
        try:
            weights.folder()
        except pretrained.WeightsUnavailable as error:
            if os.environ.get("CI") == "true":
                raise
            pytest.skip(str(error))

    return fetch
