"""The settings that `ssmcast forecast` derives from a table, so that nobody has to choose them."""

import math
from dataclasses import replace

import numpy as np

from ssmcast.config.presets import model_preset
from ssmcast.config.schema import Config, TrainConfig
from ssmcast.config.traits import Traits, traits_of
from ssmcast.data_provider.cycles import LONGEST_CYCLE
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.splits import rolling
from ssmcast.errors import InputError
from ssmcast.validation import parse

MIN_ROWS = 12
SHORTEST_WINDOW, USUAL_HISTORY, SHORTEST_HISTORY = 12, 24, 128  # steps
MAX_RIDGE_WEIGHTS = 1_000_000
VALIDATED_VALUES, BATCH_VALUES = 200_000, 2**16  # targets: the longer the horizon, the fewer the windows
FEWEST_WINDOWS = 8
EPOCHS, PASSES, MIN_STEPS, MAX_STEPS = 6, 12, 60, 900
LEAST_RATE = 1e-3  # TSLib's 1e-4 would learn little in so few steps


def with_min_history(base: Config, data: Dataset) -> Config:
    """Refuses a table that is too short, and settles how short one of its series may be."""
    longest, horizon = int(data.observations.max()), base.pred_len
    needed = MIN_ROWS // 2 if data.observations.sum() >= 5 * MIN_ROWS else MIN_ROWS  # a panel pools its rows
    if longest < max(needed, horizon):
        raise InputError(
            f"The longest series has {longest} rows with a value, not counting ignored periods and zeros "
            f"before a launch. A forecast needs {needed}, and as many as the horizon ({horizon}). Give it "
            "more history, or lower the horizon."
        )
    wanted = max(2 * data.layout.season, 2 * horizon, USUAL_HISTORY)
    spared = (
        int(np.quantile(data.observations, 0.75)) // 4
    )  # leaves most rows of a typical series to learn from
    return replace(base, data=replace(base.data, min_history=max(min(wanted, spared), 2)))


def member_configs(base: Config, names: list[str], data: Dataset) -> list[Config]:
    """One config for each model that is to be tried. A model that `base` names keeps the keys given there."""
    horizon, layout = base.pred_len, data.layout
    train_rows = rolling(data, horizon, base.min_history).train_end
    windows = int(np.maximum(train_rows - base.min_history, 0).sum())
    rows = max(int(np.quantile(train_rows, 0.75)), 4)
    members = []
    for name in names:
        preset, traits = model_preset(name, base.model_dirs), traits_of(name, base.model_dirs)
        train = parse(TrainConfig, preset.get("train", {}))
        train = replace(train, by_channel=train.by_channel or len(names) > 1)
        if traits.trained:
            train = _budgeted(train, windows * len(layout.targets) if train.by_channel else windows)
        keys = preset["model"] | traits.forecast_keys | (base.model if name == base.model_name else {})
        judged = replace(
            train,
            monitor="mae",
            val_samples=int(np.clip(VALIDATED_VALUES // horizon, FEWEST_WINDOWS, 4096)),
            batch_size=min(train.batch_size, max(BATCH_VALUES // horizon, FEWEST_WINDOWS)),
        )
        members.append(
            replace(base, model=keys, train=judged, seq_len=_lookback(traits, layout, horizon, rows))
        )
    return members


def _lookback(traits: Traits, layout: Layout, horizon: int, rows: int) -> int:
    """A few horizons and cycles, as far as the training `rows` can spare them."""

    def longest_cycle(times_seen: int) -> int:
        return max(
            (cycle for cycle in layout.cycles if cycle <= min(rows / times_seen, LONGEST_CYCLE)), default=1
        )

    if traits.context == "history":
        several_cycles, one_long_cycle = 5 * longest_cycle(times_seen=6), longest_cycle(times_seen=1) * 3 // 2
        wanted = max(4 * horizon, 12 * layout.season, several_cycles, one_long_cycle, SHORTEST_HISTORY)
        return min(wanted, 2 * rows, max(8 * LONGEST_CYCLE, 4 * horizon))
    wanted = max(2 * horizon, 2 * layout.season, longest_cycle(times_seen=5), SHORTEST_WINDOW)
    wanted *= 2 if traits.context == "wide_window" else 1
    solvable = min(2 * LONGEST_CYCLE, max(MAX_RIDGE_WEIGHTS // horizon, USUAL_HISTORY))
    a_season_if_possible = min(layout.season + 1, rows // 2)
    return min(wanted, solvable, max(rows // 3, a_season_if_possible, 2))


def _budgeted(train: TrainConfig, samples: int) -> TrainConfig:
    """A few passes over a small table, and a bounded number of steps on a large one."""
    steps = np.clip(PASSES * samples / train.batch_size, MIN_STEPS, MAX_STEPS)
    return replace(
        train,
        epochs=EPOCHS,
        epoch_steps=math.ceil(steps / EPOCHS),
        max_steps=None,
        lr=max(train.lr, LEAST_RATE),
        schedule="cosine",
        loss="mae" if train.loss == "mse" else train.loss,
    )
