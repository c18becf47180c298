"""What a window of usual rows leads one to expect next, and how far off that has been."""

from dataclasses import dataclass

import numpy as np

from ssmcast.forecast.unusual.arrays import Flags, Floats, counted, filled, lagged, median, trailing
from ssmcast.forecast.unusual.rhythm import Rhythm

CUSHION = 0.25  # of the mean, added before the logarithm, so that small counts do not look wild
LEVEL_ROWS = 7  # whose median is the level of a series that does not wander
WINSOR = 4  # median deviations (2.7 standard ones), beyond which a value stops pulling at a mean
DRIFT_RATIO = 0.3  # of its spread, which the change per cycle must pass to count as a trend


@dataclass(frozen=True)
class Baseline:
    """In working units: logarithms where the window has no negative value, so that errors are relative."""

    cushion: Floats  # [n, 1]; blank for a series that is worked on as it is
    ahead: Floats  # [n, followed]
    adjusted: Floats  # [n, window]: less trend and season
    level: Floats  # [n, window]: of `adjusted`, as known after each row

    def working(self, values: Floats) -> Floats:
        return _working(values, self.cushion)

    @property
    def expected(self) -> Floats:
        """`ahead`, in the series' own units."""
        plain = np.isnan(self.cushion)
        return np.where(plain, self.ahead, (np.exp(np.where(plain, 0, self.ahead)) - self.cushion).clip(0))


def fit_baseline(past: Floats, rhythm: Rhythm, steps: int) -> Baseline:
    """Drift, a seasonal shape and a level, of the period and the kind of level that err least in `past`."""
    typical = np.nansum(np.abs(past), axis=1) / counted(past).clip(1)
    cushion = np.where((past < 0).any(axis=1) | (typical == 0), np.nan, CUSHION * typical)[:, None]
    values = _working(past, cushion)
    fits = [_decompose(values, period, steps) for period in rhythm.periods]
    best = _least([np.diff(adjusted) for adjusted, _ in fits])
    adjusted, ahead = (np.array(part)[best, np.arange(len(past))] for part in zip(*fits, strict=True))
    latest = filled(adjusted)
    levels = np.array([median(trailing(latest, LEVEL_ROWS)), latest])
    level = levels[_least([adjusted - lagged(one, 1) for one in levels]), np.arange(len(past))]
    return Baseline(cushion, ahead + level[:, -1:], adjusted, level)


def _working(values: Floats, cushion: Floats) -> Floats:
    """Below zero the logarithm goes on as its tangent, since a refund or an error code may be there."""
    logarithm = np.log(np.maximum(values, 0) + cushion) + np.minimum(values, 0) / cushion
    return np.where(np.isnan(cushion), values, logarithm)


def _decompose(values: Floats, period: int, steps: int) -> tuple[Floats, Floats]:
    """The values less drift and season, and those two over the steps ahead. One round of median polish.

    A row's seasonal part comes from the other cycles alone, so that errors within the window are honest.
    """
    n, window = values.shape
    change = values - lagged(values, period if period > 1 else 2)
    drift = median(change)
    steady = np.abs(drift) > DRIFT_RATIO * median(np.abs(change - drift[:, None]))
    trend = np.where(steady, drift / max(period, 2), 0)[:, None] * np.arange(-window, steps)
    level = values - trend[:, :window]
    if period == 1:
        return level, trend[:, window:]
    cycles = np.pad(level, ((0, 0), (-window % period, 0)), constant_values=np.nan).reshape(n, -1, period)
    shapes = (cycles - median(cycles)[..., None]).transpose(0, 2, 1)
    centre = median(shapes)[..., None]
    reach = WINSOR * _spread((shapes - centre).reshape(n, -1))[:, None, None]
    shapes = shapes.clip(centre - reach, centre + reach)
    total, count = np.nansum(shapes, axis=2, keepdims=True), counted(shapes)[..., None]
    others = (total - shapes) / np.where(count > 1, count - 1, np.nan)
    season = (total / np.where(count > 0, count, np.nan))[:, np.arange(steps) % period, 0]
    return level - others.transpose(0, 2, 1).reshape(n, -1)[:, -window:], trend[:, window:] + season


def _spread(errors: Floats) -> Floats:
    return median(np.abs(errors))


def _least(errors: list[Floats]) -> np.ndarray:
    """Per window, which of several sets of errors has the least mean size; on a tie, the first."""
    sizes = np.abs(errors)
    count = counted(sizes)
    enough: Flags = count >= 0.7 * count.max(axis=0).clip(1)
    return np.where(enough, np.nansum(sizes, axis=2) / count.clip(1), np.inf).argmin(axis=0)
