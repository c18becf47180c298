"""Ridge regression from sums of products, and the choice of its penalties by cross-validation.

Shapes: n regressions that are solved side by side, k folds, q columns, t rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects.terms import Singles

ROUNDING = 1e-5  # of the diagonal: the sums are made in single precision, and must stay positive definite
OUTLYING = 2.5  # deviations: a larger error counts for no more than one of this size
REWEIGHTINGS = 2
EVIDENCE_STEPS, SEARCH_STEPS = 5, 12
# A term's variance is counted in that of one coefficient's estimate, were it fitted alone.
LOOSE, LEAST, MOST = 100.0, 0.03, 1e7
DOUBT = 2.0  # the deviation of the logarithm of a variance from the evidence's, before cross-validation


@dataclass(frozen=True)
class Sums:
    gram: Floats  # [..., q, q]
    moment: Floats  # [..., q]

    @classmethod
    def of(cls, x: Singles, z: Singles, weight: np.ndarray) -> "Sums":
        """From inputs `[q, n, t]`, and outputs and weights `[n, t]`."""
        root = np.sqrt(weight).astype(np.float32)
        x = (x * root).transpose(1, 0, 2)
        return cls(
            (x @ x.transpose(0, 2, 1)).astype(float), (x @ (z * root)[..., None])[..., 0].astype(float)
        )

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.gram + other.gram, self.moment + other.moment)

    def scaled(self, factor: Floats) -> "Sums":
        return Sums(self.gram * factor[:, None, None], self.moment * factor[:, None])

    def less(self, coefficients: Floats) -> "Sums":
        """The sums for what these coefficients leave."""
        return Sums(self.gram, self.moment - (self.gram @ coefficients[..., None])[..., 0])

    def pooled(self, group: Ints, groups: int) -> "Sums":
        """Added up over the first axis by group. Those of group -1 are left out."""
        members = (group == np.arange(groups)[:, None]).astype(self.gram.dtype)
        return Sums(np.tensordot(members, self.gram, 1), np.tensordot(members, self.moment, 1))

    def precision(self, variances: Floats) -> Floats:
        matrix, diagonal = self.gram.astype(float), np.arange(len(variances))
        matrix[..., diagonal, diagonal] += ROUNDING * matrix[..., diagonal, diagonal] + 1 / variances
        return matrix

    def solve(self, variances: Floats) -> Floats:
        return np.linalg.solve(self.precision(variances), self.moment[..., None])[..., 0].astype(float)


@dataclass(frozen=True)
class Regression:
    x: Singles  # [q, n, t]
    z: Singles  # [n, t]
    weight: np.ndarray  # [n, t]: of a row that is no outlier; the inverse of its variance if it is new
    noise: np.ndarray  # [n, t] or [n, 1]: the deviation that outliers are judged by

    def errors(self, coefficients: Floats) -> Singles:
        return self.z - (coefficients[:, None].astype(np.float32) @ self.x.transpose(1, 0, 2))[:, 0]

    def damped(self, coefficients: Floats) -> np.ndarray:
        """The weights with outliers damped."""
        return self.weight / np.maximum(np.abs(self.errors(coefficients)) / (OUTLYING * self.noise), 1) ** 2

    def robust_sums(self, variances: Floats, earlier: Sums) -> Sums:
        """The `earlier` sums with these rows, by iteratively reweighted least squares."""
        weight = self.weight
        for _ in range(REWEIGHTINGS):
            weight = self.damped((earlier + Sums.of(self.x, self.z, weight)).solve(variances))
        return earlier + Sums.of(self.x, self.z, weight)

    def by_fold(self, weight: np.ndarray, fold: Ints) -> Sums:
        """`[n, k, ...]`."""
        parts = []
        for inside in (fold == one for one in range(fold.max() + 1)):
            rows = np.flatnonzero(inside.any(axis=0))
            parts.append(Sums.of(self.x.take(rows, axis=2), self.z[:, rows], (weight * inside)[:, rows]))
        return Sums(
            *(np.stack(field, axis=1) for field in zip(*(vars(p).values() for p in parts), strict=True))
        )


class Validation:
    """Judges the prior variance of each term by sums `[n, k, ...]` whose folds are stretches of time."""

    def __init__(self, folds: Sums, widths: list[int]) -> None:
        self.folds, self.term = folds, np.repeat(np.arange(len(widths)), widths)
        self.whole = Sums(folds.gram.sum(axis=1), folds.moment.sum(axis=1))
        self.others = Sums(self.whole.gram[:, None] - folds.gram, self.whole.moment[:, None] - folds.moment)
        diagonal = np.einsum("nqq->q", self.whole.gram) / len(folds.gram)
        self.shown = self._by_term(diagonal) > 0
        self.unit = self._by_term(diagonal > 0).clip(1) / self._by_term(diagonal).clip(1e-30)

    def _by_term(self, values: np.ndarray) -> Floats:
        return np.bincount(self.term, values).astype(float)

    def by_evidence(self) -> Floats:
        """MacKay's fixed point for the variances that make the data most likely."""
        variances = LOOSE * self.unit
        for _ in range(EVIDENCE_STEPS):
            covariance = np.linalg.inv(self.whole.precision(variances[self.term]))
            squares = ((covariance @ self.whole.moment[..., None])[..., 0] ** 2).sum(axis=0)
            freedom = (1 - np.einsum("nqq->nq", covariance) / variances[self.term]).sum(axis=0)
            variances = self._by_term(squares) / self._by_term(freedom).clip(1e-9)
            variances = variances.clip(LEAST * self.unit, MOST * self.unit)
        return variances

    def held_out(self, variances: Floats) -> tuple[float, Floats]:
        """By how much the squared errors of unseen folds fall, and its slope in each log variance."""
        live = np.flatnonzero(variances[self.term] > 0)
        own, others = (self._only(sums, live) for sums in (self.folds, self.others))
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
        whole = self._only(self.whole, live)
        return float((whole.solve(variances[self.term][live]) * whole.moment).sum())

    def tuned(self, start: Floats) -> Floats:
        """The variances that do best on unseen folds. One that no fold can judge stays at its `start`."""

        def loss(change: Floats) -> tuple[float, Floats]:
            gain, slope = self.held_out(start * np.exp(change))
            return (change @ change / DOUBT**2 - gain) / 2, change / DOUBT**2 - slope / 2

        bounds, limit = [(-6 * DOUBT, 2 * DOUBT)] * len(start), {"maxfun": SEARCH_STEPS}
        return start * np.exp(minimize(loss, 0 * start, jac=True, bounds=bounds, options=limit).x)

    def _only(self, sums: Sums, columns: Ints) -> Sums:
        if len(columns) == len(self.term):
            return sums
        return Sums(sums.gram.take(columns, axis=-1).take(columns, axis=-2), sums.moment[..., columns])
