"""The calendar's terms, which need no option: the year's shape, fixed dates, feasts and the month."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from dateutil.easter import easter

from ssmcast.data_provider.frequency import Frequency
from ssmcast.forecast.effects.clock import YEAR_DAYS, Clock, days_per_step
from ssmcast.forecast.effects.days_off import DaysOff
from ssmcast.forecast.effects.terms import DATES, FEASTS, MONTH, WEEK, YEAR, Singles, Term, shifted, waves

CORRECTED_SLOTS = 168  # a longer cycle would cost more columns than all effects together
# The years of history that an effect needs. The year's shape needs some weeks that have been seen twice.
NEEDS = {MONTH: 0.4, YEAR: 1.15, FEASTS: 1.5, DATES: 0.9}
# Harmonics of the year in bands, each with a variance of its own: seasons, months, fortnights, weeks.
BANDS = {"seasons": range(1, 4), "months": range(4, 11), "fortnights": range(11, 25), "weeks": range(25, 49)}
# Dates are written month x 100 + day.
YEAR_END = [*range(1220, 1232), *range(101, 107)]
BREAKS = ((1220, 106), (1222, 103), (1224, 101))  # over which schools and offices close
ADVENT = range(1201, 1220)  # the weeks in which retail builds up
LATE_NOVEMBER = range(1120, 1131)  # stands in for Black Friday where no holidays are named
AROUND_EASTER = range(-7, 3)
AROUND_THANKSGIVING = range(-1, 5)  # to Cyber Monday
# A date stands out if, in three years of four, it is off by this many deviations over the root of the years.
# Of 365 dates with normal noise, one would pass in about one table of twenty.
STANDS_OUT = 3.5


def calendar_effects(frequency: Frequency, steps: int) -> list[str]:
    """Those that so many steps can show. Monthly data has none: every model knows its season."""
    days = steps * days_per_step(frequency)
    return (
        [effect for effect, years in NEEDS.items() if days >= years * YEAR_DAYS]
        if days_per_step(frequency) <= 7
        else []
    )


def week_terms(clock: Clock, profile: Singles) -> Iterator[Term]:
    """Corrections of the usual profile, which is a plain mean, and so has taken in some of the effects."""
    if clock.per_day > 1:
        day, slot = np.divmod(clock.slot, clock.per_day)
        hours = min(clock.per_day, 24)
        yield Term(WEEK, "days", np.eye(7, dtype=np.float32), day, clock.daily_waves)
        yield Term(WEEK, "hours", np.eye(hours, dtype=np.float32), slot * hours // clock.per_day)
        yield Term.of_rows(WEEK, "profile", profile)
    elif 1 < clock.slots <= CORRECTED_SLOTS:
        yield Term(WEEK, "slots", np.eye(clock.slots, dtype=np.float32), clock.slot)


def year_terms(clock: Clock, profile: Singles, kinds: Singles) -> Iterator[Term]:
    """With `profile` and `kinds` of day, `[b, u, t]`: the week and the day change shape over the year."""
    phase = clock.year_phase
    for name, harmonics in BANDS.items():
        if name == "weeks" and clock.per_day != 1:
            continue
        term = clock.term(YEAR, name, waves(phase, harmonics))
        yield term
        if clock.per_day and name in ("seasons", "months"):
            yield term.times("profile", profile)
    if clock.per_day:
        yield clock.term(YEAR, "seasons", waves(phase, range(1, 3))).times("kind of day", kinds)


def date_terms(days_off: DaysOff, special: list[int], rest: Singles) -> Iterator[Term]:
    """`rest` is `[1, u, t]`: what turns a day into a Sunday."""
    clock = days_off.clock
    date = _dates(clock.days)
    if not clock.per_day:  # one variance for all days, so that a week's effect is spread evenly over them
        season = [*(() if any(days_off.regions) else LATE_NOVEMBER), *ADVENT, *YEAR_END]
        yield days_off.on_other_days(DATES, "year end", date == np.array(season)[:, None])
        return
    tables = {
        "year end": date == np.array(YEAR_END)[:, None],
        "special": date == np.array(special, int)[:, None],
        "break": np.array([(date >= first) | (date <= last) for first, last in BREAKS]),
    }
    for name, table in tables.items():
        if len(table):
            term = days_off.on_other_days(DATES, name, table)
            yield from (term, term.times("rest", rest))


def feast_terms(days_off: DaysOff, rest: Singles) -> Iterator[Term]:
    """The two moving feasts that trade feels far beyond the countries that keep them."""
    clock, days = days_off.clock, days_off.clock.days
    easters = np.array([easter(year) for year in np.unique(days.year)], dtype="M8[D]")
    thanksgiving = (days.month == 11) & (days.day_of_week == 3) & (days.day >= 22) & (days.day <= 28)
    feasts = {
        "Easter": (np.isin(days.to_numpy("M8[D]"), easters), AROUND_EASTER),
        "Black Friday": (thanksgiving, AROUND_THANKSGIVING),
    }
    for name, (marks, offsets) in feasts.items():
        term = days_off.on_other_days(FEASTS, name, np.array([shifted(marks, offset) for offset in offsets]))
        yield term
        if clock.per_day:
            yield term.times("rest", rest)


def month_terms(clock: Clock) -> Iterator[Term]:
    days = clock.days
    day, length, dates = days.day.to_numpy(), days.days_in_month.to_numpy(), days.to_numpy("M8[D]")
    yield clock.term(MONTH, "waves", waves((day - 0.5) / length, range(1, 3)))
    first_workday = dates == np.busday_offset(dates - (day - 1), 0, roll="forward")
    last_workday = dates == np.busday_offset(dates + (length - day), 0, roll="backward")
    edges = [day == 1, day == 15, day == length, day == length - 1, first_workday, last_workday]
    yield clock.term(MONTH, "edges", np.array(edges))
    if clock.per_day:
        yield clock.term(MONTH, "days", day == np.arange(1, 32)[:, None])


def special_dates(clock: Clock, surprise: np.ndarray, seen: np.ndarray) -> list[int]:
    """The dates outside the year's end that were off in the same direction year after year."""
    daily = pd.Series(surprise[seen]).groupby(clock.place[seen]).mean()
    daily -= daily.rolling(15, center=True, min_periods=1).median()
    by_date = daily.groupby(_dates(clock.days)[daily.index])
    least = np.maximum(by_date.quantile(0.25, "lower"), -by_date.quantile(0.75, "higher"))
    years = by_date.size()
    found = (years >= 2) & (least * np.sqrt(years) > STANDS_OUT * np.sqrt(np.pi / 2) * daily.abs().mean())
    dates = years.index[found].difference(YEAR_END).to_numpy()
    monthly = np.bincount(dates % 100, minlength=32) >= 6  # that is the day of the month's doing
    return dates[~monthly[dates % 100]].tolist()


def _dates(days: pd.DatetimeIndex) -> np.ndarray:
    return (days.month * 100 + days.day).to_numpy()
