"""Possible futures of each series, and sums over their steps: a Gaussian copula on an outlook's quantiles."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr, ndtri

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Floats
from ssmcast.errors import InputError
from ssmcast.forecast.correlation import StepCorrelation, covariance_with, draw, with_shock
from ssmcast.forecast.outlook import Ints, Outlook, batches
from ssmcast.limits import MAX_VALUES

_TAIL = np.array([0.0005, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4])
# What an outlook should hold for its paths, which never leave its outermost quantiles.
PROBABILITIES = np.r_[_TAIL, 0.5, 1 - _TAIL[::-1]]
SUM_PATHS = (200, 2000)  # stratified, so the most reach the outermost quantile; a long horizon gets fewer
FEW_VALUES = 45  # with more, the doubt about the level is under a fortieth of the variance
SUM_DRAWS = 3_000_000  # paths times steps: a third of a second, and some 150 MB


def on_grid(outlook: Outlook, rows: Ints | slice = slice(None)) -> Floats:
    """The quantiles at PROBABILITIES alone, without those of the levels that were asked for."""
    return outlook.quantiles[rows][..., np.isin(outlook.probabilities.round(9), PROBABILITIES.round(9))]


@dataclass(frozen=True)
class Pieces:
    """Quantile functions that are linear between the outlook's probabilities, and have the outlook's mean.

    Whole-number quantiles leave open where between two probabilities a count steps up. The mean settles it.
    """

    start: Floats  # [rows,h,q+1]
    rise: Floats

    @classmethod
    def of(cls, quantiles: Floats, mean: Floats, probabilities: Floats) -> "Pieces":
        knots = np.concatenate([quantiles[..., :1], quantiles, quantiles[..., -1:]], axis=2)
        lower, gaps, widths = knots[..., :-1], np.diff(knots), np.diff(probabilities, prepend=0, append=1)
        room = gaps @ widths
        height = np.divide(mean - lower @ widths, room, out=np.zeros_like(room), where=room > 0)
        height = height.clip(0, 1)[..., None]  # the mean height within the gaps; a half is a plain line
        return cls(lower + gaps * (2 * height - 1).clip(0), gaps * 2 * np.minimum(height, 1 - height))


def sample(
    outlook: Outlook, data: Dataset, correlation: StepCorrelation, n: int, seed: int | None = None
) -> Floats:
    """`[rows, n, h]`. The series are drawn independently of each other."""
    rows, horizon = outlook.mean.shape
    if not 0 < n * rows * horizon <= MAX_VALUES:
        raise InputError(
            f"Cannot draw {n:,} paths of {rows:,} series and {horizon:,} steps. "
            f"Ask for 1 to {MAX_VALUES // (rows * horizon):,}, or pass a table with fewer series."
        )
    generator, paths = np.random.default_rng(seed), np.empty((rows, n, horizon))
    for mix, members in _by_mix(outlook, data, correlation):
        for batch in batches(len(members), horizon * (n + len(outlook.probabilities))):
            own = members[batch]
            pieces = Pieces.of(outlook.quantiles[own], outlook.mean[own], outlook.probabilities)
            piece, along = _locate(draw(mix, (len(own), n, horizon), generator), outlook.probabilities)
            where = (np.arange(len(own))[:, None, None], np.arange(horizon), piece)
            values = pieces.start[where] + pieces.rise[where] * along
            paths[own] = _counts_kept(values, outlook.quantiles[own], generator.random(values.shape))
    return paths


def sum_over(
    outlook: Outlook, data: Dataset, correlation: StepCorrelation, steps: int, probabilities: Floats
) -> Outlook:
    """An outlook of one step: the sum of the first `steps`. Its forecast is the sum of their forecasts.

    All series of one mix share their draws, which makes the sums of their paths two sparse products.
    """
    horizon, grid = outlook.mean.shape[1], outlook.probabilities
    if not 1 <= steps <= horizon:
        raise InputError(f"Cannot sum {steps} steps of a horizon of {horizon}. Give 1 to {horizon}.")
    n, quantiles = (
        int(np.clip(SUM_DRAWS // steps, *SUM_PATHS)),
        np.empty((len(outlook.mean), len(probabilities))),
    )
    ranks = (probabilities * n).astype(int).clip(max=n - 1)
    for mix, members in _by_mix(outlook, data, correlation):
        generator = np.random.default_rng(0)  # so that a sum does not depend on the other series
        piece, along = _locate(_stratified(mix, n, steps, generator), grid)
        layout = ((piece + np.arange(steps) * (len(grid) + 1)).ravel(), np.arange(n + 1) * steps)
        shape, dither = (n, steps * (len(grid) + 1)), generator.random(n)
        starts, rises = (sparse.csr_array((w.ravel(), *layout), shape) for w in (np.ones_like(along), along))
        for batch in batches(len(members), 4 * max(shape)):
            own = members[batch]
            pieces = Pieces.of(outlook.quantiles[own, :steps], outlook.mean[own, :steps], grid)
            sums = starts @ pieces.start.reshape(len(own), -1).T + rises @ pieces.rise.reshape(len(own), -1).T
            sums = _counts_kept(np.ascontiguousarray(sums.T), outlook.quantiles[own, :steps], dither)
            quantiles[own] = np.sort(sums)[:, ranks]
    return replace(
        outlook,
        forecast=outlook.forecast[:, :steps].sum(axis=1, keepdims=True),
        mean=outlook.mean[:, :steps].sum(axis=1, keepdims=True),
        quantiles=quantiles[:, None],
        probabilities=probabilities,
    )


def _by_mix(outlook: Outlook, data: Dataset, correlation: StepCorrelation) -> list[tuple[Floats, Ints]]:
    """Each mix in use, and its rows.

    A level that rests on n values is off for the whole horizon, by 1 / (n + 1) of an error's variance. No
    backtest shows that for a new series, so it is added, with n rounded to a power of two.
    """
    observations = outlook.observations(data).clip(1)
    doubt = np.where(observations < FEW_VALUES, 1 / (2 ** np.log2(observations).round() + 1), 0)
    groups = pd.Series(doubt).groupby([correlation.choices_for(outlook, data), doubt]).indices
    return [(with_shock(correlation.mixes[choice], share), rows) for (choice, share), rows in groups.items()]


def _stratified(mix: Floats, n: int, steps: int, generator: np.random.Generator) -> Floats:
    """`[n, steps]`: scores drawn given their sums, which are set to evenly spaced quantiles."""
    scores, with_sum = draw(mix, (n, steps), generator), mix @ covariance_with(np.ones((1, steps)))[:, 0]
    sums = np.sqrt(with_sum.sum()) * ndtri((np.arange(n) + 0.5) / n)
    return scores + np.outer(sums - scores.sum(axis=1), with_sum / with_sum.sum())


def _locate(scores: Floats, probabilities: Floats) -> tuple[Ints, Floats]:
    """The piece in which each score falls, and how far along it."""
    ranks, edges = ndtr(scores), np.r_[0, probabilities, 1]
    piece = np.searchsorted(probabilities, ranks)
    return piece, (ranks - edges[piece]) / np.diff(edges)[piece]


def _counts_kept(values: Floats, quantiles: Floats, dither: Floats) -> Floats:
    """Rows with whole quantiles are rounded up or down by chance, which keeps their mean."""
    whole = (quantiles == quantiles.round()).all(axis=(1, 2))
    values[whole] = np.floor(values + dither)[whole]
    return values
