"""Which effects a sample of units supports, and how far each term is to be shrunk."""

from dataclasses import replace

import numpy as np

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects import fitting
from ssmcast.forecast.effects.design import Batch
from ssmcast.forecast.effects.fitting import SIZE, Priors, per_column
from ssmcast.forecast.effects.groups import Grouping
from ssmcast.forecast.effects.ridge import LEAST, LOOSE, Regression, Sums, Validation
from ssmcast.forecast.effects.scales import typical_size
from ssmcast.forecast.effects.terms import DRIVER, HOLIDAYS, NUISANCE, WEEK, Term, values_by_effect

FOLDS = 5
# Gains are falls of the squared errors, in variances of one independent error. Chance gives 4 once in twenty.
GAIN_IF_NAMED, GAIN_IF_FOUND = 4.0, 10.0  # the user's word counts for a driver; nobody's for the calendar
# An effect that was seen in one fold alone, like a first Christmas, stays if it is plain and harms no other.
PLAIN, HARMLESS = 30.0, -2.0
LEAST_LEFT = 0.02  # of the noise: in a table without any, not every rounding error is an outlier
OWN_UNITS = 100  # enough to tell how much units differ
OWN_PRODUCTS = 4e9  # units x rows x columns squared, for all own regressions: a tenth of a second
OWN_SUMS = 5e5  # units x columns squared: what a run stores, and the validation solves


def supported(batch: Batch, effects: list[str], groupings: list[Grouping]) -> Priors:
    terms = [term for effect in (*NUISANCE, *effects) for term in batch.terms_of(effect).values()]
    fresh = np.zeros_like(batch.rows.taught)
    units = fitting.regression(batch, terms, batch.z, fresh, left=1)
    one, fold = fitting.as_one(units, overlap=1), _folds(batch, units)

    first = Sums.of(one.x, one.z, one.weight)
    loose = LOOSE / np.maximum(np.diagonal(first.gram[0]), 1e-9 * first.gram.max())
    errors = units.errors(coefficients := first.solve(loose)) * np.sqrt(units.weight)
    size = typical_size(errors, units.weight > 0) / typical_size(
        units.z * units.weight**0.5, units.weight > 0
    ).clip(1e-9)
    left = float(np.clip(np.median(size[size > 0]), LEAST_LEFT, 1))
    overlap = _overlap(batch, errors)
    one = replace(one, weight=one.weight / left**2 / overlap, noise=one.noise * left)

    shared, coefficients = _validated(one, fold.reshape(1, -1), terms, coefficients)
    priors = Priors(shared, left=left, overlap=overlap)
    if (batch.scales.noise > 0).sum() < 2:
        return priors
    return _with_own(priors, batch, terms, coefficients, groupings)


def _validated(
    fit: Regression, fold: Ints, terms: list[Term], coefficients: Floats
) -> tuple[dict[str, float], Floats]:
    """The variances of the terms that are supported, and their coefficients; outliers are judged twice."""
    widths = [term.width for term in terms]
    validation = Validation(fit.by_fold(fit.damped(coefficients), fold), widths)
    start = validation.by_evidence()
    coefficients = validation.whole.solve(per_column(start, terms))
    validation = Validation(fit.by_fold(fit.damped(coefficients), fold), widths)
    variances = _pruned(validation, validation.tuned(start), terms)
    live = per_column(variances, terms) > 0
    whole = Sums(validation.whole.gram[:, live][:, :, live], validation.whole.moment[:, live])
    kept = {term.key: float(variance) for term, variance in zip(terms, variances, strict=True) if variance}
    return kept, whole.solve(per_column(variances, terms)[live])


def _pruned(validation: Validation, variances: Floats, terms: list[Term]) -> Floats:
    """Backward elimination of whole effects, the last first, and of terms that are shrunk to nothing."""
    effect = np.array([term.effect for term in terms])
    variances = np.where((variances > 2 * LEAST * validation.unit) | np.isin(effect, NUISANCE), variances, 0)
    variances *= validation.shown
    gain = validation.held_out(variances)[0]
    for name in reversed(dict.fromkeys(effect[variances > 0])):
        if name in NUISANCE:
            continue
        without = variances * (effect != name)
        lost = gain - validation.held_out(without)[0]
        if lost > (GAIN_IF_NAMED if name == HOLIDAYS or name.startswith(DRIVER) else GAIN_IF_FOUND):
            continue
        if lost < HARMLESS or validation.fitted(variances) - validation.fitted(without) < PLAIN:
            variances, gain = without, gain - lost
    return variances


