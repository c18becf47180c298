"""How a series' errors hang together over the steps of a forecast: the correlation of a Gaussian copula.

An error is a mix of five processes, each of variance 1 at every step: fresh noise, a brief and a slow
disturbance, a random walk, and one shock to the whole horizon. They are defined at any horizon.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtri, softmax

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects.smoothing import decayed_sums
from ssmcast.forecast.outlook import Ints, Outlook

PERSISTENCE = (
    0,
    0.7,
    0.95,
    1,
)  # of the first four processes: half-lives of none, 2 and 14 steps, and for ever
PANEL_PRIOR = 3  # how many series PRIOR counts for
EM_ROUNDS = 20  # the weights of the mixes have settled to a few percent by then
FITTED_ROWS = 60_000  # of a large backtest, at most; series that it leaves out get the panel's mix


def _mixes() -> Floats:
    """`[mixes, processes]`: shares of variance. Dense near pure noise, where a sum feels them most."""
    lasting = [np.array(parts) / 2 for parts in product(range(3), repeat=4) if sum(parts) == 2]
    shares = (0.03, 0.07, 0.13, 0.2, 0.3, 0.45, 0.6, 0.8, 0.98)
    return np.array([[1, 0, 0, 0, 0], *([1 - share, *(share * one)] for share in shares for one in lasting)])


MIXES = _mixes()
# Before any evidence, slight correlation is likelier than strong, and none at all has a chance of a quarter.
_ODDS = (1 - MIXES[1:, 0]) ** -0.5
PRIOR = np.r_[1, 3 * _ODDS / _ODDS.sum()] / 4


@dataclass(frozen=True)
class StepCorrelation:
    mixes: list[list[float]]  # those in use; the first is the panel's, for series that are new to the run
    choices: list[list[int]]  # [series][target]

    @classmethod
    def fit(cls, held_out: Outlook, actual: Floats, data: Dataset) -> "StepCorrelation":
        """Empirical Bayes over MIXES, from held-out forecasts and their `actual` values (NaN if unknown)."""
        shape = (len(data.lengths), len(data.layout.targets))
        rows = np.flatnonzero(
            held_out.quantiles[..., -1].sum(axis=1) > held_out.quantiles[..., 0].sum(axis=1)
        )
        rows = rows[:: 1 + len(rows) // FITTED_ROWS]
        steps = 1 + np.flatnonzero(~np.isnan(actual[rows]).all(axis=0)).max(initial=1)
        if actual.shape[1] < 2 or not len(rows):
            return cls.unknown(data)
        quantiles, actual = held_out.quantiles[rows, :steps], actual[rows, :steps]
        scores, kept = _normal_scores(quantiles, held_out.probabilities, actual)
        blocks = _doubling_blocks(steps)
        covariances = np.tensordot(MIXES, block_covariances(blocks), 1)
        cells, cell = np.unique(held_out.series[rows] * shape[1] + held_out.target[rows], return_inverse=True)
        likelihood = np.zeros((len(cells), len(MIXES)))
        for share in np.unique(kept):
            own, diluted = kept == share, share * covariances + (1 - share) * covariances[0]
            np.add.at(likelihood, cell[own], _likelihood(scores[own], blocks, diluted))
        posterior = _posterior(likelihood * _distinct_share(held_out.seen[rows], cell, steps)[:, None])
        # What a mix is for: the variance of the sum up to the end of each block.
        offered = np.log(np.einsum("mii->mi", covariances.cumsum(axis=1).cumsum(axis=2)))
        wanted = np.vstack([posterior.mean(axis=0), posterior]) @ offered
        nearest = ((offered**2).sum(axis=1) - 2 * wanted @ offered.T).argmin(axis=1)
        used, choices = list(dict.fromkeys(nearest.tolist())), np.zeros(shape, int)
        choices.flat[cells] = [used.index(mix) for mix in nearest[1:]]
        return cls(MIXES[used].tolist(), choices.tolist())

    @classmethod
    def unknown(cls, data: Dataset) -> "StepCorrelation":
        """The prior's mean, where there is no backtest to learn from."""
        return cls(
            [(PRIOR @ MIXES).tolist()], [[0] * len(data.layout.targets)] * len(data.layout.ids or [None])
        )

    def among_all_mixes(self) -> "StepCorrelation":
        """With choices that mean the same in every shard of a panel."""
        places = 1 + np.abs(np.array(self.mixes)[:, None] - MIXES).sum(axis=2).argmin(axis=1)
        return StepCorrelation([self.mixes[0], *MIXES.tolist()], places[self.choices].tolist())

    def choices_for(self, outlook: Outlook, data: Dataset) -> Ints:
        slots = data.slots[outlook.series]
        return np.where(slots >= 0, np.array(self.choices)[slots, outlook.target], 0)


