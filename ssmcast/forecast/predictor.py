"""Forecasts a table from its end, with a fitted model and the stages around it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from ssmcast.config.traits import baselines
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Scaler, steady
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.splits import Cutoffs
from ssmcast.data_provider.timeline import Timeline
from ssmcast.data_provider.windows import Windows
from ssmcast.errors import InputError
from ssmcast.exp.engine.backtest import Backtest, run_backtest
from ssmcast.exp.engine.blend import Blend
from ssmcast.exp.engine.inference import Carry
from ssmcast.exp.engine.intervals import Intervals
from ssmcast.exp.engine.network import Network, build_network
from ssmcast.exp.runs.fitted import Fitted
from ssmcast.exp.runs.folder import INTERVALS, Run
from ssmcast.forecast.distribution import Restorer
from ssmcast.forecast.effects import Memory
from ssmcast.forecast.future import Future, Parts
from ssmcast.forecast.origins import Flags, Origins, find_origins
from ssmcast.forecast.outlook import Ints
from ssmcast.forecast.stages import POOLED, History, Stages, arranged, extended, stored_in, stored_with


@dataclass(frozen=True)
class Predictor:
    fitted: Fitted
    stages: Stages
    memory: Memory
    real_scaler: Scaler

    @classmethod
    def of(cls, fitted: Fitted, stages: Stages, memory: Memory, real: Scaler) -> "Predictor":
        return cls(stored_with(fitted, stages, memory, real), stages, memory, real)

    @classmethod
    def load(cls, run: Run, device: str = "auto") -> "Predictor":
        fitted = Fitted.load(run, device)
        with run.reading(INTERVALS):
            return cls(fitted, *stored_in(fitted))

    @property
    def pooled(self) -> Memory:
        """The part of the memory that belongs to no one series."""
        return {name: values for name, values in self.memory.items() if name.startswith(POOLED)}

    def arrange(self, series: SeriesSet) -> Dataset:
        layout, horizon, options = self.fitted.layout, self.fitted.config.pred_len, self.stages.options
        series = extended(series, options, horizon, list(layout.future))
        return arranged(series, layout, options, horizon, self.stages.screens).rescaled_as_new(
            self.real_scaler
        )

    def predict(self, series: SeriesSet, carry: Carry | None = None) -> Future:
        """What a `carry` holds of an earlier table saves work, and is renewed."""
        data = self.arrange(series)
        origins = self.origins(data)  # first, as it refuses what cannot be forecast
        return self.from_the_end(self.prepare(data, data.lengths, carry), origins, carry)

    def prepare(self, data: Dataset, known: Ints, carry: Carry | None = None) -> History:
        return self.stages.prepare(data, known, self.fitted.config.pred_len, self.memory, carry)

    def origins(self, data: Dataset) -> Origins:
        uses_future = self.stages.effects.adapts or "future" in self.fitted.network.extra_inputs
        stand_in = self._for_short_series()
        return find_origins(
            data, self.fitted.config, self.stages, uses_future, stand_in.name if stand_in else None
        )

    def from_the_end(self, history: History, origins: Origins, carry: Carry | None = None) -> Future:
        """Each series' forecast from its own last observation."""
        scaler = self.scaler(history, steady(history.usual.lengths))
        unusual = history.screened.findings(history.with_effects) if history.screened else []
        findings = [*origins.notes, *history.estimate.findings, *unusual]
        run_models = partial(self._run_models, history, scaler, origins, carry)
        return Future(Restorer(history, self.stages, scaler), run_models, findings)

    def _run_models(self, history: History, scaler: Scaler, origins: Origins, carry: Carry | None) -> Parts:
        data = history.usual
        config, lookback = self.fitted.config, self.lookback(data)
        timeline = Timeline(data, scaler, lookback, config.pred_len, config.embed, self.fitted.device)
        parts = []
        for network, intervals, chosen in self._shares(data, origins, np.all(history.slow, axis=1)):
            cutoffs = Cutoffs(np.flatnonzero(chosen), data.lengths[chosen], data.lengths + 1)
            windows = Windows(timeline, cutoffs, lookback, config.pred_len, config.train.by_channel)
            rows = run_backtest(
                network, windows, config.train.batch_size, windows.spread(), {} if carry is None else carry
            )
            rows = _constants_kept(
                rows.select(torch.from_numpy(origins.filled)[rows.series, rows.target]), data
            )
            if not rows.forecast.isfinite().all():
                raise InputError(
                    "The table's values are far outside those of the run's training. Train anew."
                )
            parts.append((rows, intervals))
        return parts

    def lookback(self, data: Dataset) -> int:
        padding = self.fitted.network.padding(int(data.lengths.max()))
        return max(padding, self.fitted.config.lookback, data.layout.season)

    def scaler(self, history: History, known: Ints) -> Scaler:
        """The run's for its own series, and from the `known` rows for a new one, whose sign its rows show."""
        scaler = replace(history.usual, lengths=known).adapt_scaler(self.fitted.scaler)
        return replace(scaler, signed=scaler.signed & (history.real.slots >= 0)[:, None])

    def _shares(
        self, data: Dataset, origins: Origins, slow: Flags
    ) -> list[tuple[Network | Blend, Intervals, Flags]]:
        """Which series each model forecasts, and with which bands. A `slow` one's forecast is replaced."""
        fitted, short = self.fitted, origins.too_short & ~slow
        shares = [(fitted.network, fitted.intervals, origins.by_model & ~slow)]
        if (replaced := slow & (origins.by_model | origins.too_short)).any():
            cheapest = build_network(fitted.config, fitted.layout, baselines().plain).to(fitted.device)
            shares.append((cheapest, fitted.intervals, replaced))
        if stand_in := self._for_short_series():
            shares.append((stand_in, fitted.intervals, short))
        elif short.any():
            seasonal, rough = (
                data.lengths >= fitted.layout.season,
                fitted.intervals.of_a_random_walk(fitted.layout),
            )
            for name, chosen in (
                (baselines().seasonal, short & seasonal),
                (baselines().plain, short & ~seasonal),
            ):
                shares.append((build_network(fitted.config, fitted.layout, name), rough, chosen))
        return [share for share in shares if share[2].any()]

    def _for_short_series(self) -> Network | None:
        """A pretrained model needs no history of any length."""
        return next((one for one in self.fitted.network.members.values() if one.traits.pretrained), None)


def _constants_kept(rows: Backtest, data: Dataset) -> Backtest:
    """A series that has never changed gets its value, not what a shared model makes of it."""
    value = rows.recent.nanmean(dim=1, keepdim=True)
    kept = torch.from_numpy(~data.varies)[rows.series, rows.target, None] & value.isfinite()
    return replace(rows, forecast=value.where(kept, rows.forecast))
