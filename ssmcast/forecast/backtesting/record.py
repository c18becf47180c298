"""The forecasts of all cutoffs, set beside the whole table's real values, and the tables of their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Floats
from ssmcast.data_provider.series import SeriesSet
from ssmcast.errors import InputError, listed
from ssmcast.exp.engine.intervals import band
from ssmcast.forecast import tables
from ssmcast.forecast.future import Future
from ssmcast.forecast.judging import DECILE_LEVELS, Judge, baseline_forecasts
from ssmcast.forecast.options import Options
from ssmcast.forecast.outlook import Ints, Outlook
from ssmcast.forecast.predictor import Predictor
from ssmcast.forecast.ranges import is_total
from ssmcast.forecast.stages import extended
from ssmcast.forecast.unusual import without_periods


@dataclass(frozen=True)
class Made:
    """A shard's forecasts from one cutoff. Each row is named, as another cutoff has other series."""

    cutoff: pd.Index  # its stamp
    ids: np.ndarray
    targets: np.ndarray
    last_seen: pd.Index
    forecast: Floats
    quantiles: Floats
    probabilities: Floats
    baselines: dict[str, Floats]

    @classmethod
    def of(cls, future: Future, config: Config, cutoff: pd.Index) -> "Made":
        data, levels = future.data, [*config.levels, *DECILE_LEVELS]
        outlook = future.outlook(levels)
        where = outlook.series, outlook.target, outlook.seen
        kept = np.isin(outlook.probabilities, np.round([band(level) for level in (0, *levels)], 9))
        return cls(
            cutoff,
            np.array(data.series.ids or [""], dtype=object)[outlook.series],
            np.array(data.layout.targets, dtype=object)[outlook.target],
            data.series.frequency.stamps(tables.first_steps(outlook, data) - 1),
            outlook.forecast,
            outlook.quantiles[..., kept],
            outlook.probabilities[kept],
            baseline_forecasts(config, data, future.restorer.scaler, where),
        )


@dataclass(frozen=True)
class Record:
    """A row for each forecast that has a real value to be scored by."""

    config: Config
    options: Options
    outlook: Outlook
    judge: Judge
    cutoff: Ints  # [rows]: a position
    cutoffs: Ints  # all that were forecast from

    @classmethod
    def of(cls, made: Sequence[Made], whole: SeriesSet, latest: Predictor, config: Config) -> "Record":
        options, horizon, layout = latest.stages.options, config.pred_len, latest.fitted.layout
        ids, targets, forecast, quantiles = (
            np.concatenate([getattr(one, name) for one in made])
            for name in ("ids", "targets", "forecast", "quantiles")
        )
        whole = extended(whole, options, horizon, list(layout.future))
        names = list(dict.fromkeys([*layout.targets, *pd.unique(targets)]))
        layout = replace(layout, past=[], targets=names, future={}, ids=whole.ids)
        data, frequency = without_periods(Dataset.arrange(whole, layout), options.ignore), whole.frequency

        series, target = pd.Index(whole.ids or [""]).get_indexer(ids), pd.Index(names).get_indexer(targets)
        cutoffs = np.concatenate([frequency.positions(one.cutoff) for one in made])
        cutoff = cutoffs.repeat([len(one.ids) for one in made])
        first = np.concatenate([frequency.positions(one.last_seen) for one in made]) + 1
        seen = first - whole.positions[data.bounds[series.clip(0)]]
        actual = tables.actuals(data, series.clip(0), target, seen.clip(0), horizon)
        actual[first[:, None] + np.arange(horizon) <= cutoff[:, None]] = np.nan
        kept = (series >= 0) & (seen >= 0) & ~np.isnan(actual).all(axis=1)
        if not kept.any():
            raise InputError("No value follows any cutoff within the horizon. Choose other cutoffs.")

        where, forecast = (series[kept], target[kept], seen[kept]), forecast[kept]
        outlook = Outlook(*where, forecast, forecast, quantiles[kept], made[0].probabilities)
        beside = {
            name: np.concatenate([one.baselines[name] for one in made])[kept] for name in made[0].baselines
        }
        judge = Judge(data, data.fit_scaler(data.lengths), where, actual[kept], beside)
        return cls(config, options, outlook, judge, cutoff[kept], np.unique(cutoffs))

    @property
    def data(self) -> Dataset:
        return self.judge.data

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        judge = self.judge
        return tables.backtest(
            self.outlook, self.data, self.config.levels, judge.baselines, judge.actual, self.cutoff
        )

    @cached_property
    def by_series(self) -> pd.DataFrame:
        return self.judge.by_series(self.outlook, self.config.levels)

    @cached_property
    def by_step(self) -> pd.DataFrame:
        steps = np.arange(self.config.pred_len)
        return self._by_target_and("step", pd.Index(steps + 1), steps)

    @cached_property
    def by_cutoff(self) -> pd.DataFrame:
        stamps = self.data.series.frequency.stamps(self.cutoffs)
        return self._by_target_and("cutoff", stamps, np.searchsorted(self.cutoffs, self.cutoff)[:, None])

    def unforeseen(self) -> list[str]:
        """A finding on the series with values after some cutoff that gave them no forecast."""
        data, ids = self.data, np.array(self.data.series.ids or [])
        starts, lengths = data.series.positions[data.bounds[:-1], None], data.lengths[:, None]
        before, until = (
            data.seen_before[data.bounds[:-1, None] + (self.cutoffs + ahead - starts).clip(0, lengths)]
            for ahead in (1, 1 + self.config.pred_len)
        )
        missed = until > before
        missed[self.outlook.series, np.searchsorted(self.cutoffs, self.cutoff)] = False
        if not len(ids) or not missed.any():
            return []
        return [
            "Not forecast from some cutoff, and so not scored there, as they had not begun, had paused, or "
            f"lacked columns known ahead: {listed(ids[missed.any(axis=1)], 10)}."
        ]

    def _by_target_and(self, name: str, labels: pd.Index, group: Ints) -> pd.DataFrame:
        """Means over the series. Totals are left out, as they would count each part again."""
        targets, outlook = self.data.layout.targets, self.outlook
        group = outlook.target[:, None] * len(labels) + group
        if self.options.totals:
            group = np.where(is_total(self.data)[outlook.series, None], -1, group)
        scores = self.judge.by_group(outlook, self.config.levels, group, len(targets) * len(labels))
        keys = pd.MultiIndex.from_product([targets, labels], names=["target", name]).to_frame(index=False)
        return keys[[name, "target"]].assign(**scores).dropna(subset="mae").reset_index(drop=True)
