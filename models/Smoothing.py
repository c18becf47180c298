"""The classical baseline: a seasonal profile, an exponentially smoothed level and a trend.

Rather than fit one set of smoothing constants, it forecasts with a grid of them, on the values and on their
logarithm, and averages the grid with weights that each series earns on its training windows. It needs
no gradient steps and holds up on a few dozen rows, where a learned map has too little to go by.
"""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor, nn

from ssmcast.contract import ModelConfig, WindowSource
from ssmcast.layers.Mixture import error_totals, mixture_weights

SEASON_DECAYS = (0.4, 0.7, 0.92)  # from one cycle to the one before
LEVEL_DECAYS = (0.01, 0.3, 0.6, 0.85, 0.97)  # from one step to the one before
TREND_DAMPING = 0.9
TRENDS = 4
SHARPNESS = 6.0
FITTED_VALUES = 400_000


class Model(nn.Module):
    weights: Tensor  # [n_ids + 1, candidates]

    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        self.c_out, self.pred_len, self.n_ids = configs.c_out, configs.pred_len, configs.n_ids
        cycles = [cycle for cycle in configs.cycles if 2 * cycle <= configs.seq_len]
        self.seasons = [(1, 1.0), *product(cycles, SEASON_DECAYS)]
        candidates = 2 * len(self.seasons) * len(LEVEL_DECAYS) * TRENDS
        self.register_buffer("weights", torch.full((self.n_ids + 1, candidates), 1 / candidates))

    def forward(
        self,
        x_enc: Tensor,
        x_mark_enc: Tensor | None = None,
        x_dec: Tensor | None = None,
        x_mark_dec: Tensor | None = None,
        mask: Tensor | None = None,
        *,
        observed: Tensor | None = None,
        ids: Tensor | None = None,
        zero: Tensor | None = None,
    ) -> Tensor:
        weights = self.weights[-1:] if ids is None else self.weights[ids.flatten()]
        groups = zip(
            self._candidates(x_enc, observed, zero), weights.split(len(LEVEL_DECAYS) * TRENDS, 1), strict=True
        )
        forecast = torch.stack([(group * share[..., None]).sum(dim=1) for group, share in groups]).sum(dim=0)
        return forecast.unflatten(0, (-1, self.c_out)).mT

    def fit_closed_form(self, train: WindowSource, val: WindowSource) -> None:
        samples = min(len(train), max(FITTED_VALUES // (self.pred_len * self.c_out), 1))
        totals = torch.zeros_like(self.weights)
        for batch in train.batches(max(512 // self.c_out, 1), samples):
            truth = (self._rows(batch.y), self._rows(batch.y_observed), batch.ids.flatten(), self.n_ids)
            groups = self._candidates(batch.x, batch.observed, batch.zero)
            totals += torch.cat([error_totals(group, *truth) for group in groups], dim=1)
        windows = min(samples, len(train) / self.pred_len) * self.c_out / self.n_ids
        self.weights.copy_(mixture_weights(totals, windows, SHARPNESS))

    def _rows(self, values: Tensor) -> Tensor:
        return values[..., -self.c_out :].mT.flatten(0, 1)

    def _candidates(self, x: Tensor, observed: Tensor | None, zero: Tensor | None) -> Iterator[Tensor]:
        """Groups of forecasts, each `[b*t, levels * trends, h]`."""
        x = self._rows(x)
        # Filled values keep a trace of weight, so that a window without observations still has a level.
        weight = torch.ones_like(x) if observed is None else self._rows(observed).float().clamp(min=1e-6)
        centre = _mean(x, weight)
        x = x - centre
        for cycle, decay in self.seasons:
            yield _extrapolate(x, weight, cycle, decay, self.pred_len) + centre[..., None]

        # Logarithms relative to the window's centre, which keeps the precision of values far from zero.
        size = torch.zeros_like(centre) if zero is None else centre - self._rows(zero)
        positive = (size > 0) & (x.amin(dim=1, keepdim=True) > -0.999 * size)
        logs = (x / size).log1p().where(positive, x)
        highest = (logs.amax(dim=1, keepdim=True) + 1)[..., None]
        for cycle, decay in self.seasons:
            ahead = _extrapolate(logs, weight, cycle, decay, self.pred_len)
            restored = ahead.minimum(highest).expm1() * size[..., None]
            yield restored.where(positive[..., None], ahead) + centre[..., None]


def _extrapolate(x: Tensor, weight: Tensor, cycle: int, decay: float, horizon: int) -> Tensor:
    time = torch.arange(1 - x.shape[1], 1, device=x.device).float()  # 0 at the latest value
    ahead = torch.arange(1, horizon + 1, device=x.device).float()
    season = torch.zeros_like(x[:, :1])
    if cycle > 1:
        # A first profile around a straight line, then a better one around the moving average of what is left.
        season = _profile(x - _slope(x, weight, time) * time, weight, cycle, 1.0)
        trend = _moving_average(x - season[:, (time.long() - 1) % cycle], weight, cycle)
        season = _profile(x - trend, weight, cycle, decay)
        x = x - season[:, (time.long() - 1) % cycle]

    overall = _slope(x, weight, time)
    recent = _slope(x, weight * (time / max(2 * cycle, 2 * horizon, 12)).exp(), time)
    slopes = torch.cat([0 * overall, overall / 2, recent, recent], dim=1)[:, None]  # [rows,1,trends]
    damped = TREND_DAMPING * (1 - TREND_DAMPING**ahead) / (1 - TREND_DAMPING)
    paths = torch.stack([ahead, ahead, damped, ahead])

    decays = torch.tensor(LEVEL_DECAYS, device=x.device)
    smoothing = (decays.log() * -time[:, None]).clamp(min=-40).exp()  # [l,levels], clear of subnormals
    level, lag = ((values * weight) @ smoothing / (weight @ smoothing) for values in (x, time))
    start = level[..., None] - lag[..., None] * slopes
    forecasts = (start[..., None] + slopes[..., None] * paths).flatten(1, 2)
    return forecasts + season[:, None, (ahead.long() - 1) % cycle]


def _mean(x: Tensor, weight: Tensor) -> Tensor:
    return (x * weight).sum(dim=1, keepdim=True) / weight.sum(dim=1, keepdim=True)


def _slope(x: Tensor, weight: Tensor, time: Tensor) -> Tensor:
    time = time - _mean(time, weight)
    return _mean(x * time, weight) / (_mean(time * time, weight) + 1)


def _profile(x: Tensor, weight: Tensor, cycle: int, decay: float) -> Tensor:
    """`[rows,cycle]`, centred on zero: the mean at each phase, starting with the first forecast step's."""
    x, weight = (
        nn.functional.pad(part, (-x.shape[1] % cycle, 0)).unflatten(1, (-1, cycle)) for part in (x, weight)
    )
    age = torch.arange(x.shape[1] - 1, -1, -1, device=x.device).clamp(max=30)
    profile = _mean(x, weight * decay ** age[:, None])[:, 0]
    return profile - profile.mean(dim=1, keepdim=True)


def _moving_average(x: Tensor, weight: Tensor, width: int) -> Tensor:
    padding = (width // 2 + 1, (width - 1) // 2)
    total, count = (nn.functional.pad(part, padding).cumsum(dim=1) for part in (x * weight, weight))
    return (total[:, width:] - total[:, :-width]) / (count[:, width:] - count[:, :-width]).clamp(min=0.5)