def with_shock(mix: list[float], share: float) -> Floats:
    """The mix, with at least this share for the shock to the whole horizon."""
    shock = max(mix[-1], share)
    return np.append(np.array(mix[:-1]) * (1 - shock) / (1 - mix[-1]), shock)


def draw(mix: Floats, shape: tuple[int, ...], generator: np.random.Generator) -> Floats:
    """Standard normal scores, correlated along the last axis."""
    scores = np.zeros(shape) + np.sqrt(mix[-1]) * generator.standard_normal((*shape[:-1], 1))
    for share, persistence in zip(mix, PERSISTENCE, strict=False):
        if share:
            process = decayed_sums(generator.standard_normal(shape), persistence)
            scores += np.sqrt(share) / _deviation(persistence, shape[-1]) * process
    return scores


def covariance_with(blocks: Floats) -> Floats:
    """`[processes, blocks, steps]`: of each step with the sums that the rows of `blocks` weigh."""
    parts = []
    for persistence in PERSISTENCE:
        deviation = _deviation(persistence, blocks.shape[1])
        loadings = decayed_sums((blocks / deviation)[:, ::-1], persistence)[:, ::-1]
        parts.append(decayed_sums(loadings, persistence) / deviation)
    return np.stack([*parts, np.ones_like(blocks) * blocks.sum(axis=1, keepdims=True)])


def block_covariances(blocks: Floats) -> Floats:
    return covariance_with(blocks) @ blocks.T


def _deviation(persistence: float, steps: int) -> Floats:
    return np.sqrt(decayed_sums(np.ones(steps), persistence**2))


def _doubling_blocks(steps: int) -> Floats:
    """`[blocks, steps]`: marks step 1, step 2, steps 3 to 4, 5 to 8, ... Short and long sums count alike."""
    block = np.ceil(np.log2(np.arange(1, steps + 1)))
    return (block == np.unique(block)[:, None]).astype(float)


def _normal_scores(quantiles: Floats, probabilities: Floats, actual: Floats) -> tuple[Floats, Floats]:
    """Randomised quantile residuals (Dunn and Smyth 1996), and the share of correlation that they keep.

    A count that ties with several quantiles gets a random place among them, which dilutes its correlation.
    """
    edges, actual = np.r_[probabilities[0], probabilities, probabilities[-1]], actual[..., None]
    below, reached = (quantiles < actual).sum(axis=2), (quantiles <= actual).sum(axis=2)
    lower = np.take_along_axis(quantiles, (below - 1).clip(0)[..., None], 2)
    upper = np.take_along_axis(quantiles, below.clip(max=len(probabilities) - 1)[..., None], 2)
    between = np.divide(actual - lower, upper - lower, out=np.zeros_like(actual), where=upper > lower)[..., 0]
    tied = reached > below
    start = edges[below] + np.where(tied, 0.5, between) * np.diff(edges)[below]
    end = np.where(tied, edges[reached] + np.diff(edges)[reached] / 2, start)
    first, second = ndtri(start + (end - start) * np.random.default_rng(0).random((2, *start.shape)))
    first[np.isnan(actual[..., 0])] = np.nan
    chance = np.nan_to_num((first - second) ** 2 / 2).mean(axis=1)
    return first, ((1 - chance).clip(0) ** 2).round(2)


def _likelihood(scores: Floats, blocks: Floats, covariances: Floats) -> Floats:
    """`[rows, mixes]`: of the block sums under an angular Gaussian, which is blind to the bands' width."""
    counts = ~np.isnan(scores) @ blocks.T
    sums = np.nan_to_num(scores) @ blocks.T * blocks.sum(axis=1) / counts.clip(1)
    pairs = (sums[:, :, None] * sums[:, None]).reshape(len(sums), -1)
    distances = pairs @ np.linalg.inv(covariances).reshape(len(covariances), -1).T
    likelihood = -(np.linalg.slogdet(covariances)[1] + len(blocks) * np.log(distances.clip(1e-12))) / 2
    return likelihood * (counts.all(axis=1) & sums.any(axis=1))[:, None]


def _distinct_share(seen: Ints, cell: Ints, steps: int) -> Floats:
    """For each cell, the share of its forecast steps that no forecast from an earlier cutoff covers."""
    order = np.lexsort((seen, cell))
    fresh = np.where(np.diff(cell[order], prepend=-1), steps, np.diff(seen[order], prepend=0).clip(max=steps))
    return np.bincount(cell[order], fresh) / np.bincount(cell) / steps


def _posterior(likelihood: Floats) -> Floats:
    """Each cell's weights of the mixes, under a prior that EM fits to all cells."""
    relative, prior = softmax(likelihood, axis=1), PRIOR
    for _ in range(EM_ROUNDS):
        prior = prior * (relative.T @ (1 / (relative @ prior))) + PANEL_PRIOR * PRIOR
    return relative * prior / (relative @ prior)[:, None]
