"""The settings that `ssmcast forecast` derives from a table, so that nobody has to choose them."""

import math
from dataclasses import replace

import numpy as np

from ssmcast.config.presets import model_preset
from ssmcast.config.schema import Config, TrainConfig
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.splits import rolling
from ssmcast.errors import InputError
from ssmcast.validation import parse

AUTO = "auto"
AUTO_MEMBERS = ("PatchSSM", "Linear", "Smoothing", "SeasonalNaive", "Naive")
MIN_ROWS = 12
LONGEST_USEFUL_CYCLE = 720
EPOCHS, PASSES, MAX_STEPS = 6, 12, 900


def member_configs(base: Config, data: Dataset) -> list[Config]:
    """One config for each model that is to be tried."""
    longest, horizon, layout = int(data.lengths.max()), base.pred_len, data.layout
    if longest < max(MIN_ROWS, horizon):
        raise InputError(
            f"The longest series has {longest} rows. A forecast needs at least {MIN_ROWS}, and as many as "
            f"the horizon ({horizon}). Give it more history, or lower the horizon."
        )
    typical = int(np.quantile(data.lengths, 0.75))
    min_history = max(min(max(2 * layout.season, 2 * horizon, 24), typical // 4), 2)
    base = replace(base, data=replace(base.data, min_history=min_history))
    train_rows = rolling(data.lengths, horizon, min_history).train_end
    samples = int(np.maximum(train_rows - min_history, 0).sum()) * len(layout.targets)
    rows = max(int(np.quantile(train_rows, 0.75)), 4)
    cycle = max(
        (cycle for cycle in layout.frequency.cycles if cycle <= min(rows / 6, LONGEST_USEFUL_CYCLE)),
        default=1,
    )

    names = AUTO_MEMBERS if base.model_name == AUTO else (base.model_name,)
    members = []
    for name in names:
        if name == "SeasonalNaive" and layout.season == 1 and len(names) > 1:
            continue
        lookback = min(
            max(3 * horizon, 2 * cycle, 4 * layout.season, 24),
            max(rows // 3, min(layout.season + 1, rows // 2), 2),
        )
        if name == "Smoothing":  # learns nothing per lag, so a long look-back costs it no data
            lookback = min(max(4 * horizon, 5 * cycle, 12 * layout.season, 128), longest)
        preset = model_preset(name)
        train = parse(TrainConfig, preset.get("train", {}))
        train = _budgeted(
            train, samples, by_channel=train.by_channel or len(names) > 1, targets=len(layout.targets)
        )
        members.append(replace(base, model=preset["model"], train=train, seq_len=lookback))
    return members


def _budgeted(train: TrainConfig, samples: int, by_channel: bool, targets: int) -> TrainConfig:
    """A few passes over a small table, and a bounded number of steps on a large one."""
    samples = samples if by_channel else samples // targets
    steps = np.clip(PASSES * samples / train.batch_size, 60, MAX_STEPS)
    return replace(
        train,
        by_channel=by_channel,
        epochs=EPOCHS,
        epoch_steps=math.ceil(steps / EPOCHS),
        max_steps=None,
        val_samples=4096,
        lr=max(train.lr, 1e-3),
        schedule="cosine",
        loss="mae" if train.loss == "mse" else train.loss,
        monitor="mae",
    )
