"""Columns that are known only for the past, and help because they run ahead of the target."""

import numpy as np

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects.clock import Clock
from ssmcast.forecast.effects.smoothing import filled, recent_mean, shrunken_means
from ssmcast.forecast.effects.terms import LEAD, Singles, Term, shifted

FARTHEST = 20  # deviations: a slip in the column must not carry the forecast away
ORDER = 3  # of the autoregression that turns a column into its surprises
LEAST_CORRELATION = 0.1  # a weaker lead explains under a hundredth of the target's surprises
CHANCE = 4.0  # standard errors: among a hundred lags, chance reaches this in one column of a hundred
LEVEL_HALF_LIFE = 30  # steps: of the mean that a lead returns to, once it is no longer known


def departures(x: Floats, taught: np.ndarray, clock: Clock) -> Singles:
    """`[u, t]` less its usual profile, with gaps filled from the past."""
    x = x.clip(-FARTHEST, FARTHEST)
    profile = shrunken_means(np.nan_to_num(x), taught & ~np.isnan(x), clock.slot, clock.slots)
    return filled(x - np.take_along_axis(profile, clock.slot, axis=1)).astype(np.float32)


def lead_term(name: str, x: Singles, lag: int) -> Term:
    return Term.of_rows(LEAD + name, "lags", np.array([shifted(x, lag + more) for more in range(3)]))


def find_lag(x: Singles, z: Singles, longest: int) -> int | None:
    """Box and Jenkins' cross-correlation of prewhitened series: its peak, if that is clear and x is first."""
    seen = ~np.isnan(z)
    first, second = (_surprises(values, seen) for values in (x, filled(z)))
    if not (size := np.sqrt((first**2).sum() * (second**2).sum())):
        return None
    longest = min(longest, (length := x.shape[1]) // 4)
    spectrum = (np.fft.rfft(second, 2 * length) * np.fft.rfft(first, 2 * length).conj()).sum(axis=0)
    correlation = np.abs(np.fft.irfft(spectrum)[np.arange(-longest, longest + 1)]) / size
    lag = int(correlation.argmax()) - longest
    return (
        lag if lag > 0 and correlation.max() > max(LEAST_CORRELATION, CHANCE / np.sqrt(seen.sum())) else None
    )


def _surprises(x: np.ndarray, seen: np.ndarray) -> Floats:
    """The errors of an autoregression, with the largest cut back so that two outliers make no lead."""
    usable = seen & (np.arange(x.shape[1]) >= ORDER)
    errors = np.zeros(x.shape)
    if usable.any():
        lags = np.array([np.ones_like(x), *(shifted(x, lag + 1) for lag in range(ORDER))], float)[:, usable].T
        errors[usable] = x[usable] - lags @ np.linalg.lstsq(lags, x[usable])[0]
        errors = errors.clip(*np.quantile(errors[usable], (0.01, 0.99)))
    return errors


def persistence(effect: Singles, taught: np.ndarray) -> Floats:
    """`[u]`: the share of a departure from the level that is left one step later."""
    departure = np.where(taught, effect - recent_mean(effect, LEVEL_HALF_LIFE), 0)
    kept = (departure * shifted(departure, 1)).sum(axis=1) / np.maximum((departure**2).sum(axis=1), 1e-30)
    return kept.clip(0, 1)


def foreseen(effect: Singles, level: Singles, kept: Floats, rows: Ints, last_known: Ints) -> np.ndarray:
    """The flat `effect` at `rows[n, h]`. After `last_known[n, 1]` it fades from there to its recent level."""
    known = np.minimum(rows, last_known)
    return level[known] + (effect[known] - level[known]) * kept[:, None] ** (rows - known)
