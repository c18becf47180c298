"""The regression of a batch: what all units share, and then what each has of its own."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects.clock import days_per_step
from ssmcast.forecast.effects.design import Batch, Table
from ssmcast.forecast.effects.groups import Grouping
from ssmcast.forecast.effects.ridge import Regression
from ssmcast.forecast.effects.smoothing import less_expected
from ssmcast.forecast.effects.terms import NUISANCE, Singles, Term, effect_of

MOST_ROWS = 60_000  # of a unit, the newest: seven years of hours
SAMPLED_ROWS = 80_000  # of a panel, for what its units share
MEMORY_DAYS, MEMORY_STEPS = 730, 100  # a row counts half after the longer of these
WARM_UP = 50  # half-lives, after which the smoothing has forgotten where it started
BUSY = 0.7  # the power of the usual value that weighs a row: a miss at the peak costs more than one at night
SIZE = "size"  # the name of the term by which a unit has more or less of a shared effect


@dataclass(frozen=True)
class Priors:
    """The variance of each term's coefficients, by its key. A term that is not named is zero."""

    shared: dict[str, float] = field(default_factory=dict)
    own: dict[str, float] = field(default_factory=dict)
    groups: list[tuple[Grouping, list[float]]] = field(default_factory=list)  # for the terms of `own`
    left: float = 1  # the share of a unit's noise that remains after the effects
    overlap: float = 1  # how many rows hold one independent error between them, in the shared regression
    own_overlap: float = 1

    @property
    def effects(self) -> list[str]:
        names = dict.fromkeys(map(effect_of, (*self.shared, *self.own)))
        return [name for name in names if name not in NUISANCE]


def per_column(variances: Collection[float], terms: list[Term]) -> Floats:
    return np.repeat(np.array(list(variances), float), [term.width for term in terms])


def forgetting(table: Table, steps: np.ndarray) -> Floats:
    """What a row still counts after so many steps."""
    days = days_per_step(table.data.layout.frequency)
    return 0.5 ** (steps / max(MEMORY_DAYS / days if days else np.inf, MEMORY_STEPS))


def sample_of(table: Table) -> Ints:
    """Units from which to learn what is shared. A longer one is likelier to be among them."""
    rows = np.repeat(table.rows, table.targets)
    count = max(SAMPLED_ROWS // max(min(rows.max(), MOST_ROWS), 1), 2)
    if count >= len(rows):
        return np.arange(len(rows))
    return np.sort(np.argsort(np.random.default_rng(0).exponential(size=len(rows)) / (rows + 1e-9))[:count])


def own_terms(batch: Batch, keys: Collection[str], shared: dict[str, Singles]) -> list[Term]:
    """The terms of these keys, given the values of the `shared` effects."""
    return [
        Term.of_rows(effect_of(key), SIZE, shared[effect_of(key)][None])
        if key.endswith(f"/{SIZE}")
        else batch.terms([key])[0]
        for key in keys
    ]


def window(batch: Batch, learnt: Ints) -> slice:
    """The rows that a regression needs if each unit's first `learnt` are in the sums already."""
    taught = batch.rows.taught
    start = np.maximum(learnt, taught - MOST_ROWS)[learnt < taught].min(initial=taught.max())
    return slice(max(int(start - WARM_UP * batch.design.half_life), 0), max(int(taught.max()), 1))


def regression(batch: Batch, terms: list[Term], z: Singles, learnt: Ints, left: float) -> Regression:
    """Of z on the terms, both less what smoothing expects, so that a wandering level is no effect."""
    rows, scales, half_life = window(batch, learnt), batch.scales, batch.design.half_life
    seen, row = ~np.isnan(z[:, rows]), batch.rows.row[rows]
    x = np.concatenate([less_expected(term.columns(rows), seen, half_life, batch.clock) for term in terms])
    noise = np.where(scales.noise > 0, left * scales.noise, np.inf)[:, None]
    age = (batch.rows.taught[:, None] - row).clip(0)
    weight = (seen & (row >= learnt[:, None])) * forgetting(batch.rows.table, age) / noise**2
    weight *= np.exp(BUSY * batch.profile[:, rows] / (1 + scales.shift[:, None]))
    # Every sale of a slow mover would pass for an outlier.
    tolerated = np.where(scales.sparse[:, None], np.inf, noise)
    return Regression(x, less_expected(z[:, rows], seen, half_life, batch.clock), weight, tolerated)


def as_one(units: Regression, overlap: float) -> Regression:
    """All units in a single regression."""
    z, weight, noise = (
        part.reshape(1, -1) for part in np.broadcast_arrays(units.z, units.weight, units.noise)
    )
    return replace(units, x=units.x.reshape(len(units.x), 1, -1), z=z, weight=weight / overlap, noise=noise)
