"""What a run shows in TensorBoard. No other file knows TensorBoard."""

from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from ssmcast.config.schema import Config
from ssmcast.data_provider.sources import data_title
from ssmcast.exp import plots
from ssmcast.exp.backtest import Backtest
from ssmcast.exp.network import Network
from ssmcast.exp.scoring import Scores
from ssmcast.exp.task import Task
from ssmcast.exp.trainer import Epoch, StepReport


class Board:
    def __init__(self, folder: Path, task: Task, first_step: int) -> None:
        """Hides whatever an interrupted run logged from `first_step` on."""
        self.writer = SummaryWriter(str(folder), purge_step=first_step or None)
        self.task = task

    def close(self) -> None:
        self.writer.close()

    def step(self, report: StepReport) -> None:
        self.writer.add_scalar("loss/train", report.loss, report.step)
        for name in ("lr", "gradient_norm", "samples_per_second"):
            self.writer.add_scalar(f"training/{name}", getattr(report, name), report.step)

    def epoch(self, epoch: Epoch, network: Network) -> None:
        self.writer.add_scalar(f"loss/val_{self.task.config.train.monitor}", epoch.val_score, epoch.step)
        for layer, scales in self._time_scales(network).items():
            self.writer.add_histogram(f"memory_log10_{self._unit}/{layer}", np.log10(scales), epoch.step)

    def results(
        self, metrics: dict[str, Any], scores: dict[str, Scores], test: Backtest, network: Network, step: int
    ) -> None:
        title = f"{self.task.config.model_name} on {data_title(self.task.config.data)}"
        figures = {
            "test/forecasts": plots.forecasts(test, self.task.data.layout, title),
            "test/error_by_step": plots.error_by_step(scores, title),
        }
        if time_scales := self._time_scales(network):
            figures["memory/time_scales"] = plots.memory(time_scales, self._unit, title)
        for tag, figure in figures.items():
            self.writer.add_image(tag, plots.pixels(figure), step, dataformats="HWC")
        final = {
            f"{split}/{name}": value for split in ("val", "test") for name, value in metrics[split].items()
        }
        # SummaryWriter.add_hparams would open a second run in a folder of its own.
        for summary in hparams(_hyperparameters(self.task.config), final):
            self.writer._get_file_writer().add_summary(summary)
        for tag, value in final.items():
            self.writer.add_scalar(tag, value, step)

    @property
    def _unit(self) -> str:
        return self.task.data.layout.frequency.unit

    def _time_scales(self, network: Network) -> dict[str, np.ndarray]:
        """Each state-space layer's memory, in the data's own unit of time."""
        per_token = getattr(network.model, "token_steps", 1) * self.task.data.layout.frequency.units_per_step
        return {
            name: (layer.time_scales().detach().flatten().cpu().numpy() * per_token).clip(1e-6, 1e12)
            for name, layer in network.model.named_modules()
            if hasattr(layer, "time_scales")
        }


def _hyperparameters(config: Config) -> dict[str, Any]:
    keys = {
        "model": config.model_name,
        "data": data_title(config.data),
        **{key: getattr(config, key) for key in ("seq_len", "pred_len", "features", "seed")},
        **{f"model.{key}": value for key, value in config.model.items() if key != "name"},
        **{f"train.{key}": value for key, value in vars(config.train).items() if value is not None},
    }
    return {key: value if isinstance(value, int | float) else str(value) for key, value in keys.items()}
