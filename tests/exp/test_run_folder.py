import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import ssmcast
from ssmcast.exp.runs.folder import Run

FORMAT_1 = Path(__file__).parent.parent / "format_1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1 / "MambaSimple", tmp_path / "received")


def edit_config(folder, change):
    config = yaml.safe_load((folder / "config.yaml").read_text())
    change(config)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


@pytest.mark.parametrize("name", sorted(path.name for path in FORMAT_1.iterdir() if path.is_dir()))
def test_a_stored_format_1_run_gives_its_forecast(name):
    """These folders are never made again: every release must open them as they are."""
    forecast = ssmcast.Forecaster.load(FORMAT_1 / name).predict(FORMAT_1 / "table.csv")
    expected = pd.read_csv(FORMAT_1 / f"{name}.csv", parse_dates=["ds"])
    pd.testing.assert_frame_equal(forecast, expected, check_dtype=False, atol=1e-3, rtol=0)
    assert Run.open(FORMAT_1 / name).metrics["test"]["windows"] > 0


def test_a_moved_run_needs_neither_its_old_place_nor_its_training_file(table, small, tmp_path):
    rows = ssmcast.read_table(table())
    run = ssmcast.train(*small(table()))
    before = ssmcast.Forecaster.load(run.path).predict(rows)
    table().unlink()
    moved = run.path.rename(tmp_path / "elsewhere")
    pd.testing.assert_frame_equal(ssmcast.Forecaster.load(moved).predict(rows), before)


@pytest.mark.parametrize("damage", [b"", b"[1, 2]", b"\x80\x04junk", None])
@pytest.mark.parametrize("name", ["config.yaml", "meta.json", "model.safetensors", "intervals.safetensors"])
def test_a_damaged_file_is_named(name, damage, folder, refusal):
    (folder / name).unlink() if damage is None else (folder / name).write_bytes(damage)
    assert name in refusal("predict", folder, FORMAT_1 / "table.csv")


def test_another_models_weights_are_refused(folder, refusal):
    shutil.copy(FORMAT_1 / "S4" / "model.safetensors", folder)
    assert "model.safetensors is damaged" in refusal("predict", folder, FORMAT_1 / "table.csv")


def test_a_newer_format_is_refused(folder, refusal):
    (folder / "meta.json").write_text(json.dumps({"format": 3}))
    assert "Upgrade" in refusal("predict", folder, FORMAT_1 / "table.csv")


def test_a_config_imports_nothing(folder, refusal):
    edit_config(folder, lambda config: config["model"].update(name="this"))
    assert "this" in refusal("predict", folder, FORMAT_1 / "table.csv")
    (folder / "config.yaml").write_text("!!python/module:this ''")
    assert "damaged" in refusal("predict", folder, FORMAT_1 / "table.csv")
    assert "this" not in sys.modules


def test_a_config_is_not_interpolated(folder):
    edit_config(folder, lambda config: config["data"].update(path="${oc.env:HOME}"))
    assert Run.open(folder).config.data.path == "${oc.env:HOME}"


def test_a_config_cannot_name_a_download(folder):
    planted = {"name": "ETTh1", "files": {"../planted.pth": None}, "mirrors": ["http://127.0.0.1:9/"]}
    edit_config(folder, lambda config: config["data"].update(planted))
    assert Run.open(folder).config.data.mirrors == []
