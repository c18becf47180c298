"""The classical baseline: a seasonal profile, an exponentially smoothed level and a trend.

Rather than fit one set of smoothing constants, it forecasts with a grid of them, on the values and on their
logarithm, and averages the grid with weights that each series earns on its training windows. It needs
no gradient steps and holds up on a few dozen rows, where a learned map has too little to go by.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from ssmcast.contract import ModelConfig, WindowSource

SEASON_DECAYS = (0.4, 0.7, 0.92)  # from one cycle to the one before
LEVEL_DECAYS = (0.01, 0.4, 0.75, 0.92, 0.99)  # from one step to the one before
TREND_DAMPING = 0.9
RETURN_RATES = (0.7, 0.93)  # at which the latest value's distance from the level fades
PATHS = 4 + len(
    RETURN_RATES
)  # no trend, half the overall one, the recent one damped and undamped, the returns
SHARPNESS = 6.0
PRIOR_WINDOWS = 10  # a series' own errors count as much as everyone's once it has this many windows
FITTED_VALUES, FITTED_PER_SERIES = 200_000, 500
BATCH_ROWS, BATCH_VALUES = 256, 2**15  # each value has 30 candidates at a time, which the caches should hold


class Model(nn.Module):
    weights: Tensor  # [n_ids + 1, candidates]
    per_series = ("weights",)

    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        self.c_out, self.pred_len, self.n_ids = configs.c_out, configs.pred_len, configs.n_ids
        self.cycles = [cycle for cycle in configs.cycles if 2 * cycle <= configs.seq_len]
        # A long cycle that the window holds too seldom for a profile, such as the year in daily data.
        longest = max(configs.cycles, default=0)
        self.echo = longest if longest >= 52 and 1.2 * longest <= configs.seq_len < 5 * longest else 0
        seasons = (1 + len(self.cycles) * len(SEASON_DECAYS)) * (2 if self.echo else 1)
        candidates = 2 * seasons * len(LEVEL_DECAYS) * PATHS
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
            self._candidates(x_enc, observed, zero), weights.split(len(LEVEL_DECAYS) * PATHS, 1), strict=True
        )
        forecast = torch.stack([(group * share[..., None]).sum(dim=1) for group, share in groups]).sum(dim=0)
        return forecast.unflatten(0, (-1, self.c_out)).mT

    def fit_closed_form(self, train: WindowSource, val: WindowSource) -> None:
        self.fit_series(train, self)

    def fit_series(self, train: WindowSource, sample: "Model") -> None:
        rows = min(FITTED_VALUES // self.pred_len, FITTED_PER_SERIES * self.n_ids)
        samples = min(len(train), max(rows // self.c_out, 1))
        totals = torch.zeros_like(self.weights)
        size = min(BATCH_ROWS, BATCH_VALUES // self.pred_len)
        for batch in train.batches(max(size // self.c_out, 1), samples):
            y, observed = (self._rows(part)[:, None] for part in (batch.y, batch.y_observed))
            groups = self._candidates(batch.x, batch.observed, batch.zero)
            errors = torch.cat([((group - y).abs() * observed).sum(dim=2) for group in groups], dim=1)
            totals.index_add_(0, batch.ids.flatten(), errors)
        met = max(int(totals.any(dim=1).sum()), 1)
        windows = min(samples, len(train) / self.pred_len) * self.c_out / met
        self.weights.copy_(_earned_weights(totals, windows))

    def _rows(self, values: Tensor) -> Tensor:
        return values[..., -self.c_out :].mT.flatten(0, 1)

    def _candidates(self, x: Tensor, observed: Tensor | None, zero: Tensor | None) -> Iterator[Tensor]:
        """Groups of forecasts, each `[b*t, levels * paths, h]`."""
        x = self._rows(x)
        # Filled values keep a trace of weight, so that a window without observations still has a level.
        weight = torch.ones_like(x) if observed is None else self._rows(observed).float().clamp(min=1e-6)
        centre = _mean(x, weight)
        x = x - centre
        extrapolate = _Extrapolation(weight, self.pred_len, max([*self.cycles[:1], 6]))
        for adjusted, season in self._decompositions(x, weight):
            yield extrapolate(adjusted) + (season + centre)[:, None]

        # Logarithms relative to the window's centre, which keeps the precision of values far from zero.
        size = torch.zeros_like(centre) if zero is None else centre - self._rows(zero)
        positive = (size > 0) & (x.amin(dim=1, keepdim=True) > -0.999 * size)
        logs = (x / size).log1p().where(positive, x)
        highest = (logs.amax(dim=1, keepdim=True) + 1)[..., None]
        for adjusted, season in self._decompositions(logs, weight):
            ahead = extrapolate(adjusted) + season[:, None]
            restored = ahead.minimum(highest).expm1() * size[..., None]
            yield restored.where(positive[..., None], ahead) + centre[..., None]

    def _decompositions(self, x: Tensor, weight: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """The window without a season, and that season over the horizon."""
        yield from self._without_profiles(x, weight)
        if cycle := self.echo:
            width = cycle // 13  # four weeks of a year
            smooth = _moving_average(x, weight, width) * (
                weight[:, :-cycle].sum(dim=1, keepdim=True) >= width
            )
            behind = torch.cat([smooth[:, :cycle], smooth[:, :-cycle]], dim=1)
            for adjusted, season in self._without_profiles(x - behind, weight):
                yield adjusted, season + _repeated(smooth[:, -cycle:], 0, self.pred_len)

    def _without_profiles(self, x: Tensor, weight: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        length, horizon = x.shape[1], self.pred_len
        yield x, torch.zeros_like(x[:, :1])
        time = torch.arange(length, device=x.device).float()
        time = time - _mean(time, weight)
        straightened = x - time * _mean(x * time, weight) / (_mean(time * time, weight) + 1)
        for cycle in self.cycles:
            # A rough profile around a straight line, then better ones around the moving average of the rest.
            rough = _repeated(_profiles(straightened, weight, cycle, (1.0,))[:, 0], -length, length)
            trend = _moving_average(x - rough, weight, cycle)
            for profile in _profiles(x - trend, weight, cycle, SEASON_DECAYS).unbind(1):
                yield x - _repeated(profile, -length, length), _repeated(profile, 0, horizon)


class _Extrapolation:
    """Every level and trend of the grid. Each is made of weighted means, so one product gives them all."""

    def __init__(self, weight: Tensor, horizon: int, season: int) -> None:
        self.time = torch.arange(
            1 - weight.shape[1], 1, device=weight.device
        ).float()  # 0 at the latest value
        rates = [0, 1 / (2 * max(season, horizon)), *(-math.log(decay) for decay in LEVEL_DECAYS)]
        exponents = self.time[:, None] * torch.tensor(rates, device=weight.device)
        self.fading = exponents.clamp(min=-40).exp()  # clear of subnormal numbers, which are slow
        self.weight, self.total = weight, weight @ self.fading
        self.lag = self._means(self.time)
        self.spread = (self._means(self.time.square()) - self.lag.square())[:, :2].clamp(min=0) + 1
        ahead = torch.arange(1, horizon + 1, device=weight.device).float()
        damped = TREND_DAMPING * (1 - TREND_DAMPING**ahead) / (1 - TREND_DAMPING)
        self.paths = torch.stack([ahead, ahead, damped, ahead, *(rate**ahead for rate in RETURN_RATES)])

    def __call__(self, x: Tensor) -> Tensor:
        """`[rows, levels * paths, h]`"""
        means = self._means(x)
        overall, recent = ((self._means(x * self.time) - means * self.lag)[:, :2] / self.spread).unbind(1)
        slopes = torch.stack([0 * overall, overall / 2, recent, recent], dim=1)[:, None]
        smoothed = means[:, 2:, None]
        trending = smoothed - self.lag[:, 2:, None] * slopes
        returning = smoothed.expand(-1, -1, len(RETURN_RATES))
        levels = torch.cat([trending, returning], dim=2)
        amplitudes = torch.cat([slopes.expand_as(trending), smoothed[:, :1] - returning], dim=2)
        return (levels[..., None] + amplitudes[..., None] * self.paths).flatten(1, 2)

    def _means(self, x: Tensor) -> Tensor:
        return (x * self.weight) @ self.fading / self.total


def _earned_weights(totals: Tensor, windows: float) -> Tensor:
    """From each series' total errors over about `windows` independent windows; more decide more sharply."""
    scored = totals.sum(dim=1, keepdim=True) > 0  # the others get the pooled weights
    totals = totals + 1e-6 * totals.mean(dim=1, keepdim=True) + 1e-30
    regret = (totals / totals.amin(dim=1, keepdim=True)).log()
    pooled = regret.sum(dim=0) / scored.sum().clamp(min=1)
    regret = torch.lerp(pooled, regret, scored * windows / (windows + PRIOR_WINDOWS))
    return (-regret * SHARPNESS * min(windows * float(scored.sum()), 50) ** 0.5).softmax(dim=1)


