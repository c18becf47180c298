"""Held-out forecasts beside the real values and the baselines: the scores, and the rows of backtest.csv."""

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
from ssmcast.forecast.outlook import Outlook

DECILE_LEVELS = (20, 40, 60, 80)  # the bands whose ends are the deciles
BASELINE_BATCH = 4096


@dataclass(frozen=True)
class Judge:
    """Of forecasts `[rows,h]` in the file's own units, made at the series, targets and cutoffs of `rows`."""

    config: Config
    data: Dataset  # the real values
    scaler: Scaler  # puts the series' errors on one scale
    rows: Backtest

    @cached_property
    def actual(self) -> Floats:
        values = tables.actuals(self.data, *places(self.rows), self.config.pred_len)
        return np.where(self.rows.observed.numpy(), values, np.nan)

    @cached_property
    def baselines(self) -> dict[str, Floats]:
        """From the real values, whatever was taken out for the models."""
        config, data, (series, target, seen) = self.config, self.data, places(self.rows)
        pairs, window = np.unique(series * (seen.max() + 1) + seen, return_inverse=True)
        timeline = Timeline(
            data, self.scaler, data.layout.season, config.pred_len, config.embed, torch.device("cpu")
        )
        cutoffs = Cutoffs(*np.divmod(pairs, seen.max() + 1), data.lengths + 1)
        windows = Windows(timeline, cutoffs, data.layout.season, config.pred_len, config.train.by_channel)
        forecasts = {}
        for name in vars(baselines()).values():
            rows = run_backtest(
                build_network(config, data.layout, name), windows, BASELINE_BATCH, windows.spread()
            )
            own = rows.forecast.double().numpy()[window * len(data.layout.targets) + target]
            forecasts[name] = rounded(own * self._scale[1] + self._scale[0], self._scale[1])
        return forecasts

    def scores(self, forecast: Floats) -> dict[str, float]:
        """`relative_mae` is the geometric mean over the series of the MAE over the seasonal baseline's."""
        own, (series, _, seen) = self._scored(forecast), places(self.rows)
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

    def by_series(self, outlook: Outlook, levels: Sequence[float]) -> pd.DataFrame:
        """As scores.csv. The outlook must hold the deciles."""
        errors, known = outlook.forecast - self.actual, ~np.isnan(self.actual)
        misses = (self.actual - quantile(outlook, level) for level in QUANTILES)
        pinball = sum(
            np.maximum(level * miss, (level - 1) * miss)
            for level, miss in zip(QUANTILES, misses, strict=True)
        )
        _, first, group = np.unique(
            outlook.series * len(self.data.layout.targets) + outlook.target,
            return_index=True,
            return_inverse=True,
        )

        def mean(values: Any) -> pd.Series:
            return pd.Series(np.bincount(group, np.where(known, values, 0).sum(axis=1))) / np.bincount(
                group, known.sum(axis=1)
            )

        mae, size = mean(np.abs(errors)), mean(np.abs(self.actual))
        reference = mean(np.abs(self.baselines[baselines().seasonal] - self.actual))
        columns = {"size": size, "mae": mae, "relative_mae": mae / reference.where(reference > 0)}
        columns |= {
            "wape": mae / size.where(size > 0),
            "bias": mean(errors),
            "pinball": mean(2 * pinball / len(QUANTILES)),
        }
        columns |= {f"coverage_{level:g}": mean(self._inside(outlook, level)) for level in sorted(levels)}
        return tables.labelled(outlook, self.data, first, {}, columns)

    def _inside(self, outlook: Outlook, level: float) -> np.ndarray:
        low, high = (quantile(outlook, probability) for probability in band(level))
        return (low <= self.actual) & (self.actual <= high)

    @cached_property
    def _scale(self) -> tuple[Floats, Floats]:
        where = (self.rows.series.numpy(), len(self.data.layout.past) + self.rows.target.numpy(), None)
        return self.scaler.mean[where], self.scaler.std[where]

    @cached_property
    def _reference(self) -> Scores:
        return self._scored(self.baselines[baselines().seasonal])

    def _scored(self, forecast: Floats) -> Scores:
        (mean, std), layout = self._scale, self.data.layout
        y, own = (torch.from_numpy((values - mean) / std)[..., None] for values in (self.actual, forecast))
        ids = (self.rows.series * len(layout.targets) + self.rows.target)[:, None]
        truth = Actuals(y, y.isfinite(), ids, torch.from_numpy(-mean / std)[..., None], torch.ones(()))
        scorer = Scorer(
            ("mse", "mae", "mae_units"), self.config.pred_len, len(self.data.lengths) * len(layout.targets)
        )
        scorer.add(own, truth, torch.from_numpy(std))
        return scorer.scores()
