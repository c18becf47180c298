"""What a run shows in TensorBoard. No other file knows TensorBoard."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from ssmcast.config.schema import Config
from ssmcast.contract import LayerHooks
from ssmcast.data_provider.sources import data_title
from ssmcast.exp import plots
from ssmcast.exp.engine.backtest import Backtest
from ssmcast.exp.engine.blend import Blend
from ssmcast.exp.engine.network import Network
from ssmcast.exp.engine.scoring import Scores
from ssmcast.exp.engine.task import Task
from ssmcast.exp.engine.trainer import Epoch, StepReport


class Board:
    """Writes its events itself: SummaryWriter's thread would meet a full disk with a traceback.

    HParams lists all scalars by the alphabet, so every other tag must sort after `test/`.
    """

    def __init__(self, folder: Path, task: Task, first_step: int) -> None:
        """Hides whatever an interrupted run logged from `first_step` on."""
        folder.mkdir(exist_ok=True)
        self.task = task
        self.records = RecordWriter(
            (folder / f"events.out.tfevents.{time.time():.6f}").open("xb", buffering=0)
        )
        self._write(file_version="brain.Event:2")
        self._write(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def close(self) -> None:
        self.records.close()

    def step(self, report: StepReport) -> None:
        self._scalar(f"training/loss_{report.loss_name}", report.loss, report.step)
        for name in ("lr", "gradient_norm", "samples_per_second"):
            self._scalar(f"training/{name}", getattr(report, name), report.step)

    def epoch(self, epoch: Epoch, network: Network | Blend) -> None:
        config = self.task.config
        own = next((member for member in config.members if member.model_name == epoch.model), config)
        self._scalar(f"training/val_{own.train.monitor}", epoch.val_score, epoch.step)
        for layer, scales in self._time_scales(network).items():
            histogram = summary.histogram(f"memory_log10_{self._unit}/{layer}", np.log10(scales), bins=30)
            self._write(step=epoch.step, summary=histogram)

    def results(
        self,
        metrics: dict[str, Any],
        scores: dict[str, Scores],
        test: Backtest,
        network: Network | Blend,
        step: int,
    ) -> None:
        config = self.task.config
        model, data = config.model_name, data_title(config.data)
        title = f"{plots.drawable(model, 'The model')} on {plots.drawable(data, 'the table')}"
        figures = {
            "test/forecasts": plots.forecasts(test, self.task.data.layout, title),
            "test/error_by_step": plots.error_by_step(scores, title),
        }
        if time_scales := self._time_scales(network):
            figures["memory/time_scales"] = plots.memory(time_scales, self._unit, title)
        for tag, figure in figures.items():
            self._write(step=step, summary=summary.image(tag, plots.pixels(figure), dataformats="HWC"))
        final = {
            f"{split}/{name}": value for split in ("val", "test") for name, value in metrics[split].items()
        }
        # Of all runs' lists of columns, TensorBoard would take any one. Given none, it joins their settings.
        _columns, *session = summary.hparams(_hyperparameters(config), {})
        for part in session:
            self._write(summary=part)
        for tag, value in final.items():
            self._scalar(tag, value, step)

    def _scalar(self, tag: str, value: float, step: int) -> None:
        self._write(step=step, summary=summary.scalar(tag, value))

    def _write(self, **content: Any) -> None:
        self.records.write(Event(wall_time=time.time(), **content).SerializeToString())

    @property
    def _unit(self) -> str:
        return self.task.data.layout.frequency.unit

    def _time_scales(self, network: Network | Blend) -> dict[str, np.ndarray]:
        """Each state-space layer's memory, in the data's own unit of time."""
        steps, scales = self.task.data.layout.frequency.units_per_step, {}
        for member in network.members.values():
            per_token = member.hooks.token_steps * steps
            for name, layer in member.model.named_modules(prefix="" if member is network else member.name):
                if time_scales := LayerHooks.of(layer).time_scales:
                    scales[name] = (time_scales().detach().flatten().cpu().numpy() * per_token).clip(
                        1e-6, 1e12
                    )
        return scales


def _hyperparameters(config: Config) -> dict[str, Any]:
    keys = {
        "model": config.model_name,
        "data": data_title(config.data),
        **{key: getattr(config, key) for key in ("seq_len", "pred_len", "features", "seed")},
        **{f"model.{key}": value for key, value in config.model.items() if key != "name"},
        **({"model.members": "+".join(one.model_name for one in config.members)} if config.members else {}),
        **{f"train.{key}": value for key, value in vars(config.train).items()},
    }
    given = {key: value for key, value in keys.items() if value is not None}
    return {key: value if isinstance(value, int | float) else str(value) for key, value in given.items()}
