"""A forecasting task: the data cut into three splits, the scores that judge it and the baselines to beat."""

import copy
from dataclasses import astuple, replace
from functools import cached_property

import torch

from ssmcast.config.schema import Config
from ssmcast.config.traits import baselines
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Scaler
from ssmcast.data_provider.splits import (
    SPLIT_NAMES,
    Span,
    Splits,
    by_last_rows,
    by_shares,
    require_windows,
    rolling,
)
from ssmcast.data_provider.timeline import Timeline
from ssmcast.data_provider.windows import Windows
from ssmcast.errors import InputError
from ssmcast.exp.engine.blend import Blend
from ssmcast.exp.engine.inference import Model
from ssmcast.exp.engine.naive2 import Naive2
from ssmcast.exp.engine.network import Network, build_network
from ssmcast.exp.engine.scoring import CRPS, Scores, score
from ssmcast.limits import MAX_VALUES

TRAIN, VAL, TEST = range(3)
FEWEST_VAL_SAMPLES = 128  # many targets at the same few times would not show the whole split


def protocol_splits(config: Config, data: Dataset, lookback: int) -> Splits:
    min_history = replace(config, seq_len=lookback).min_history
    if config.protocol.splits == "last_horizons":
        splits = by_last_rows(data.lengths, config.pred_len, min_history)
    elif config.protocol.splits == "rolling":
        splits = rolling(data, config.pred_len, min_history)
    else:
        splits = by_shares(data.lengths, config.data.split, config.data.separate_splits)
    require_windows(splits, config.data.split, lookback, config.pred_len)
    return splits


