import json
import re
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ssmcast
from ssmcast.exp import plots


@contextmanager
def tensorboard(folder):
    """Serves the folder on a free port of this machine, and gives a function that asks its HParams plugin."""
    options = ["--logdir", str(folder), "--host", "127.0.0.1", "--port", "0", "--load_fast", "false"]
    command = [sys.executable, "-m", "tensorboard.main", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(found[1] for line in server.stderr if (found := re.search(r"127.0.0.1:(\d+)", line)))

            def ask(route, **request):
                with closing(HTTPConnection("127.0.0.1", int(port))) as connection:
                    connection.request("POST", f"/data/plugin/hparams/{route}", json.dumps(request))
                    return json.load(connection.getresponse())

            yield ask
        finally:
            server.kill()  # on SIGTERM it first writes to the closed pipe, and may then go on serving


def scalars(run):
    return EventAccumulator(str(run.path / "tensorboard")).Reload().Tags()["scalars"]


@pytest.fixture
def drawn(monkeypatch):
    """The figures of the runs in a test."""
    figures, pixels = [], plots.pixels
    monkeypatch.setattr(plots, "pixels", lambda figure: figures.append(figure) or pixels(figure))
    return figures


def test_hparams_shows_the_settings_of_every_model_and_the_test_scores_first(table, small, tmp_path):
    runs = [ssmcast.train(*small(table(), model)) for model in ("MambaSimple", "S4")]
    with tensorboard(tmp_path / "runs") as ask:
        everything = {"allowedStatuses": ["STATUS_SUCCESS"], "sliceSize": 10}
        for _ in range(300):  # it answers while it is still reading
            groups = ask("session_groups", **everything)["sessionGroups"]
            if sum("val/windows" in str(group["metricValues"]) for group in groups) == len(runs):
                break
            time.sleep(0.2)
        experiment = ask("experiment")

    columns = {column["name"] for column in experiment["hparamInfos"]}
    own = [{f"model.{key}" for key in run.config.model if key != "name"} for run in runs]
    assert own[0] - own[1] and own[1] - own[0] and own[0] | own[1] < columns
    tags, tests = [column["name"]["tag"] for column in experiment["metricInfos"]], runs[0].metrics["test"]
    assert set(tags[: len(tests)]) == {f"test/{name}" for name in tests}
    for run in runs:
        (group,) = (one for one in groups if one["hparams"]["model"] == run.config.model_name)
        assert group["name"].startswith(f"{run.config.model_name}_table.csv_12_")
        values = {value["name"]["tag"]: value["value"] for value in group["metricValues"]}
        assert values["test/mse"] == pytest.approx(run.metrics["test"]["mse"])


def test_each_loss_has_its_own_chart(table, small):
    tags = scalars(ssmcast.train(*small(table()), "train.loss=mae"))
    assert [tag for tag in tags if "loss" in tag] == ["training/loss_mae"]


@pytest.mark.filterwarnings("error:.*(Glyph|font)")
def test_figures_show_every_column_and_a_single_step_with_labels_and_free_curves(table, small, drawn):
    def widen(frame):
        for name in ("売上", "цена", "$x^$", "two\nlines"):
            frame[name] = frame["a"]

    ssmcast.train(*small(table(change=widen, name="データ.csv")), "pred_len=1")
    forecasts, errors, memory = drawn
    titles = {axes.get_title() for axes in forecasts.axes}
    assert titles == {"a", "b", "OT", "target 4", "цена", "$x^$", "two lines"}
    assert forecasts.get_supxlabel() and forecasts.get_supylabel()
    assert all(figure.axes[0].get_xlabel() and figure.axes[0].get_ylabel() for figure in (errors, memory))
    lines = [line for figure in (forecasts, errors) for axes in figure.axes for line in axes.lines]
    assert {line.get_marker() for line in lines if len(line.get_xdata()) == 1} == {"."}
    for figure in drawn:
        legend = figure.legends[0].get_window_extent()
        assert legend.x1 <= figure.bbox.x1 and not any(legend.overlaps(axes.bbox) for axes in figure.axes)
