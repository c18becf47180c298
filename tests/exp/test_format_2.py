import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch

import ssmcast
from ssmcast.cli import main
from ssmcast.exp.runs import fitted, tensor_files
from ssmcast.exp.runs.folder import Run

FORMAT_1 = Path(__file__).parent.parent / "format_1"
TENSOR_FILES = ["model.safetensors", "intervals.safetensors", "series-00000.safetensors"]


def shops(count):
    steps, random = np.arange(80), np.random.default_rng(0)
    return pd.concat(
        pd.DataFrame({"shop": f"s{number}", "day": pd.date_range("2024-01-01", periods=80)}).assign(
            y=(number + 1) * (20 + np.roll(steps % 7, number) + random.normal(size=80))
        )
        for number in range(count)
    )


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_2")
    shops(5).to_csv(folder / "shops.csv", index=False)
    forecaster = ssmcast.Forecaster(3, effort="fast").fit(folder / "shops.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitted, "SHARD_SERIES", 2)
        return forecaster, forecaster.save(folder / "run").path, folder / "shops.csv"


@pytest.fixture
def folder(stored, tmp_path):
    return shutil.copytree(stored[1], tmp_path / "run")


def test_what_is_learned_of_a_series_is_stored_under_its_id_and_nowhere_else(stored, folder):
    forecaster, _, table = stored
    run, shards = Run(folder), sorted(folder.glob("series-*"))
    assert [run.tensors(shard.name)[1]["ids"] for shard in shards] == [["s0", "s1"], ["s2", "s3"], ["s4"]]
    for name in TENSOR_FILES[:2]:
        assert not any(6 in one.shape[:1] for key, one in run.tensors(name)[0].items() if "order" not in key)
    first, last = shards[0].read_bytes(), shards[2].read_bytes()
    shards[0].write_bytes(last), shards[2].write_bytes(first)
    pd.testing.assert_frame_equal(ssmcast.Forecaster.load(folder).predict(table), forecaster.predict())


@pytest.mark.parametrize("name", TENSOR_FILES)
@pytest.mark.parametrize("rewritten", [False, True])
def test_zeros_of_the_right_length_are_refused_by_name(name, rewritten, stored, folder, refusal):
    content = (folder / name).read_bytes()
    header = 8 + int.from_bytes(content[:8], "little")
    (folder / name).write_bytes(content[:header] + bytes(len(content) - header))
    if rewritten:
        safetensors.torch.save_file(tensor_files.read(folder / name)[0], folder / name)
    assert f"{name} is damaged" in refusal("predict", folder, stored[2])


@pytest.mark.parametrize("name", TENSOR_FILES)
def test_a_file_of_another_run_is_refused(name, stored, folder, refusal, tmp_path):
    other = ssmcast.Forecaster(3, model="Linear", effort="fast").fit(stored[2]).save(tmp_path / "other")
    shutil.copy(other.path / name, folder)
    assert name in refusal("predict", folder, stored[2])


def test_a_missing_shard_is_named(stored, folder, refusal):
    (folder / "series-00001.safetensors").unlink()
    assert "has no series-00001" in refusal("predict", folder, stored[2])


def test_a_save_that_is_killed_leaves_a_folder_that_the_same_command_takes(stored, tmp_path, refusal):
    (tmp_path / "notes.txt").write_text("mine")
    command = ["forecast", str(stored[2]), "--horizon", "3", "--model", "Naive", "--out", str(tmp_path)]
    code = f"""
import os, signal
from ssmcast.cli import main
from ssmcast.exp.runs.folder import Run
write, die = Run.write, lambda: os.kill(os.getpid(), signal.SIGKILL)
Run.write = lambda run, name, text: die() if name == "metrics.json" else write(run, name, text)
main({command})
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == -signal.SIGKILL
    assert "Run the same forecast again" in refusal("predict", tmp_path, stored[2])
    assert main(command) == main(["predict", str(tmp_path), str(stored[2])]) == 0
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_folder_that_cannot_be_written_is_refused_before_training(stored, capsys):
    assert main(["forecast", str(stored[2]), "--horizon", "3", "--out", str(stored[2] / "run")]) == 2
    printed = capsys.readouterr()
    assert "Cannot write" in printed.err and not printed.out


def test_an_unfinished_format_1_run_resumes(table, small, tmp_path):
    """Its checkpoint had the same tensors, no checksum, and the history as a note of its own."""
    from ssmcast.config.compose import compose
    from ssmcast.exp.experiment import start

    def stop(epoch):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        start(compose([*small(table()), f"out={tmp_path / 'old'}"]), stop)
    run = Run(tmp_path / "old")
    tensors, notes = run.tensors("checkpoint.safetensors")
    history = [{key: value for key, value in epoch.items() if key != "model"} for epoch in notes["history"]]
    safetensors.torch.save_file(
        tensors, run.path / "checkpoint.safetensors", {"history": json.dumps(history)}
    )
    run.write_json("meta.json", run.json("meta.json") | {"format": 1})
    assert main(["resume", str(run.path)]) == 0
    assert run.format == 2 and run.metrics["test"] == ssmcast.train(*small(table())).metrics["test"]


@pytest.mark.parametrize("name", ["PatchSSM", "auto"])
def test_a_format_1_run_serves_the_new_calls(name):
    loaded, table = ssmcast.Forecaster.load(FORMAT_1 / name), FORMAT_1 / "table.csv"
    forecast, sums = loaded.predict(table), loaded.predict_sum(table=table)
    np.testing.assert_allclose(sums.forecast, forecast.groupby("target").forecast.sum())
    np.testing.assert_allclose(loaded.explain(table).loc[:, "base":].sum(axis=1), forecast.forecast)
