"""Ridge regression from sums of products.

Shapes: n regressions that are solved side by side, k folds, q columns, t rows.
"""

from dataclasses import dataclass

import numpy as np

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects.terms import Singles

ROUNDING = 1e-5  # of the diagonal: the sums are made in single precision, and must stay positive definite
OUTLYING = 1.5  # deviations: a larger error pulls no harder. It costs 4% of efficiency on normal errors
REWEIGHTINGS = 2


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

    def marginal(self, variances: Floats) -> "Sums":
        """What they say about a common mean, if each regression departs from it with these variances."""
        both = np.concatenate([self.gram, self.moment[..., None]], axis=-1)
        both = np.linalg.solve(self.precision(variances), both) / variances[:, None]
        return Sums(both[..., :-1].astype(float), both[..., -1].astype(float))

    def only(self, columns: Ints) -> "Sums":
        if len(columns) == self.moment.shape[-1]:
            return self
        return Sums(self.gram.take(columns, axis=-1).take(columns, axis=-2), self.moment[..., columns])

    def freedom(self, variances: Floats) -> Floats:
        """`[n, q]`: how far each coefficient follows the data, from 0 to 1."""
        return 1 - np.einsum("nqq->nq", np.linalg.inv(self.precision(variances))) / variances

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
        """Huber's weights."""
        return self.weight / np.maximum(np.abs(self.errors(coefficients)) / (OUTLYING * self.noise), 1)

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
