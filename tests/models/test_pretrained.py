"""Fetching weights, from a stand-in for Hugging Face on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from huggingface_hub import constants

import ssmcast
from ssmcast import pretrained
from ssmcast.cli import main


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.command, self.path))
        if self.server.status is None:
            self.server.closing.wait()
            return
        self.send_response(self.server.status)
        for header in {
            "ETag": '"abc"',
            "X-Repo-Commit": "1" * 40,
            "Content-Length": len(self.server.file),
        }.items():
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.file)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(small_pin, small_flowstate_file, tmp_path, monkeypatch):
    """It serves the small model to an empty cache. With `status` None it never answers."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.file, server.status, server.requests, server.closing = (
        small_flowstate_file,
        200,
        [],
        threading.Event(),
    )
    address = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SSMCAST_WEIGHTS", raising=False)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def monthly(tmp_path):
    dates = pd.date_range("2020-01-01", periods=30, freq="MS")
    pd.DataFrame({"date": dates, "y": 50.5 + dates.month**1.5}).to_csv(tmp_path / "monthly.csv", index=False)
    return ["forecast", str(tmp_path / "monthly.csv"), "--horizon", "3", "--out", str(tmp_path / "run")]


def test_the_pinned_revision_is_downloaded_once(hub, small_pin):
    assert not small_pin.at_hand()
    assert not hub.requests
    assert (small_pin.folder() / "model.safetensors").read_bytes() == hub.file
    assert ("GET", f"/tests/small/resolve/{small_pin.revision}/model.safetensors") in hub.requests
    hub.requests.clear()
    assert small_pin.at_hand()
    small_pin.folder()
    assert not hub.requests


def test_a_wrong_download_is_refused_and_tried_again_next_time(hub, small_pin, small_flowstate_file):
    hub.file = b"<html>Sign in to the guest network</html>"
    with pytest.raises(pretrained.WeightsUnavailable, match="checksum"):
        small_pin.folder()
    hub.file = small_flowstate_file
    assert (small_pin.folder() / "model.safetensors").read_bytes() == hub.file


def test_a_damaged_cache_is_mended(hub, small_pin):
    file = small_pin.folder() / "model.safetensors"
    file.write_bytes(hub.file[:100])
    assert (small_pin.folder() / file.name).read_bytes() == hub.file


@pytest.mark.parametrize("status", [403, 503, None])
def test_a_hub_that_fails_is_asked_only_once(status, hub, small_pin, monkeypatch):
    hub.status = status
    monkeypatch.setattr(pretrained, "PATIENCE", 5 if status else 0.2)
    with pytest.raises(pretrained.WeightsUnavailable, match="SSMCAST_WEIGHTS"):
        small_pin.folder()
    assert len([path for _, path in hub.requests if "small" in path]) == 1


def test_a_named_folder_is_checked_and_nothing_is_downloaded(hub, small_flowstate, small_pin):
    assert small_pin.folder() == small_flowstate.parent
    small_flowstate.write_bytes(b"something else")
    with pytest.raises(ssmcast.InputError, match="checksum"):
        small_pin.folder()
    small_flowstate.unlink()
    with pytest.raises(pretrained.WeightsUnavailable, match="There is no"):
        small_pin.folder()
    assert not hub.requests


def test_offline_a_forecast_goes_on_and_says_so(hub, monthly, refusal, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert main(monthly) == 0
    assert "without FlowState" in "".join(capsys.readouterr())
    assert "without FlowState" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "could not be downloaded" in refusal(*monthly[:-1], tmp_path / "other", "--model", "FlowState")
    assert not hub.requests


def test_fast_effort_never_downloads(hub, monthly):
    assert main([*monthly, "--effort", "fast"]) == 0
    assert not hub.requests


def test_tslibs_zero_shot_task_scores_without_training(small_flowstate, table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    flags = f"--data custom --root_path . --data_path {table().name} --pred_len 4 --model FlowState".split()
    assert (
        main([*flags, "--task_name", "zero_shot_forecast", "--is_training", "0", "--train_epochs", "5"]) == 0
    )
    assert "whatever --seq_len is" in capsys.readouterr().out
    usual = ssmcast.train("model=FlowState", "data.path=table.csv", "pred_len=4", "model.point=median")
    logged = (tmp_path / "result_zero_shot_forecast_search.txt").read_text()
    assert float(logged.split("mse:")[1].split(",")[0]) == pytest.approx(usual.metrics["test"]["mse"])
