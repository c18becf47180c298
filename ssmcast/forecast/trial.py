"""The whole procedure, tried on the past: fitted on the oldest rows, and forecasting the held-out ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Floats
from ssmcast.data_provider.splits import Cutoffs
from ssmcast.data_provider.windows import Windows
from ssmcast.exp.engine.backtest import Backtest, run_backtest
from ssmcast.exp.engine.blend import Blend
from ssmcast.exp.engine.calibration import calibrate
from ssmcast.exp.engine.intervals import Intervals
from ssmcast.exp.engine.network import Network
from ssmcast.exp.engine.stacking import Prior, blended, stacking_weights
from ssmcast.exp.engine.task import Task
from ssmcast.exp.runs.fitted import Fitted
from ssmcast.forecast import tables
from ssmcast.forecast.caution import Caution
from ssmcast.forecast.cutoffs import held_out_splits, last_cutoffs, spread_cutoffs
from ssmcast.forecast.distribution import Restorer, places
from ssmcast.forecast.judging import DECILE_LEVELS, Judge, came_true
from ssmcast.forecast.members import affordable_windows, granted, seconds_for
from ssmcast.forecast.options import Options
from ssmcast.forecast.origins import Flags
from ssmcast.forecast.outlook import Outlook
from ssmcast.forecast.predictor import Predictor
from ssmcast.forecast.stages import Stages
from ssmcast.forecast.training import fit_members

BATCH_SIZE = 512
PULL, SERIES_WINDOWS = 0.2, 50  # a user's table holds out far fewer windows than a benchmark does
AFTER_EFFECTS = 3  # effects leave little season: a pretrained model then does better, a baseline worse
SHOWN = 5  # the last horizons, which backtest.csv holds; of a large panel only one
CORRELATED_VALUES = 100_000  # more would not change how the steps' errors seem to go together


@dataclass(frozen=True)
class Verdict:
    metrics: dict[str, Any]  # as in metrics.json
    backtest: pd.DataFrame  # as in backtest.csv
    scores: pd.DataFrame  # as in scores.csv
    untested: list[str]  # a note, if the backtest did not reach every step


class Trial:
    """Holds each member's forecasts from the same cutoffs, of the history without effects and odd values."""

    def __init__(
        self,
        base: Config,
        members: list[Config],
        options: Options,
        data: Dataset,
        device: torch.device,
        shards: int = 1,
        sample: Predictor | None = None,
    ) -> None:
        """The data may be one of several `shards`. A later one takes what is shared from the `sample`."""
        self.config, self.data, self.sample, horizon = base.of_blend(members), data, sample, base.pred_len
        self.splits = splits = held_out_splits(data, horizon, base.min_history, options.totals)
        self.reach = int((splits.test_end - splits.val_end).max())
        self.notes: list[str] = []
        stages = sample.stages if sample else Stages.choose(options, data, splits.val_end, horizon)
        history = stages.prepare(data, splits.train_end, horizon, sample.pooled if sample else None)
        self.task = Task(self.config, history.usual, device, splits)
        self.task.require_observations()
        if options.budget.adapts and not sample:
            caution = Caution.of(stages.effects, history.usual, splits.val_end, self.task.scaler, horizon)
            stages = replace(stages, caution=caution)
        self.real_scaler = data.fit_scaler(splits.train_end)
        self.restorer = Restorer(history, stages, replace(self.task.scaler, signed=self.real_scaler.signed))
        slow = stages.slow(data, splits.val_end)
        self.modelled = ~slow | slow.all()
        self.networks = fit_members(self.task, slow, sample)[0]

        self.shown = last_cutoffs(splits, horizon, base.min_history, SHOWN if shards == 1 else 1)
        spans = ((splits.train_end, splits.val_end), (splits.val_end, splits.test_end))
        seconds = seconds_for(options, shards)
        most = affordable_windows(self.networks.values(), data, seconds)
        spread = (
            spread_cutoffs(*span, data, horizon, base.min_history, options.totals, most) for span in spans
        )
        cutoffs = Cutoffs.joined([*spread, self.shown])
        self.rows = self._backtests(cutoffs, seconds)
        self.untested = [
            f"The backtest reached only {self.reach} of the {horizon} steps. The rest are untested."
        ] * (self.reach < horizon)
        self.notes += self.untested

    def weights(self, names: list[str], only_validation: bool = False) -> Tensor:
        held_out = (
            self._validation(self.rows[name]) if only_validation else self.rows[name] for name in names
        )
        prior = Prior(list(map(self._prior_weight, names)), PULL, SERIES_WINDOWS)
        return stacking_weights(list(map(self._of_modelled, held_out)), self.data.layout.n_ids, prior)

    def blended(self, names: list[str], weights: Tensor) -> Backtest:
        return blended([self.rows[name] for name in names], weights)

    def calibrated(self, rows: Backtest, like: Predictor | None) -> tuple[Intervals, Caution]:
        """The bands of steps without a swing of the effects, and what a swing adds."""
        rows, layout = self._of_modelled(rows), self.data.layout
        caution = (like or self.restorer).stages.caution
        if caution.doubt and self.restorer.stages.effects:
            forecast, swing = self.restorer.cautious(rows)
            rows = replace(rows, forecast=torch.from_numpy(forecast).float())
            caution = caution if like else caution.tuned(rows, swing, calibrate(rows, layout))
            rows = caution.narrowed(rows, swing)
        return calibrate(rows, layout, like.fitted.intervals if like else None), caution

    def sample_of(self, rows: Backtest, intervals: Intervals, caution: Caution) -> tuple[Outlook, Floats]:
        """Some of these forecasts in full, and what came true."""
        count = max(CORRELATED_VALUES // self.config.pred_len, 1)
        rows = rows.select(torch.from_numpy(np.random.default_rng(0).permutation(len(rows.ids))[:count]))
        restorer = self.restorer.with_caution(caution)
        return restorer.outlook([(rows, intervals)], ()), came_true(self.data, rows)

    def predictor(self) -> Predictor:
        """With a blend and bands that have seen no test row."""
        weights = self.weights(list(self.networks), only_validation=True)
        rows = self._validation(self.blended(list(self.networks), weights))
        intervals, caution = self.calibrated(rows, self.sample)
        task, blend = self.task, Blend(self.networks, weights.to(self.task.device))
        fitted = Fitted(self.config, self.data.layout, task.scaler, blend, intervals, task.device)
        stages = replace(self.restorer.stages, caution=caution)
        return Predictor.of(fitted, stages, self.restorer.history.estimate.memory, self.real_scaler)

    def verdict(self, tried: Predictor) -> Verdict:
        """On its own `predictor`."""
        blend = tried.fitted.network
        assert isinstance(blend, Blend)
        rows, levels = self.blended(list(self.networks), blend.model.weights.cpu()), self.config.levels
        val, in_test = self._validation(rows), self._in_test(rows)
        intervals, test = tried.fitted.intervals, rows.select(in_test)
        restorer, judge = self.restorer.with_caution(tried.stages.caution), self._judge(test)
        outlook = restorer.outlook([(test, intervals)], [*levels, *DECILE_LEVELS])
        metrics = {
            "val": self._judge(val).scores(restorer.outlook([(val, intervals)], ()).forecast),
            **judge.metrics(outlook, levels),
            "members": {
                name: judge.scores(self.restorer.point(own.select(in_test)))
                for name, own in self.rows.items()
                if name not in judge.baselines and own.forecast.isfinite().all()
            },
        }
        shown = self.shown.holds(outlook.series, outlook.seen)
        beside = {name: forecast[shown] for name, forecast in judge.baselines.items()}
        backtest = tables.backtest(_some(outlook, shown), self.data, levels, beside)
        return Verdict(metrics, backtest, judge.by_series(outlook, levels), self.untested)

    def _prior_weight(self, name: str) -> float:
        stages, traits = self.restorer.stages, self.networks[name].traits
        weight = stages.options.budget.members.get(name, 1.0)
        if stages.effects and not traits.trained:
            weight *= AFTER_EFFECTS if traits.pretrained else 1 / AFTER_EFFECTS
        if traits.pretrained:  # beyond the steps that it reads, it goes flat and misses the trend
            weight *= min(self.networks[name].lookback / self.config.pred_len, 1) ** 2
        return weight

    def _backtests(self, cutoffs: Cutoffs, seconds: float) -> dict[str, Backtest]:
        config, longest = self.config, int(self.data.lengths.max())
        rows = {}
        for name, network in self.networks.items():
            timeline = self.task.timeline_for(network.padding(longest))
            windows = Windows(timeline, cutoffs, timeline.before, config.pred_len, config.train.by_channel)
            given = (
                granted(network, self.data, self.modelled, seconds)
                if len(self.networks) > 1
                else np.ones_like(self.modelled)
            )
            if (self.modelled & ~given).any():
                self.notes.append(
                    f"{name} serves the {given.sum():,} largest of the {self.modelled.sum():,} series, "
                    f"as it may take about {seconds:g} s at this --effort."
                )
            rows[name] = _backtest_of_some(network, windows, given)
        return rows

    def _judge(self, rows: Backtest) -> Judge:
        return Judge.of(self.config, self.data, self.real_scaler, rows)

    def _in_test(self, rows: Backtest) -> Tensor:
        return rows.seen >= torch.from_numpy(self.splits.val_end)[rows.series]

    def _validation(self, rows: Backtest) -> Backtest:
        """The forecasts from before the test rows, without their steps that reach into them."""
        rows = rows.select(~self._in_test(rows))
        room = torch.from_numpy(self.splits.val_end)[rows.series] - rows.seen
        return replace(rows, observed=rows.observed & (torch.arange(self.config.pred_len) < room[:, None]))

    def _of_modelled(self, rows: Backtest) -> Backtest:
        """What weights and bands learn from. A value that the screen made up has no noise to show."""
        if screened := self.restorer.history.screened:
            made_up = torch.from_numpy(screened.replaced(*places(rows), self.config.pred_len))
            rows = replace(rows, observed=rows.observed & ~made_up)
        kept = torch.from_numpy(self.modelled)[rows.series, rows.target]
        return rows.select(kept) if kept.any() else rows


def _backtest_of_some(network: Network, windows: Windows, given: Flags) -> Backtest:
    """NaN for the series that are not `given` to it."""
    shares = torch.from_numpy(np.append(given, False)).float()
    weights = shares[:, None, None].expand(-1, 1, windows.horizon).to(windows.timeline.device)
    rows = run_backtest(Blend({network.name: network}, weights), windows, BATCH_SIZE, windows.spread())
    return replace(rows, forecast=rows.forecast.where(shares[rows.ids, None] > 0, torch.nan))


def _some(outlook: Outlook, rows: Flags) -> Outlook:
    return replace(
        outlook, **{name: values[rows] for name, values in vars(outlook).items() if name != "probabilities"}
    )
