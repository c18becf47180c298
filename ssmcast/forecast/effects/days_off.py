"""Public holidays, from the library `holidays`: each one's effect, the days around it, and bridge days."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.series import SeriesSet
from ssmcast.errors import InputError, listed, unknown
from ssmcast.forecast.effects.clock import Clock
from ssmcast.forecast.effects.groups import describes, spelling
from ssmcast.forecast.effects.terms import HOLIDAYS, Singles, Term, shifted

WEEKEND = (5, 6)


def regions_of(series: SeriesSet, option: str) -> list[str]:
    """Each series' calendar, as `US` or `ES-MD`; empty for a series whose cell in the column is blank."""
    if spelling(series, option) not in (*series.labels, *series.keys):
        return [_region(option, series)] * (len(series.bounds) - 1)
    cells = describes(series, option)
    regions = {cell: _region(cell, series) for cell in set(cells) if isinstance(cell, str)}
    return [regions.get(cell, "") for cell in cells]


def _region(text: str, series: SeriesSet) -> str:
    import holidays

    countries = holidays.list_supported_countries()
    country, _, part = (piece.strip() for piece in text.replace("_", "-").partition("-"))
    by_name = {name.casefold(): code for name, code, *_ in holidays.registry.COUNTRIES.values()}
    country = by_name.get(country.replace(" ", "").casefold(), country.upper())
    if country not in countries:
        columns = listed([*series.keys, *series.labels])
        raise InputError(
            f"Unknown country '{text}' for the holidays. Give a code such as US, DE or ES-MD, or a column "
            f"that holds one for each series{f' (the table has: {columns})' if columns else ''}."
        )
    parts = {name.casefold(): name for name in countries[country]}
    if part and part.casefold() not in parts:
        raise unknown(
            f"subdivision of {country}", part, countries[country] or ["none; give the country alone"]
        )
    return f"{country}-{parts[part.casefold()]}" if part else country


@lru_cache(maxsize=256)
def _calendar(region: str, first: int, last: int, observed: bool) -> tuple[pd.Series, tuple[int, ...]]:
    """The name of the holiday on each date of these years, and the days of the weekend."""
    if not region:
        return pd.Series(index=pd.DatetimeIndex([]), dtype=object), WEEKEND
    import holidays

    country, _, part = region.partition("-")
    found = holidays.country_holidays(
        country, subdiv=part or None, years=range(first, last + 1), observed=observed, language="en_US"
    )
    names = [found.get_list(day)[0] for day in found]
    return pd.Series(names, pd.DatetimeIndex(list(found)), dtype=object), tuple(sorted(found.weekend))


@dataclass(frozen=True)
class DaysOff:
    clock: Clock
    regions: list[str]  # of each unit

    @cached_property
    def _calendars(self) -> tuple[Ints, np.ndarray, np.ndarray]:
        """Each unit's calendar; and `[calendars, days]`: a holiday's name or '', and the weekends."""
        regions, region = np.unique(self.regions, return_inverse=True)
        days = self.clock.days
        # A day off in lieu matters to a day's figures, but would count a holiday twice in longer steps.
        found = [
            _calendar(one, days[0].year, days[-1].year, self.clock.per_day > 0) for one in regions.tolist()
        ]
        names = np.array([named.reindex(days, fill_value="").to_numpy(object) for named, _ in found])
        return region, names, np.array([np.isin(days.day_of_week, weekend) for _, weekend in found])

    @property
    def names(self) -> list[str]:
        return sorted(set(self._calendars[1].ravel()) - {""})

    @property
    def holiday(self) -> Singles:
        """`[u, t]`: 1 on holidays, or their share of the days of a longer step."""
        return self._term("holiday", (self._calendars[1] != "")[None]).columns(slice(None))[0]

    @property
    def free(self) -> Singles:
        """`[u, t]`: 1 on weekends and holidays."""
        _, names, weekend = self._calendars
        return self._term("free", ((names != "") | weekend)[None]).columns(slice(None))[0]

    def on_other_days(self, effect: str, name: str, table: np.ndarray) -> Term:
        """From `[a, days]`: another effect's term, which leaves a holiday to the holidays."""
        return replace(self._term(name, table[:, None] & (self._calendars[1] == "")), effect=effect)

    def _term(self, name: str, table: np.ndarray) -> Term:
        """From `[a, calendars, days]`."""
        basis = self.clock.by_step(table.reshape(-1, table.shape[2]))
        index = self._calendars[0][:, None] * basis.shape[1] + self.clock.place
        return Term(HOLIDAYS, name, basis.reshape(len(table), -1), index)

    def terms(self, known: list[str], rests: Singles, kinds: Singles) -> Iterator[Term]:
        """A holiday that is not among the `known` gets what all have in common."""
        _, names, weekend = self._calendars
        holiday, each = names != "", names == np.array(known or ["none"], dtype=object)[:, None, None]
        common, named = self._term("common", holiday[None]), self._term("named", each)
        yield from (common, named)
        if not self.clock.per_day:
            if not self.clock.frequency.months:
                for name, marks in (("near", holiday[None]), ("named near", each)):
                    yield self._term(name, np.concatenate([shifted(marks, days) for days in (-7, 7)]))
            return
        yield from (common.times("rest", rests), named.times("rest", rests[-1:]))
        yield self._term("weekend", (holiday & weekend)[None])
        if self.clock.per_day > 1:
            yield common.times("hour", kinds[: len(kinds) // 2])
        near = self._term("near", _near(holiday, weekend))
        yield from (near, near.times("rest", rests[-1:]))
        next_to = [shifted(each, days) & ~holiday for days in (-1, 1)]
        within = [sum(shifted(each, side * days) for days in (1, 2, 3, 4)) * ~holiday for side in (-1, 1)]
        yield self._term("named next", np.concatenate(next_to))
        yield self._term("named near", np.concatenate(within))

    def nearest(self) -> np.ndarray:
        """`[u, t]`: the name of the holiday that is closest to each row."""
        region, names, _ = self._calendars
        middle = self.clock.by_step(np.arange(names.shape[1])[None])[0]
        closest = np.full((len(names), len(middle)), "", dtype=object)
        for named, row in zip(names, closest, strict=True):
            if len(days := np.flatnonzero(named != "")):
                row[:] = named[days[np.searchsorted((days[1:] + days[:-1]) / 2, middle)]]
        return closest[region[:, None], self.clock.place]


def _near(holiday: np.ndarray, weekend: np.ndarray) -> np.ndarray:
    """`[a, calendars, days]`: the ways in which a day that is no holiday is touched by one."""
    free, lost = holiday | weekend, holiday & ~weekend
    before, after = shifted(lost, -1), shifted(lost, 1)
    bridge = ~free & shifted(free, 1) & shifted(free, -1)
    two_off = shifted(lost, 2) | shifted(lost, -2)
    long_weekend = weekend & (before | after | (two_off & (shifted(free, 1) | shifted(free, -1))))
    week = ~free & np.any([shifted(lost, days) for days in range(-3, 4)], axis=0)
    ways = [before & ~free, after & ~free, before & free, after & free, bridge, long_weekend, week]
    return np.array(ways) & ~holiday
