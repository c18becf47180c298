"""Intermittent demand as the chance of a sale times its size, after Teunter, Syntetos and Babai (2011).

Both are weighted means of the item's past. How far back they look is learnt from all slow movers together.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, softmax

from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.demand import Demand, Flags
from ssmcast.forecast.uplift import Factor, fit_factors, uplift

HALF_LIVES = np.array([2, 4, 8, 16, 32, 64, 128, 256, np.inf])  # in steps
RECENT_SHARES = (0, 0.25, 0.5, 0.75, 1)  # of a recent mean in its mix with the mean of the whole past
TRIALS = (8, 200)  # earlier cutoffs on which the mixes are tried: the fewer the items, the more it takes
TRIAL_CELLS = 4_000_000  # of all trials together: a tenth of a second
DRIFT_EVIDENCE = 2  # standard errors, within which a bias in the trials is taken for chance
PANEL_STEPS = (1, 50)  # the least and the most that the panel's chance counts for, in an item's own steps
PANEL_SALES = 3  # what the panel's spread of sizes counts for, in an item's own sales
USUAL_SPREAD = 0.25  # variance over squared mean of sizes, where no item has sold twice
RETIREMENT = 0.002  # the chance that a sale is an item's last: it is given up after about 15 missed sales
LULL_SHAPE = 4  # of the gamma by which a living item's rate wanders; it makes long lulls likelier


@dataclass(frozen=True)
class SlowMovers:
    chance: float  # of a sale in a step, over the panel
    chance_steps: float  # what that counts for: much where the items are alike
    size: float  # of a typical item's sale
    spread: float  # of an item's sizes: variance over squared mean
    memory: list[float]  # the weight of each of HALF_LIVES
    drift: float  # sales over their forecasts in the trials: below 1 in a range that is ageing
    chance_factors: dict[str, Factor]
    size_factors: dict[str, Factor]

    @classmethod
    def fit(cls, demand: Demand, horizon: int) -> "SlowMovers":
        sold, on_sale = demand.sold.astype(float), demand.on_sale.astype(float)
        sales, steps = sold.sum(axis=1), on_sale.sum(axis=1)
        size, relative = demand.sizes.sum(axis=1) / sales.clip(1), demand.relative_sizes
        repeats = (sales - 1).clip(0).sum()
        circumstances = list(demand.circumstances(0))
        chance, chance_steps = _beta_prior(sales, steps)
        model = cls(
            chance,
            chance_steps,
            size=float(np.median(size[size > 0])),
            spread=float((((relative - sold) ** 2).sum() + USUAL_SPREAD) / (repeats + 1)),
            memory=[],
            drift=1,
            chance_factors=fit_factors(sold, on_sale, circumstances),
            size_factors=fit_factors(relative, sold, circumstances),
        )
        on_chance, on_size = model._uplifts(demand, 0)
        return model._tried(sold, on_sale * on_chance, relative / on_size, horizon)

    def _uplifts(self, demand: Demand, horizon: int) -> tuple[Floats, Floats]:
        """`[rows, width + horizon]`: of the chance, and of the size."""
        circumstances = (
            list(demand.circumstances(horizon)) if self.chance_factors or self.size_factors else []
        )
        sold, on_sale = demand.sold.astype(float), demand.on_sale.astype(float)
        return (
            uplift(self.chance_factors, sold, on_sale, circumstances, horizon),
            uplift(self.size_factors, demand.relative_sizes, sold, circumstances, horizon),
        )

    def _tried(self, sold: Floats, exposure: Floats, sizes: Floats, horizon: int) -> "SlowMovers":
        """With the mixes averaged by their likelihood at earlier cutoffs, and with the bias left there."""
        own, whole_past = np.eye(len(HALF_LIVES)), np.eye(len(HALF_LIVES))[-1]
        mixes = np.concatenate([share * own + (1 - share) * whole_past for share in RECENT_SHARES])
        width = sold.shape[1]
        stride = max(width // 2 // int(np.clip(TRIAL_CELLS // sold.size, *TRIALS)), 1)
        span = min(horizon, max(stride, width // TRIALS[0]))
        errors, compared, due, got = np.zeros(len(mixes)), 0, [], []
        for cutoff in range(width - span, (width - 1) // 2, -stride):
            known = exposure[:, :cutoff].any(axis=1)
            past, ahead = (known, slice(cutoff)), (known, slice(cutoff, cutoff + span))
            usual = (sizes[past].sum(axis=1) + 1) / (sold[past].sum(axis=1) + 1)
            rates = self._chances(sold[past], exposure[past]) * _recent_ratios(sizes[past], sold[past], usual)
            rates, sales, steps = rates @ mixes.T, sizes[ahead].sum(axis=1), exposure[ahead].sum(axis=1)
            due.append(steps @ rates)
            got.append(sales.sum())
            errors += ((steps[:, None] * rates - sales[:, None]) ** 2).sum(axis=0)
            compared += int(np.count_nonzero(steps))
        repeats = max(span / stride, 1)  # how many trials meet the same step
        weights = softmax(-compared / repeats / 2 * np.log(errors + 1e-9))  # Gaussian, of unknown variance
        drift = _drift(np.array(got), due @ weights, repeats) if got else 1.0
        return replace(self, memory=(weights @ mixes).tolist(), drift=drift)

    def _chances(self, sold: Floats, exposure: Floats) -> Floats:
        """`[rows, HALF_LIVES]`: the chance of a sale in an ordinary step."""
        sales, steps = sold.sum(axis=1), exposure.sum(axis=1)
        overall = (sales + self.chance_steps * self.chance) / (steps + self.chance_steps)
        chances = _recent_ratios(sold, exposure, overall)
        since_sale = ~np.logical_or.accumulate(sold[:, ::-1] > 0, axis=1)[:, ::-1]
        lull = (exposure * since_sale).sum(axis=1)
        missed = lull * sales / (steps - lull + self.chance_steps)
        lull_if_alive = (1 + missed / LULL_SHAPE) ** -LULL_SHAPE
        return chances * (lull_if_alive / (lull_if_alive + RETIREMENT))[:, None]

    def forecast(
        self, demand: Demand, whole: Flags, horizon: int, probabilities: Floats
    ) -> tuple[Floats, Floats]:
        """The mean `[rows,h]` and the quantiles `[rows,h,q]`. Sizes are log-normal."""
        sold, width = demand.sold.astype(float), demand.width
        on_chance, on_size = self._uplifts(demand, horizon)
        chance = self._chances(sold, demand.on_sale * on_chance[:, :width]) @ self.memory
        chance = (self.drift * chance[:, None] * on_chance[:, width:]).clip(1e-12, 1)
        sales, exposure = sold.sum(axis=1), sold * on_size[:, :width]
        overall = np.where(sales > 0, demand.sizes.sum(axis=1) / exposure.sum(axis=1).clip(1e-9), self.size)
        size = (_recent_ratios(demand.sizes, exposure, overall) @ self.memory)[:, None] * on_size[:, width:]
        scatter = ((demand.sizes / overall[:, None] - exposure) ** 2).sum(axis=1)
        spread = (scatter + PANEL_SALES * self.spread) / ((sales - 1).clip(0) + PANEL_SALES)
        sigma = np.sqrt(np.log1p(spread))[:, None, None]
        among_sales = (1 - (1 - probabilities) / chance[..., None]).clip(0)
        sizes = size[..., None] * np.exp(sigma * (ndtri(among_sales) - sigma / 2))
        sizes[whole] = sizes[whole].round().clip(1)
        return chance * size, np.where(among_sales > 0, sizes, 0)


def _recent_ratios(amounts: Floats, exposure: Floats, overall: Floats) -> Floats:
    """`[rows, HALF_LIVES]`: discounted amount per exposure, with one more unit at the overall ratio."""
    weights = 0.5 ** (np.arange(amounts.shape[1])[::-1, None] / HALF_LIVES)
    ratios = (amounts @ weights + overall[:, None]) / (exposure @ weights + 1)
    ratios[:, -1] = overall
    return ratios


def _beta_prior(sales: Floats, steps: Floats) -> tuple[float, float]:
    """The mean and the weight of a beta distribution of the items' chances, by the method of moments."""
    chance = sales.sum() / steps.sum()
    binomial = chance * (1 - chance)
    between = (((sales - chance * steps) ** 2 / steps).sum() - binomial * (len(steps) - 1)) / steps.sum()
    weight = binomial / between - 1 if between > 0 else np.inf
    return float(chance), float(np.clip(weight, PANEL_STEPS[0], min(PANEL_STEPS[1], len(steps))))


def _drift(got: Floats, due: Floats, repeats: float) -> float:
    """Their ratio over the trials, shrunk to 1 by its standard error (the non-negative garrote)."""
    excess = got.sum() - due.sum()
    doubt = DRIFT_EVIDENCE**2 * repeats * max(len(got) * (got - due).var(), due.sum())
    return float(1 + (excess - doubt / excess) / due.sum()) if excess**2 > doubt > 0 else 1.0
