"""The effects of holidays and the calendar, as a table of the years around the end of the run's rows."""

import numpy as np
import torch
from torch import Tensor, nn

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.series import SeriesSet
from ssmcast.forecast.effects.clock import YEAR_DAYS, days_per_step
from ssmcast.forecast.effects.learning import regions_in
from ssmcast.forecast.predictor import Predictor

YEARS_AHEAD = 10
MOST_STEPS, MOST_CELLS = 100_000, 2**23  # ahead, for short steps and large panels: under 100 MB in all
BACK = 4  # the table reaches this many times less far into the past, which only a backtest asks for


class Calendar(nn.Module):
    """A value is (1 + growth) x rest + offset. Both are `[series, steps, targets]`, and end in NaN."""

    first: Tensor  # [series]: the position of the table's first step
    growth: Tensor
    offset: Tensor

    def __init__(self, predictor: Predictor, lookback: int) -> None:
        super().__init__()
        fitted, horizon = predictor.fitted, predictor.fitted.config.pred_len
        assert fitted.ends is not None
        count, targets = len(fitted.ends), len(fitted.layout.targets)
        years = YEARS_AHEAD * YEAR_DAYS / days_per_step(fitted.layout.frequency)
        ahead = int(min(years, MOST_STEPS, MOST_CELLS / count / targets))
        self.lookback, self.horizon = lookback, horizon
        first, steps = fitted.ends - ahead // BACK - lookback, lookback + ahead // BACK + ahead + horizon
        data = _blank(predictor, first, steps)
        estimate = predictor.stages.effects.estimate(data, data.lengths, horizon, predictor.memory)
        series, target = np.divmod(np.arange(count * targets), targets)
        gain, offset = estimate.gain_and_offset(series, target, np.zeros_like(series), steps)
        self.register_buffer("first", torch.from_numpy(first))
        for name, table in (("growth", gain - 1), ("offset", offset)):
            table = torch.from_numpy(table).float().unflatten(0, (count, targets)).mT
            self.register_buffer(name, nn.functional.pad(table, (0, 0, 0, 1), value=torch.nan))

    def origins(self, series: int) -> tuple[int, int]:
        """The first and the last position at which a forecast of this series may start."""
        first = int(self.first[series])
        return first + self.lookback, first + self.growth.shape[1] - 1 - self.horizon

    def forward(self, series: Tensor, position: Tensor) -> tuple[Tensor, Tensor]:
        """The gain and the offset `[b, lookback + horizon, targets]`. All NaN if the table lacks a step."""
        steps = (position - self.first[series])[:, None] + torch.arange(-self.lookback, self.horizon)
        last = self.growth.shape[1] - 1
        where = series[:, None], steps.where((steps[:, :1] >= 0) & (steps[:, -1:] < last), last)
        return 1 + self.growth[where].double(), self.offset[where].double()


def holiday_labels(predictor: Predictor, slots: Ints, rows: int) -> dict[str, np.ndarray]:
    """For so many rows of each of these series: the column that names its holidays, if the run has any."""
    effects = predictor.stages.effects
    if not (effects and effects.design.holidays):
        return {}
    return {effects.design.holidays: regions_in(predictor.memory)[slots].repeat(rows)}


def _blank(predictor: Predictor, first: Ints, steps: int) -> Dataset:
    """The run's series over so many steps. Their values are of no account, as the effects are frozen."""
    layout, slots = predictor.fitted.layout, np.arange(len(first))
    series = SeriesSet(
        values=np.empty((len(first) * steps, 0)),
        columns=[],
        labels=holiday_labels(predictor, slots, steps),
        ids=layout.ids,
        bounds=np.arange(len(first) + 1) * steps,
        positions=(first[:, None] + np.arange(steps)).ravel(),
        frequency=layout.frequency,
        findings=[],
        reading=layout.reading,
    )
    raw = np.ones((len(first) * steps, len(layout.inputs) + layout.n_future))
    return Dataset(series, layout, raw, np.full(len(first), steps), slots)
