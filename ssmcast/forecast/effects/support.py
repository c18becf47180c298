"""The effects that a sample of units supports: those that they share, and those in which they differ."""

from dataclasses import replace

import numpy as np

from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects import fitting
from ssmcast.forecast.effects.clock import YEAR_DAYS, days_per_step
from ssmcast.forecast.effects.design import Batch
from ssmcast.forecast.effects.evidence import GAIN_IF_NAMED, Evidence
from ssmcast.forecast.effects.fitting import SIZE, Priors, per_column
from ssmcast.forecast.effects.groups import Grouping
from ssmcast.forecast.effects.ridge import Sums
from ssmcast.forecast.effects.scales import SHIFTS, Scales
from ssmcast.forecast.effects.smoothing import less_expected, typical_size
from ssmcast.forecast.effects.terms import DRIVER, NUISANCE, WEEK, YEAR, Singles, Term, values_by_effect

MOST_COLUMNS = 800  # the validation takes about a second with these, and grows with their cube
FEW_DRIVERS = 5  # so many are judged in full: the screening can miss one that acts only with a delay
LEAST_LEFT = 0.02  # of the noise: in a table without any, not every rounding error is an outlier
OWN_YEARS = 2  # a unit's own year: until all of it has been seen twice, a one-off spell passes for a season
OWN_UNITS = 60  # enough to tell how much units differ
OWN_PRODUCTS = 1e9  # units x rows x columns squared, for all own regressions: a twentieth of a second
OWN_SUMS = 4e5  # units x columns squared: what a run stores, and the validation solves


def supported(batch: Batch, effects: list[str], groupings: list[Grouping]) -> Priors:
    terms = _narrowest(_all_terms(batch, _screened(batch, effects)), MOST_COLUMNS)
    priors, coefficients = _shared(Evidence(batch, terms, batch.z, left=1))
    if (batch.scales.noise > 0).sum() < 2:
        return priors
    shared = values_by_effect(batch.terms(priors.shared), coefficients)
    if not (own := _own_candidates(batch, terms, shared)):
        return priors
    return _with_own(priors, Evidence(batch, own, batch.z - sum(shared.values()), priors.left), groupings)


def errors_by_shift(batch: Batch, priors: Priors) -> dict[float, float]:
    """For each working scale, the mean logarithm of the units' errors in the file's own units."""
    terms, y, half_life = batch.terms(priors.shared), batch.rows.history, batch.design.half_life
    evidence, errors = Evidence(batch, terms, batch.z, priors.left), {}
    units, one = evidence.units, fitting.as_one(evidence.units, priors.overlap)
    gram, variances = Sums.of(one.x, one.z, one.weight).gram, per_column(priors.shared.values(), terms)
    for shift in SHIFTS:  # the inputs hardly depend on it, so one matrix serves all
        scales = Scales.fit(y, batch.clock, shift, half_life)
        z = Batch(batch.rows, scales).z[:, evidence.rows]
        z = less_expected(z, ~np.isnan(z), half_life, batch.clock)
        moment = one.x[:, 0] @ (z.ravel() * one.weight[0]).astype(np.float32)
        missed = replace(units, z=z).errors(Sums(gram, moment[None]).solve(variances))
        gain, offset = scales.gain_and_offset(-missed)
        size = typical_size((gain - 1) * y[:, evidence.rows] + offset, units.weight > 0)
        errors[shift] = float(np.log(size[size > 0]).sum() / len(size))
    return errors


def _screened(batch: Batch, effects: list[str]) -> list[str]:
    """Of more drivers than the rows or the time can bear in full, those whose first terms are supported."""
    drivers = [name for name in effects if name.startswith(DRIVER)]
    columns = min(MOST_COLUMNS, (~np.isnan(batch.z)).sum() / 2)
    if len(drivers) <= FEW_DRIVERS or sum(term.width for term in _all_terms(batch, drivers)) <= columns:
        return effects
    lean = _all_terms(batch, [])
    for name in effects:
        terms = list(batch.terms_of(name).values())
        share = np.searchsorted(np.cumsum([term.width for term in terms]), columns / len(effects))
        lean += terms[: max(share, 1)]
    found = _shared(Evidence(batch, lean, batch.z, left=1))[0].effects
    return [name for name in effects if name in found or name not in drivers]


def _all_terms(batch: Batch, effects: list[str]) -> list[Term]:
    return [term for effect in (*NUISANCE, *effects) for term in batch.terms_of(effect).values()]


