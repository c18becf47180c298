"""The classical baseline: a seasonal profile, an exponentially smoothed level and a trend.

Rather than fit one set of smoothing constants, it forecasts with a grid of them, on the values and on their
logarithm, and averages the grid with weights that each series earns on its training windows. It needs
no gradient steps and holds up on a few dozen rows, where a learned map has too little to go by.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ssmcast.contract import ModelConfig, WindowSource

SEASON_DECAYS = (0.4, 0.7, 0.92)  # from one cycle to the one before
LEVEL_DECAYS = (0.01, 0.4, 0.75, 0.92, 0.99)  # from one step to the one before
TREND_DAMPING = 0.9
RETURN_RATES = (0.7, 0.93)  # at which the latest value's distance from the level fades
SLOPES = 2  # the overall one and the recent one
# Each level goes on with no trend, half the overall one, the recent one damped and undamped, and the returns.
TRENDS = len(LEVEL_DECAYS) * (4 + len(RETURN_RATES))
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
        candidates = 2 * seasons * TRENDS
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
        grid = self._grid(x_enc, observed, zero)
        plain, logged = weights.T.contiguous().unflatten(0, (2, -1, TRENDS, 1))
        # A window without logarithms has its plain candidates in their place.
        shares = zip(plain + logged * ~grid.positive, logged * grid.positive, grid.candidates(), strict=True)
        parts = [(a * of_values + b * of_logs).sum(dim=0) for a, b, (of_values, of_logs) in shares]
        forecast = torch.stack(parts).sum(dim=0).T + grid.centre
        return forecast.unflatten(0, (-1, self.c_out)).mT

    def fit_closed_form(self, train: WindowSource, val: WindowSource) -> None:
        self.fit_series(train, self)

    def fit_series(self, train: WindowSource, sample: "Model") -> None:
        rows = min(FITTED_VALUES // self.pred_len, FITTED_PER_SERIES * self.n_ids)
        samples = min(len(train), max(rows // self.c_out, 1))
        totals = torch.zeros_like(self.weights)
        size = min(BATCH_ROWS, BATCH_VALUES // self.pred_len)
        for batch in train.batches(max(size // self.c_out, 1), samples):
            grid = self._grid(batch.x, batch.observed, batch.zero)
            errors = grid.errors(self._rows(batch.y), self._rows(batch.y_observed))
            totals.index_add_(0, batch.ids.flatten(), errors)
        met = max(int(totals.any(dim=1).sum()), 1)
        windows = min(samples, len(train) / self.pred_len) * self.c_out / met
        self.weights.copy_(_earned_weights(totals, windows))

    def _rows(self, values: Tensor) -> Tensor:
        return values[..., -self.c_out :].mT.flatten(0, 1)

    def _grid(self, x: Tensor, observed: Tensor | None, zero: Tensor | None) -> "_Grid":
        x = self._rows(x)
        # Filled values keep a trace of weight, so that a window without observations still has a level.
        weight = torch.ones_like(x) if observed is None else self._rows(observed).float().clamp(min=1e-6)
        centre = _mean(x, weight)
        x = x - centre
        # Logarithms relative to the window's centre, which keeps the precision of values far from zero.
        size = torch.zeros_like(centre) if zero is None else centre - self._rows(zero)
        positive = (size > 0) & (x.amin(dim=1, keepdim=True) > -0.999 * size)
        logs = (x * torch.where(positive, 1 / size, 0)).log1p()
        variants, echoes = self._with_echo(torch.stack([x, logs])[:, None], weight)
        trends = _Trends(weight, self.pred_len, max([*self.cycles[:1], 6]))
        means, seasons = self._without_profiles(variants, weight, trends)
        levels, amplitudes = trends.terms(_rows_last(means))
        seasons, highest = _rows_last(seasons + echoes[..., None, :]), logs.amax(dim=1) + 1
        return _Grid(levels, amplitudes, trends.paths, seasons, centre, size[:, 0], positive[:, 0], highest)

    def _with_echo(self, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """The windows as they are and, on axis 1, less their last long cycle; and that over the horizon."""
        nothing = torch.zeros_like(x[..., :1])
        if not (cycle := self.echo):
            return x, nothing
        width = cycle // 13  # four weeks of a year
        smooth = _moving_average(x, weight, width) * (weight[:, :-cycle].sum(dim=1, keepdim=True) >= width)
        behind = torch.cat([smooth[..., :cycle], smooth[..., :-cycle]], dim=-1)
        ahead = _repeated(smooth[..., -cycle:], 0, self.pred_len)
        return torch.cat([x, x - behind], dim=1), torch.cat([nothing.expand_as(ahead), ahead], dim=1)

    def _without_profiles(self, x: Tensor, weight: Tensor, trends: "_Trends") -> tuple[Tensor, Tensor]:
        """`[...,rows,seasons,*]`: the means of the windows less each season, and that over the horizon."""
        length, whole = x.shape[-1], trends.means(x)[..., None, :]
        means, seasons = [whole], [torch.zeros_like(whole[..., :1]).repeat(1, 1, 1, 1, self.pred_len)]
        time = trends.time - trends.lag[:, :1]
        straightened = x - time * (_mean(x * time, weight) / (_mean(time * time, weight) + 1))
        for cycle in self.cycles:
            # A rough profile around a straight line, then better ones around the moving average of the rest.
            rough = _repeated(_profiles(straightened, weight, cycle, (1.0,))[..., 0, :], -length, length)
            profiles = _profiles(x - _moving_average(x - rough, weight, cycle), weight, cycle, SEASON_DECAYS)
            means.append(whole - trends.means_of_repeated(profiles))
            seasons.append(_repeated(profiles, 0, self.pred_len))
        return torch.cat(means, dim=-2), torch.cat(seasons, dim=-2)


class _Trends:
    """Every level and trend of the grid. Each is made of weighted means, so one product gives them all."""

    def __init__(self, weight: Tensor, horizon: int, season: int) -> None:
        self.time = torch.arange(1 - weight.shape[1], 1, device=weight.device).float()  # 0 at the latest
        rates = [0, 1 / (2 * max(season, horizon)), *(-math.log(decay) for decay in LEVEL_DECAYS)]
        exponents = self.time[:, None] * torch.tensor(rates, device=weight.device)
        fading = exponents.clamp(min=-40).exp()  # clear of subnormal numbers, which are slow
        timed, total = self.time[:, None] * fading, weight @ fading
        self.lag = weight @ timed / total
        squares = weight @ (self.time[:, None] * timed[:, :SLOPES]) / total[:, :SLOPES]
        self.spread = (squares - self.lag[:, :SLOPES].square()).clamp(min=0) + 1
        self.weight, self.basis = weight, torch.cat([timed[:, :SLOPES], fading], dim=1)
        self.total = torch.cat([total[:, :SLOPES], total], dim=1)
        ahead = torch.arange(1, horizon + 1, device=weight.device).float()
        damped = TREND_DAMPING * (1 - TREND_DAMPING**ahead) / (1 - TREND_DAMPING)
        paths = torch.stack([ahead, ahead, damped, ahead, *(rate**ahead for rate in RETURN_RATES)])
        self.paths = paths.repeat(len(LEVEL_DECAYS), 1)[..., None]

    def means(self, x: Tensor) -> Tensor:
        """Of the values times their time at the slopes' rates, then of the values at every rate."""
        return (x * self.weight) @ self.basis / self.total

    def means_of_repeated(self, profiles: Tensor) -> Tensor:
        """Likewise, of windows that repeat these `[...,rows,decays,cycle]`, from the weight of each phase."""
        weight, basis = (_by_phase(part, profiles.shape[-1]) for part in (self.weight, self.basis.T))
        phases = (weight.permute(2, 0, 1).contiguous() @ basis.permute(2, 1, 0).contiguous()).transpose(0, 1)
        return torch.einsum("abrdp,rpm->abrdm", profiles, phases) / self.total[:, None]

    def terms(self, means: Tensor) -> tuple[Tensor, Tensor]:
        """From `[...,means,rows]`, the levels and the amplitudes of their paths: `[...,TRENDS,1,rows]`."""
        timed, slow, smoothed = means.split([SLOPES, SLOPES, len(LEVEL_DECAYS)], dim=-2)
        lag, smoothed = self.lag.T.contiguous(), smoothed[..., None, :]
        overall, recent = ((timed - slow * lag[:SLOPES]) / self.spread.T).unbind(-2)
        slopes = torch.stack([0 * overall, overall / 2, recent, recent], dim=-2)[..., None, :, :]
        trending = smoothed - lag[SLOPES:, None] * slopes
        returning = torch.cat([smoothed] * len(RETURN_RATES), dim=-2)
        levels = torch.cat([trending, returning], dim=-2)
        amplitudes = torch.cat([slopes.expand_as(trending), smoothed[..., :1, :, :] - returning], dim=-2)
        return levels.flatten(-3, -2)[..., None, :], amplitudes.flatten(-3, -2)[..., None, :]


