"""PEMS and Solar, on files in their style."""

import gzip
import json

import numpy as np
import pytest
import torch

from ssmcast.cli import main
from ssmcast.config.compose import compose
from ssmcast.data_provider.sources import load_series
from ssmcast.exp.engine.task import protocol_splits
from ssmcast.exp.experiment import prepare

ROWS, SENSORS = 403, 4
FLOW = np.random.default_rng(0).integers(0, 500, (ROWS, SENSORS)).astype(float)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("flow.npz", data=np.stack([FLOW, -FLOW, 0 * FLOW], axis=2))
    np.savetxt("sun.txt", FLOW, "%.1f", ",")


def test_pems_cuts_each_split_out_before_its_windows():
    config = compose(["model=MambaSimple", "data=PEMS04", "data.path=flow.npz", "seq_len=10", "pred_len=3"])
    task = prepare(config, torch.device("cpu"))[0].task
    scaled = (FLOW - FLOW[:241].mean(axis=0)) / FLOW[:241].std(axis=0)
    for split, rows in enumerate(np.split(scaled, [241, 322])):
        windows = task.windows(split).looking_back(10)
        batch = windows.gather(windows.spread())
        expected = np.lib.stride_tricks.sliding_window_view(rows, 13, axis=0).swapaxes(1, 2)
        np.testing.assert_allclose(torch.cat([batch.x, batch.y], dim=1), expected, atol=1e-6)
        assert batch.marks is None
    assert task.data.layout.cycles == (288, 2016)


@pytest.mark.parametrize(
    ("name", "horizon", "counts"), [("PEMS03", 12, [15617, 5135, 5135]), ("Solar", 96, [36601, 5161, 10417])]
)
def test_the_windows_are_as_many_as_itransformers_paper_lists(name, horizon, counts):
    config = compose([f"data={name}"])
    data = type("Rows", (), {"lengths": np.array(config.data.shape[:1])})
    spans = protocol_splits(config, data, 96).spans(96, config.pred_len)
    assert (config.pred_len, [span.counts.item() for span in spans]) == (horizon, counts)


@pytest.mark.parametrize(
    ("loader", "file", "first", "season"), [("PEMS", "flow.npz", 332, 288), ("Solar", "sun.txt", 323, 144)]
)
def test_the_papers_flags(loader, file, first, season, tmp_path):
    flags = f"--model Naive --data {loader} --root_path . --data_path {file} --seq_len 10 --pred_len 3"
    assert main(flags.split()) == 0
    (run,) = tmp_path.glob("checkpoints/*/*")
    errors = np.stack([FLOW[row : row + 3] - FLOW[row - 1] for row in range(first, ROWS - 2)])
    deviation = FLOW[: 241 if loader == "PEMS" else 282].std(axis=0)
    test = json.loads((run / "metrics.json").read_text())["test"]
    assert (test["windows"], test["mse"]) == (len(errors), pytest.approx(np.mean((errors / deviation) ** 2)))
    layout = json.loads((run / "meta.json").read_text())["layout"]
    assert (layout["season"], layout["marks"]) == (season, None)


def test_a_preset_takes_its_file_packed_or_not_and_only_in_its_shape(tmp_path, refusal):
    (tmp_path / "Solar").mkdir()
    keys = ["data=Solar", f"data.root={tmp_path}", "data.mirrors=[]"]
    text = (tmp_path / "sun.txt").read_bytes()
    for name, content in {"solar_AL.txt.gz": gzip.compress(text), "solar_AL.txt": text}.items():
        (file := tmp_path / "Solar" / name).write_bytes(content)
        series = load_series(compose([*keys, f"data.shape=[{ROWS},{SENSORS}]"]).data)
        np.testing.assert_array_equal(series.values, FLOW)
        assert "not the published Solar" in refusal(*keys)
        file.unlink()


def test_unfit_files_are_refused(tmp_path, refusal):
    np.savez("objects.npz", data=np.array([{}, {}]))
    np.savez("unnamed.npz", FLOW)
    np.savez("flat.npz", data=FLOW[:, 0])
    (tmp_path / "cut.npz").write_bytes((tmp_path / "flow.npz").read_bytes()[:999])
    for name in ("objects", "unnamed", "flat", "cut"):
        assert "no array `data`" in refusal("data=PEMS04", f"data.path={name}.npz")
    assert "cannot be opened" in refusal("data=PEMS04", "data.path=gone.npz")
    advice = refusal("data=PEMS04", "data.path=flow.npz")
    assert "validation split has 81 rows" in advice and "seq_len=35 pred_len=12 would fit" in advice
