import hashlib

import pandas as pd
import pytest
import torch
from safetensors.torch import save

from ssmcast import pretrained
from ssmcast.config.compose import compose
from ssmcast.exp.experiment import prepare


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


@pytest.fixture
def closed_form_trainer(tmp_path):
    """A trainer for hourly columns, with its closed form fitted."""

    def fitted(model, horizon, columns, *overrides):
        table = pd.DataFrame(columns)
        table.index = pd.date_range("2020-01-01", periods=len(table), freq="h", name="date")
        table.to_csv(tmp_path / "table.csv")
        keys = [f"model={model}", f"data.path={tmp_path / 'table.csv'}", "seq_len=12", f"pred_len={horizon}"]
        made, _ = prepare(compose([*keys, *overrides]), torch.device("cpu"))
        next(made.epochs())
        return made

    return fitted
