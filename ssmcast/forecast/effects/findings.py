"""What the user is told about the effects."""

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import Frequency
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.scaling import per_row, within
from ssmcast.errors import InputError, listed
from ssmcast.forecast.effects.design import Design
from ssmcast.forecast.effects.drivers import REACH, driver_columns
from ssmcast.forecast.effects.fitting import Priors
from ssmcast.forecast.effects.groups import Grouping
from ssmcast.forecast.effects.learning import Learnt
from ssmcast.forecast.effects.terms import DATES, DRIVER, FEASTS, HOLIDAYS, LEAD, MONTH, YEAR

WORDS = {
    YEAR: "the shape of the year",
    DATES: "fixed dates",
    FEASTS: "Easter or Black Friday",
    MONTH: "the day of the month",
}


def require_dates(holidays: str | None, frequency: Frequency) -> str | None:
    if holidays and not frequency.dated:
        raise InputError("Holidays need dates, and the table has none. Name its column of dates with --time.")
    return holidays


def about_the_choice(layout: Layout, design: Design, priors: Priors, groupings: list[Grouping]) -> list[str]:
    words = WORDS | {HOLIDAYS: f"the holidays of {design.holidays}"}
    words |= {DRIVER + name: f"'{name}'" for name in layout.future}
    words |= {LEAD + name: f"'{name}' {lag} steps earlier" for name, lag in design.leads.items()}
    asked = [HOLIDAYS] * bool(design.holidays) + [DRIVER + name for name in layout.future]
    still = [DRIVER + name for name in layout.future if name not in design.curves | design.usual]
    pooled = [grouping for grouping, _ in priors.groups]
    named = {
        "Effects that the forecast uses": [words[name] for name in priors.effects],
        "Left out, as they did not help to forecast past rows": [
            words[name] for name in asked if name not in (*priors.effects, *still)
        ],
        "Left out, as they did not change within a series in the rows that teach": [words[n] for n in still],
        "Series share their effects by": [f"'{grouping.column}'" for grouping in pooled],
        "Series do not differ in their effects by": [f"'{g.column}'" for g in groupings if g not in pooled],
    }
    return [f"{what}: {listed(names)}." for what, names in named.items() if names]


def about_the_horizon(learnt: Learnt) -> list[str]:
    """Names the drivers that take values in the horizon which no earlier row has shown."""
    table, data = learnt.known, learnt.table.data
    notes: list[str] = []
    if not data.layout.future:
        return notes
    past = within(data.bounds, table.rows)
    ahead = within(data.bounds, table.rows + table.horizon) & ~past
    for name, columns in driver_columns(data).items():
        if DRIVER + name not in learnt.priors.effects:
            continue
        if curve := table.design.curves.get(name):
            values = data.raw[ahead, columns.start]
            own_mean = np.broadcast_to(per_row(table.inputs[:, 0, columns.start], data.bounds), ahead.shape)
            x = curve.standard(values, own_mean[ahead])
            beyond = np.nan_to_num(np.abs(x - x.clip(curve.low, curve.high)))
            if beyond.max(initial=0) > REACH / 2 * (curve.high - curve.low):
                notes.append(
                    f"'{name}' reaches {values[beyond.argmax()]:g} in the horizon, far outside the values "
                    "that its effect was learnt from. The effect levels off there, and is a guess."
                )
        elif name in data.series.labels:
            shown = (table.inputs[:, 0, columns] > 0).any(axis=0) | data.raw[past, columns].any(axis=0)
            labels = data.series.labels[name][ahead][~data.raw[ahead, columns][:, shown].any(axis=1)]
            if new := sorted(set(labels[pd.notna(labels)])):
                notes.append(
                    f"'{name}' holds {listed(new, 5)} in the horizon, which training never saw. That gets "
                    "what the column's less usual values have in common."
                )
    return notes
