"""A run as one torch module from raw values to forecasts, in operations that ONNX has."""

import math

import numpy as np
import pandas as pd
import torch
from einops import rearrange
from torch import Tensor, nn

from ssmcast.contract import Batch
from ssmcast.data_provider.frequency import DAY, MINUTE, SECOND, WEEK, Frequency
from ssmcast.data_provider.marks import time_marks
from ssmcast.data_provider.scaling import left_its_scale
from ssmcast.data_provider.windows import sample_columns
from ssmcast.exp.engine.backtest import Backtest, recent_steps
from ssmcast.export.calendar import Calendar
from ssmcast.filling import carried_forward
from ssmcast.forecast.outlook import masses
from ssmcast.forecast.paths import PROBABILITIES
from ssmcast.forecast.predictor import Predictor

CALENDAR_DAYS = 10_227  # dates and weekdays repeat every 28 years, from 1901 to 2099
CALENDAR_MONTHS = 28 * 12


class Grid(nn.Module):
    """A frequency's stamps, as a table of one period. Ticks are microseconds, or rows."""

    slots: Tensor

    def __init__(self, frequency: Frequency) -> None:
        super().__init__()
        if frequency.months:
            self.period = math.lcm(frequency.months, CALENDAR_MONTHS) // CALENDAR_MONTHS * CALENDAR_DAYS * DAY
        else:
            self.period = WEEK if frequency.weekdays or frequency.times else frequency.duration
        ticks = frequency.ticks(np.arange(self.period // frequency.duration * 2 + 2))
        self.start = int(ticks[0])
        self.register_buffer("slots", torch.from_numpy(ticks[ticks < self.start + self.period] - self.start))

    def position(self, ticks: Tensor) -> Tensor:
        periods, within = _divmod(ticks - self.start, self.period)
        return periods * len(self.slots) + (self.slots <= within[:, None]).sum(dim=1) - 1

    def ticks(self, positions: Tensor) -> Tensor:
        periods, slot = _divmod(positions, len(self.slots))
        return self.start + periods * self.period + self.slots[slot]


class Marks(nn.Module):
    """Time marks by table. Each depends on the date, on the minute of the day or on the second alone."""

    def __init__(self, letter: str, embed: str) -> None:
        super().__init__()
        self.clocks = ((DAY, CALENDAR_DAYS), (MINUTE, 1440), (SECOND, 60))
        stamps = (pd.DatetimeIndex((np.arange(count) * unit).view("M8[us]")) for unit, count in self.clocks)
        days, *others = (torch.from_numpy(time_marks(part, letter, embed)) for part in stamps)
        self.tables = nn.ParameterList([days, *(table - table[0] for table in others)]).requires_grad_(False)

    def forward(self, ticks: Tensor) -> Tensor:
        day, minute, second = (
            table[_divmod(ticks, unit)[0] % count]
            for table, (unit, count) in zip(self.tables, self.clocks, strict=True)
        )
        return day + minute + second


class Standalone(nn.Module):
    """Takes the arguments that `inputs` names, as docs/workflow.md describes them."""

    mean: Tensor  # [series, columns], as are the next four
    std: Tensor
    signed: Tensor
    real_mean: Tensor  # with the effects
    real_std: Tensor
    columns: Tensor
    constant: Tensor  # [series, targets]: which never changed in training
    draws: Tensor  # of the bands, at the probabilities from which `predict` takes a mean
    masses: Tensor

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        fitted, options = predictor.fitted, predictor.stages.options
        config, layout = fitted.config, fitted.layout
        self.network, self.layout, self.horizon = fitted.network, layout, config.pred_len
        self.intervals = fitted.intervals if options.aim == "mean" else None
        self.lookback = max(self.network.lookback, config.lookback)
        if self.intervals:  # the bands may look further back than the models
            self.lookback = max(self.lookback, min(layout.season, recent_steps(self.horizon)))
        self.calendar = Calendar(predictor, self.lookback) if predictor.stages.effects else None
        needed = {
            "values": True,
            "time": layout.marks
            or "position" in self.network.extra_inputs
            or self.calendar
            or self.intervals,
            "series": layout.ids,
            "future": layout.n_future and "future" in self.network.extra_inputs,
        }
        self.inputs = [name for name, is_needed in needed.items() if is_needed]
        self.grid = Grid(layout.frequency)
        self.marks = Marks(layout.marks, config.embed) if layout.marks else None
        real = {"real_mean": predictor.real_scaler.mean, "real_std": predictor.real_scaler.std}
        bands = {"draws": fitted.intervals.draws_at(PROBABILITIES), "masses": masses(PROBABILITIES)}
        for name, values in (vars(fitted.scaler) | real | bands).items():
            self.register_buffer(name, torch.tensor(values))
        mean, std = (part[:, layout.target_columns] for part in (self.mean, self.std))
        self.register_buffer("constant", std == _size(mean))
        self.bounds = options.bounds
        self.register_buffer("columns", sample_columns(layout, config.train.by_channel))

    def forward(
        self,
        values: Tensor,
        time: Tensor | None = None,
        series: Tensor | None = None,
        future: Tensor | None = None,
    ) -> Tensor:
        targets, inputs = self.layout.target_columns, len(self.layout.inputs)
        series = values.new_zeros(values.shape[0], dtype=torch.int64) if series is None else series
        position = torch.zeros_like(series) if time is None else self._position(time)
        past = values if future is None else torch.cat([values, future[:, : self.lookback]], dim=2)
        mean, std, real_mean, real_std = (
            part[series][:, None, : past.shape[2]]
            for part in (self.mean, self.std, self.real_mean, self.real_std)
        )
        # The rules of `predict`, with the window in place of the whole table.
        own_mean, own_std, varies = _statistics(past)
        rescaled = left_its_scale(own_mean, own_std, real_mean, real_std) & varies
        rescaled = rescaled[..., targets].any(dim=2, keepdim=True)
        kept = self.constant[series][:, None] & ~varies[..., targets] & ~own_mean[..., targets].isnan()
        mean, std = own_mean.where(rescaled & ~own_mean.isnan(), mean), own_std.where(rescaled, std)
        signed = self.signed[series][:, None, targets] & ~rescaled
        signed = signed | (values[..., targets] < 0).any(dim=1, keepdim=True)
        if self.calendar:
            gain, offset = self.calendar(series, position)
            rest = (values[..., targets] - offset[:, : self.lookback]) / gain[:, : self.lookback]
            values = torch.cat([values[..., : targets.start], rest], dim=2)

        x = ((values - mean[..., :inputs]) / std[..., :inputs]).float()
        if future is not None:
            future = _filled(((future - mean[..., inputs:]) / std[..., inputs:]).float())
        mean, std = mean[..., targets], std[..., targets]
        batch = self._batch(x, position, series.where(~rescaled[:, 0, 0], -1), future, (-mean / std).float())
        prediction = self.network(batch)
        point = rearrange(prediction.point, "(b parts) h t -> b h (parts t)", parts=len(self.columns))
        point = own_mean[..., targets].where(kept, point.double() * std + mean)

        def final(rest: Tensor) -> Tensor:
            if self.calendar:  # effects in other units would have to be fitted
                rest = (rest * gain[:, self.lookback :] + offset[:, self.lookback :]).where(
                    ~rescaled, torch.nan
                )
            return self._bounded(rest, signed)

        forecast = final(point)
        if not self.intervals:
            return forecast
        rows = Backtest.of_batch(prediction, batch, *[batch.ids] * 3)  # the bands do not ask for its places
        scale = rearrange(
            self.intervals.scale(rows), "(b t) h side -> side b h t", t=len(self.layout.targets)
        )
        around = scale[(self.draws > 0).long()].double() * self.draws[:, None, None, None]
        skew = ((final(point + around * std) - forecast) * self.masses[:, None, None, None]).sum(dim=0)
        return forecast + self.intervals.mean_share * skew

    def _position(self, time: Tensor) -> Tensor:
        """Of the first forecast step."""
        ticks = time * torch.tensor(SECOND if self.layout.frequency.dated else 1, dtype=torch.float64)
        return self.grid.position(ticks.round().long()) + 1

    def _bounded(self, values: Tensor, signed: Tensor) -> Tensor:
        low, high = self.bounds
        if low is None and (high is None or high > 0):  # what has never been negative is not forecast to be
            values = torch.where(~signed & (values < 0), 0, values)
        return values if low is None and high is None else values.clamp(low, high)

    def _batch(
        self, x: Tensor, position: Tensor, series: Tensor, future: Tensor | None, zero: Tensor
    ) -> Batch:
        marks = None
        if self.marks is not None:
            marks = self.marks(
                self.grid.ticks(position[:, None] + torch.arange(-self.lookback, self.horizon))
            )
        if future is None:
            future = x.new_zeros(x.shape[0], self.lookback + self.horizon, self.layout.n_future)
        past = len(self.layout.past)
        own_targets = self.columns[:, past:] - past  # [samples of a window, t]

        def by_sample(table: Tensor, columns: Tensor) -> Tensor:
            return table[..., columns].transpose(1, 2).flatten(0, 1)

        def repeated(table: Tensor) -> Tensor:
            return table[:, None].expand(-1, len(self.columns), *table.shape[1:]).flatten(0, 1)

        ids = series[:, None, None] * len(self.layout.targets) + own_targets
        zero = by_sample(zero, own_targets)
        unknown = torch.zeros_like(zero).expand(-1, self.horizon, -1)
        return Batch(
            x=by_sample(_filled(x), self.columns),
            observed=by_sample(~x.isnan(), self.columns),
            y=unknown,
            y_observed=unknown.bool(),
            marks=None if marks is None else repeated(marks),
            position=repeated(position),
            ids=ids.where(ids >= 0, self.layout.n_ids).flatten(0, 1),
            future=repeated(future),
            zero=zero,
            naive_error=torch.ones_like(zero),
        )


def _divmod(whole: Tensor, divisor: int) -> tuple[Tensor, Tensor]:
    rest = whole % divisor
    return (whole - rest) // divisor, rest


def _filled(x: Tensor) -> Tensor:
    return carried_forward(x.where(~x.isnan(), 0), ~x.isnan())


def _statistics(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`[b,1,c]` each, as a Scaler has them: the mean, the deviation, and whether a column varies at all."""
    seen = ~values.isnan()
    count = seen.long().sum(dim=1, keepdim=True)
    filled = carried_forward(values.where(seen, 0), seen)
    first = filled[:, :1]
    mean = first + ((filled - first) * seen).sum(dim=1, keepdim=True) / count
    varies = (filled != first).any(dim=1, keepdim=True)
    deviation = (((filled - mean).square() * seen).sum(dim=1, keepdim=True) / count).sqrt()
    return mean, deviation.where(varies, _size(first)), varies


def _size(constant: Tensor) -> Tensor:
    """What a Scaler takes for the deviation of a constant."""
    return constant.abs().where(constant != 0, 1)
