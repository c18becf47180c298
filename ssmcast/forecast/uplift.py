"""How season, calendar and known columns multiply slow demand. One item sells too little to tell, so pool.

`actual` and `exposure` are `[rows, steps]` of the past. Each row has a level of its own.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.outlook import Ints

Circumstances = Iterable[tuple[str, Ints]]

EVIDENCE = 3  # standard errors; several circumstances are tried, and most do nothing
RECURRENCES = 1.5  # a class of the calendar that came once cannot be told from a change of level
TINY = 1e-9


@dataclass(frozen=True)
class Factor:
    """One circumstance's effect, shrunk by gamma priors: the panel's to 1, and each item's to the panel's."""

    panel: list[float]  # for each class
    item_prior: float | None  # what the panel's factor counts for, in an item's sales; None if all are alike

    @classmethod
    def fit(cls, actual: Floats, exposure: Floats, classes: Ints, by_item: bool) -> "Factor":
        panel = _panel_factors(actual, _expected(actual, exposure), classes)
        expected = _expected(actual, exposure * panel[classes])
        return cls(panel.tolist(), _item_prior(actual, expected, classes) if by_item else None)

    def at(self, classes: Ints, actual: Floats, exposure: Floats) -> Floats:
        """The factor of each step of `classes`, which may go on beyond the past."""
        factors = np.append(self.panel, 1).take(classes, mode="clip")  # 1 for a class not met before
        if self.item_prior is None:
            return factors
        cells, width = _item_classes(classes), actual.shape[1]
        got, due = (
            np.bincount(cells[:, :width].ravel(), values.ravel(), cells.max() + 1)
            for values in (actual, _expected(actual, exposure * factors[:, :width]))
        )
        return factors * ((got + self.item_prior) / (due + self.item_prior))[cells]


def fit_factors(actual: Floats, exposure: Floats, circumstances: Circumstances) -> dict[str, Factor]:
    """One sweep of proportional fitting. Circumstances that show no effect are left out."""
    factors = {}
    for name, classes in circumstances:
        if name.startswith("driver") or _recurrences(classes, exposure) >= RECURRENCES:
            # One item's busy month is more often a passing rush than a season.
            factor = Factor.fit(actual, exposure, classes, by_item=name != "month")
            if factor.item_prior or np.ptp(factor.panel):
                factors[name], exposure = factor, exposure * factor.at(classes, actual, exposure)
    return factors


def uplift(
    factors: dict[str, Factor], actual: Floats, exposure: Floats, circumstances: Circumstances, horizon: int
) -> Floats:
    """`[rows, steps + horizon]`: the product of the factors."""
    rows, width = actual.shape
    product = np.ones((rows, width + horizon))
    for name, classes in circumstances:
        if name in factors:
            product *= factors[name].at(classes, actual, exposure * product[:, :width])
    return product


def _expected(actual: Floats, exposure: Floats) -> Floats:
    return exposure * (actual.sum(axis=1) / exposure.sum(axis=1).clip(TINY))[:, None]


def _noise(actual: Floats, expected: Floats) -> float:
    """Variance over mean."""
    return ((actual - expected) ** 2).sum() / max(expected.sum(), TINY)


def _panel_factors(actual: Floats, expected: Floats, classes: Ints) -> Floats:
    """The prior's spread is what a chi-square test finds beyond chance (DerSimonian and Laird 1986)."""
    got, due = (np.bincount(classes.ravel(), cells.ravel()) for cells in (actual, expected))
    met, noise = due > 0, _noise(actual, expected)
    freedom = max(met.sum() - 1, 1)
    excess = ((got - due)[met] ** 2 / due[met]).sum() - noise * freedom
    if excess <= max(noise * EVIDENCE * np.sqrt(2 * freedom), TINY):
        return np.ones(len(due))
    prior = noise * (due.sum() - due @ due / due.sum()) / excess
    return (got + prior) / (due + prior)


def _item_prior(actual: Floats, expected: Floats, classes: Ints) -> float | None:
    """By the method of moments: an item's residuals in one class covary if it has a factor of its own."""
    cells = _item_classes(classes).ravel()

    def pairs(values: Floats) -> float:
        return (np.bincount(cells, values.ravel()) ** 2).sum() - (values**2).sum()

    covariance, residuals = pairs(actual - expected), actual - expected
    if covariance <= EVIDENCE * np.sqrt(max(2 * pairs(residuals**2), TINY)):
        return None
    return float(_noise(actual, expected) * pairs(expected) / covariance)


def _item_classes(classes: Ints) -> Ints:
    return classes + (classes.max() + 1) * np.arange(len(classes))[:, None]


def _recurrences(classes: Ints, exposure: Floats) -> float:
    """How many times a usual class came round in the longest row."""
    longest = (exposure > 0).sum(axis=1).argmax()
    met = classes[longest, (exposure[longest] > 0).argmax() :]
    return np.count_nonzero(np.diff(met)) / len(np.unique(met))
