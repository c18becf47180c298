"""`ssmcast update`, and its state folder."""

import json
import multiprocessing
import os
import signal
import sys
from itertools import count

import numpy as np
import pandas as pd
import pytest

from ssmcast import Forecaster, InputError
from ssmcast.cli import main
from ssmcast.forecast.stream import StateFolder

HISTORY = 60
ROWS = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=120).repeat(2), "shop": ["a", "007"] * 120})
ROWS["sales"] = np.random.default_rng(0).normal(100, 5, len(ROWS)).round(1)


def days(folder, first, stop):
    ROWS[2 * first : 2 * stop].to_csv(file := folder / f"{first}-{stop}.csv", index=False)
    return file


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("update")
    return (
        Forecaster(3, effort="fast", model="Smoothing")
        .fit(days(folder, 0, HISTORY))
        .save(folder / "run")
        .path
    )


@pytest.fixture
def update(run, tmp_path):
    """The arguments for the rows of some days, on a state that holds the history."""

    def arguments(first, stop, *more):
        return list(
            map(str, ["update", run, days(tmp_path, first, stop), "--state", tmp_path / "state", *more])
        )

    assert main(arguments(0, HISTORY, "--out", tmp_path / "first.csv")) == 0
    return arguments


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_it_prints_what_predict_prints_and_a_repeat_changes_nothing(update, run, tmp_path, capsys):
    def printed(arguments):
        capsys.readouterr()
        assert main(arguments) == 0
        return capsys.readouterr().out

    first, stored = printed(update(HISTORY, 61)), files(tmp_path / "state")
    assert first == printed(["predict", str(run), str(days(tmp_path, 0, 61))]) == printed(update(HISTORY, 61))
    assert files(tmp_path / "state") == stored


def test_json_tells_what_came_and_what_fell_outside(update, tmp_path, capsys):
    arguments = update(HISTORY, 61, "--json", "--out", tmp_path / "out.parquet")
    ROWS[2 * 59 : 2 * 61].assign(sales=[ROWS["sales"][2 * 59], 101, 100, 500]).to_csv(
        arguments[2], index=False
    )
    capsys.readouterr()
    assert main(arguments) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["rows"] == {"taken": 3, "repeated": 1, "revised": 1, "late": 0}
    assert [(row["unique_id"], row["ds"][:10], row["actual"]) for row in answer["outside"]] == [
        ("007", "2024-03-01", 500)
    ]
    assert pd.read_parquet(answer["paths"]["forecast"])["ds"].min() == pd.Timestamp("2024-03-02")


def test_a_slip_in_the_states_name_starts_no_state(update, tmp_path, refusal):
    assert "There is no state yet" in refusal(*update(HISTORY, 61, "--state", tmp_path / "stat"))


def test_a_second_process_another_run_and_a_newer_format_are_refused(update, tmp_path, refusal):
    with StateFolder(tmp_path / "state").locked():
        assert "Another process" in refusal(*update(HISTORY, 61))
    other = Forecaster(3, effort="fast", model="Smoothing").fit(days(tmp_path, 0, 61))
    with pytest.raises(InputError, match="the state of another run"):
        other.open_stream(tmp_path / "state")
    (tmp_path / "state" / "state.json").write_text('{"format": 2}')
    assert "has format 2" in refusal(*update(HISTORY, 61))


def test_damage_to_any_file_is_refused_by_name(update, tmp_path, refusal):
    for path, content in files(tmp_path / "state").items():
        middle = len(content) // 2
        path.write_bytes(content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :])
        assert f"{path.name} is damaged" in refusal(*update(HISTORY, 61))
        path.write_bytes(content)


def test_no_stream_saves_over_rows_that_it_lacks(update, run, tmp_path):
    stream = Forecaster.load(run).open_stream(tmp_path / "state")
    stream.save(tmp_path / "state")
    assert main(update(HISTORY, 61)) == 0
    with pytest.raises(InputError, match="whose rows would be lost"):
        stream.save(tmp_path / "state")


def killed_at(change, arguments):
    """Runs the command, and is killed just before its so-manyth change of a file or folder."""
    changes = count()

    def watch(event, details):
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "os.remove", "os.rmdir")) and next(changes) == change:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    sys.exit(main(arguments))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_at_any_change_of_a_file_loses_no_row_and_counts_none_twice(update, run, tmp_path):
    context, forecaster, taken = multiprocessing.get_context("forkserver"), Forecaster.load(run), set()
    context.set_forkserver_preload(["ssmcast.forecast.forecaster", "pyarrow.parquet", "pytest"])
    for change, day in enumerate(range(HISTORY, 120)):
        process = context.Process(target=killed_at, args=(change, update(day, day + 1)))
        process.start()
        process.join()
        stream = forecaster.open_stream(tmp_path / "state")
        pd.testing.assert_frame_equal(
            stream.update(days(tmp_path, day, day + 1)), forecaster.predict(days(tmp_path, 0, day + 1))
        )
        taken.add((process.exitcode, stream.intake.taken))
        stream.save(tmp_path / "state")
        if process.exitcode == 0:
            break
    assert taken == {(-signal.SIGKILL, 2), (-signal.SIGKILL, 0), (0, 0)}
    assert len(list((tmp_path / "state").glob("state-*"))) == 1
    stream.update(days(tmp_path, 0, day + 1))
    assert (stream.intake.taken, stream.intake.repeated) == (0, 2 * (day + 1))


def test_another_release_keeps_the_rows_and_rebuilds_what_is_carried(tmp_path, monkeypatch):
    forecaster = Forecaster(3, model="Smoothing").fit(days(tmp_path, 0, HISTORY))
    spiked = ROWS.assign(sales=ROWS["sales"].mask(ROWS.index == 80, 900))
    forecaster.stream(spiked[: 2 * HISTORY]).save(tmp_path / "state")

    def outliers_told():
        stream = forecaster.open_stream(tmp_path / "state")
        stream.update(days(tmp_path, HISTORY, 61))
        return sum(finding.startswith("Outlier") for finding in stream.findings)

    assert outliers_told() == 0
    monkeypatch.setattr("ssmcast.forecast.stream.folder.__version__", "99")
    assert outliers_told() == 1
