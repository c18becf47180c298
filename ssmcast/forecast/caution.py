"""What changes in a forecast where the effects swing away from those of the rows that it starts from.

The models carry on what the effects left unexplained. But yesterday's surprise may be an error of yesterday's
effect, which a heat wave today must not multiply. And the larger a swing, the larger is its own error.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats, Scaler
from ssmcast.exp.engine.backtest import Backtest
from ssmcast.exp.engine.intervals import Intervals
from ssmcast.forecast.effects import Effects
from ssmcast.forecast.effects.levels import lasting_share

FULL_FADING = 2  # 1 would add a departure to the effect, where 0 multiplies it; 2 did better on hot days
PASSING = 0.2  # the fading is full where this share of a departure passes within the horizon
USUAL_DOUBT, DOUBT_SPREAD = 0.06, 1.0  # a log-normal prior, which suited eleven public tables
DOUBTS = np.geomspace(0.002, 0.5, 17)
ALIKE_STEPS = 4  # so many errors in a row tell about as much as one independent error
LARGEST_ERROR = 10  # scales: an outlier must not decide


@dataclass(frozen=True)
class Caution:
    fading: float = 0  # a departure from the settled level is divided by this power of the effects' growth
    doubt: float = 0  # by this share the bands widen for each typical surprise that the effects swing by

    @classmethod
    def of(cls, effects: Effects, usual: Dataset, known: Ints, scaler: Scaler, horizon: int) -> "Caution":
        """From the `known` rows of what the effects leave. A level that wanders is real, and never fades."""
        if not effects.curved:
            return cls(0, USUAL_DOUBT)
        lasting = lasting_share(usual, known, scaler.std, horizon, effects.design.half_life)
        return cls(FULL_FADING * float(np.clip((1 - lasting) / PASSING, 0, 1)), USUAL_DOUBT)

    def faded(self, growth: Floats) -> Floats:
        """The share of a departure that goes, where the effects have grown by this logarithm."""
        return -np.expm1(-self.fading * growth.clip(0))

    def widening(self, swing: Floats) -> Floats:
        return 1 + self.doubt * swing

    def tuned(self, rows: Backtest, swing: Floats, intervals: Intervals) -> "Caution":
        """With the doubt's posterior mean, if errors over the scale of the `intervals` are Laplace's."""
        counted = (rows.observed & (intervals.movement[rows.ids, None] > 0)).numpy()
        sizes = (
            (rows.errors.abs() / intervals.scale(rows).mean(dim=2)).numpy()[counted].clip(max=LARGEST_ERROR)
        )
        if not sizes.any():
            return self
        count = rows.independent_windows * counted.sum() / counted.any(axis=1).sum() / ALIKE_STEPS
        widenings = (replace(self, doubt=one).widening(swing[counted]) for one in DOUBTS)
        losses = np.array([np.log((sizes / one).mean()) + np.log(one).mean() for one in widenings])
        losses = count * losses + (np.log(DOUBTS / USUAL_DOUBT) / DOUBT_SPREAD) ** 2 / 2
        return replace(
            self, doubt=float(np.exp(np.average(np.log(DOUBTS), weights=np.exp(losses.min() - losses))))
        )

    def narrowed(self, rows: Backtest, swing: Floats) -> Backtest:
        """With the errors that these forecasts would have had without the swing."""
        return replace(rows, y=rows.forecast.lerp(rows.y, torch.from_numpy(1 / self.widening(swing)).float()))
