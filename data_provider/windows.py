"""Batches of windows, gathered from a timeline with a few index operations."""

import copy
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ssmcast.contract import Batch
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.splits import Cutoffs, Span
from ssmcast.data_provider.timeline import Timeline

# These copy just the runs that are asked for. MPS first copies every possible run, and past 2**31 elements
# silently returns zeros.
INDEXES_VIEWS = ("cpu", "cuda")


def sample_columns(layout: Layout, by_channel: bool) -> Tensor:
    """`[samples of a window, c]`: the columns of each sample. By channel: the past inputs and one target."""
    columns = torch.arange(len(layout.inputs))
    if not by_channel:
        return columns[None]
    past, targets = columns[: len(layout.past)], columns[len(layout.past) :]
    return torch.cat([past.expand(len(targets), -1), targets[:, None]], dim=1)


class Windows:
    """The samples of one span, ordered by series, then by origin, then by target."""

    def __init__(
        self,
        timeline: Timeline,
        span: Span | Cutoffs,
        lookback: int,
        horizon: int,
        by_channel: bool,
        history: np.ndarray | None = None,
        scored_steps: int | None = None,
    ) -> None:
        """MASE is scaled by each series' first `history` rows. Steps after `scored_steps` are masked."""
        self.timeline, self.lookback, self.horizon = timeline, lookback, horizon
        layout = timeline.data.layout
        series, origins, room = span.origins()
        self.count = len(series)
        self.series = timeline.tensor(series)
        self._origins = timeline.tensor(timeline.starts[series] + origins)
        self._room = timeline.tensor(np.minimum(room, scored_steps or horizon))
        self._columns = sample_columns(layout, by_channel).to(timeline.device)
        self._n_past = len(layout.past)
        self._steps = torch.arange(horizon, device=timeline.device)
        self._naive_error = (
            torch.ones_like(timeline.zero) if history is None else timeline.naive_error(history)
        )

    def __len__(self) -> int:
        return self.count * len(self._columns)

    @property
    def targets_per_sample(self) -> int:
        return self._columns.shape[1] - self._n_past

    @property
    def samples_per_window(self) -> int:
        return len(self._columns)

    @property
    def horizons_spanned(self) -> float:
        """How many forecasts without overlap its rows hold, over all series and targets."""
        ends = self._origins + self._room.clamp(max=self.horizon)
        fresh = torch.minimum(ends.diff(prepend=ends.new_zeros(1)), ends - self._origins)
        return int(fresh.sum()) * len(self.timeline.data.layout.targets) / self.horizon

    def looking_back(self, steps: int) -> "Windows":
        """The same samples with another look-back, as far as the timeline's padding allows."""
        other = copy.copy(self)
        other.lookback = min(steps, self.timeline.before)
        return other

    def rows_seen(self, samples: Tensor) -> Tensor:
        """`[b]`: how many rows of its series lie before each sample's first forecast step."""
        window = samples // len(self._columns)
        return self._origins[window] - self.timeline.tensor(self.timeline.starts)[self.series[window]]

    def spread(self, at_most: int | None = None) -> Tensor:
        """Every sample, or a fixed random choice: an even stride could fall in step with a cycle."""
        if at_most is None or at_most >= len(self):
            return torch.arange(len(self), device=self.timeline.device)
        chosen = np.random.default_rng(0).choice(len(self), at_most, replace=False)
        return self.timeline.tensor(np.sort(chosen))

    def spread_by_series(self, each: int) -> Tensor:
        """The samples of up to `each` windows of every series, one at random from each equal stretch."""
        counts = self.series.bincount().cpu().numpy()[:, None]
        within = (np.arange(each) + np.random.default_rng(0).random((len(counts), each))) * counts // each
        chosen = np.unique((counts.cumsum()[:, None] - counts + within.astype(np.int64))[counts[:, 0] > 0])
        parts = len(self._columns)
        return self.timeline.tensor((chosen[:, None] * parts + np.arange(parts)).ravel())

    def batches(self, size: int, at_most: int | None = None) -> Iterator[Batch]:
        return map(self.gather, self.spread(at_most).split(size))

    def locate(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """An index into any `[series, targets]` table: the series `[b,1]` and its targets `[b,t]`."""
        window, part = samples // len(self._columns), samples % len(self._columns)
        return self.series[window, None], self._columns[part, self._n_past :] - self._n_past

    def gather(self, samples: Tensor) -> Batch:
        line, lookback, length = self.timeline, self.lookback, self.lookback + self.horizon
        window, part = samples // len(self._columns), samples % len(self._columns)
        origins = self._origins[window]
        starts = origins - lookback
        flat_starts = self._columns[part] * line.values.shape[1] + starts[:, None]
        values, observed = (_channels(table, flat_starts, length) for table in (line.values, line.observed))
        horizon = (slice(None), slice(lookback, None), slice(self._n_past, None))
        y_observed = observed[horizon] & (self._steps < self._room[window, None])[..., None]
        where = self.locate(samples)
        return Batch(
            x=values[:, :lookback].contiguous(),
            observed=observed[:, :lookback],
            y=values[horizon].where(y_observed, 0),
            y_observed=y_observed,
            marks=None if line.marks is None else _runs(line.marks, starts, length),
            position=line.positions[origins],
            ids=line.ids[where],
            future=_runs(line.future, starts, length),
            zero=line.zero[where][:, None],
            naive_error=self._naive_error[where][:, None],
        )


def _channels(table: Tensor, flat_starts: Tensor, length: int) -> Tensor:
    """`[b,length,c]` from `[columns, rows]`."""
    return _runs(table.flatten(), flat_starts.flatten(), length).unflatten(0, flat_starts.shape).mT


def _runs(table: Tensor, starts: Tensor, length: int) -> Tensor:
    """`[b,length,...]`: the rows from each start on."""
    if table.device.type in INDEXES_VIEWS:
        every_run = table.unfold(0, length, 1).movedim(-1, 1)
        return every_run.index_select(0, starts) if table.ndim == 1 else every_run[starts].contiguous()
    return table[starts[:, None] + torch.arange(length, device=table.device)]
