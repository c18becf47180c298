"""Bands for any model: a lower and an upper bound, from the quantiles of its signed errors.

An error is taken to be a scale times a draw from one distribution that all rows share. The scale follows from
how much the series has moved lately and from the model's own quantiles, if it gives any. It has a factor for
the horizon step, for the series, and for the series at that phase of its shortest cycle.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ssmcast.data_provider.layout import Layout
from ssmcast.exp.engine.backtest import Backtest

PROBABILITIES = np.linspace(0, 1, 401)
JUMP = 10  # times the mean step
CALM_FLOOR = 1.0  # of a series' usual movement: a calm spell promises only so much
LEAST_SPREAD = 0.05  # of the scale that movement gives: a model that is quite sure is not quite believed
LONGEST_PERIOD = 288  # a day in steps of five minutes


class Intervals(nn.Module):
    movement: Tensor  # [n_ids + 1]: each series' usual step
    by_series: Tensor  # [n_ids + 1]
    by_phase: Tensor  # [n_ids + 1, period]
    by_step: Tensor  # [h]: the mean error over the movement
    spread_by_step: Tensor  # [h]: the mean error over the model's own spread
    spread_share: Tensor  # the weight of that spread in the scale, from 0 to 1
    draws: Tensor  # the quantiles at PROBABILITIES of an error over its scale
    mean_share: (
        Tensor  # how much of the way from the forecast to the mean of its quantiles the true mean lies
    )
    per_series = ("movement", "by_series", "by_phase")

    def __init__(self, layout: Layout, horizon: int) -> None:
        """With factors that change nothing, until they are calibrated or loaded."""
        super().__init__()
        ids = layout.n_ids + 1
        period = next((cycle for cycle in layout.cycles[:1] if cycle <= LONGEST_PERIOD), 1)
        shapes = {"movement": ids, "by_series": ids, "by_phase": (ids, period)}
        for name, shape in (shapes | {"by_step": horizon, "spread_by_step": horizon}).items():
            self.register_buffer(name, torch.ones(shape))  # type: ignore[call-overload]
        self.register_buffer("spread_share", torch.zeros(()))
        self.register_buffer("mean_share", torch.ones(()))
        self.register_buffer("draws", torch.zeros(len(PROBABILITIES)))

    def of_a_random_walk(self, layout: Layout) -> "Intervals":
        """Bands for a series that is too short to have been calibrated: a random walk's with normal steps."""
        rough = Intervals(layout, len(self.by_step))
        rough.movement, rough.by_series = self.movement, rough.by_series / (1 + CALM_FLOOR)
        rough.by_step = torch.arange(1, len(self.by_step) + 1).sqrt()
        shares = torch.tensor(2 * PROBABILITIES - 1).clamp(-0.999, 0.999)
        rough.draws = torch.erfinv(shares).float() * math.pi**0.5  # a normal with a mean size of 1
        return rough

    def quantiles(self, rows: Backtest, probabilities: Sequence[float] | np.ndarray) -> Tensor:
        """`[rows,h,probabilities]`, on the standardised scale. They never cross."""
        draws = torch.tensor(self.draws_at(probabilities))
        return rows.forecast[..., None] + self.scale(rows)[..., (draws > 0).long()] * draws

    def draws_at(self, probabilities: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.interp(np.asarray(probabilities), PROBABILITIES, self.draws)

    def coverage(self, later: Backtest, levels: list[float]) -> dict[str, float]:
        """Without the constant series, which any band holds."""
        counted = later.observed & (self.movement[later.ids] > 0)[:, None]
        counted = counted if counted.any() else later.observed
        covered = {}
        for level in levels:
            low, high = self.quantiles(later, band(level)).unbind(dim=2)
            inside = (low <= later.y) & (later.y <= high)
            covered[f"coverage_{level:g}"] = float(inside[counted].double().mean())
        return covered

    def scale(self, rows: Backtest) -> Tensor:
        """`[rows,h,2]`: below and above the forecast."""
        own = self.by_series[rows.ids, None] * self.by_phase[rows.ids[:, None], self.phases(rows)]
        return self.shared_scale(rows) * own[..., None]

    def shared_scale(self, rows: Backtest) -> Tensor:
        """The scale before each series' own factors."""
        moved = (self.movement_scale(rows)[:, None] * self.by_step)[..., None]
        spread = (rows.spread * self.spread_by_step[:, None]).clamp(min=LEAST_SPREAD * moved)
        return moved * (spread / moved).nan_to_num(1) ** self.spread_share

    def movement_scale(self, rows: Backtest) -> Tensor:
        lately, usual = recent_movement(rows), self.movement[rows.ids]
        return lately.where(lately.isfinite(), usual) + CALM_FLOOR * usual + 1e-6

    def phases(self, rows: Backtest) -> Tensor:
        return (rows.position[:, None] + torch.arange(len(self.by_step))) % self.by_phase.shape[1]


def band(level: float) -> tuple[float, float]:
    """The probabilities of the ends of a central band that covers `level` percent."""
    return 0.5 - level / 200, 0.5 + level / 200


def recent_movement(rows: Backtest) -> Tensor:
    """The mean step, and on top what is left of a fresh jump, which may be a glitch or a new level."""
    steps = rows.recent.diff().abs()
    mean = steps.nanmean(dim=1)
    age = torch.arange(steps.shape[1]).flip(0).clamp(max=60)
    jumps = (steps - JUMP * mean[:, None]).clamp(min=0)
    return mean + (jumps * 0.5**age).nansum(dim=1)
