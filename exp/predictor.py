"""A trained model with all that it needs to forecast from a table, in the table's own units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.scaling import Scaler, within
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.splits import Span
from ssmcast.data_provider.timeline import Timeline
from ssmcast.data_provider.windows import Windows
from ssmcast.errors import InputError, listed
from ssmcast.exp import run_folder as files
from ssmcast.exp.backtest import Backtest, run_backtest
from ssmcast.exp.blend import Blend, build_blend
from ssmcast.exp.devices import choose_device
from ssmcast.exp.forecast_table import forecast_table
from ssmcast.exp.intervals import Intervals
from ssmcast.exp.network import Network, build_network
from ssmcast.exp.run_folder import Run


@dataclass(frozen=True)
class Predictor:
    config: Config
    layout: Layout
    scaler: Scaler
    network: Network | Blend
    intervals: Intervals
    device: torch.device

    @classmethod
    def load(cls, run: Run, device: str = "auto") -> "Predictor":
        config, meta, place = run.config, run.meta, choose_device(device)
        network, weights = load_network(run, config, meta.layout), run.tensors(files.INTERVALS)[0]
        with run.reading(files.INTERVALS):
            intervals = Intervals(**weights)
            intervals.require_shapes(meta.layout.n_ids, config.pred_len)
        return cls(config, meta.layout, meta.stored_scaler(), network.to(place).eval(), intervals, place)

    def predict(self, series: SeriesSet, levels: list[float] | None = None) -> tuple[pd.DataFrame, list[str]]:
        """Each series' forecast from its own last observation, and notes on those that the model left out."""
        config, data = self.config, Dataset.arrange(series, self.layout)
        short = data.lengths < config.min_history
        if short.all():
            raise InputError(
                f"The table has {data.lengths.max()} rows, but this run forecasts from at least "
                f"{config.min_history}. Give it more history."
            )
        self._require_future_values(data, ~short)
        lookback = max(self.network.lookback, config.lookback, self.layout.season)
        scaler = data.adapt_scaler(self.scaler)
        timeline = Timeline(data, scaler, lookback, config.pred_len, config.embed, self.device)
        seasonal = data.lengths >= self.layout.season
        shares = (
            (self.network, ~short),
            (build_network(config, self.layout, "SeasonalNaive"), short & seasonal),
            (build_network(config, self.layout, "Naive"), short & ~seasonal),
        )
        parts = []
        for network, chosen in shares:
            span = Span(data.lengths, data.lengths + chosen, data.lengths + 1)
            windows = Windows(timeline, span, lookback, config.pred_len, config.train.by_channel)
            if len(windows):
                parts.append(run_backtest(network, windows, config.train.batch_size, windows.spread()))
        rows = Backtest.joined(parts)
        rows = rows.select((rows.series * len(self.layout.targets) + rows.target).argsort())
        filled = self._filled(data)
        rows = rows.select(torch.from_numpy(filled)[rows.series, rows.target])
        if not rows.forecast.isfinite().all():
            raise InputError(
                "The table's values are far outside those that the run was trained on. Train anew."
            )
        table = forecast_table(rows, data, scaler, self.intervals, levels or config.levels)
        return table, self._notes(data, short, filled)

    def _filled(self, data: Dataset) -> np.ndarray:
        """`[series, targets]`: whether there is any observation."""
        observed = ~np.isnan(data.raw[:, self.layout.target_columns])
        return np.logical_or.reduceat(observed, data.bounds[:-1])

    def _notes(self, data: Dataset, short: np.ndarray, filled: np.ndarray) -> list[str]:
        ids, notes = np.array(data.series.ids or ["the table"]), []
        if (short := short & filled.any(axis=1)).any():
            notes.append(
                f"Too short for the model (under {self.config.min_history} rows), so forecast by repeating "
                f"the last season or value: {listed(ids[short])}."
            )
        if not filled.all():
            empty = (f"{self.layout.targets[target]} in {ids[one]}" for one, target in np.argwhere(~filled))
            notes.append(f"No values, so no forecast: {listed(empty)}.")
        return notes

    def _require_future_values(self, data: Dataset, chosen: np.ndarray) -> None:
        if not self.layout.future or "future" not in self.network.extra_inputs:
            return
        horizon, bounds = self.config.pred_len, data.bounds
        ahead = within(bounds, data.lengths + horizon) & ~within(bounds, data.lengths)
        known = ahead & ~np.isnan(data.raw[:, len(self.layout.inputs) :]).any(axis=1)
        counts = np.add.reduceat(known, bounds[:-1], dtype=np.int64)
        for index in np.flatnonzero(chosen & (counts < horizon)):
            where = f" of '{data.series.ids[index]}'" if data.series.ids else ""
            raise InputError(
                f"The columns known ahead ({listed(self.layout.future)}) are filled for {counts[index]} of "
                f"the {horizon} steps after the last observation{where}. Add those rows with a blank target, "
                "or lower the horizon."
            )


def load_network(run: Run, config: Config, layout: Layout) -> Network | Blend:
    weights = run.tensors(files.WEIGHTS)[0]
    with run.reading(files.CONFIG):
        try:
            network = (
                build_blend(config, layout) if "members" in config.model else build_network(config, layout)
            )
        except AttributeError as error:  # a key of the model is gone
            raise ValueError(error) from error
    with run.reading(files.WEIGHTS):
        (network if isinstance(network, Blend) else network.model).load_state_dict(weights)
    return network
