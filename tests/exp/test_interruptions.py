import errno
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import ssmcast
from ssmcast.cli import main
from ssmcast.exp.runs.folder import Run


def outcome(folder):
    run = Run.open(folder)
    history = pd.read_csv(folder / "history.csv").drop(columns="seconds").to_csv()
    return (folder / "model.safetensors").read_bytes(), run.metrics["test"], history


@pytest.mark.parametrize("model", ["MambaSimple", "PatchSSM"])
def test_a_disk_that_fills_at_any_write_damages_nothing(model, table, small, tmp_path, monkeypatch, refusal):
    overrides, fsync, writes = small(table(), model), os.fsync, []

    def fill_up(descriptor):
        writes.append(descriptor)
        if len(writes) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fill_up)
    failing = None
    unbroken = outcome(ssmcast.train(*overrides).path)
    for failing in range(2, len(writes) + 1):
        writes.clear()
        folder = tmp_path / str(failing)
        assert "No space left" in refusal(*overrides, f"out={folder}")
        assert main(["resume", str(folder)]) == 0
        assert outcome(folder) == unbroken
        assert not list(folder.glob(".*.partial"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_process_resumes_to_the_unbroken_result(stop, table, small, tmp_path, refusal):
    overrides, folder = [*small(table()), "train.epochs=4", "train.epoch_steps=100"], tmp_path / "stopped"
    command = [sys.executable, "run.py", *overrides, f"out={folder}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while not (folder / "checkpoint.safetensors").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGSTOP)
        try:
            assert "Another process" in refusal("resume", folder)
        finally:
            process.send_signal(stop)
            process.send_signal(signal.SIGCONT)
        assert b"Traceback" not in process.communicate()[1]
    assert not (folder / "metrics.json").exists()
    assert main(["resume", str(folder)]) == 0
    assert outcome(folder) == outcome(ssmcast.train(*overrides).path)


def test_resuming_on_changed_data_is_refused(table, small, refusal):
    run = ssmcast.train(*small(table()))
    (run.path / "metrics.json").unlink()
    table(401)
    assert "data has changed" in refusal("resume", run.path)


def test_a_run_is_never_overwritten(table, small, refusal):
    run = ssmcast.train(*small(table()))
    before = outcome(run.path)
    assert "ssmcast resume" in refusal(*small(table()), f"out={run.path}")
    assert "already holds" in refusal("forecast", table(), "--horizon", 3, "--out", run.path)
    assert main(["resume", str(run.path)]) == 0
    assert outcome(run.path) == before


def test_someone_elses_file_is_never_overwritten(table, small, refusal, tmp_path):
    path = table(name="history.csv")
    assert "history.csv" in refusal(*small(path), f"out={tmp_path}")
    assert len(pd.read_csv(path)) == 400


def test_a_folder_that_cannot_be_made_is_named(table, small, refusal):
    assert "Cannot write" in refusal(*small(table()), f"out={table() / 'run'}")