def _mean(x: Tensor, weight: Tensor) -> Tensor:
    return (x * weight).sum(dim=1, keepdim=True) / weight.sum(dim=1, keepdim=True)


def _profiles(x: Tensor, weight: Tensor, cycle: int, decays: tuple[float, ...]) -> Tensor:
    """`[rows,decays,cycle]`, centred on zero: the mean at each phase, from the first forecast step's on."""
    padding = (-x.shape[1] % cycle, 0)
    values, weight = (
        nn.functional.pad(part, padding).unflatten(1, (-1, cycle)) for part in (x * weight, weight)
    )
    age = torch.arange(values.shape[1] - 1, -1, -1, device=x.device).clamp(max=30)
    fading = torch.tensor(decays, device=x.device)[:, None] ** age
    profiles = (fading @ values) / (fading @ weight)
    return profiles - profiles.mean(dim=2, keepdim=True)


def _repeated(profile: Tensor, start: int, steps: int) -> Tensor:
    cycle = profile.shape[1]
    return profile.repeat(1, steps // cycle + 2)[:, start % cycle :][:, :steps]


def _moving_average(x: Tensor, weight: Tensor, width: int) -> Tensor:
    padding = (width // 2 + 1, (width - 1) // 2)
    total, count = (nn.functional.pad(part, padding).cumsum(dim=1) for part in (x * weight, weight))
    return (total[:, width:] - total[:, :-width]) / (count[:, width:] - count[:, :-width]).clamp(min=0.5)
