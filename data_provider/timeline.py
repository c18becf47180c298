"""All series in one tensor on the device, padded so that any window is a plain slice."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.marks import time_marks
from ssmcast.data_provider.scaling import Scaler, per_row, series_mean, within
from ssmcast.filling import carried_forward


class Timeline:
    """Each series has `before` rows of padding in front and `after` behind, so no window reaches another."""

    def __init__(
        self, data: Dataset, scaler: Scaler, before: int, after: int, embed: str, device: torch.device
    ) -> None:
        self.data, self.scaler, self.device, self.before = data, scaler, device, before
        layout, bounds = data.layout, data.bounds
        padded_bounds = bounds + (before + after) * np.arange(len(bounds))
        self.starts = padded_bounds[:-1] + before
        row = np.arange(padded_bounds[-1]) + per_row(bounds[:-1] - self.starts, padded_bounds)
        nearest = row.clip(per_row(bounds[:-1], padded_bounds), per_row(bounds[1:] - 1, padded_bounds))

        scaled = scaler.standardise(data.raw, bounds).astype(np.float32)
        observed = ~np.isnan(scaled)
        filled = scaled if observed.all() else _filled_from_the_past(scaled, bounds)
        inputs = len(layout.inputs)
        self.values = self.tensor(filled[:, :inputs].T[:, nearest])  # [c, rows]
        self.observed = self.tensor(observed[:, :inputs].T[:, nearest] & (row == nearest))
        self.future = self.tensor(filled[nearest, inputs:])  # [rows, f]

        positions = data.series.positions[nearest] + row - nearest
        self.positions = self.tensor(positions)
        self.marks: Tensor | None = None
        if layout.marks:
            stamps = pd.DatetimeIndex(data.series.frequency.local_stamps(positions))
            self.marks = self.tensor(time_marks(stamps, layout.marks, embed))

        # The rest is [series, targets].
        slots, targets = data.slots[:, None], len(layout.targets)
        self.ids = self.tensor(np.where(slots >= 0, slots * targets + np.arange(targets), layout.n_ids))
        self.mean = scaler.mean[:, layout.target_columns]
        self.std = scaler.std[:, layout.target_columns]
        self.zero = self.tensor((-self.mean / self.std).astype(np.float32))

    def history(self, series: int, column: int, start: int, stop: int) -> Tensor:
        """The rows `start` to `stop` of one column of a series, with NaN for blanks."""
        rows = slice(self.starts[series] + start, self.starts[series] + stop)
        return self.values[column, rows].where(self.observed[column, rows], torch.nan)

    def naive_error(self, rows: np.ndarray) -> Tensor:
        """`[series, targets]`: the mean absolute seasonal difference in the first `rows` of each series."""
        layout, bounds = self.data.layout, self.data.bounds
        values = self.data.raw[:, layout.target_columns]
        change = np.abs(values - np.roll(values, layout.season, axis=0))
        usable = within(bounds, rows) & ~within(bounds, np.full_like(rows, layout.season))
        error = series_mean(change, usable[:, None] & ~np.isnan(change), bounds) / self.std
        return self.tensor(np.where(error > 0, error, 1).astype(np.float32))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.device)


def _filled_from_the_past(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Blanks take the series' last value before them, or the mean (zero) if there is none."""
    known = ~np.isnan(values)
    known[bounds[:-1]] = True  # nothing is carried from one series into the next
    return carried_forward(torch.from_numpy(np.nan_to_num(values))[None], torch.from_numpy(known)[None])[
        0
    ].numpy()
