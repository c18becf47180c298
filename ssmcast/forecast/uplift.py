"""How season, calendar and known columns multiply slow demand. One item sells too little to tell, so pool."""

from collections.abc import Iterable

import numpy as np

from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.outlook import Ints

Factors = dict[str, list[float]]  # for each circumstance that matters, a factor for each of its classes

EVIDENCE = 3  # standard deviations of a chi-square; several circumstances are tried, and most do nothing
RECURRENCES = 2  # a class of the calendar that came once cannot be told from a change of level


def fit_factors(actual: Floats, exposure: Floats, circumstances: Iterable[tuple[str, Ints]]) -> Factors:
    """One sweep of proportional fitting, each factor shrunk to 1 by a gamma prior whose spread is estimated.

    `actual` and `exposure` are `[rows, steps]`. Each row has a level of its own.
    """
    factors: Factors = {}
    for name, classes in circumstances:
        if not name.startswith("driver") and _spells(classes, exposure) < RECURRENCES:
            continue
        expected = exposure * (actual.sum(axis=1) / exposure.sum(axis=1).clip(1e-9))[:, None]
        noise = ((actual - expected) ** 2).sum() / max(expected.sum(), 1e-9)  # variance over mean
        got, due = (np.bincount(classes.ravel(), cells.ravel()) for cells in (actual, expected))
        met = due > 0
        freedom = met.sum() - 1
        excess = ((got - due)[met] ** 2 / due[met]).sum() - noise * freedom
        if freedom > 0 and excess > max(noise * EVIDENCE * np.sqrt(2 * freedom), 1e-9):
            prior = noise * due.sum() / excess
            factor = (got + prior) / (due + prior)
            factors[name], exposure = factor.tolist(), exposure * factor[classes]
    return factors


def uplift(factors: Factors, circumstances: Iterable[tuple[str, Ints]], shape: tuple[int, ...]) -> Floats:
    product = np.ones(shape)
    for name, classes in circumstances:
        if name in factors:
            product *= np.append(factors[name], 1).take(classes, mode="clip")  # 1 for a class not met before
    return product


def _spells(classes: Ints, exposure: Floats) -> float:
    """How many times a usual class came round in the longest row."""
    longest = classes[(exposure > 0).sum(axis=1).argmax()]
    started = np.flatnonzero((exposure > 0).any(axis=0))
    met = longest[started[0] :] if len(started) else longest[:1]
    return np.count_nonzero(np.diff(met)) / len(np.unique(met))