def _narrowest(terms: list[Term], columns: float) -> list[Term]:
    """As many as fit into so many columns, in their order."""
    widths = np.array([term.width for term in terms])
    order = np.argsort(widths, kind="stable")
    return [terms[place] for place in np.sort(order[widths[order].cumsum() <= columns])]


def _shared(evidence: Evidence) -> tuple[Priors, Floats]:
    """With the coefficients of the terms that stay. Outliers are judged by a loose fit, and then anew."""
    one = fitting.as_one(evidence.units, overlap=1)
    sums = Sums.of(one.x, one.z, one.weight)
    coefficients = sums.solve(loose := evidence.loose(sums))
    spent = sums.freedom(loose).sum() / (one.weight > 0).sum()
    left, overlap = _left(evidence, coefficients, spent), evidence.overlap(coefficients, pooled=True)
    one = replace(one, weight=one.weight / left**2 / overlap, noise=one.noise * left)

    validation = evidence.validation(evidence.folds(one, coefficients))
    start = validation.by_evidence()
    coefficients = validation.whole.solve(per_column(start, evidence.terms))
    validation = evidence.validation(evidence.folds(one, coefficients))
    variances = evidence.pruned(validation, validation.tuned(start), overlap)
    live = np.flatnonzero(columns := per_column(variances, evidence.terms))
    priors = Priors(evidence.by_key(variances), left=left, overlap=overlap)
    return priors, validation.whole.only(live).solve(columns[live])


def _left(evidence: Evidence, coefficients: Floats, spent: float) -> float:
    """The share of the noise that a fit leaves, if it has `spent` this share of the degrees of freedom."""
    units = evidence.units
    before, after = (
        typical_size(errors, units.weight > 0) for errors in (units.z, units.errors(coefficients))
    )
    share = np.median(after[before > 0] / before[before > 0]) if before.any() else 1
    return float(np.clip(share / np.sqrt(max(1 - spent, 1e-6)), LEAST_LEFT, 1))


def _own_candidates(batch: Batch, terms: list[Term], shared: dict[str, Singles]) -> list[Term]:
    """The size of each shared effect, and as many of the narrowest terms as all units can afford."""
    table = batch.rows.table
    rows = np.minimum(table.rows, fitting.MOST_ROWS).sum() * table.targets
    affordable = np.sqrt(min(OWN_PRODUCTS / rows, OWN_SUMS / len(table.rows) / table.targets))
    years = table.rows.max() * days_per_step(table.data.layout.frequency) / YEAR_DAYS
    never_own = (WEEK,) if years >= OWN_YEARS else (WEEK, YEAR)
    narrow = _narrowest([term for term in terms if term.effect not in never_own], affordable)
    sizes = fitting.own_terms(batch, [f"{name}/{SIZE}" for name in shared if name not in NUISANCE], shared)
    order = [term.effect for term in terms]
    return sorted(sizes + narrow, key=lambda term: order.index(term.effect))


def _with_own(priors: Priors, evidence: Evidence, groupings: list[Grouping]) -> Priors:
    units, rows = evidence.units, evidence.batch.rows
    sums = Sums.of(units.x, units.z, units.weight)
    coefficients = sums.solve(evidence.loose(sums))
    overlap = evidence.overlap(coefficients, pooled=False)
    folds = evidence.folds(replace(units, weight=units.weight / overlap), coefficients)

    groups = []
    for grouping in groupings:
        group = grouping.groups(rows.table.data.series)[rows.series]
        validation = evidence.validation(folds.pooled(group, grouping.size))
        spreads = validation.tuned(validation.by_evidence())
        if validation.held_out(spreads)[0] > GAIN_IF_NAMED:
            groups.append((grouping, spreads.tolist()))
            found = validation.whole.solve(per_column(spreads, evidence.terms))
            folds = folds.less((found[group] * (group >= 0)[:, None])[:, None])

    some = np.unique(np.linspace(0, len(rows.units) - 1, OWN_UNITS).astype(int))
    validation = evidence.validation(Sums(folds.gram[some], folds.moment[some]))
    variances = validation.tuned(validation.by_evidence())
    if not groups:  # theirs are the same terms
        variances = evidence.pruned(validation, variances, overlap, some)
    return replace(priors, own=evidence.by_key(variances), groups=groups, own_overlap=overlap)
