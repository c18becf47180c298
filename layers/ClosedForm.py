"""A forecast without gradient descent: profiles, and ridge regressions on what they leave unexplained."""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ssmcast.contract import ModelConfig, WindowSource
from ssmcast.filling import carried_forward
from ssmcast.layers.Profiles import CycleProfile, KnownEffects
from ssmcast.layers.Ridge import fit_ridge, row_weights
from ssmcast.layers.Rows import Examples, Rows, centred, examples, whole_windows
from ssmcast.ops.dense import linear

MAX_LAGS, MAX_PAST_LAGS = 2048, 1024  # a solve costs their cube; the past inputs share theirs
RIDGE_ROWS, VAL_ROWS = 24_000, 8_000
LEVEL_STEPS = 24
LAST_VALUE_GAIN = 30  # all but frees it from the penalty, so a random walk is forecast by its last value


class Window(NamedTuple):
    """A look-back without its profiles."""

    values: Tensor  # [rows,l]: less the level
    level: Tensor  # [rows,1]: the mean of the latest steps
    deviation: Tensor  # [rows,1]
    flat_forecast: Tensor  # [rows,h]: the level and the profiles


def deviation_of(values: Tensor) -> Tensor:
    """`[rows,1]`"""
    return (values - values.mean(dim=1, keepdim=True)).square().mean(dim=1, keepdim=True).sqrt()


class Regression(nn.Module):
    weight: Tensor

    def __init__(self, features: int, pred_len: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(pred_len, features))

    def forward(self, features: Tensor) -> Tensor:
        return linear(features, self.weight)


