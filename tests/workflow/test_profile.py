import io
from pathlib import Path

import pandas as pd
import pytest

SMALL = "data.path=t.csv seq_len=16 pred_len=4 train.epochs=1 train.epoch_steps=1"
WIDE = """
import torch

class Model(torch.nn.Module):
    def __init__(self, configs):
        super().__init__()
        self.register_buffer("constant", torch.zeros(7))
        self.up, self.down = torch.nn.Linear(16, 10_000, bias=False), torch.nn.Linear(10_000, 4, bias=False)

    def forward(self, x, *others):
        return self.down(self.up(x.mT)).mT
"""


@pytest.fixture(autouse=True)
def _quick(table, monkeypatch):
    monkeypatch.setattr("ssmcast.exp.profiling.LEAST_SECONDS", 0)
    Path("Wide.py").write_text(WIDE)


def costs(ssmcast, command):
    return (
        pd.read_csv(io.StringIO(ssmcast(f"{command} --format csv")))
        .drop_duplicates("model")
        .set_index("model")
    )


def test_the_costs_of_models_that_can_be_reckoned_by_hand(ssmcast):
    found = costs(ssmcast, f"profile model=Wide,Linear,Naive model_dir=. {SMALL}")
    assert found["parameters"].to_dict() == {"Wide": 200_000, "Linear": 17 * 4, "Naive": 0}
    assert found["flops"].tolist() == (2 * 3 * found["parameters"]).tolist()  # for each of three channels
    weights, hidden = 0.8, 0.12  # MB, the latter for one window
    assert found["memory_mb"]["Wide"] == pytest.approx(weights + hidden, rel=0.01)
    # With Adam's two means; and a batch's hidden values, their gradient, and that of the last layer.
    assert found["training_mb"]["Wide"] == pytest.approx(3 * weights + 2 * 32 * hidden + 0.16, rel=0.1)
    assert found["step_ms"].notna().tolist() == [True, False, False] and (found["latency_ms"] > 0).all()
    assert not Path("runs").exists()


def test_results_measure_what_profile_does(ssmcast):
    ssmcast(f"-m model=Wide,Linear model_dir=. {SMALL}")
    alone = costs(ssmcast, f"profile model=Linear,Wide model_dir=. {SMALL}")
    exact = ["parameters", "flops", "memory_mb"]
    pd.testing.assert_frame_equal(costs(ssmcast, "results --profile --model-dir .")[exact], alone[exact])
    assert costs(ssmcast, "results --profile")["flops"].isna().tolist() == [False, True]  # no code unasked
    assert "| t.csv | 4 | Wide | 200,000 | 1.2 M |" in ssmcast(
        "results --profile --model-dir . --format markdown"
    )
    assert r"t.csv & 4 & Linear & 68 & 408 &" in ssmcast("results --profile --format latex")
    Path("Wide.py").write_text(WIDE.replace("10_000", "20"))
    assert "200,000" not in (text := ssmcast("results --profile --model-dir .")) and "latency" in text
