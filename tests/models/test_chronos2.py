"""Chronos2, with its real weights."""

import sys

import pytest
import torch

import ssmcast
from ssmcast import pretrained
from ssmcast.contract import ModelConfig
from ssmcast.models.Chronos2 import Model

HORIZON, STEPS = 20, 120


@pytest.fixture
def build(published):
    pytest.importorskip("chronos")
    published(pretrained.CHRONOS2)
    keys = {"c_out": 1, "pred_len": HORIZON, "point": "median", "context": 2048, "fine_tuned": False}
    return lambda **changed: Model(ModelConfig(**keys | changed))


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def test_it_reads_known_future_and_past_columns(build):
    model, (driver, other) = build(), noise(2, 1, STEPS + HORIZON, 1)
    x, y = torch.cat([other, 3 * driver], 2)[:, :STEPS], 3 * driver[:, STEPS:]
    knowing, blind = model(x, future=driver).point, model(x).point
    assert (knowing - y).abs().mean() < (blind - y).abs().mean() / 4
    assert not torch.allclose(blind, model(x[..., 1:]).point)


def test_it_gives_the_library_s_forecasts_for_padded_windows(build):
    from chronos import Chronos2Pipeline

    x, starts = noise(3, STEPS, 2).cumsum(1), torch.tensor([0, STEPS, 70])
    observed = (torch.arange(STEPS) >= starts[:, None])[..., None].expand_as(x)
    model = build(c_out=2)
    random_state = torch.get_rng_state()
    found = model(x, observed=observed).quantiles
    assert torch.equal(torch.get_rng_state(), random_state)
    assert not model.state_dict()
    library = Chronos2Pipeline.from_pretrained(pretrained.CHRONOS2.folder())
    (expected,), _ = library.predict_quantiles([x[2, 70:].T], HORIZON)
    torch.testing.assert_close(found[2], expected.transpose(0, 1), atol=1e-3, rtol=0)
    assert not found[1].any()


def test_it_is_not_fine_tuned(build):
    with pytest.raises(ssmcast.InputError, match=r"train\.epochs=0"):
        build(fine_tuned=True)


@pytest.mark.parametrize("option", [["--effort", "best"], ["--model", "Chronos2"]])
def test_without_the_extra_it_says_what_to_install(
    option, small_flowstate, table, refusal, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "chronos", None)
    said = refusal("forecast", table(), "--horizon", 4, "--out", tmp_path / "run", *option)
    assert "pip install chronos-forecasting" in said
