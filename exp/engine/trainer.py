"""The one trainer: closed-form fit, gradient descent, validation and early stopping."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ssmcast.data_provider.windows import Windows
from ssmcast.errors import InputError, unknown
from ssmcast.exp.engine.distributed import rank, share_buffers, summed_over_processes, world_size
from ssmcast.exp.engine.gradients import Gradients, gradients_for
from ssmcast.exp.engine.isolation import seed
from ssmcast.exp.engine.network import Network, build_network
from ssmcast.exp.engine.optimizer import AdamW, WeightAverage
from ssmcast.exp.engine.own_loss import loss_of
from ssmcast.exp.engine.schedules import SCHEDULES, rate_factor
from ssmcast.exp.engine.task import TRAIN, VAL, Task

STEPS_PER_REPORT = 25  # only then does the host wait for the device
# With few horizons to validate on, a useless correction often wins, and so short a history also makes it
# overfit. Both fade as 1/n, so over n horizons it must lower the score's logarithm by (LUCKY_HORIZONS / n)^2.
LUCKY_HORIZONS = 2


@dataclass(frozen=True)
class StepReport:
    epoch: int
    epoch_done: float
    step: int
    loss: float
    lr: float
    gradient_norm: float
    samples_per_second: float
    loss_name: str


@dataclass(frozen=True)
class Epoch:
    """One row of history.csv. Epoch 0 is the model before any gradient step."""

    epoch: int
    step: int
    train_loss: float | None
    val_score: float
    seconds: float
    model: str | None = None  # in a blend, whose epoch it is


@dataclass
class Trainer:
    task: Task
    history: list[Epoch] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        config = self.task.config
        self.settings = config.train
        self.loss = loss_of(config, self.task.device)
        if config.train.schedule not in SCHEDULES:
            raise unknown("train.schedule", config.train.schedule, SCHEDULES)
        seed(config.seed, self.task.device)
        self.network = build_network(config, self.task.data.layout).to(self.task.device)
        self.average = WeightAverage(self.network, config.train.average) if config.train.average else None
        self.judged = self.average.network if self.average else self.network
        self.optimizer = AdamW(self.network, config.train)
        self.val = self.task.windows(VAL, self.network)
        descends = config.train.epochs and self.optimizer.parameters
        self.epoch_steps = 0
        if descends:
            self.epoch_steps = config.train.epoch_steps or math.ceil(
                len(self.train) / config.train.batch_size
            )
        planned = config.train.epochs * self.epoch_steps
        self.steps = min(planned, config.train.max_steps or planned)

    @cached_property
    def train(self) -> Windows:
        return self.task.windows(TRAIN, self.network)

    @property
    def best(self) -> Epoch:
        """The lowest score, unless it beats the model's closed form by no more than luck would."""
        lowest, start = self._lowest, self.history[0]
        if self.network.hooks.fit_closed_form and lowest.val_score >= start.val_score * self._decisive_ratio:
            return start
        return lowest

    @property
    def _lowest(self) -> Epoch:
        return min(self.history, key=lambda epoch: epoch.val_score)

    @cached_property
    def _decisive_ratio(self) -> float:
        return math.exp(-((LUCKY_HORIZONS / self.val.horizons_spanned) ** 2))

    @property
    def finished(self) -> bool:
        if not self.history:
            return False
        last = self.history[-1]
        return last.step >= self.steps or last.epoch - self._lowest.epoch >= self.settings.patience

    def epochs(self, report: Callable[[StepReport], None] = lambda _: None) -> Iterator[Epoch]:
        """Trains from where the history ends, and pauses after each epoch for the caller to store it."""
        fit_closed_form = self.network.hooks.fit_closed_form
        if not self.history and (fit_closed_form or self.network.traits.pretrained or not self.steps):
            started = time.perf_counter()
            if fit_closed_form:
                with torch.no_grad():
                    fit_closed_form(self.train, self.val)
                self.judged.load_state_dict(self.network.state_dict())
            yield self._validate(0, 0, None, started)
        if self.finished:
            return
        gradients = gradients_for(self.network, self.train, self.settings, self.loss)
        while not self.finished:
            started = time.perf_counter()
            number, step = (self.history[-1].epoch + 1, self.history[-1].step) if self.history else (1, 0)
            batches = self._draw_batches(number)[: self.steps - step]
            loss = self._descend(gradients, batches, number, step, report)
            yield self._validate(number, step + len(batches), loss, started)

    def fit(self) -> Network:
        for _ in self.epochs():
            pass
        return self.best_network()

    def best_network(self) -> Network:
        self.judged.load_state_dict(self.best_weights)
        return self.judged.eval()

    def state(self) -> dict[str, Tensor]:
        """With the history, all that a later process needs to go on. The tensors are the live ones."""
        parts = {
            "network": self.network.state_dict(),
            "judged": self.judged.state_dict(),
            "optimizer": self.optimizer.state,
            "best": self.best_weights,
        }
        return {f"{part}/{name}": value for part, tensors in parts.items() for name, value in tensors.items()}

    def restore(self, state: dict[str, Tensor], history: list[Epoch]) -> None:
        self.history, self.best_weights = history, _snapshot(self.network)
        for name, value in self.state().items():
            value.copy_(state[name])

    def _draw_batches(self, epoch: int) -> tuple[Tensor, ...]:
        """Seeds each epoch afresh, so that a resumed run needs no generator's state."""
        order_seed, *seeds = np.random.SeedSequence([self.task.config.seed, epoch]).generate_state(
            world_size() + 1
        )
        seed(int(seeds[rank()]), self.task.device)
        random, size = np.random.default_rng(order_seed), self.settings.batch_size
        wanted = self.epoch_steps * size if self.settings.epoch_steps else len(self.train)
        samples = random.choice(len(self.train), wanted, replace=wanted > len(self.train))
        return self.train.timeline.tensor(samples).split(size)

    def _descend(
        self,
        gradients: Gradients,
        batches: tuple[Tensor, ...],
        epoch: int,
        step: int,
        report: Callable[[StepReport], None],
    ) -> float:
        self.network.train()
        losses = torch.zeros(len(batches), device=self.task.device)
        for start in range(0, len(batches), STEPS_PER_REPORT):
            started, stretch = time.perf_counter(), batches[start : start + STEPS_PER_REPORT]
            for index, samples in enumerate(stretch, start):
                losses[index] = gradients(samples)
                factor = rate_factor(self.settings, epoch, step, self.steps)
                self.optimizer.step(factor)
                step += 1
                if self.average:
                    self.average.update(step)
            loss = float(summed_over_processes(losses[start : index + 1]).mean()) / world_size()
            self._require_finite(loss, "training loss", step)
            speed = sum(map(len, stretch)) / (time.perf_counter() - started)
            norm, done = float(self.optimizer.gradient_norm()), (index + 1) / len(batches)
            rate = self.settings.lr * factor
            report(StepReport(epoch, done, step, loss, rate, norm, speed, self.settings.loss))
        if self.average:
            self.average.take_buffers()
        return float(losses.mean()) / world_size()

    def _validate(self, number: int, step: int, loss: float | None, started: float) -> Epoch:
        share_buffers(self.judged)
        score = self.task.judge(self.judged, self.val)
        self._require_finite(score, "validation score", step)
        self.history.append(Epoch(number, step, loss, score, time.perf_counter() - started))
        if self.best is self.history[-1]:
            self.best_weights = _snapshot(self.judged)
        return self.history[-1]

    def _require_finite(self, value: float, what: str, step: int) -> None:
        if not math.isfinite(value):
            kept = f" The weights of epoch {self.best.epoch} remain the best." if self.history else ""
            raise InputError(
                f"Training diverged: the {what} is {value} at step {step}. "
                f"Lower train.lr (now {self.settings.lr:g}), or set train.clip=1.{kept}"
            )


def history_table(epochs: list[Epoch]) -> pd.DataFrame:
    """As in history.csv, where only a blend has the column `model`."""
    columns = ["model"] * all(epoch.model for epoch in epochs) + [one.name for one in fields(Epoch)[:-1]]
    return pd.DataFrame(map(vars, epochs), columns=columns)


def _snapshot(network: Network) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in network.state_dict().items()}
