"""A cycle that the calendar does not tell of, such as a machine's beat in a table without dates."""

import numpy as np

from ssmcast.data_provider.series import SeriesSet

LONGEST_CYCLE = 720
MAX_ROWS, MAX_SERIES = 8192, 16


def find_cycles(series: SeriesSet, targets: list[str]) -> tuple[int, ...]:
    """The calendar's cycles, and the lag of a clear peak in the autocorrelation that they do not explain."""
    known = series.frequency.cycles
    correlation = _autocorrelation(series, [series.columns.index(name) for name in targets[:MAX_SERIES]])
    if len(correlation) < 4:
        return known
    rise = correlation - np.minimum.accumulate(correlation)
    peaks = (correlation[1:-1] >= correlation[:-2]) & (correlation[1:-1] > correlation[2:])
    lags = 1 + np.flatnonzero(peaks & (rise[1:-1] > 0.5) & (correlation[1:-1] > 0.35))
    if not len(lags):
        return known
    lag = int(lags[correlation[lags].argmax()])
    nearly = correlation[lag] - 0.1
    if any(cycle < len(correlation) and correlation[cycle] >= nearly and rise[cycle] > 0 for cycle in known):
        return known
    return tuple(sorted({*known, lag}))


def _autocorrelation(series: SeriesSet, columns: list[int]) -> np.ndarray:
    """Pooled over the longest series, less their trend: over their first halves, which are training rows."""
    lengths = np.diff(series.bounds)
    longest = np.argsort(-lengths, kind="stable")[:MAX_SERIES]
    lags, found = min(lengths.max() // 10, LONGEST_CYCLE + 1), []
    for index in longest[lengths[longest] >= max(5 * lags, 8)]:
        rows = min(lengths[index] // 2, MAX_ROWS)
        for values in series.values[series.bounds[index] :][:rows, columns].T:
            time = np.flatnonzero(~np.isnan(values))
            if len(time) < max(rows / 2, 3) or not np.ptp(values[time]):
                continue
            centred, rest = values[time] - values[time].mean(), np.zeros(2 * rows + lags)
            rest[time] = centred - np.polyval(np.polyfit(time, centred, 1), time)
            covariance = np.fft.irfft(np.abs(np.fft.rfft(rest)) ** 2)[:lags]
            found.append(covariance / max(float(rest @ rest), 1e-300))
    return np.mean(found, axis=0) if found else np.zeros(0)
