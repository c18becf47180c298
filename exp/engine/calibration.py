"""Fits the factors of the bands to held-out errors. Each leans on a prior as far as errors are few."""

from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from ssmcast.data_provider.layout import Layout
from ssmcast.exp.engine.backtest import Backtest
from ssmcast.exp.engine.intervals import PROBABILITIES, Intervals, recent_movement
from ssmcast.exp.engine.per_series import share

Amount = TypeVar("Amount", float, Tensor)
# Each is the number of independent windows at which the errors count as much as the prior.
STEP_WINDOWS = 100  # for the shape along the horizon, against a power law
SERIES_WINDOWS = 2  # for a series' own factor, against 1
SPREAD_WINDOWS = 4  # for the factor on a model's own spread, against USUAL_SPREAD
SIZE_WINDOWS = 10  # for the distribution of the errors' size, against Student's t
SKEW_WINDOWS = 30  # for the difference between its sides, against none
MEAN_WINDOWS = 4  # for how far a mean lies from the forecast, against halfway to that of the quantiles
USUAL_SPREAD = 0.77  # the mean error over a pretrained model's spread, when its 80% band holds 70%
SPREAD_SHARE = 0.5  # of the scale, where errors are many; with few, all of it is the model's own
DRIFT = 0.12  # widens the tails: later errors come from many regimes, and those held out from few
HEAVIEST_TAIL = 1.5  # a power of the prior's tail, which about gives a log-normal's
SIZE_VARIANCE = 0.8  # of an error's size over its mean
QUIETEST_PHASE = 0.05  # of a series' mean error, also where there has been none, as when a shop is shut
CAPPED = 98  # the percentile above which an error's size does not count for a mean
FAR_OUT = 5  # nor above so many upper quartiles, as one outlier may be a tenth of a few errors


def calibrate(held_out: Backtest, layout: Layout, sample: Intervals | None = None) -> Intervals:
    """With the bands of a panel's `sample`, only each series' own factors are fitted."""
    intervals = Intervals(layout, held_out.y.shape[1])
    if sample:
        share(sample, intervals)
    movement = _mean_by(held_out.ids, recent_movement(held_out), layout.n_ids + 1)
    intervals.movement = movement.nan_to_num(float(movement[movement > 0].mean().nan_to_num()))
    rows = held_out.select(held_out.observed.any(dim=1) & (intervals.movement[held_out.ids] > 0))
    if not len(rows.ids):
        return intervals if sample else intervals.of_a_random_walk(layout)
    # A series that mostly stands still has errors of another shape, which would narrow the others' bands.
    moves = _mean_by(rows.ids, (rows.recent.diff().abs().sign()).nanmean(dim=1), layout.n_ids + 1) > 0.5
    lively = moves[rows.ids] if moves.any() else torch.ones_like(rows.ids, dtype=torch.bool)
    windows = rows.select(lively).independent_windows
    if not sample:
        _fit_steps(intervals, rows.select(lively), windows)

    ratios = rows.errors / _on_the_side_of(rows.errors, intervals.shared_scale(rows))
    sizes, phases = _capped(ratios.abs(), lively), intervals.phases(rows)
    intervals.by_series, intervals.by_phase = _own_factors(sizes, rows, phases, intervals.by_phase.shape)
    if sample:
        return intervals
    # Cross-fitting: factors from the very errors that they scale would make the bands too narrow.
    later = _in_the_later_half(rows, layout.n_ids)
    for half in (later, ~later):
        series, phase = _own_factors(sizes.where(~half, torch.nan), rows, phases, intervals.by_phase.shape)
        ratios = ratios.where(~half, ratios / (series[rows.ids, None] * phase[rows.ids[:, None], phases]))
    intervals.draws = _distribution(ratios[lively].numpy(), windows)
    intervals.mean_share = _mean_share(intervals, rows.select(lively), windows)
    return intervals


def _mean_share(intervals: Intervals, rows: Backtest, windows: int) -> Tensor:
    """A blend lies somewhere between the median and the mean, so skew alone would carry a mean too far."""
    sides = torch.stack([intervals.draws.clamp(max=0).mean(), intervals.draws.clamp(min=0).mean()])
    unit = intervals.movement[rows.ids, None]
    promised = (intervals.scale(rows) @ sides / unit)[rows.observed].mean()
    found = ((rows.errors / unit).nanmean() / promised).nan_to_num().clamp(0, 1)
    return 0.5 + (found - 0.5) * _trust(windows, MEAN_WINDOWS)


def _fit_steps(intervals: Intervals, rows: Backtest, windows: int) -> None:
    errors, trust = rows.errors, _trust(windows, STEP_WINDOWS)
    over_movement = errors.abs() / intervals.movement_scale(rows)[:, None]
    intervals.by_step = _power_law(_capped(over_movement).nanmean(dim=0), trust, least_slope=0)
    over_spread = errors.abs() / _on_the_side_of(errors, rows.spread).clamp(min=1e-6)
    if over_spread.isfinite().any():
        found = _power_law(_capped(over_spread).nanmean(dim=0), trust, least_slope=-1)
        intervals.spread_by_step = USUAL_SPREAD * (found / USUAL_SPREAD) ** _trust(windows, SPREAD_WINDOWS)
        intervals.spread_share = torch.tensor(1 - (1 - SPREAD_SHARE) * _trust(windows, SPREAD_WINDOWS))


