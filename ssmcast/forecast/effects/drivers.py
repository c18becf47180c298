"""The terms of the columns that are known ahead: curves for numbers, and steps for flags and categories."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats, within
from ssmcast.forecast.effects.clock import Clock
from ssmcast.forecast.effects.smoothing import filled, recent_mean
from ssmcast.forecast.effects.terms import DRIVER, Singles, Term, shifted, waves

# Quantiles, close together in the tails: curves bend there, and the outermost piece is the one that goes on.
KNOTS = (0.005, 0.04, 0.15, 0.33, 0.5, 0.67, 0.85, 0.96, 0.995)
RARE = KNOTS[0] + 1 - KNOTS[-1]  # the share of the values that lie beyond them
REACH = 0.5  # of the range seen: a curve goes on beyond it, but levels off after this much more
OWN_LEVEL = 0.5  # the share of variance between series from which a price is judged against the series' own
FEW_CATEGORIES = 4  # so many get their own timing; more share one
SAMPLE = 200_000  # values: enough for those quantiles


@dataclass(frozen=True)
class Curve:
    """How a column of numbers is read. The knots and the range are on the scale of `standard`."""

    relative: bool  # to each series' own mean
    logged: bool
    centre: float  # where the effect is zero
    spread: float
    knots: list[float]  # none for a flag
    low: float
    high: float

    @classmethod
    def of(cls, values: Floats, own_mean: Floats) -> "Curve | None":
        """From a sample of values, and the means of their series. None if they never change."""
        if not len(values) or np.allclose(values, own_mean, rtol=1e-12, atol=0):
            return None
        flag = len(np.unique(values)) == 2
        relative = not flag and bool(own_mean.var() > OWN_LEVEL * values.var())
        logged = relative and bool(values.min() > 0)
        x = cls(relative, logged, 0, 1, [], 0, 0).standard(values, own_mean)
        centre = float(np.quantile(x, 0.5, method="lower"))
        spread = float(np.ptp(x) if flag else x.std())
        x = (x - centre) / spread
        knots = np.unique(np.quantile(x[x != 0], KNOTS, method="nearest"))
        knots = knots[(knots > x.min()) & (knots < x.max())]
        return cls(
            relative,
            logged,
            centre,
            spread,
            [] if flag else knots.tolist() or [0],
            *map(float, (x.min(), x.max())),
        )

    def standard(self, values: Floats, own_mean: Floats) -> Floats:
        if self.logged:
            values = np.log(np.maximum(values / np.maximum(own_mean, 1e-300), 1e-9))
        elif self.relative:
            values = values - own_mean
        return (values - self.centre) / self.spread

    def tamed(self, x: Floats) -> Singles:
        """With the gaps filled from the past, and levelling off beyond the range that was seen."""
        x = filled(x)
        inside, reach = x.clip(self.low, self.high), REACH * (self.high - self.low)
        return (inside + reach * np.tanh((x - inside) / reach)).astype(np.float32)

    def hinges(self, x: Singles, every: int = 1) -> Singles:
        """A linear spline that is zero at the centre."""
        knots = self.knots[every // 2 :: every] or self.knots
        return np.array([np.maximum(x - knot if knot >= 0 else knot - x, 0) for knot in knots])


def driver_columns(data: Dataset) -> dict[str, slice]:
    """Where each column that is known ahead stands in `data.raw`."""
    columns, start = {}, len(data.layout.inputs)
    for name, categories in data.layout.future.items():
        columns[name] = slice(start, start := start + (1 if categories is None else len(categories)))
    return columns


def find_curves(data: Dataset, rows: np.ndarray, means: Floats) -> dict[str, Curve]:
    """For the columns of numbers that change within the first `rows`. `means` is `[series, columns]`."""
    usable, curves = np.flatnonzero(within(data.bounds, rows)), {}
    if len(usable) > SAMPLE:
        usable = np.random.default_rng(0).choice(usable, SAMPLE)
    series = np.searchsorted(data.bounds, usable, side="right") - 1
    for name, columns in driver_columns(data).items():
        if data.layout.future[name] is None:
            values = data.raw[usable, columns.start]
            seen = ~np.isnan(values)
            if curve := Curve.of(values[seen], means[series[seen], columns.start]):
                curves[name] = curve
    return curves


def at_the_ends(data: Dataset, curves: dict[str, Curve], means: Floats, rows: Ints) -> np.ndarray:
    """`[curves, rows]`: whether these rows of the data lie beyond each curve's outermost knots."""
    series, columns = np.searchsorted(data.bounds, rows, side="right") - 1, driver_columns(data)
    found = np.zeros((len(curves), len(rows)), bool)
    for place, (name, curve) in enumerate(curves.items()):
        x = curve.standard(data.raw[rows, columns[name].start], means[series, columns[name].start])
        # With fewer knots a column has few values, and its outermost ones are not rare.
        low, high = (
            curve.knots[:: len(KNOTS) - 1] if len(curve.knots) == len(KNOTS) else (curve.low, curve.high)
        )
        found[place] = (x < low) | (x > high)
    return found


def number_terms(name: str, x: Singles, curve: Curve, clock: Clock, kinds: Singles) -> Iterator[Term]:
    """The column and two of its recent means, as buildings and habits answer with a delay."""
    effect, hourly = DRIVER + name, clock.per_day > 1
    half_lives = (clock.steps_per_day / 8, clock.steps_per_day) if hourly else (1, 4)
    views = {"now": x, "recent": recent_mean(x, half_lives[0]), "lasting": recent_mean(x, half_lives[1])}
    for view, values in views.items():
        yield Term.of_rows(effect, f"{view} slope", values[None])
        yield Term.of_rows(effect, f"{view} curve", curve.hinges(values))
        if clock.per_day:
            coarse = np.concatenate([values[None], curve.hinges(values, every=2)])
            yield Term.of_rows(effect, f"{view} by kind of day", coarse, kinds)
    if hourly:  # the first warm day of spring is met otherwise than one in autumn
        coarse = np.concatenate([views["recent"][None], curve.hinges(views["recent"], every=2)])
        seasons = waves(clock.year_phase, range(1, 3)).take(clock.place, axis=1)
        yield Term.of_rows(effect, "recent by season", coarse, seasons)
    lags = range(1, 8) if clock.per_day == 1 else range(1, 4)
    yield Term.of_rows(effect, "lags", np.array([shifted(x, lag) for lag in lags]))


def flag_terms(
    name: str, flags: Singles, some: Singles, clock: Clock, kinds: Singles, rests: Singles
) -> Iterator[Term]:
    """From `[categories, u, t]`, and `[1, u, t]` for any of them. A flag may make a day a Sunday."""
    effect, day = DRIVER + name, max(round(clock.steps_per_day), 1)
    yield Term.of_rows(effect, "common", some)
    if len(flags) > 1:
        yield Term.of_rows(effect, "each", flags)
    marks = flags if 1 < len(flags) <= FEW_CATEGORIES else some
    if clock.per_day:
        term = Term.of_rows(effect, "some", marks)
        yield from (term.times("rest", rests), term.times("kind of day", kinds))
    next_to = np.concatenate([shifted(marks, day), shifted(marks, -day)]) * (some == 0)
    yield Term.of_rows(effect, "next", next_to)
    lags = [shifted(marks, lag) for lag in (1, 2, 3)]
    yield Term.of_rows(effect, "lags", np.concatenate([*lags, recent_mean(marks, 4)]))
