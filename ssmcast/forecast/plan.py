"""The settings that `ssmcast forecast` derives from a table, so that nobody has to choose them."""

import math
from dataclasses import replace

import numpy as np

from ssmcast.config.presets import model_preset
from ssmcast.config.schema import Config, TrainConfig
from ssmcast.data_provider.cycles import LONGEST_CYCLE
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.splits import rolling
from ssmcast.errors import InputError
from ssmcast.validation import parse

AUTO = "auto"
AUTO_MEMBERS = ("PatchSSM", "Linear", "Smoothing", "SeasonalNaive", "Naive")
MIN_ROWS = 12
MAX_RIDGE_WEIGHTS = 1_000_000
VALIDATED_VALUES = 200_000
EPOCHS, PASSES, MAX_STEPS = 6, 12, 900


def member_configs(base: Config, data: Dataset) -> list[Config]:
    """One config for each model that is to be tried."""
    longest, horizon, layout = int(data.observations.max()), base.pred_len, data.layout
    needed = MIN_ROWS // 2 if data.observations.sum() >= 5 * MIN_ROWS else MIN_ROWS  # a panel pools its rows
    if longest < max(needed, horizon):
        raise InputError(
            f"The longest series has {longest} rows with a value. A forecast needs {needed}, and as many as "
            f"the horizon ({horizon}). Give it more history, or lower the horizon."
        )
    typical = int(np.quantile(data.observations, 0.75))
    min_history = max(min(max(2 * layout.season, 2 * horizon, 24), typical // 4), 2)
    base = replace(base, data=replace(base.data, min_history=min_history))
    train_rows = rolling(data, horizon, min_history).train_end
    windows = int(np.maximum(train_rows - min_history, 0).sum())
    rows = max(int(np.quantile(train_rows, 0.75)), 4)
    names = AUTO_MEMBERS if base.model_name == AUTO else (base.model_name,)
    members = []
    for name in names:
        if name == "SeasonalNaive" and layout.season == 1 and len(names) > 1:
            continue
        preset = model_preset(name)
        train = parse(TrainConfig, preset.get("train", {}))
        train = replace(train, by_channel=train.by_channel or len(names) > 1)
        train = _budgeted(train, windows * len(layout.targets) if train.by_channel else windows, horizon)
        lookback = _lookback(name, layout, horizon, rows)
        members.append(replace(base, model=preset["model"], train=train, seq_len=lookback))
    return members


def _lookback(name: str, layout: Layout, horizon: int, rows: int) -> int:
    """A few horizons and cycles, as far as the training `rows` can spare them."""

    def longest_cycle(times_seen: int) -> int:
        return max(
            (cycle for cycle in layout.cycles if cycle <= min(rows / times_seen, LONGEST_CYCLE)), default=1
        )

    if name == "Smoothing":  # learns nothing per lag, so a long look-back costs it no data
        wanted = max(4 * horizon, 5 * longest_cycle(6), 12 * layout.season, 128, longest_cycle(1) * 3 // 2)
        return min(wanted, 2 * rows, 8 * LONGEST_CYCLE)
    wanted = max(2 * horizon, longest_cycle(5), 2 * layout.season, 12)
    if name == "Linear":  # a view of its own makes it more useful in a blend
        wanted *= 2
    wanted = min(wanted, 2 * LONGEST_CYCLE, max(MAX_RIDGE_WEIGHTS // horizon, 24))
    return min(wanted, max(rows // 3, min(layout.season + 1, rows // 2), 2))


def _budgeted(train: TrainConfig, samples: int, horizon: int) -> TrainConfig:
    """A few passes over a small table, and a bounded number of steps on a large one."""
    steps = np.clip(PASSES * samples / train.batch_size, 60, MAX_STEPS)
    return replace(
        train,
        epochs=EPOCHS,
        epoch_steps=math.ceil(steps / EPOCHS),
        max_steps=None,
        val_samples=int(np.clip(VALIDATED_VALUES // horizon, 64, 4096)),
        lr=max(train.lr, 1e-3),
        schedule="cosine",
        loss="mae" if train.loss == "mse" else train.loss,
        monitor="mae",
    )
