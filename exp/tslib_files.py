"""The files that TSLib's users have and expect: its checkpoints in, its result files out."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from einops import rearrange
from torch import Tensor

from ssmcast.errors import InputError
from ssmcast.exp.engine.blend import Blend
from ssmcast.exp.engine.inference import forecasts
from ssmcast.exp.engine.network import Network
from ssmcast.exp.engine.task import TEST, Task
from ssmcast.exp.runs.atomic import replacing, write_atomically, writing_to


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """Tensors only: torch's restricted loader runs nothing that the file names."""
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise almost anything
        raise InputError(
            f"{path} is damaged, or holds more than tensors, which is not safe to load. "
            "Give a file that was saved with torch.save(model.state_dict(), ...)."
        ) from error
    if not isinstance(stored, dict) or not all(isinstance(value, Tensor) for value in stored.values()):
        raise InputError(f"{path} is no state_dict. Save one with torch.save(model.state_dict(), ...).")
    return {
        str(name).removeprefix("module."): value for name, value in stored.items()
    }  # DataParallel's prefix


def load_weights(network: Network, weights: dict[str, Tensor], source: Path) -> None:
    wanted = network.model.state_dict()
    # Position tables are computed here, not stored.
    weights = {name: value for name, value in weights.items() if name in wanted or not name.endswith(".pe")}
    if (
        "out_layer.weight" in weights.keys() & wanted.keys()
    ):  # under MS, TSLib also forecasts what it then drops
        weights["out_layer.weight"] = weights["out_layer.weight"][-len(wanted["out_layer.weight"]) :]
    for name in sorted(wanted.keys() | weights.keys()):
        stored, needed = (list(part[name].shape) if name in part else "absent" for part in (weights, wanted))
        if stored != needed:
            raise InputError(
                f"{source} does not fit this {network.name}: {name} is {stored} there and {needed} here. "
                "Give the flags that it was trained with."
            )
    network.model.load_state_dict(weights)


def write_long_term(network: Network | Blend, task: Task, setting: str, inverse: bool) -> str:
    """Writes results/SETTING/ and adds to the task's result_*.txt. Returns the line of scores."""
    folder = Path("results") / setting
    shape = (task.windows(TEST).count, task.config.pred_len, len(task.data.layout.targets))
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    sums, count = np.zeros(4), 0
    # Written batch by batch: for Traffic at 720 steps, each array has 7 GB.
    with replacing(folder / "pred.npy") as pred, replacing(folder / "true.npy") as true:
        for file in (pred, true):
            np.lib.format.write_array_header_1_0(file, header)
        for forecast, actual in _test_windows(network, task, inverse):
            pred.write(forecast.astype("<f4").tobytes())
            true.write(actual.astype("<f4").tobytes())
            seen = ~np.isnan(actual)
            error = (forecast - actual)[seen]
            with np.errstate(divide="ignore", invalid="ignore"):  # TSLib's percentages are infinite at a zero
                relative = error / actual[seen]
            sums += [
                np.abs(error).sum(),
                np.square(error).sum(),
                np.abs(relative).sum(),
                np.square(relative).sum(),
            ]
            count += len(error)
    mae, mse, mape, mspe = sums / count
    with replacing(folder / "metrics.npy") as file:
        np.save(file, np.array([mae, mse, mse**0.5, mape, mspe], np.float32))
    line, log = f"mse:{mse}, mae:{mae}, dtw:Not calculated", Path(_log_name(task))
    with writing_to(log), log.open("a", encoding="utf-8") as text:
        text.write(f"{setting}  \n{line}\n\n")
    return line


def _log_name(task: Task) -> str:
    return f"result_{task.config.task}{'_search' if task.config.protocol.zero_shot else ''}.txt"


def write_m4(network: Network | Blend, task: Task) -> None:
    """Writes m4_results/MODEL/FREQUENCY_forecast.csv, one series a row."""
    rows = np.concatenate([forecast[..., 0] for forecast, _ in _test_windows(network, task, inverse=True)])
    table = pd.DataFrame(rows.astype(np.float32), columns=[f"V{step + 1}" for step in range(rows.shape[1])])
    frequency = task.config.data.name.removeprefix("m4_").title()
    write_atomically(
        Path("m4_results") / task.config.model_name / f"{frequency}_forecast.csv", table.to_csv(index=False)
    )


def _test_windows(
    network: Network | Blend, task: Task, inverse: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The forecast and the truth, `[windows,h,targets]`, a few windows at a time."""
    windows, line = task.windows(TEST, network), task.timeline
    parts = windows.samples_per_window
    for samples, prediction in forecasts(network, windows, windows.spread(), task.config.train.batch_size):
        batch, forecast = windows.looking_back(1).gather(samples), prediction.point
        pair = torch.stack([forecast, batch.y.where(batch.y_observed, torch.nan)]).cpu().double().numpy()
        if inverse:
            where = tuple(index.cpu().numpy() for index in windows.locate(samples))
            pair = pair * line.std[where][:, None] + line.mean[where][:, None]
        pair = rearrange(pair, "two (b parts) h t -> two b h (parts t)", parts=parts)
        yield pair[0], pair[1]
