import numpy as np
import pandas as pd
import pytest

import ssmcast

pytestmark = pytest.mark.gpu


def shops(rows=200, horizon=7):
    random, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=rows + horizon)
    parts = []
    for number, length in enumerate((rows, rows, rows - 30, 10)):
        promo = random.random(len(days)) < 0.2
        y = (number + 1) * (50 + 5 * days.day_of_week + 30 * promo + random.normal(size=len(days)))
        table = pd.DataFrame(
            {"shop": f"s{number}", "day": days, "y": y.where(days < days[rows]), "promo": promo * 1}
        )
        parts.append(table[rows - length :])
    return pd.concat(parts)


@pytest.mark.parametrize("options", [{}, {"effort": "fast"}, {"model": "S4"}, {"totals": True}], ids=str)
def test_a_forecast_on_cuda_is_like_that_on_a_cpu_and_loads_there(options, tmp_path):
    on_gpu, on_cpu = (
        ssmcast.Forecaster(7, future="promo", device=device, **options).fit(shops())
        for device in ("cuda", "cpu")
    )
    np.testing.assert_allclose(on_gpu.predict().forecast, on_cpu.predict().forecast, rtol=0.05)
    loaded = ssmcast.Forecaster.load(on_gpu.save(tmp_path).path, device="cpu")
    pd.testing.assert_frame_equal(loaded.predict(shops()), on_gpu.predict(), rtol=0.01)


@pytest.mark.parametrize("model", ["FlowState", "Blend"])
def test_a_pretrained_model_scores_on_cuda_as_on_a_cpu(model, table, tmp_path):
    keys = [f"model={model}", f"data.path={table()}", "seq_len=24", "pred_len=30", f"runs={tmp_path}"]
    on_gpu, on_cpu = (
        ssmcast.train(*keys, f"device={name}").metrics["test"]["mse"] for name in ("cuda", "cpu")
    )
    assert on_gpu == pytest.approx(on_cpu, rel=0.05)


def test_flowstate_is_fine_tuned_on_cuda(table, tmp_path):
    keys = ["model=FlowState", f"data.path={table()}", "pred_len=12", "train.epochs=1", "train.epoch_steps=3"]
    run = ssmcast.train(*keys, "device=cuda", f"runs={tmp_path}")
    untuned, tuned = pd.read_csv(run.path / "history.csv").val_score
    assert untuned != tuned < 2 * untuned
