"""The folders in tests/format_2 are never made again: every release must open them as they are."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ssmcast
from ssmcast import pretrained

STORED = Path(__file__).parent.parent / "format_2"
RUNS = sorted(file.parent.name for file in STORED.glob("*/config.yaml"))
TABLES = {"normal": "shops.csv", "fast": "shops.csv", "totals": "shops.csv", "sharded": "panel.csv"}


@pytest.fixture
def load(published):
    def loaded(name):
        config = (STORED / name / "config.yaml").read_text()
        if "Chronos2" in config:
            pytest.importorskip("chronos")
            published(pretrained.CHRONOS2)
        if "FlowState" in config:
            published(pretrained.FLOWSTATE)
        return ssmcast.Forecaster.load(STORED / name, device="cpu")

    return loaded


def assert_as_stored(forecast, name):
    """FlowState's products are in bfloat16 on some processors, which can tip a whole number."""
    expected = pd.read_csv(STORED / f"{name}.csv", parse_dates=["ds"])
    numbers = expected.select_dtypes("number")
    labels = expected.drop(columns=list(numbers))
    assert list(forecast) == list(expected)
    pd.testing.assert_frame_equal(forecast[list(labels)], labels, check_dtype=False)
    uses_bfloat16 = name == "state" or "FlowState" in (STORED / name / "config.yaml").read_text()
    whole = (numbers == numbers.round()) & (numbers > 10)
    slack = 0.02 * numbers.to_numpy().std() if uses_bfloat16 else 1e-3
    assert (np.abs(forecast[list(numbers)] - numbers) <= np.maximum(slack, whole)).all(axis=None)


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_gives_its_forecast(name, load):
    forecaster, table = load(name), STORED / TABLES.get(name, "table.csv")
    assert_as_stored(forecast := forecaster.predict(table), name)
    assert forecaster.metrics["test"]["windows"] > 0
    np.testing.assert_allclose(forecaster.explain(table)["forecast"], forecast["forecast"])


def test_a_stored_state_goes_on_with_new_rows(load, tmp_path):
    stream = load("normal").open_stream(shutil.copytree(STORED / "state", tmp_path / "state"))
    assert_as_stored(stream.forecast, "normal")
    assert_as_stored(stream.update(STORED / "new_rows.csv"), "state")