def _with_own(
    priors: Priors, batch: Batch, candidates: list[Term], coefficients: Floats, groupings: list[Grouping]
) -> Priors:
    """Adds the terms in which units differ: the size of each shared effect, and others that are cheap."""
    table, shared = batch.rows.table, values_by_effect(batch.terms(priors.shared), coefficients)
    rows = np.minimum(table.rows, fitting.MOST_ROWS) * table.targets
    most = np.sqrt(min(OWN_PRODUCTS / rows.sum(), OWN_SUMS / len(rows) / table.targets))
    narrow = sorted((term for term in candidates if term.effect != WEEK), key=lambda term: term.width)
    cheap = np.cumsum([term.width for term in narrow]) <= most
    keys = [f"{effect}/{SIZE}" for effect in priors.effects]
    keys += [term.key for term, fits in zip(narrow, cheap, strict=True) if fits]
    if not keys:
        return priors
    order = {effect: place for place, effect in enumerate(dict.fromkeys(term.effect for term in candidates))}
    terms = sorted(fitting.own_terms(batch, keys, shared), key=lambda term: order[term.effect])
    z, fresh = batch.z - sum(shared.values()), np.zeros_like(batch.rows.taught)
    units = fitting.regression(batch, terms, z, fresh, priors.left)
    fold = _folds(batch, units)
    first = Sums.of(units.x, units.z, units.weight)
    loose = LOOSE / np.maximum(np.einsum("nqq->q", first.gram) / len(z), 1e-30)
    weight = units.damped(first.solve(loose))
    weight /= _overlap(batch, units.errors(first.solve(loose)) * np.sqrt(weight), across=False)
    folds, widths = units.by_fold(weight, fold), [term.width for term in terms]

    groups = []
    for grouping in groupings:
        group = grouping.groups(table.data.series)[batch.rows.series]
        validation = Validation(folds.pooled(group, grouping.size), widths)
        spreads = validation.tuned(validation.by_evidence())
        if validation.held_out(spreads)[0] > GAIN_IF_NAMED:
            groups.append((grouping, spreads))
            found = validation.whole.solve(per_column(spreads, terms))[group] * (group >= 0)[:, None]
            folds = folds.less(found[:, None])
    some = np.unique(np.linspace(0, len(z) - 1, OWN_UNITS).astype(int))
    validation = Validation(Sums(folds.gram[some], folds.moment[some]), widths)
    variances = validation.tuned(validation.by_evidence())
    if not groups:
        variances = _pruned(validation, variances, terms)
    own = {term.key: float(variance) for term, variance in zip(terms, variances, strict=True) if variance}
    return replace(priors, own=own, groups=[(grouping, spreads.tolist()) for grouping, spreads in groups])


def _positions(batch: Batch) -> Ints:
    return batch.rows.first[:, None] + batch.rows.row[fitting.window(batch, np.zeros_like(batch.rows.taught))]


def _folds(batch: Batch, units: Regression) -> Ints:
    """Long stretches of time, the same for all units: no neighbouring day or series gives a fold away."""
    positions = _positions(batch)
    return np.searchsorted(np.quantile(positions[units.weight > 0], np.arange(1, FOLDS) / FOLDS), positions)


def _overlap(batch: Batch, errors: np.ndarray, across: bool = True) -> float:
    """Kish's design effect: how much more the errors of a day vary in sum than independent ones would."""
    positions = _positions(batch)
    block = (positions - positions.min()) // max(round(batch.clock.steps_per_day), 2)
    block = np.unique(block, return_inverse=True)[1].reshape(block.shape)
    if not across:
        block = block + np.arange(len(block))[:, None] * (block.max() + 1)
    sums = np.bincount(block.ravel(), errors.ravel())
    return max(float((sums**2).sum() / max((errors**2).sum(), 1e-300)), 1.0)
