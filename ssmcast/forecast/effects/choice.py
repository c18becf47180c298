"""From a table to the effects that it supports."""

from dataclasses import dataclass, field, replace

import numpy as np

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.frequency import MONTH, Ints
from ssmcast.data_provider.scaling import within
from ssmcast.forecast.effects import dates, drivers, findings, fitting, leads
from ssmcast.forecast.effects.closures import Closures
from ssmcast.forecast.effects.design import Batch, Design, Rows, Table
from ssmcast.forecast.effects.estimate import Estimate, Removal
from ssmcast.forecast.effects.fitting import Priors
from ssmcast.forecast.effects.groups import Grouping
from ssmcast.forecast.effects.learning import Learnt, Memory, input_scales
from ssmcast.forecast.effects.support import errors_by_shift, supported
from ssmcast.forecast.effects.terms import DATES, DRIVER, HOLIDAYS, LEAD
from ssmcast.forecast.options import Options

LEAST_VALUES = 12  # fewer cannot fill the folds of a validation
LEAST_HALF_LIFE = 4  # steps, or half the horizon: about how stale the level is that a forecast builds on
RECHOICE = 0.03  # if another working scale lowers the errors by this much, the terms are judged again on it
LONGEST_LEAD = 60  # steps, or two horizons if that is more


@dataclass(frozen=True)
class Effects:
    """Plain values, which a run stores. False if no effect is supported."""

    design: Design = field(default_factory=Design)
    priors: Priors = field(default_factory=Priors)
    findings: list[str] = field(default_factory=list)
    closes: bool = False  # whether times that were always zero stay so. That needs no effect

    def __bool__(self) -> bool:
        return bool(self.priors.effects)

    @property
    def adapts(self) -> bool:
        """Whether there are any, and they may read other columns and learn from new rows."""
        return bool(self) and not self.design.frozen

    @property
    def curved(self) -> bool:
        """Whether any is that of a column of numbers, whose curve is least sure at its ends."""
        return bool(self.design.curves_in(self.priors.effects))

    def estimate(self, data: Dataset, rows: Ints, horizon: int, memory: Memory | None = None) -> Estimate:
        """From the first `rows` of each series, and the `memory` of an estimate on the table of training."""
        if not self:
            table = Table(data, rows, horizon, self.design, inputs=np.empty(0))
            return Estimate(data, Closures.find(table) if self.closes else None)
        learnt = Learnt(self.design, self.priors, data, np.asarray(rows), horizon, memory)
        return Removal(learnt, findings.about_the_horizon(learnt))


def choose_effects(data: Dataset, options: Options, rows: Ints, horizon: int) -> Effects:
    """Looks only at the first `rows` of each series, and validates within them."""
    rows, frozen = np.asarray(rows), not options.budget.adapts
    layout = replace(data.layout, future={}, past=[]) if frozen else data.layout  # of the columns that count
    groupings = [Grouping.of(data.series, name) for name in options.static]
    calendar = dates.calendar_effects(layout.frequency, min(int(rows.max()), fitting.MOST_ROWS))
    if not (calendar or layout.future or layout.past or options.holidays):
        return Effects(closes=options.budget.adapts)
    inputs = input_scales(data, rows)
    design = Design(
        half_life=max(horizon / 2, LEAST_HALF_LIFE),
        curves=drivers.find_curves(data, rows, inputs[:, 0]) if layout.future else {},
        usual=_usual_categories(data, rows) if layout.future else {},
        holidays=findings.require_dates(options.holidays, layout.frequency),
        frozen=frozen,
    )
    table = Table(data, rows, horizon, design, inputs)
    batch, priors = _sample(table), Priors()
    if (~np.isnan(batch.z[batch.scales.noise > 0])).sum() >= LEAST_VALUES:
        design = _completed(batch, calendar, layout.past)
        effects = [HOLIDAYS] * (bool(design.holidays) and layout.frequency.duration <= 3 * MONTH)
        effects += [DRIVER + name for name in layout.future if name in design.curves | design.usual]
        effects += [LEAD + name for name in design.leads] + calendar
        if effects:
            design, priors = _judged(replace(table, design=design), effects, groupings)
    return Effects(
        design,
        priors,
        findings.about_the_choice(layout, design, priors, groupings),
        closes=options.budget.adapts,
    )


def _judged(table: Table, effects: list[str], groupings: list[Grouping]) -> tuple[Design, Priors]:
    """The supported effects, on the working scale that suits them best."""
    batch, design = _sample(table), table.design
    priors = supported(batch, effects, groupings)
    if not priors.effects:
        return design, priors
    errors = errors_by_shift(batch, priors)
    best = replace(design, shift=min(errors, key=errors.__getitem__))
    if errors[best.shift] < errors[design.shift] - RECHOICE:
        priors = supported(_sample(replace(table, design=best)), effects, groupings)
    return best, priors


def _sample(table: Table) -> Batch:
    rows = Rows(table, fitting.sample_of(table))
    return Batch(rows, rows.fit_scales())


def _usual_categories(data: Dataset, rows: Ints) -> dict[str, int]:
    """For each column of text that changes within the rows."""
    usual = {}
    for name, columns in drivers.driver_columns(data).items():
        if data.layout.future[name] is not None:
            taught = data.raw[within(data.bounds, rows), columns]
            counts = np.append(len(taught) - taught.sum(), taught.sum(axis=0))  # blanks first
            if counts.max() < len(taught):
                usual[name] = int(counts.argmax()) - 1
    return usual


def _completed(batch: Batch, calendar: list[str], past: list[str]) -> Design:
    """The design with what the sample shows: its holidays, the dates that stand out, and leading columns."""
    table, seen = batch.rows.table, ~np.isnan(batch.z) & (batch.scales.noise > 0)[:, None]
    special = []
    if DATES in calendar and batch.clock.per_day:
        surprise = batch.z / np.maximum(batch.scales.noise, 1e-30)[:, None]
        special = dates.special_dates(batch.clock, surprise, seen & (batch.days_off.holiday == 0))
    longest = max(LONGEST_LEAD, 2 * table.horizon)
    lags = {name: leads.find_lag(batch.past_input(name), batch.z, longest) for name in past}
    return replace(
        batch.design,
        holiday_names=batch.days_off.names,
        special_dates=special,
        leads={name: lag for name, lag in lags.items() if lag},
    )
