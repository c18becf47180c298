"""What a sample of units says about some terms: how far to shrink each, and which effects to drop."""

import numpy as np

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects import fitting
from ssmcast.forecast.effects.design import Batch
from ssmcast.forecast.effects.ridge import Regression, Sums
from ssmcast.forecast.effects.terms import DATES, DRIVER, HOLIDAYS, NUISANCE, YEAR, Singles, Term
from ssmcast.forecast.effects.validation import LEAST, LOOSE, Validation

FOLDS = 5
# Gains are falls of the squared errors, in variances of one independent error. Chance gives 4 once in twenty.
GAIN_IF_NAMED, GAIN_IF_FOUND = 4.0, 10.0  # the user's word counts for a driver; nobody's for the calendar
GAIN_PER_TERM = 2.0  # its variance was tuned on the same folds: Akaike's price of a parameter
BLOCK = 6  # half-lives of the level, after which errors are taken to be independent
# An effect that was seen in one fold alone, like a first Christmas, stays if it is plain and harms no other.
PLAIN, HARMLESS = 30.0, -2.0


class Evidence:
    def __init__(self, batch: Batch, terms: list[Term], z: Singles, left: float) -> None:
        self.batch, self.terms, fresh = batch, terms, np.zeros_like(batch.rows.taught)
        self.units, self.rows = fitting.regression(batch, terms, z, fresh, left), fitting.window(batch, fresh)
        self._positions = batch.rows.first[:, None] + batch.rows.row[self.rows]
        # No coefficient is expected to move a value farther than the history ever moved.
        self._most = (np.nanmax(np.abs(batch.z)) / np.array([term.peak or 1 for term in terms])) ** 2

    def loose(self, sums: Sums) -> Floats:
        """A variance for each column that shrinks little, but keeps a first fit from following noise."""
        diagonal = np.einsum("nqq->q", sums.gram) / len(sums.gram)
        return np.minimum(LOOSE / diagonal.clip(1e-30), fitting.per_column(self._most, self.terms))

    def folds(self, fit: Regression, coefficients: Floats) -> Sums:
        """Long stretches of time, the same for all units: no neighbouring day or series gives a fold away."""
        edges = np.quantile(self._positions[self.units.weight > 0], np.arange(1, FOLDS) / FOLDS)
        fold = np.searchsorted(edges, self._positions).reshape(fit.z.shape)
        return fit.by_fold(fit.damped(coefficients), fold)

    def validation(self, folds: Sums) -> Validation:
        return Validation(folds, [term.width for term in self.terms], self._most)

    def overlap(self, coefficients: Floats, pooled: bool) -> float:
        """How many rows of a day, in one unit or in all, hold one independent error between them."""
        errors = self.units.errors(coefficients) * np.sqrt(self.units.weight)
        return self._design_effect(errors, max(round(self.batch.clock.steps_per_day), 2), pooled)

    def _design_effect(self, values: np.ndarray, steps: int, pooled: bool) -> float:
        """Kish's: how much more the sums of blocks of time vary than those of independent values would."""
        block = np.unique(self._positions // steps, return_inverse=True)[1].reshape(values.shape)
        if not pooled:
            block = block + np.arange(len(block))[:, None] * (block.max() + 1)
        sums = np.bincount(block.ravel(), values.ravel())
        return max(float((sums**2).sum() / max((values**2).sum(), 1e-300)), 1.0)

    def pruned(
        self, validation: Validation, variances: Floats, overlap: float, units: Ints | slice = slice(None)
    ) -> Floats:
        """Backward elimination of whole effects, the last first, and of terms that are shrunk to nothing."""
        effect, regressions = np.array([term.effect for term in self.terms]), len(validation.whole.gram)
        coefficients = np.zeros((len(self.units.z), len(validation.term)))
        coefficients[units] = validation.whole.solve(variances[validation.term])  # of those that it judges
        errors = self.units.errors(coefficients) * self.units.weight
        variances = variances * ((variances > 2 * LEAST * validation.unit) | np.isin(effect, NUISANCE))
        gain = validation.held_out(variances)[0]
        for name in reversed(dict.fromkeys(effect[(variances > 0) & ~np.isin(effect, NUISANCE)])):
            own, named = (effect == name) & (variances > 0), name == HOLIDAYS or name.startswith(DRIVER)
            # A slow effect meets slow errors, as in a random walk, and then chance gives it larger gains.
            pull = errors * (self.units.z - self.units.errors(coefficients * own[validation.term]))
            chance = max(
                self._design_effect(pull, round(BLOCK * self.batch.design.half_life), True) / overlap, 1
            )
            without = variances * ~own
            lost = gain - validation.held_out(without)[0]
            if lost / chance > (GAIN_IF_NAMED if named else GAIN_IF_FOUND) + GAIN_PER_TERM * own.sum():
                continue
            rare = (named or name in (DATES, YEAR)) and lost / chance > HARMLESS
            if (
                not rare
                or validation.fitted(variances) - validation.fitted(without) < PLAIN * regressions * chance
            ):
                variances, gain = without, gain - lost
        return variances

    def by_key(self, variances: Floats) -> dict[str, float]:
        return {term.key: float(one) for term, one in zip(self.terms, variances, strict=True) if one}
