"""Prediction intervals for any model, calibrated on its held-out errors (split conformal prediction).

An error is taken to be the product of four things: how much the series has moved lately, a factor for the
series, a factor for the horizon step, and a draw from one distribution that all rows share. Each part is
estimated from many errors, so the bands hold up on short data, and they never cross.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ssmcast.exp.engine.backtest import Backtest

PERCENTILES = np.linspace(0, 100, 201)
JUMP = 10  # times the mean step
CALM_FLOOR = 1.0  # of a series' usual movement: a calm spell promises only so much
PRIOR_WINDOWS = 10  # damps what only a few independent windows would say


@dataclass(frozen=True)
class Intervals:
    movement: Tensor  # [n_ids + 1]: each series' usual movement; the last entry serves new series
    by_series: Tensor  # [n_ids + 1]
    by_step: Tensor  # [h]
    quantiles: Tensor  # at PERCENTILES

    @classmethod
    def calibrate(cls, held_out: Backtest, n_ids: int) -> "Intervals":
        ids = held_out.ids
        lately = _recent_movement(held_out)
        movement = _mean_by_id(lately, ids, n_ids).nan_to_num(float(lately.nanmean().nan_to_num()))
        ratios = held_out.errors / _scale(lately, movement[ids])[:, None]
        independent = held_out.independent_windows

        by_step = _smoothed(_robust(ratios).nanmean(dim=0), independent / (independent + PRIOR_WINDOWS * 10))
        ratios = ratios / by_step
        windows_each = independent / len(ids.unique())
        own = _mean_by_id(_robust(ratios).nanmean(dim=1), ids, n_ids).nan_to_num(1).clamp(min=1e-3)
        by_series = own ** (windows_each / (windows_each + 1))
        draws = (ratios / by_series[ids, None]).numpy()
        # The finite-sample correction of conformal prediction: a new error may exceed all that were seen.
        percentiles = (PERCENTILES * (1 + 1 / (independent + PRIOR_WINDOWS) / 2)).clip(max=100)
        return cls(movement, by_series, by_step, torch.tensor(np.nanpercentile(draws, percentiles)).float())

    def of_a_random_walk(self) -> "Intervals":
        """Bands for a series that is too short to have been calibrated: a random walk's with normal steps."""
        half_normal = torch.erfinv(torch.tensor(PERCENTILES / 100).clamp(max=0.999)).float() * math.pi**0.5
        by_step = torch.arange(1, len(self.by_step) + 1).sqrt()
        return Intervals(
            self.movement, torch.full_like(self.by_series, 1 / (1 + CALM_FLOOR)), by_step, half_normal
        )

    def require_shapes(self, n_ids: int, horizon: int) -> None:
        if [len(part) for part in vars(self).values()] != [n_ids + 1, n_ids + 1, horizon, len(PERCENTILES)]:
            raise ValueError("the intervals are those of another run")

    def half_width(self, rows: Backtest, level: float) -> Tensor:
        """`[rows,h]`, on the standardised scale, for a band that is to cover `level` percent."""
        scale = _scale(_recent_movement(rows), self.movement[rows.ids]) * self.by_series[rows.ids]
        return scale[:, None] * self.by_step * float(np.interp(level, PERCENTILES, self.quantiles))

    def coverage(self, later: Backtest, levels: list[float]) -> dict[str, float]:
        errors = later.errors[later.observed]
        return {
            f"coverage_{level:g}": float(
                (errors <= self.half_width(later, level)[later.observed]).double().mean()
            )
            for level in levels
        }


def _recent_movement(rows: Backtest) -> Tensor:
    """The mean step, and on top what is left of a fresh jump, which may be a glitch or a new level."""
    steps = rows.recent.diff().abs()
    mean = steps.nanmean(dim=1)
    jumps = (steps - JUMP * mean[:, None]).clamp(min=0) * 0.5 ** torch.arange(steps.shape[1]).flip(0).clamp(
        max=60
    )
    return mean + jumps.nansum(dim=1)


def _scale(lately: Tensor, usual: Tensor) -> Tensor:
    return lately.where(lately.isfinite(), usual) + CALM_FLOOR * usual + 1e-6


def _mean_by_id(values: Tensor, ids: Tensor, n_ids: int) -> Tensor:
    """NaN for an id without values."""
    known = values.isfinite()
    return ids[known].bincount(values[known], n_ids + 1).float() / ids[known].bincount(minlength=n_ids + 1)


def _robust(ratios: Tensor) -> Tensor:
    """Caps the few huge errors that would otherwise decide a mean."""
    return ratios.clamp(max=float(np.nanpercentile(ratios.numpy(), 98)))


def _smoothed(by_step: Tensor, trust: float) -> Tensor:
    """Draws each step's mean error towards a rising power law through all of them."""
    logs, steps = by_step.clamp(min=1e-6).log().numpy(), np.log(np.arange(len(by_step)) + 1)
    known = np.isfinite(logs)
    slope = max(np.polyfit(steps[known], logs[known], 1)[0], 0) if known.sum() > 1 else 0
    law = slope * steps + np.mean(logs[known] - slope * steps[known])
    return torch.tensor(law + trust * np.where(known, logs - law, 0)).float().exp()
