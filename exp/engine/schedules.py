"""Learning-rate schedules: the factor on `train.lr`, from the epoch (the first is 1) and the share done."""

import math
from collections.abc import Callable

from ssmcast.config.schema import TrainConfig

Schedule = Callable[[int, float, TrainConfig], float]

SCHEDULES: dict[str, Schedule] = {
    "constant": lambda epoch, done, train: 1.0,
    "halving": lambda epoch, done, train: 0.5 ** max(epoch - 2, 0),
    "cosine": lambda epoch, done, train: (1 + math.cos(math.pi * done)) / 2,
    # TSLib's `--lradj` type2, type3 and cosine. Its type1 is halving.
    "type2": lambda epoch, done, train: _type2_rate(epoch, train.lr) / (train.lr or 1),
    "type3": lambda epoch, done, train: 0.9 ** max(epoch - 4, 0),
    "epoch_cosine": lambda epoch, done, train: (1 + math.cos(math.pi * (epoch - 1) / train.epochs)) / 2,
    # PatchTST's `--lradj TST`: the cosine begins where the warm-up ends.
    "one_cycle": lambda epoch, done, train: (
        (1 + math.cos(math.pi * max(done - train.warmup, 0) / (1 - train.warmup))) / 2
    ),
}


def _type2_rate(epoch: int, first: float) -> float:
    """Fixed rates after certain epochs, whatever the first one."""
    after = {20: 5e-8, 15: 1e-7, 10: 5e-7, 8: 1e-6, 6: 5e-6, 4: 1e-5, 2: 5e-5}
    return next((rate for last, rate in after.items() if epoch > last), first)


def rate_factor(train: TrainConfig, epoch: int, step: int, steps: int) -> float:
    """For the `step`th of all `steps`, counted from 0."""
    warm = min((step + 1) / (train.warmup * steps), 1) if train.warmup else 1
    return warm * SCHEDULES[train.schedule](epoch, step / steps, train)