@dataclass(frozen=True)
class _Grid:
    """The candidates of some windows, less their centres. Rows come last: a horizon may not fill a vector."""

    levels: Tensor  # [2,seasons,TRENDS,1,rows]: of the values, and of their logarithms
    amplitudes: Tensor
    paths: Tensor  # [TRENDS,h,1]
    seasons: Tensor  # [2,seasons,h,rows]
    centre: Tensor  # [rows,1]
    size: Tensor  # [rows]: the centre's distance from zero
    positive: Tensor  # whether the window has logarithms
    highest: Tensor  # that a forecast's logarithm may be

    def candidates(self) -> Iterator[tuple[Tensor, Tensor]]:
        """`[TRENDS,h,rows]` for each season: those made on the values, and on their logarithms."""
        for index in range(self.seasons.shape[1]):
            ahead = self.levels[:, index] + self.seasons[:, index, None]
            of_values, of_logs = ahead.addcmul_(self.amplitudes[:, index], self.paths)
            yield of_values, of_logs.minimum(self.highest).expm1_().mul_(self.size)

    def errors(self, y: Tensor, observed: Tensor) -> Tensor:
        """`[rows,candidates]`: the absolute errors over the horizon."""
        y, observed = (y - self.centre).T.contiguous(), observed.T.contiguous().float()
        summed = [
            [one.sub_(y).abs_().mul_(observed).sum(dim=1) for one in pair] for pair in self.candidates()
        ]
        of_values, of_logs = map(torch.cat, zip(*summed, strict=True))
        return torch.cat([of_values, of_logs.where(self.positive, of_values)]).T