def _power_law(by_step: Tensor, trust: float, least_slope: float) -> Tensor:
    """Draws each step's mean towards a power law through all of them."""
    logs, steps = by_step.clamp(min=1e-6).log().numpy(), np.log(np.arange(len(by_step)) + 1)
    known = np.isfinite(logs)
    slope = max(np.polyfit(steps[known], logs[known], 1)[0], least_slope) if known.sum() > 1 else 0
    law = slope * steps + np.mean(logs[known] - slope * steps[known])
    return torch.tensor(law + trust * np.where(known, logs - law, 0)).float().exp()


def _own_factors(sizes: Tensor, rows: Backtest, phases: Tensor, shape: torch.Size) -> tuple[Tensor, Tensor]:
    """Each series' mean error size, and that at each phase over it, shrunk by James and Stein's rule."""
    count, period = shape
    ids, known = rows.ids[:, None].expand_as(sizes), sizes.isfinite()
    steps = (rows.seen[:, None] + torch.arange(sizes.shape[1]))[known]
    distinct = ((steps * count + ids[known]).unique() % count).bincount(minlength=count)
    overall = _mean_by(ids, sizes, count).nan_to_num(1).clamp(min=1e-3)
    by_series = overall ** _trust(distinct / sizes.shape[1], SERIES_WINDOWS)

    at_phase = _mean_by(ids * period + phases, sizes, count * period).view(count, period)
    excess = (at_phase / overall[:, None]).clamp(min=QUIETEST_PHASE).log().nan_to_num()
    noise = SIZE_VARIANCE * period / distinct.clamp(min=1)
    signal = (excess.square().mean(dim=1) - noise).clamp(min=0)
    return by_series, (excess * (signal / (signal + noise))[:, None]).exp()


def _in_the_later_half(rows: Backtest, n_ids: int) -> Tensor:
    steps = (rows.seen[:, None] + torch.arange(rows.y.shape[1])).double().where(rows.observed, torch.nan)
    return steps > _mean_by(rows.ids[:, None].expand_as(steps), steps, n_ids + 1)[rows.ids, None]


def _distribution(ratios: np.ndarray, windows: int) -> Tensor:
    """Their quantiles at PROBABILITIES, with zero at the middle, so that a band holds its forecast."""
    ratios, side = ratios[np.isfinite(ratios)], np.sign(PROBABILITIES - 0.5)
    sizes = np.abs(2 * PROBABILITIES - 1)
    prior = _students_t(PROBABILITIES)
    even = prior + _trust(windows, SIZE_WINDOWS) * (side * np.quantile(np.abs(ratios), sizes) - prior)
    # A jump after a calm spell is any number of scales, and must not decide the tails.
    decile = np.searchsorted(PROBABILITIES, 0.9)
    heaviest = max(even[decile], prior[decile]) * np.maximum(
        np.abs(prior / prior[decile]) ** HEAVIEST_TAIL, 1
    )
    even = even.clip(-heaviest, heaviest)
    # About their median: which way the held-out rows happened to miss says little about the next ones.
    centred = np.quantile(ratios - np.median(ratios), PROBABILITIES)
    lean = (centred + centred[::-1]) / np.abs(centred - centred[::-1]).clip(min=1e-9)
    skewed = even + np.abs(even) * lean * _trust(windows, SKEW_WINDOWS)
    return torch.tensor(skewed * (1 + DRIFT * sizes**2)).float().sort().values


def _students_t(probabilities: np.ndarray) -> np.ndarray:
    """The quantiles for four degrees of freedom, which have a closed form and a mean size of 1."""
    root = np.sqrt(4 * probabilities * (1 - probabilities)).clip(0.05, 1)
    return 2 * np.sign(probabilities - 0.5) * np.sqrt((np.cos(np.arccos(root) / 3) / root - 1).clip(0))


def _on_the_side_of(errors: Tensor, below_and_above: Tensor) -> Tensor:
    return below_and_above[..., 1].where(errors > 0, below_and_above[..., 0])


def _capped(sizes: Tensor, judged_by: Tensor | slice = slice(None)) -> Tensor:
    usual, large = np.nanpercentile(sizes[judged_by].numpy(), [75, CAPPED])
    return sizes.clamp(max=min(large, FAR_OUT * usual) if usual > 0 else large)


def _mean_by(groups: Tensor, values: Tensor, count: int) -> Tensor:
    """NaN for a group without values."""
    known = values.isfinite()
    return (
        groups[known].bincount(values[known].double(), count) / groups[known].bincount(minlength=count)
    ).float()


def _trust(windows: Amount, prior_windows: float) -> Amount:
    return windows / (windows + prior_windows)
