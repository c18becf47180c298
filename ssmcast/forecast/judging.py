"""Held-out forecasts beside the real values and the baselines: their scores, in all and by group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from ssmcast.config.schema import Config
from ssmcast.config.traits import baselines
from ssmcast.contract import QUANTILES
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Floats, Scaler
from ssmcast.data_provider.splits import Cutoffs
from ssmcast.data_provider.timeline import Timeline
from ssmcast.data_provider.windows import Windows
from ssmcast.exp.engine.backtest import Backtest, run_backtest
from ssmcast.exp.engine.intervals import band
from ssmcast.exp.engine.losses import Actuals
from ssmcast.exp.engine.network import build_network
from ssmcast.exp.engine.scoring import Scorer, Scores
from ssmcast.forecast import tables
from ssmcast.forecast.distribution import places, quantile, rounded
from ssmcast.forecast.outlook import Ints, Outlook

Places = tuple[Ints, Ints, Ints]  # each row's series, target, and number of rows seen
DECILE_LEVELS = (20, 40, 60, 80)  # the bands whose ends are the deciles
BASELINE_BATCH = 4096


@dataclass(frozen=True)
class Judge:
    """Of forecasts `[rows,h]` in the file's own units."""

    data: Dataset  # the real values
    scaler: Scaler  # puts the series' errors on one scale
    where: Places
    actual: Floats  # NaN where nothing is scored
    baselines: dict[str, Floats]

    @classmethod
    def of(cls, config: Config, data: Dataset, scaler: Scaler, rows: Backtest) -> "Judge":
        where = places(rows)
        return cls(
            data, scaler, where, came_true(data, rows), baseline_forecasts(config, data, scaler, where)
        )

    def scores(self, forecast: Floats) -> dict[str, float]:
        """`relative_mae` is the geometric mean over the series of the MAE over the seasonal baseline's."""
        own, (series, _, seen) = self._scored(forecast), self.where
        windows = len(np.unique(series * (seen.max() + 1) + seen))
        return {"relative_mae": own.relative_to(self._reference)} | own.means | {"windows": windows}

    def coverage(self, outlook: Outlook, levels: Sequence[float]) -> dict[str, float]:
        """Without the constant series, which any band holds."""
        known = ~np.isnan(self.actual)
        counted = known & self.data.varies[outlook.series, outlook.target, None]
        counted = counted if counted.any() else known
        return {
            f"coverage_{level:g}": float(self._inside(outlook, level)[counted].mean()) for level in levels
        }

    def metrics(self, outlook: Outlook, levels: Sequence[float]) -> dict[str, Any]:
        """`test` and `baselines`, as in metrics.json."""
        return {
            "test": self.scores(outlook.forecast) | self.coverage(outlook, levels),
            "baselines": {name: self.scores(forecast) for name, forecast in self.baselines.items()},
        }

    def by_series(self, outlook: Outlook, levels: Sequence[float]) -> pd.DataFrame:
        """As scores.csv."""
        channel = outlook.series * len(self.data.layout.targets) + outlook.target
        _, first, group = np.unique(channel, return_index=True, return_inverse=True)
        columns = self.by_group(outlook, levels, group[:, None], len(first))
        return tables.labelled(outlook, self.data, first, {}, columns)

    def by_group(
        self, outlook: Outlook, levels: Sequence[float], group: Ints, groups: int
    ) -> dict[str, pd.Series]:
        """A `group` is given for each row or each cell; -1 is none. The outlook must hold the deciles."""
        known = ~np.isnan(self.actual) & (group >= 0)
        group = np.broadcast_to(group, known.shape)[known]
        counts = np.bincount(group, minlength=groups)

        def mean(values: Any) -> pd.Series:
            return pd.Series(np.bincount(group, values[known], groups)) / counts

        misses = ((level, self.actual - quantile(outlook, level)) for level in QUANTILES)
        pinball = sum(np.maximum(level * miss, (level - 1) * miss) for level, miss in misses)
        errors = outlook.forecast - self.actual
        mae, size = mean(np.abs(errors)), mean(np.abs(self.actual))
        others = {f"mae_{name}": mean(np.abs(own - self.actual)) for name, own in self.baselines.items()}
        reference = others[f"mae_{baselines().seasonal}"]
        return {
            "size": size,
            "mae": mae,
            "relative_mae": mae / reference.where(reference > 0),
            "wape": mae / size.where(size > 0),
            "bias": mean(errors),
            "pinball": 2 * mean(pinball) / len(QUANTILES),
            **{f"coverage_{level:g}": mean(self._inside(outlook, level)) for level in sorted(levels)},
            **others,
        }

    def _inside(self, outlook: Outlook, level: float) -> np.ndarray:
        low, high = (quantile(outlook, probability) for probability in band(level))
        return (low <= self.actual) & (self.actual <= high)

    @cached_property
    def _reference(self) -> Scores:
        return self._scored(self.baselines[baselines().seasonal])

    def _scored(self, forecast: Floats) -> Scores:
        (mean, std), targets = _scale(self.data, self.scaler, self.where), len(self.data.layout.targets)
        y, own = (torch.from_numpy((values - mean) / std)[..., None] for values in (self.actual, forecast))
        ids = torch.from_numpy(self.where[0] * targets + self.where[1])[:, None]
        truth = Actuals(y, y.isfinite(), ids, torch.from_numpy(-mean / std)[..., None], torch.ones(()))
        scorer = Scorer(("mse", "mae", "mae_units"), y.shape[1], len(self.data.lengths) * targets)
        scorer.add(own, truth, torch.from_numpy(std))
        return scorer.scores()


def came_true(data: Dataset, rows: Backtest) -> Floats:
    """`[rows,h]`: the real values at the steps that count."""
    return np.where(rows.observed.numpy(), tables.actuals(data, *places(rows), rows.y.shape[1]), np.nan)


def baseline_forecasts(config: Config, data: Dataset, scaler: Scaler, where: Places) -> dict[str, Floats]:
    """From the real values, whatever was taken out for the models."""
    (series, target, seen), (mean, std), season = where, _scale(data, scaler, where), data.layout.season
    pairs, window = np.unique(series * (seen.max() + 1) + seen, return_inverse=True)
    timeline = Timeline(data, scaler, season, config.pred_len, config.embed, torch.device("cpu"))
    cutoffs = Cutoffs(*np.divmod(pairs, seen.max() + 1), data.lengths + 1)
    windows = Windows(timeline, cutoffs, season, config.pred_len, config.train.by_channel)
    forecasts = {}
    for name in vars(baselines()).values():
        network = build_network(config, data.layout, name)
        rows = run_backtest(network, windows, BASELINE_BATCH, windows.spread())
        own = rows.forecast.double().numpy()[window * len(data.layout.targets) + target]
        forecasts[name] = rounded(own * std + mean, std)
    return forecasts


def _scale(data: Dataset, scaler: Scaler, where: Places) -> tuple[Floats, Floats]:
    cells = (where[0], len(data.layout.past) + where[1], None)
    return scaler.mean[cells], scaler.std[cells]