def _in_samples(config: Config, data: Dataset) -> Config:
    """With `train.counts_targets` worked out, so that a batch costs the same however wide the table is."""
    train = config.train
    if not train.counts_targets:
        return config
    targets = 1 if train.by_channel else len(data.layout.targets)
    batch_size = max(train.batch_size // targets, 1)
    val_samples = train.val_samples and max(train.val_samples // targets, FEWEST_VAL_SAMPLES)
    counted = replace(train, batch_size=batch_size, val_samples=val_samples, counts_targets=False)
    return replace(config, train=counted)


class Task:
    def __init__(
        self,
        config: Config,
        data: Dataset,
        device: torch.device,
        splits: Splits | None = None,
        scaler: Scaler | None = None,
    ) -> None:
        """By default the splits are the protocol's, and the scaler is fitted to the training rows."""
        if max(config.horizons, default=0) > config.pred_len:
            raise InputError(
                f"horizons={config.horizons} exceeds pred_len={config.pred_len}. Raise pred_len."
            )
        self.config, self.data, self.device = _in_samples(config, data), data, device
        self.splits = splits or protocol_splits(config, data, config.lookback)
        self.scaler = scaler or data.fit_scaler(self.splits.train_end)
        self.lookback = max(config.lookback, data.layout.season)  # the seasonal baseline reads a whole season
        self._require_room()
        self.timeline = self._timeline(self.lookback)

    def of_member(self, member: Config) -> "Task":
        """For one of a blend's models: the same splits, scale and timeline."""
        task = copy.copy(self)
        task.config = _in_samples(member, self.data)
        task.lookback = max(member.lookback, self.data.layout.season)
        task._require_room()
        return task

    def span(self, split: int, horizon: int | None = None) -> Span:
        span = self.splits.spans(self.config.lookback, horizon or self.config.pred_len)[split]
        if split == TRAIN:
            return span.latest(self.config.train.recent)
        return replace(span, at_most=self.config.eval_windows or span.at_most)

    def windows(self, split: int, model: Model | None = None, horizon: int | None = None) -> Windows:
        """A split's windows, with as much history as `model` reads, or by default enough for any model here.

        A shorter `horizon` has more windows, whose later steps are masked.
        """
        lookback, longest = self.lookback, int(self.data.lengths.max())
        if isinstance(model, Network | Blend):
            lookback = model.lookback if split == TRAIN else model.padding(longest)
        elif isinstance(model, Naive2):
            lookback = longest if model.season > 1 else 1
        train = self.config.train
        needs_scale = self.config.protocol.m4_scores or "mase" in train.loss or train.monitor == "mase"
        needs_scale |= train.has_own_loss
        history = (self.splits.val_end if split == TEST else self.splits.train_end) if needs_scale else None
        span = self.span(split, horizon)
        return Windows(
            self.timeline_for(lookback),
            span,
            lookback,
            self.config.pred_len,
            train.by_channel,
            history,
            horizon,
        )

    def timeline_for(self, lookback: int) -> Timeline:
        """The task's own, unless its padding is too short."""
        return self.timeline if lookback <= self.timeline.before else self._timeline(lookback)

    def score(
        self,
        model: Model,
        split: int,
        horizon: int | None = None,
        batch_size: int | None = None,
        keep_rows: bool = False,
    ) -> Scores:
        windows = self.windows(split, model, horizon)
        names = ("mse", "mae", "mae_units", *(("smape", "mase") if self.config.protocol.m4_scores else ()))
        batch_size = batch_size or self.config.train.batch_size
        scores = score(model, windows, (*names, CRPS), batch_size, keep_rows=keep_rows)
        means = scores.means | {"windows": windows.count}
        if self.config.protocol.m4_scores and not horizon:
            means["owa"] = 1.0 if isinstance(model, Naive2) else self._owa(means, split)
        return replace(scores, means=means)

    def judge(self, model: Model, windows: Windows) -> float:
        """The one validation score that early stopping and every other choice go by."""
        train = self.config.train
        if train.monitor == "owa":
            return self._owa(score(model, windows, ("smape", "mase"), train.batch_size).means, VAL)
        scores = score(model, windows, (train.monitor,), train.batch_size, train.val_samples)
        if train.monitor not in scores.means:
            raise InputError(f"train.monitor={CRPS} needs quantiles. Set train.loss=pinball, or monitor mae.")
        shorter = self.config.horizons if train.monitors_horizons else []
        early = (float(scores.by_step[train.monitor][:steps].mean()) for steps in shorter)
        return (scores.means[train.monitor] + sum(early)) / (1 + len(shorter))

    def baselines(self) -> dict[str, Model]:
        models: dict[str, Model] = {
            name: build_network(self.config, self.data.layout, name) for name in astuple(baselines())
        }
        return models | (
            {"Naive2": Naive2(self.data.layout.season)} if self.config.protocol.m4_scores else {}
        )

    def require_observations(self, splits: tuple[int, ...] = (TRAIN, VAL, TEST)) -> None:
        """Refuses a split whose targets are all blank, where no score could be computed."""
        before = self.data.seen_before
        for split in splits:
            span, name = self.span(split), SPLIT_NAMES[split]
            starts, used = self.data.bounds[:-1], span.counts > 0
            if not (before[(starts + span.end)[used]] > before[(starts + span.first)[used]]).any():
                raise InputError(
                    f"Every target in the {name} split is blank. Fill the gap or move data.split."
                )

    @cached_property
    def _naive2_scores(self) -> dict[int, dict[str, float]]:
        naive2 = Naive2(self.data.layout.season)
        return {
            split: score(naive2, self.windows(split, naive2), ("smape", "mase"), 256).means
            for split in (VAL, TEST)
        }

    def _owa(self, means: dict[str, float], split: int) -> float:
        return sum(means[name] / max(value, 1e-12) for name, value in self._naive2_scores[split].items()) / 2

    def _require_room(self) -> None:
        config, layout = self.config, self.data.layout
        sampled = len(layout.past) + (1 if config.train.by_channel else len(layout.targets))
        columns = max(config.train.batch_size * sampled, len(self.data.lengths) * len(layout.inputs))
        if (values := columns * (self.lookback + config.pred_len)) > MAX_VALUES:
            raise InputError(
                f"The windows of a batch or of all series would hold {values:,} values, and the limit is "
                f"{MAX_VALUES:,}. Lower the horizon, seq_len or train.batch_size, or use fewer columns."
            )

    def _timeline(self, lookback: int) -> Timeline:
        return Timeline(
            self.data, self.scaler, lookback, self.config.pred_len, self.config.embed, self.device
        )
