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
