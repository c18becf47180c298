"""Trains a blend as a Trainer does a model: its members one after another, then their weights."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from torch import Tensor

from ssmcast.exp.engine.blend import Blend
from ssmcast.exp.engine.stacking import Prior, stacking_weights
from ssmcast.exp.engine.task import VAL, Task
from ssmcast.exp.engine.trainer import Epoch, StepReport, Trainer

logger = logging.getLogger(__name__)


class BlendTrainer:
    """Its history holds the members' epochs, with steps counted on, and last the blend's own score."""

    def __init__(self, task: Task) -> None:
        self.task, self.settings = task, task.config.train
        self.trainers = {member.model_name: Trainer(task.of_member(member)) for member in task.config.members}
        members = {name: trainer.judged for name, trainer in self.trainers.items()}
        self.judged = Blend.equal(members, task.data.layout.n_ids, task.config.pred_len).to(task.device)
        self.history: list[Epoch] = []

    @property
    def best(self) -> Epoch:
        return self.history[-1]

    @property
    def finished(self) -> bool:
        return bool(self.history) and self.history[-1].model == self.task.config.model_name

    def epochs(self, report: Callable[[StepReport], None] = lambda _: None) -> Iterator[Epoch]:
        before = 0
        for name, trainer in self.trainers.items():
            logger.info("%s:", name)
            for epoch in trainer.epochs(partial(_counted_on, report, before)):
                self.history.append(replace(epoch, model=name, step=before + epoch.step))
                yield self.history[-1]
            before += trainer.history[-1].step
        if not self.finished:
            logger.info("%s:", self.task.config.model_name)
            self.history.append(self._weigh(before))
            yield self.history[-1]

    def fit(self) -> Blend:
        for _ in self.epochs():
            pass
        return self.best_network()

    def best_network(self) -> Blend:
        for trainer in self.trainers.values():
            trainer.best_network()
        return self.judged.eval()

    def state(self) -> dict[str, Tensor]:
        own = {
            f"{name}/{key}": value
            for name, one in self.trainers.items()
            for key, value in one.state().items()
        }
        return own | {"weights": self.judged.model.weights}

    def restore(self, state: dict[str, Tensor], history: list[Epoch]) -> None:
        self.history, before = history, 0
        self.judged.model.weights.copy_(state["weights"])
        for name, trainer in self.trainers.items():
            if own := [replace(epoch, step=epoch.step - before) for epoch in history if epoch.model == name]:
                trainer.restore({key.removeprefix(f"{name}/"): value for key, value in state.items()}, own)
                before += own[-1].step

    def _weigh(self, step: int) -> Epoch:
        started, task = time.perf_counter(), self.task
        members = self.best_network().members.values()
        held_out = [rows for member in members if (rows := task.score(member, VAL, keep_rows=True).rows)]
        weights = stacking_weights(
            held_out, task.data.layout.n_ids, Prior(), squared=self.settings.monitor == "mse"
        )
        self.judged.model.weights.copy_(weights)
        score = task.judge(self.judged, task.windows(VAL, self.judged))
        return Epoch(0, step, None, score, time.perf_counter() - started, task.config.model_name)


def _counted_on(report: Callable[[StepReport], None], before: int, step: StepReport) -> None:
    report(replace(step, step=before + step.step))
