import hashlib

import pytest
import torch
from safetensors.torch import save

from ssmcast import pretrained


@pytest.fixture(scope="session")
def small_flowstate_file():
    """The bytes of a random FlowState with two layers, 32 channels, 16 states and 8 coefficients."""
    d, n, generator = 32, 16, torch.Generator().manual_seed(0)
    layer = {
        **dict.fromkeys(["norm.weight", "norm.bias", "out.bias", "ssm.D"], (d,)),
        **dict.fromkeys(["ssm.Lambda_imag", "ssm.log_Delta", "ssm.log_Lambda_real"], (n,)),
        **dict.fromkeys(["ssm.B_tilde_r", "ssm.B_tilde_i"], (n, d)),
        **dict.fromkeys(["ssm.C_tilde_r", "ssm.C_tilde_i"], (d, n)),
        "out.weight": (d, d),
    }
    shapes = {f"encoder.layers.{i}.{name}": shape for i in range(2) for name, shape in layer.items()}
    shapes |= {"embed.embed.weight": (d, 2), "embed.embed.bias": (d,)}
    shapes |= {"decoder.lin.weight": (9 * 8, d), "decoder.lin.bias": (9 * 8,)}
    tensors = {name: 0.3 * torch.randn(shape, generator=generator) for name, shape in shapes.items()}
    return save({name: tensor - 3 * ("Delta" in name) for name, tensor in tensors.items()})


@pytest.fixture
def small_pin(small_flowstate_file, monkeypatch):
    """Makes that file the published one. It lies nowhere yet."""
    files = {"model.safetensors": hashlib.sha256(small_flowstate_file).hexdigest()}
    pin = pretrained.Published("FlowState", "tests/small", "1" * 40, files)
    monkeypatch.setattr(pretrained, "FLOWSTATE", pin)
    return pin


@pytest.fixture
def small_flowstate(small_pin, small_flowstate_file, tmp_path, monkeypatch):
    """Puts it in a folder that SSMCAST_WEIGHTS names."""
    file = tmp_path / "weights" / "FlowState" / "model.safetensors"
    file.parent.mkdir(parents=True)
    file.write_bytes(small_flowstate_file)
    monkeypatch.setenv("SSMCAST_WEIGHTS", str(tmp_path / "weights"))
    return file
