"""A trained model with all that it needs to forecast from a table, in the table's own units."""

from dataclasses import dataclass, replace

import pandas as pd
import torch

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.scaling import Scaler
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.splits import Span
from ssmcast.data_provider.timeline import Timeline
from ssmcast.data_provider.windows import Windows
from ssmcast.errors import InputError
from ssmcast.exp.engine.backtest import Backtest, run_backtest
from ssmcast.exp.engine.blend import Blend, build_blend
from ssmcast.exp.engine.devices import choose_device
from ssmcast.exp.engine.intervals import Intervals
from ssmcast.exp.engine.network import Network, build_network
from ssmcast.exp.runs import folder
from ssmcast.exp.runs.folder import Run
from ssmcast.forecast.origins import find_origins
from ssmcast.forecast.tables import forecast_table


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
        network, weights = load_network(run, config, meta.layout), run.tensors(folder.INTERVALS)[0]
        with run.reading(folder.INTERVALS):
            intervals = Intervals(**weights)
            intervals.require_shapes(meta.layout.n_ids, config.pred_len)
        return cls(config, meta.layout, meta.stored_scaler(), network.to(place).eval(), intervals, place)

    def predict(self, series: SeriesSet, levels: list[float] | None = None) -> tuple[pd.DataFrame, list[str]]:
        """Each series' forecast from its own last observation, and notes on those that the model left out."""
        config, layout = self.config, self.layout
        data = Dataset.arrange(series, layout).rescaled_as_new(self.scaler)
        origins = find_origins(data, config, "future" in self.network.extra_inputs)
        lookback = max(self.network.lookback, config.lookback, layout.season)
        scaler = data.adapt_scaler(self.scaler)
        timeline = Timeline(data, scaler, lookback, config.pred_len, config.embed, self.device)
        seasonal, rough = data.lengths >= layout.season, self.intervals.of_a_random_walk()
        shares = (
            (self.network, self.intervals, origins.by_model),
            (build_network(config, layout, "SeasonalNaive"), rough, origins.by_baseline & seasonal),
            (build_network(config, layout, "Naive"), rough, origins.by_baseline & ~seasonal),
        )
        tables, order = [], []
        for network, intervals, chosen in (share for share in shares if share[2].any()):
            span = Span(data.lengths, data.lengths + chosen, data.lengths + 1)
            windows = Windows(timeline, span, lookback, config.pred_len, config.train.by_channel)
            rows = run_backtest(network, windows, config.train.batch_size, windows.spread())
            rows = _constants_kept(
                rows.select(torch.from_numpy(origins.filled)[rows.series, rows.target]), data
            )
            if not rows.forecast.isfinite().all():
                raise InputError(
                    "The table's values are far outside those of the run's training. Train anew."
                )
            tables.append(forecast_table(rows, data, scaler, intervals, levels or config.levels))
            order.append(rows.series.repeat_interleave(config.pred_len))
        table = pd.concat(tables).iloc[torch.cat(order).argsort(stable=True).numpy()]
        return table.reset_index(drop=True), origins.notes


def _constants_kept(rows: Backtest, data: Dataset) -> Backtest:
    """A series that has never changed gets its value, not what a shared model makes of it."""
    value = rows.recent.nanmean(dim=1, keepdim=True)
    kept = torch.from_numpy(~data.varies)[rows.series, rows.target, None] & value.isfinite()
    return replace(rows, forecast=value.where(kept, rows.forecast))


def load_network(run: Run, config: Config, layout: Layout) -> Network | Blend:
    weights = run.tensors(folder.WEIGHTS)[0]
    with run.reading(folder.CONFIG):
        network = build_blend(config, layout) if "members" in config.model else build_network(config, layout)
    with run.reading(folder.WEIGHTS):
        (network if isinstance(network, Blend) else network.model).load_state_dict(weights)
    return network
