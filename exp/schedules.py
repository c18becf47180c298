"""Learning-rate schedules: the factor on `train.lr`, from the epoch (the first is 1) and the share done."""

import math
from collections.abc import Callable

from ssmcast.config.schema import TrainConfig

Schedule = Callable[[int, float, TrainConfig], float]

SCHEDULES: dict[str, Schedule] = {
    "constant": lambda epoch, done, train: 1.0,
    "halving": lambda epoch, done, train: 0.5 ** max(epoch - 2, 0),
    "cosine": lambda epoch, done, train: (1 + math.cos(math.pi * done)) / 2,
}


def rate_factor(train: TrainConfig, epoch: int, step: int, steps: int) -> float:
    """For the `step`th of all `steps`, counted from 0."""
    warm = min((step + 1) / (train.warmup * steps), 1) if train.warmup else 1
    return warm * SCHEDULES[train.schedule](epoch, step / steps, train)