class ClosedForm(nn.Module):
    profiled: Tensor  # [n_ids + 1] bool: which series have a cycle profile
    per_series = ("profiled",)

    def __init__(self, configs: ModelConfig, robust: bool = False) -> None:
        """If `robust`, the regression is fitted once more, with less weight on windows that it missed."""
        super().__init__()
        self.robust = robust
        self.seq_len, self.pred_len = configs.seq_len, configs.pred_len
        self.level_steps = min(math.ceil(self.seq_len / 8), LEVEL_STEPS)
        self.cycles = nn.ModuleList(CycleProfile(configs.n_ids, period) for period in configs.cycles)
        self.effects = KnownEffects(configs.n_ids, configs.n_future) if configs.n_future else None
        self.register_buffer("profiled", torch.zeros(configs.n_ids + 1, dtype=torch.bool))

        # A series without a profile must take its cycles from the window, so it needs other weights.
        n_past = configs.enc_in - configs.c_out
        self.lags = min(self.seq_len, MAX_LAGS)
        self.past_lags = min(self.seq_len, math.ceil(MAX_PAST_LAGS / max(n_past, 1)))
        widths = {"plain": self.lags + 2, "profiled": self.lags + 2, "past": self.past_lags * n_past}
        self.regressions = nn.ModuleDict(
            {name: Regression(width, self.pred_len) for name, width in widths.items() if width}
        )

    def forward(self, rows: Rows) -> tuple[Tensor, Window]:
        """The forecast `[rows,h]`, and the window that it was made from."""
        window = self._window(rows)
        terms = (self.regressions[name](self._features(name, rows, window)) for name in self.regressions)
        return sum(terms, window.flat_forecast), window

    def familiar(self, ids: Tensor) -> Tensor:
        """`[rows,1]` bool. What learned from windows without their cycles cannot correct a new series'."""
        return (ids[:, None] < len(self.profiled) - 1) | ~self.profiled.any()

    def fit(self, train: WindowSource, val: WindowSource) -> None:
        """Keeps as many of the cycles, shortest first, as validation prefers."""
        for buffer in self.buffers():
            buffer.zero_()
        splits = list(examples(train, RIDGE_ROWS)), list(examples(val, VAL_ROWS))
        self._fit_effects(train)
        candidates = [(self._fit_regression("plain", *splits), copy.deepcopy(self.state_dict()))]
        for cycle in self.cycles.children():
            if self._fit_cycle(cycle, train):
                candidates.append(
                    (self._fit_regression("profiled", *splits), copy.deepcopy(self.state_dict()))
                )
        self.load_state_dict(min(candidates, key=lambda candidate: candidate[0])[1])
        if self.robust:
            self._fit_regression("profiled" if self.profiled.any() else "plain", *splits, reweighted=True)
        if "past" in self.regressions:
            self._fit_regression("past", *splits)

    def fit_series(self, train: WindowSource, sample: "ClosedForm") -> None:
        """The profiles alone, of the cycles that the `sample` kept."""
        self._fit_effects(train)
        for cycle, kept in zip(self.cycles, sample.cycles, strict=True):
            if kept.get_buffer("table").any():
                self._fit_cycle(cycle, train, proven=True)

    def _fit_cycle(self, cycle: nn.Module, train: WindowSource, proven: bool = False) -> bool:
        """Whether the data shows it."""
        assert isinstance(cycle, CycleProfile)
        windows = (
            (rows.ids, rows.position - self.seq_len, values, observed)
            for rows, values, observed in self._unexplained(train)
        )
        cycle.fit(windows, proven)
        if found := bool(cycle.table.any()):
            self.profiled |= cycle.table.any(dim=1)
            self._fit_effects(train)
        return found

    def _profile(self, rows: Rows) -> Tensor:
        """`[rows,l+h]`"""
        steps = self.seq_len + self.pred_len
        parts = [cycle(rows.ids, rows.position - self.seq_len, steps) for cycle in self.cycles]
        if self.effects:
            parts.append(self.effects(rows.ids, rows.future))
        return sum(parts, rows.x.new_zeros(1, steps))

    def _window(self, rows: Rows) -> Window:
        behind, ahead = self._profile(rows).split([self.seq_len, self.pred_len], dim=1)
        values = carried_forward(rows.x - behind, rows.observed)
        level = values[:, -self.level_steps :].mean(dim=1, keepdim=True)
        return Window(values - level, level, deviation_of(values), level + ahead)

    def _features(self, regression: str, rows: Rows, window: Window) -> Tensor:
        if regression == "past":
            return (rows.past[:, -self.past_lags :] - rows.past.mean(dim=1, keepdim=True)).flatten(1)
        # The deviation stands in for a constant, which would not scale with the data.
        values = window.values[:, -self.lags :]
        features = torch.cat([values, LAST_VALUE_GAIN * values[:, -1:], window.deviation], dim=1)
        profiled = self.profiled[rows.ids, None]
        return features * (profiled if regression == "profiled" else ~profiled).to(features.dtype)

    def _unexplained(self, train: WindowSource) -> Iterator[tuple[Rows, Tensor, Tensor]]:
        """Whole windows less their profiles and their mean, and what was observed in them."""
        for rows, values, observed in whole_windows(train):
            yield rows, centred(values - self._profile(rows), observed), observed

    def _fit_effects(self, train: WindowSource) -> None:
        if self.effects:
            self.effects.weight.zero_()
            self.effects.fit(
                (rows.ids, centred(rows.future, observed[..., None]), values)
                for rows, values, observed in self._unexplained(train)
            )

    def _fit_regression(
        self, name: str, train: list[Examples], val: list[Examples], reweighted: bool = False
    ) -> float:
        """Fits one regression to what the rest of the forecast misses, and returns the validation error."""

        def problem(rows: Rows, y: Tensor, observed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            forecast, window = self(rows)
            return self._features(name, rows, window), y - forecast, observed

        weight = self.get_buffer(f"regressions.{name}.weight")
        earlier = weight.clone()
        weight.zero_()
        fitting, judging = ([problem(*part) for part in split] for split in (train, val))
        if reweighted:
            for x, y, observed in fitting:
                roots = row_weights(y - linear(x, earlier), observed).sqrt()
                x.mul_(roots)
                y.mul_(roots)
        weight.copy_(fit_ridge(fitting, judging).T)
        return sum(float(((linear(x, weight) - y) * observed).square().sum()) for x, y, observed in judging)
