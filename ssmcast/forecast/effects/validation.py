"""The choice of a ridge regression's penalties: by the evidence first, and then by cross-validation."""

import numpy as np

from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects.ridge import Sums

EVIDENCE_STEPS, SEARCH_STEPS = 4, 10  # three times as many gave no better forecasts
# A term's variance is counted in that of one coefficient's estimate, were it fitted alone.
LOOSE, LEAST = 100.0, 0.03
DOUBT = 1.5  # the deviation of the logarithm of a variance from the evidence's, before cross-validation


class Validation:
    """Judges the prior variance of each term by sums `[n, k, ...]` whose folds are stretches of time."""

    def __init__(self, folds: Sums, widths: list[int], most: Floats) -> None:
        self.folds, self.term = folds, np.repeat(np.arange(len(widths)), widths)
        self.whole = Sums(folds.gram.sum(axis=1), folds.moment.sum(axis=1))
        self.others = Sums(self.whole.gram[:, None] - folds.gram, self.whole.moment[:, None] - folds.moment)
        diagonal = np.einsum("nqq->q", self.whole.gram) / len(folds.gram)
        shown = diagonal * most[self.term] > 1e-6
        self.unit = np.minimum(self._by_term(shown).clip(1) / self._by_term(diagonal).clip(1e-30), most)
        self.most = most

    def _by_term(self, values: np.ndarray) -> Floats:
        return np.bincount(self.term, values).astype(float)

    def by_evidence(self) -> Floats:
        """MacKay's fixed point for the variances that make the data most likely."""
        variances = np.minimum(LOOSE * self.unit, self.most)
        for _ in range(EVIDENCE_STEPS):
            squares = (self.whole.solve(variances[self.term]) ** 2).sum(axis=0)
            freedom = self.whole.freedom(variances[self.term]).sum(axis=0)
            variances = self._by_term(squares) / self._by_term(freedom).clip(1e-9)
            variances = variances.clip(LEAST * self.unit, self.most)
        return variances

    def held_out(self, variances: Floats) -> tuple[float, Floats]:
        """By how much the squared errors of unseen folds fall, and its slope in each log variance."""
        from scipy.linalg import cho_factor, cho_solve

        live = np.flatnonzero(variances[self.term] > 0)
        own, others = (sums.only(live) for sums in (self.folds, self.others))
        prior, slope = variances[self.term][live], np.zeros(len(self.term))
        gain = 0.0
        precisions = others.precision(prior)
        for one in np.ndindex(own.moment.shape[:2]) if len(live) else ():
            factor = cho_factor(precisions[one].T, overwrite_a=True, check_finite=False)
            coefficients = cho_solve(factor, others.moment[one], check_finite=False)
            unexplained = own.moment[one] - own.gram[one] @ coefficients
            gain += coefficients @ (own.moment[one] + unexplained)
            slope[live] += 2 * cho_solve(factor, unexplained, check_finite=False) * coefficients / prior
        return float(gain), self._by_term(slope)

    def fitted(self, variances: Floats) -> float:
        """By how much the penalised squared errors of all rows fall."""
        live = np.flatnonzero(variances[self.term] > 0)
        whole = self.whole.only(live)
        return float((whole.solve(variances[self.term][live]) * whole.moment).sum())

    def tuned(self, start: Floats) -> Floats:
        """The variances that do best on unseen folds. One that no fold can judge stays at its `start`."""
        from scipy.optimize import minimize

        def loss(change: Floats) -> tuple[float, Floats]:
            gain, slope = self.held_out(start * np.exp(change))
            return float(change @ change / DOUBT**2 - gain) / 2, change / DOUBT**2 - slope / 2

        bounds = [(-6 * DOUBT, min(2 * DOUBT, top)) for top in np.log(self.most / start)]
        found = minimize(loss, 0 * start, jac=True, bounds=bounds, options={"maxfun": SEARCH_STEPS})
        return start * np.exp(found.x)
