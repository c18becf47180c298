"""When a recorded step is trusted. The recorders here stand in for CUDA's, on the CPU."""

import copy
import logging

import pytest
import torch
from torch import nn

from ssmcast.exp.engine.cuda_graph import TRIAL_STEPS, RecordedStep

ROWS = torch.randn(50, 3, generator=torch.Generator().manual_seed(0))
BATCHES = torch.arange(50).split(8)  # the last is short


def train(fault=None, recorded=True):
    """The weights and statistics after a pass, and the number of replays."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 9), nn.BatchNorm1d(9), nn.Dropout(0.3), nn.Linear(9, 1))
    samples, replays = torch.zeros(8, dtype=torch.int64), []

    def accumulate(samples, network=network):
        loss = (network(ROWS[samples]) - 1).square().mean()
        loss.backward()
        return loss.detach()

    def plain(samples):
        network.zero_grad()
        return accumulate(samples)

    def record(step, network, device):
        step()
        if fault == "cannot be recorded":
            raise RuntimeError("operation not permitted when stream is capturing")
        source = copy.deepcopy(network) if fault == "old weights" else network
        targets = [parameter.grad for parameter in network.parameters()]

        def replay():
            replays.append(True)
            source.zero_grad(set_to_none=False)
            loss = accumulate(BATCHES[0] if fault == "old samples" else samples, source)
            for target, parameter in zip(targets, source.parameters(), strict=True):
                target.copy_(parameter.grad)
            targets[-1] *= {"one gradient lost": 0, "NaN": torch.nan}.get(fault, 1)
            return loss

        return replay

    step = RecordedStep(accumulate, network, samples, record) if recorded else plain
    for batch in BATCHES:
        step(batch)
        for parameter in network.parameters():
            parameter.data -= 0.1 * parameter.grad
    return network.state_dict(), len(replays)


@pytest.fixture(autouse=True)
def logged(monkeypatch):
    monkeypatch.setattr(logging.getLogger("ssmcast"), "propagate", True)


def test_a_faithful_replay_takes_every_full_batch_and_its_trials_leave_no_trace(caplog):
    weights, replays = train()
    torch.testing.assert_close(weights, train(recorded=False)[0])
    assert replays == len(BATCHES) - 1
    assert not caplog.text


@pytest.mark.parametrize(
    "fault", ["cannot be recorded", "old samples", "old weights", "one gradient lost", "NaN"]
)
def test_a_faulty_replay_never_reaches_the_weights(fault, caplog):
    weights, replays = train(fault)
    torch.testing.assert_close(weights, train(recorded=False)[0])
    assert replays <= TRIAL_STEPS
    assert caplog.text.count("without a CUDA graph") == 1
