import logging
import math

import pandas as pd
import pytest
import torch

import ssmcast
from ssmcast.exp.engine.cuda_graph import TRIAL_STEPS

pytestmark = pytest.mark.gpu
TRAINED = ["Mamba", "Mamba2", "MambaEncDec", "MambaSimple", "PatchSSM", "S4", "SMamba"]


@pytest.fixture
def replays(monkeypatch):
    """A list that grows by one with each replay of a CUDA graph."""
    seen, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: seen.append(replay(graph)))
    return seen


@pytest.mark.parametrize("model", [*TRAINED, "Linear", "Naive", "SeasonalNaive", "Smoothing"])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_trains_on_cuda_and_forecasts_alike_on_a_cpu(model, precision, table, small, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ssmcast"), "propagate", True)
    path = table()
    run = ssmcast.train(*small(path, model), "device=cuda", f"train.precision={precision}")
    assert math.isfinite(run.metrics["test"]["mse"])
    assert run.meta.scan_backend == "triton"
    assert "without a CUDA graph" not in caplog.text
    on_gpu, on_cpu = (
        ssmcast.Forecaster.load(run.path, device=device).predict(path) for device in ("cuda", "cpu")
    )
    pd.testing.assert_frame_equal(on_gpu, on_cpu, rtol=0, atol=5e-3)  # cuDNN may convolve in TF32


@pytest.mark.parametrize("model", TRAINED)
def test_a_cuda_graph_trains_as_plain_steps_do(model, table, small, replays):
    overrides = *small(table(), model), "device=cuda", "model.dropout=0.0"
    plain = ssmcast.train(*overrides, "train.cuda_graphs=false")
    assert not replays
    graphed = ssmcast.train(*overrides)
    assert len(replays) > TRIAL_STEPS
    assert graphed.metrics["test"]["mse"] == pytest.approx(plain.metrics["test"]["mse"], rel=1e-3)


def test_a_graph_whose_replay_is_wrong_is_not_trained_with(table, small, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("ssmcast"), "propagate", True)
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: None)
    overrides = *small(table()), "device=cuda"
    plain, graphed = ssmcast.train(*overrides, "train.cuda_graphs=false"), ssmcast.train(*overrides)
    assert "replay differs" in caplog.text
    assert graphed.metrics["test"]["mse"] == pytest.approx(plain.metrics["test"]["mse"], rel=1e-3)
