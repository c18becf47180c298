"""A forecast without gradient descent: profiles, and a ridge regression on what they leave unexplained."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ssmcast.contract import ModelConfig, WindowSource
from ssmcast.layers.Profiles import CycleProfile, KnownEffects
from ssmcast.layers.Ridge import fit_ridge
from ssmcast.layers.Rows import Examples, Rows, carried_forward, centred, examples
from ssmcast.ops.dense import linear

MAX_LAGS = 2048  # of the target, and of all past inputs together: a solve costs their cube
RIDGE_ROWS, VAL_ROWS = 24_000, 8_000
COVERAGE = 16  # the profiles see each training step in about this many windows
LATEST = 12


class Window(NamedTuple):
    """A look-back without its profiles."""

    values: Tensor  # [rows,l]: less the level
    level: Tensor  # [rows,1]: the mean of the latest steps
    deviation: Tensor  # [rows,1]
    flat_forecast: Tensor  # [rows,h]: the level and the profiles


class ClosedForm(nn.Module):
    own_weight: Tensor
    past_weight: Tensor
    reverts: Tensor

    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        self.seq_len, self.pred_len, self.targets = configs.seq_len, configs.pred_len, configs.c_out
        n_past = configs.enc_in - configs.c_out
        self.lags = min(configs.seq_len, MAX_LAGS)
        self.past_lags = min(configs.seq_len, max(MAX_LAGS // 2 // max(n_past, 1), 2))
        self.latest = configs.latest
        self.cycles = nn.ModuleList(CycleProfile(configs.n_ids, period) for period in configs.cycles)
        self.effects = KnownEffects(configs.n_ids, configs.n_future) if configs.n_future else None
        self.register_buffer("own_weight", torch.zeros(configs.pred_len, self.lags + 1))
        self.register_buffer("past_weight", torch.zeros(configs.pred_len, self.past_lags * n_past))
        self.register_buffer("reverts", torch.zeros(configs.n_ids + 1))
        self.gate = configs.gate

    def forward(self, rows: Rows) -> tuple[Tensor, Window]:
        """The forecast `[rows,h]`, and the window that it was made from."""
        window = self._window(rows)
        forecast = window.flat_forecast + linear(self._own_features(window), self.own_weight)
        if self.past_weight.numel():
            forecast = forecast + linear(self._past_features(rows), self.past_weight)
        return forecast, window

    def fit(self, train: WindowSource, val: WindowSource) -> None:
        """Keeps as many of the cycles, shortest first, as validation prefers."""
        for buffer in self.buffers():
            buffer.zero_()
        steps = self.seq_len + self.pred_len
        covering = max(COVERAGE * len(train) * self.targets // steps, 4096)
        self._fit_reversion(examples(train, self.targets, covering))
        fitting = list(examples(train, self.targets, RIDGE_ROWS))
        judging = list(examples(val, self.targets, VAL_ROWS))
        candidates = []
        for cycle in (None, *self.cycles):
            if cycle:
                cycle.fit(
                    (rows.ids, rows.position - self.seq_len, values, observed)
                    for rows, values, observed in self._unexplained(examples(train, self.targets, covering))
                )
            if self.effects:
                self.effects.weight.zero_()
                self.effects.fit(
                    (rows.ids, centred(rows.future, observed[..., None]), values)
                    for rows, values, observed in self._unexplained(examples(train, self.targets, covering))
                )
            self._fit_lags(self.own_weight, lambda rows, window: self._own_features(window), fitting, judging)
            candidates.append((self._squared_error(judging), copy.deepcopy(self.state_dict())))
        self.load_state_dict(min(candidates, key=lambda candidate: candidate[0])[1])
        if self.past_weight.numel():
            self._fit_lags(self.past_weight, lambda rows, window: self._past_features(rows), fitting, judging)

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
        level = values[:, -self.latest :].mean(dim=1, keepdim=True)
        deviation = (values - values.mean(dim=1, keepdim=True)).square().mean(dim=1, keepdim=True).sqrt()
        return Window(values - level, level, deviation, level + ahead)

    def _own_features(self, window: Window) -> Tensor:
        """The deviation stands in for a constant, which would not scale with the data."""
        return torch.cat([window.values[:, -self.lags :], window.deviation], dim=1)

    def _past_features(self, rows: Rows) -> Tensor:
        return (rows.past[:, -self.past_lags :] - rows.past.mean(dim=1, keepdim=True)).flatten(1)

    def _unexplained(self, split: Iterator[Examples]) -> Iterator[tuple[Rows, Tensor, Tensor]]:
        """Whole windows, horizon included, less their profiles and their mean; and what was observed."""
        for rows, y, y_observed in split:
            observed = torch.cat([rows.observed, y_observed], dim=1)
            yield rows, centred(torch.cat([rows.x, y], dim=1) - self._profile(rows), observed), observed

    def _fit_reversion(self, split: Iterator[Examples]) -> None:
        within, total = self.reverts.new_zeros(2, len(self.reverts))
        for rows, y, y_observed in split:
            values, observed = torch.cat([rows.x, y], dim=1), torch.cat([rows.observed, y_observed], dim=1)
            within.index_add_(0, rows.ids, centred(values, observed).square().sum(dim=1))
            total.index_add_(0, rows.ids, (values * observed).square().sum(dim=1))
        self.reverts.copy_(within > (1 - self.gate) * total)

    def _fit_lags(
        self,
        weight: Tensor,
        features: Callable[[Rows, Window], Tensor],
        train: list[Examples],
        val: list[Examples],
    ) -> None:
        """Fits `weight` to what the rest of the forecast misses."""

        def regression(split: list[Examples]) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
            for rows, y, observed in split:
                forecast, window = self(rows)
                yield features(rows, window), y - forecast, observed

        weight.zero_()
        weight.copy_(
            fit_ridge(partial(iter, list(regression(train))), partial(iter, list(regression(val)))).T
        )

    def _squared_error(self, split: list[Examples]) -> float:
        return sum(float(((self(rows)[0] - y) * observed).square().sum()) for rows, y, observed in split)