def _rows_last(parts: Tensor) -> Tensor:
    """From `[2,echoes,rows,seasons,n]` to `[2,all seasons,n,rows]`."""
    return parts.permute(0, 1, 3, 4, 2).contiguous().flatten(1, 2)


def _earned_weights(totals: Tensor, windows: float) -> Tensor:
    """From each series' total errors over about `windows` independent windows; more decide more sharply."""
    scored = totals.sum(dim=1, keepdim=True) > 0  # the others get the pooled weights
    totals = totals + 1e-6 * totals.mean(dim=1, keepdim=True) + 1e-30
    regret = (totals / totals.amin(dim=1, keepdim=True)).log()
    pooled = regret.sum(dim=0) / scored.sum().clamp(min=1)
    regret = torch.lerp(pooled, regret, scored * windows / (windows + PRIOR_WINDOWS))
    return (-regret * SHARPNESS * min(windows * float(scored.sum()), 50) ** 0.5).softmax(dim=1)


def _mean(x: Tensor, weight: Tensor) -> Tensor:
    return (x * weight).sum(dim=-1, keepdim=True) / weight.sum(dim=-1, keepdim=True)


def _by_phase(x: Tensor, cycle: int) -> Tensor:
    """`[...,cycles,cycle]`, from the first forecast step's phase on."""
    return nn.functional.pad(x, (-x.shape[-1] % cycle, 0)).unflatten(-1, (-1, cycle))


def _profiles(x: Tensor, weight: Tensor, cycle: int, decays: tuple[float, ...]) -> Tensor:
    """`[...,decays,cycle]`, centred on zero: the mean at each phase."""
    values, weight = _by_phase(x * weight, cycle), _by_phase(weight, cycle)
    age = torch.arange(values.shape[-2] - 1, -1, -1, device=x.device).clamp(max=30)
    fading = torch.tensor(decays, device=x.device)[:, None] ** age
    profiles = (fading @ values) / (fading @ weight)
    return profiles - profiles.mean(dim=-1, keepdim=True)


def _repeated(profile: Tensor, start: int, steps: int) -> Tensor:
    cycle = profile.shape[-1]
    return profile.tile(steps // cycle + 2)[..., start % cycle :][..., :steps]


def _moving_average(x: Tensor, weight: Tensor, width: int) -> Tensor:
    padding = (width // 2 + 1, (width - 1) // 2)
    total, count = (nn.functional.pad(part, padding).cumsum(dim=-1) for part in (x * weight, weight))
    return (total[..., width:] - total[..., :-width]) / (count[:, width:] - count[:, :-width]).clamp(min=0.5)
