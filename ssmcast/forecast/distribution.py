"""From the models' standardised forecasts to distributions in the file's own units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ssmcast.data_provider.scaling import Floats, Scaler
from ssmcast.exp.engine.backtest import Backtest
from ssmcast.exp.engine.intervals import Intervals, band
from ssmcast.forecast.caution import Caution
from ssmcast.forecast.effects.levels import settled_level
from ssmcast.forecast.newcomers import borrow_for_newcomers
from ssmcast.forecast.outlook import Outlook, batches, masses
from ssmcast.forecast.paths import PROBABILITIES
from ssmcast.forecast.ranges import allowed_range
from ssmcast.forecast.reconciliation import reconcile
from ssmcast.forecast.stages import History, Stages

LEAST_DOUBT = 0.15  # another reading of the latest rows counts for so much, so that an 80% band reaches it
# Of a series' deviation. Models work in float32, and a repeated 405 should not come back as 405.000007.
DIGITS = 5


@dataclass(frozen=True)
class Restorer:
    history: History
    stages: Stages
    scaler: Scaler  # of the usual values, but for `signed`, which speaks of the real ones

    def outlook(self, parts: Sequence[tuple[Backtest, Intervals]], levels: Sequence[float]) -> Outlook:
        """The rows of all parts in turn, with the quantiles that paths need and those of the `levels`."""
        data, options = self.history.real, self.stages.options
        probabilities = np.union1d(PROBABILITIES.round(9), np.round([band(level) for level in levels], 9))
        pieces, ranges = [], []
        for rows, intervals in parts:
            ranges.append(np.stack(allowed_range(*places(rows), data, self.scaler, self.stages), axis=1))
            for batch in batches(len(rows.ids), rows.y.shape[1] * len(probabilities)):
                pieces.append(self._restored(rows.select(batch), intervals, probabilities, ranges[-1][batch]))
        names = vars(pieces[0]).keys() - {"probabilities"}
        outlook = replace(
            pieces[0], **{name: np.concatenate([vars(one)[name] for one in pieces]) for name in names}
        )
        if self.stages.counts:
            outlook = borrow_for_newcomers(outlook, data, self.history.estimate)
            outlook = _within(self.stages.counts.apply(outlook, data, options.aim), *np.concatenate(ranges).T)
        elif options.aim == "mean":
            outlook = replace(outlook, forecast=outlook.mean)
        return _within(reconcile(outlook, data), *np.concatenate(ranges).T) if options.totals else outlook

    def point(self, rows: Backtest) -> Floats:
        """`[rows,h]`: the forecast alone, with shifts and effects put back."""
        return self.history.with_effects(self.without_effects(rows), *places(rows))

    def without_effects(self, rows: Backtest) -> Floats:
        return self._at_its_level(self.cautious(rows)[0], rows)

    def with_caution(self, caution: Caution) -> "Restorer":
        return replace(self, stages=replace(self.stages, caution=caution))

    def cautious(self, rows: Backtest) -> tuple[Floats, Floats]:
        """`[rows,h]` each: the standardised forecast as the effects' swing leaves it, and that swing."""
        forecast, caution, where = rows.forecast.double().numpy(), self.stages.caution, places(rows)
        growth, size = self.history.estimate.swing(*where, forecast.shape[1])
        if caution.fading:
            mean, std = self._scale(rows, 2)
            departure = np.nan_to_num(forecast - (settled_level(self.history.usual, *where) - mean) / std)
            forecast = forecast - caution.faded(growth) * departure
        return forecast, size

    def _at_its_level(self, values: Floats, rows: Backtest) -> Floats:
        return self.history.at_its_level(self._own_units(values, rows), *places(rows))

    def _restored(
        self, rows: Backtest, intervals: Intervals, probabilities: Floats, limits: Floats
    ) -> Outlook:
        history, where = self.history, places(rows)
        low, high = limits.T[..., None]

        def final(values: Floats) -> Floats:
            restored = self._rounded(history.with_effects(values, *where), rows)
            return restored.T.clip(low.T, high.T).T

        point, swing = self.cautious(rows)
        around = (intervals.quantiles(rows, probabilities) - rows.forecast[..., None]).numpy()
        around *= self.stages.caution.widening(swing)[..., None]
        usual = self._own_units(point[..., None] + around, rows)
        likelier = history.at_its_level(usual, *where)
        forecast, quantiles = final(self._at_its_level(point, rows)), final(likelier)
        # The mean is that of the likelier reading alone: a glitch must not multiply it.
        skew = (quantiles - forecast[..., None]) @ _mean_weights(probabilities)
        mean = forecast + float(intervals.mean_share) * skew
        if history.screened and (other := history.screened.alternative(usual, *where))[1].any():
            quantiles, middle = final(_mixed(likelier, *other, probabilities)), forecast[..., None]
            quantiles = np.where(
                probabilities > 0.5, np.maximum(quantiles, middle), np.minimum(quantiles, middle)
            )
        return Outlook(*where, forecast, mean, quantiles, probabilities)

    def _scale(self, rows: Backtest, dimensions: int) -> tuple[Floats, Floats]:
        series, target, _ = places(rows)
        where = (series, len(self.history.real.layout.past) + target, *[None] * (dimensions - 1))
        return self.scaler.mean[where], self.scaler.std[where]

    def _own_units(self, values: Floats, rows: Backtest) -> Floats:
        mean, std = self._scale(rows, values.ndim)
        return values * std + mean

    def _rounded(self, values: Floats, rows: Backtest) -> Floats:
        return rounded(values, self._scale(rows, values.ndim)[1])


def places(rows: Backtest) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return rows.series.numpy(), rows.target.numpy(), rows.seen.numpy()


def rounded(values: Floats, deviation: Floats) -> Floats:
    grain = 10.0 ** (np.floor(np.log10(deviation)) - DIGITS)
    return (values / grain).round() * grain + 0.0


def quantile(outlook: Outlook, probability: float) -> Floats:
    return outlook.quantiles[..., np.abs(outlook.probabilities - probability).argmin()]


def _mixed(likelier: Floats, other: Floats, chance: Floats, probabilities: Floats) -> Floats:
    """The quantiles `[n,h,q]` of a mixture of two distributions, in the rows where the other has a chance."""
    for row in np.flatnonzero(chance > 0):
        likelier[row] = [
            _mixture(*pair, max(chance[row], LEAST_DOUBT), probabilities)
            for pair in zip(likelier[row], other[row], strict=True)
        ]
    return likelier


def _mixture(first: Floats, second: Floats, share: float, probabilities: Floats) -> Floats:
    knots = np.sort(np.append(first, second))
    below = [np.interp(knots, quantiles, probabilities) for quantiles in (first, second)]
    return np.interp(probabilities, (1 - share) * below[0] + share * below[1], knots)


def _within(outlook: Outlook, low: Floats, high: Floats) -> Outlook:
    np.clip(outlook.quantiles, low[:, None, None], high[:, None, None], out=outlook.quantiles)
    forecast, mean = (values.clip(low[:, None], high[:, None]) for values in (outlook.forecast, outlook.mean))
    return replace(outlook, forecast=forecast, mean=mean)


def _mean_weights(probabilities: Floats) -> Floats:
    """The trapezoid rule, on the fixed probabilities alone: a mean must not depend on the asked levels."""
    weights = np.zeros(len(probabilities))
    weights[np.searchsorted(probabilities, PROBABILITIES.round(9))] = masses(PROBABILITIES)
    return weights
