"""A term of the regression: a few inputs that share one prior variance, and belong to one effect.

A unit is one target of one series. Shapes: u units, t rows of each, q columns of a regression.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from ssmcast.data_provider.frequency import Ints

Singles = NDArray[np.float32]

# Effects that no column of the user's gives. A driver's effect is `driver:` and its name.
WEEK, TREND, YEAR, DATES, FEASTS, MONTH, HOLIDAYS = (
    "week",
    "trend",
    "year",
    "dates",
    "feasts",
    "month",
    "holidays",
)
NUISANCE = (WEEK, TREND)  # always fitted, so that no other effect stands in for them
DRIVER, LEAD = "driver:", "lead:"


@dataclass(frozen=True)
class Term:
    """Every product of a row of `basis` and a row of `by`. It is kept in factors, which are far smaller."""

    effect: str
    name: str
    basis: Singles  # [a, m]: for m days, say
    index: Ints  # [u, t]: each row's place among the m
    by: Singles | None = None  # [b, u, t]

    @classmethod
    def of_rows(cls, effect: str, name: str, basis: np.ndarray, by: Singles | None = None) -> "Term":
        """From a basis `[a, u, t]`."""
        index = np.arange(basis[0].size).reshape(basis.shape[1:])
        return cls(effect, name, basis.reshape(len(basis), -1).astype(np.float32, copy=False), index, by)

    @property
    def key(self) -> str:
        return f"{self.effect}/{self.name}"

    @property
    def width(self) -> int:
        return len(self.basis) * (1 if self.by is None else len(self.by))

    @property
    def peak(self) -> float:
        """No input is larger than this."""
        return float(np.abs(self.basis).max() * (1 if self.by is None else np.abs(self.by).max()))

    def times(self, name: str, by: Singles) -> "Term":
        return replace(self, name=f"{self.name} by {name}", by=by)

    def columns(self, rows: slice) -> Singles:
        """`[width, u, rows]`."""
        basis = self.basis.take(self.index[:, rows], axis=1)
        if self.by is None:
            return basis
        return (basis[:, None] * self.by[:, :, rows]).reshape(self.width, *basis.shape[1:])

    def value(self, coefficients: np.ndarray) -> Singles:
        """`[u, t]`, from coefficients `[1, width]` that the units share or `[u, width]` of their own."""
        weights = coefficients.reshape(len(coefficients), len(self.basis), -1).astype(np.float32)
        # BLAS rounds a row differently as the table grows, and FlowState's state needs an unchanged past.
        if len(weights) == 1:
            mixed = np.einsum("ab,am->bm", weights[0], self.basis).take(self.index, axis=1)
        else:
            mixed = np.einsum("uab,aut->but", weights, self.basis.take(self.index, axis=1))
        return mixed[0] if self.by is None else (mixed * self.by).sum(axis=0)


def effect_of(key: str) -> str:
    return key.rpartition("/")[0]


def values_by_effect(terms: list[Term], coefficients: np.ndarray) -> dict[str, Singles]:
    """What each effect adds to the working scale, from `[1 or u, q]` coefficients."""
    values: dict[str, Singles] = {}
    ends = np.cumsum([term.width for term in terms], dtype=int)
    for term, end in zip(terms, ends, strict=True):
        value = term.value(coefficients[:, end - term.width : end])
        values[term.effect] = values[term.effect] + value if term.effect in values else value
    return values


def total(values: dict[str, Singles]) -> Singles:
    return reduce(np.add, values.values())


def waves(phase: np.ndarray, harmonics: range) -> Singles:
    """Fourier terms of a phase that runs from 0 to 1: `[2 x harmonics, ...]`."""
    angles = np.multiply.outer(2 * np.pi * np.array(harmonics), phase).astype(np.float32)
    return np.concatenate([np.sin(angles), np.cos(angles)])


def shifted(values: np.ndarray, steps: int) -> np.ndarray:
    """The values of `steps` earlier along the last axis (later, if negative); zero past the ends."""
    moved = np.roll(values, steps, axis=-1)
    moved[..., slice(steps) if steps >= 0 else slice(steps, None)] = 0
    return moved
