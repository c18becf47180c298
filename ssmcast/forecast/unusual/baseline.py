"""What a window of usual rows leads one to expect next, and how far off that has been."""

from dataclasses import dataclass

import numpy as np

from ssmcast.forecast.unusual.arrays import (
    Columns,
    Flags,
    Floats,
    Ints,
    counted,
    filled,
    lagged,
    mean,
    median,
    trailing,
)

CUSHION = 0.25  # of the mean, added before the logarithm, so that small counts do not look wild
SLIGHTLY_NEGATIVE = 0.15  # of the mean: a refund, or a zero less its effects, makes no signed series
LEVEL_ROWS = 7  # the level is the latest value, the median of so many, or the mean of three such medians
WINSOR = 4  # median deviations (2.7 standard ones), beyond which a value stops pulling at a mean
STEADY_DRIFT = 0.3  # of its median deviation: a smaller change per cycle is noise, not a trend
TREND_REACH = 0.3  # of the rows that showed a trend: it is damped to go on for no longer
COMPARABLE = 0.7  # of the most errors that any fit has: one with fewer has not been tested enough


@dataclass(frozen=True)
class Units(Columns):
    """Working units, in which differences are relative: logarithms, unless values can be negative."""

    typical: Floats  # [n, 1]
    signed: Flags  # [n, 1]

    @classmethod
    def of(cls, past: Floats) -> "Units":
        typical = mean(np.abs(past))[:, None]
        signed = (past < -SLIGHTLY_NEGATIVE * typical).any(axis=1, keepdims=True)
        return cls(np.where(typical > 0, typical, np.nan), np.asarray(signed))

    def working(self, values: Floats) -> Floats:
        """Below zero the logarithm goes on as its tangent, since a refund or an error code may be there."""
        share = values / self.typical
        return np.where(self.signed, share, np.log(share.clip(0) + CUSHION) + share.clip(max=0) / CUSHION)

    def own(self, working: Floats) -> Floats:
        share = np.where(self.signed, working, (np.exp(working * ~self.signed) - CUSHION).clip(0))
        return share * self.typical


@dataclass(frozen=True)
class Baseline(Columns):
    """In working units."""

    units: Units
    ahead: Floats  # [n, steps]
    adjusted: Floats  # [n, window]: less trend and season
    level: Floats  # [n, window]: of `adjusted`, as known after each row
    wanders: Flags  # [n]: whether the latest value is a better level than a median of several
    rivals: Floats  # [n, k]: what other simple views of the window expect at the first step

    @property
    def expected(self) -> Floats:
        return self.units.own(self.ahead)


def fit_baseline(past: Floats, periods: tuple[int, ...], steps: int) -> Baseline:
    """Drift, a seasonal shape and a level, of the period and the kind of level that err least in `past`."""
    units, each = Units.of(past), np.arange(len(past))
    values = units.working(past)
    fits = [_decompose(values, period, steps) for period in periods]
    # A smooth season hardly shows from one row to the next, but does over a quarter of its cycle.
    lags = {max(period // 4, 1) for period in periods[:2]}
    best = _least([np.hstack([fit[0] - lagged(fit[0], lag) for lag in lags]) for fit in fits])
    adjusted, trend, season = (np.array(part)[best, each] for part in zip(*fits, strict=True))
    latest = filled(adjusted)
    recent = median(trailing(latest, LEVEL_ROWS))
    steady = (recent + lagged(recent, LEVEL_ROWS) + lagged(recent, 2 * LEVEL_ROWS)) / 3
    levels = np.array([np.where(np.isnan(steady), recent, steady), recent, latest])
    kind = _least([adjusted - lagged(one, 1) for one in levels])
    level, ahead = levels[kind, each], trend + season
    views = [*levels[..., -1], latest[:, -1] - trend[:, 0]]
    repeats = [_repeat(values, period) for period in periods[1:]]
    rivals = np.column_stack([*(view + ahead[:, 0] for view in views), *repeats])
    return Baseline(units, ahead + level[:, -1:], adjusted, level, kind == 2, rivals)


def _decompose(values: Floats, period: int, steps: int) -> tuple[Floats, Floats, Floats]:
    """The values less drift and season, and those two over the steps ahead. One round of median polish.

    A row's seasonal part comes from the other cycles alone, so that errors within the window are honest.
    """
    n, window = values.shape
    change = values - lagged(values, max(period, 2))
    drift = median(change)
    steady = np.abs(drift) > STEADY_DRIFT * median(np.abs(change - drift[:, None]))
    drift = np.where(steady, drift / max(period, 2), 0)[:, None]
    reach = TREND_REACH * counted(values).clip(1)[:, None]
    level, trend = (
        values - drift * np.arange(1 - window, 1),
        drift * reach * np.tanh(np.arange(1, steps + 1) / reach),
    )
    if period == 1:
        return level, trend, np.zeros((n, steps))
    cycles = np.hstack([np.full((n, -window % period), np.nan), level]).reshape(n, -1, period)
    shapes = (cycles - median(cycles)[..., None]).transpose(0, 2, 1)
    centre = median(shapes)[..., None]
    reach = WINSOR * median(np.abs(shapes - centre).reshape(n, -1))[:, None, None]
    shapes = shapes.clip(centre - reach, centre + reach)
    season, count = mean(shapes)[..., None], counted(shapes)[..., None]
    others = (season * count - shapes) / np.where(count > 1, count - 1, np.nan)
    adjusted = level - others.transpose(0, 2, 1).reshape(n, -1)[:, -window:]
    return adjusted, trend, np.nan_to_num(season[:, np.arange(steps) % period, 0])


def _repeat(values: Floats, period: int) -> Floats:
    """The value a cycle before the next, moved as its neighbours have."""
    earlier = lagged(np.hstack([values, values[:, :1]]), period)
    return earlier[:, -1] + np.nan_to_num(median((values - earlier[:, :-1])[:, -LEVEL_ROWS:]))


def _least(errors: list[Floats]) -> Ints:
    """Per window, which of several sets of errors has the least mean size; on a tie, the first."""
    sizes = np.abs(errors)
    count = counted(sizes)
    return np.where(count >= COMPARABLE * count.max(axis=0).clip(1), mean(sizes).round(9), np.inf).argmin(
        axis=0
    )
