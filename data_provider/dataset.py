"""Series arranged by a layout and standardised: what windows are cut from."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.names import match_names
from ssmcast.data_provider.scaling import Floats, Scaler, left_its_scale
from ssmcast.data_provider.series import SeriesSet, last_observed


@dataclass(frozen=True)
class Dataset:
    series: SeriesSet
    layout: Layout
    raw: Floats  # [rows, c + f], in the file's own units
    lengths: NDArray[np.int64]  # of each series, up to its last observed target
    slots: NDArray[np.int64]  # each series' place among those that the layout was made for; -1 for a new one

    @classmethod
    def arrange(cls, series: SeriesSet, layout: Layout) -> "Dataset":
        raw = layout.arrange(series)
        ends = last_observed(~np.isnan(raw[:, layout.target_columns]), series.bounds)
        slots = np.array(match_names(series.ids or [""], layout.ids or [""]))
        return cls(series, layout, raw, ends.max(axis=1), slots)

    @property
    def bounds(self) -> NDArray[np.int64]:
        return self.series.bounds

    @cached_property
    def seen_before(self) -> NDArray[np.int64]:
        """`[rows + 1]`: how many of the rows before each one, in all series, have an observed target."""
        return np.append(0, (~np.isnan(self.raw[:, self.layout.target_columns])).any(axis=1).cumsum())

    @property
    def observations(self) -> NDArray[np.int64]:
        """Each series' number of rows with an observed target."""
        return np.diff(self.seen_before[self.bounds])

    @property
    def ends(self) -> NDArray[np.int64]:
        """The position after each series' last observed target."""
        return self.series.positions[self.bounds[:-1]] + self.lengths

    @property
    def varies(self) -> NDArray[np.bool_]:
        """`[series, targets]`: whether it has more than one value."""
        targets, starts = self.raw[:, self.layout.target_columns], self.bounds[:-1]
        return np.fmax.reduceat(targets, starts) > np.fmin.reduceat(targets, starts)

    def rows_holding(self, observations: NDArray[np.int64]) -> NDArray[np.int64]:
        """The fewest rows from the start of each series that hold so many observations."""
        starts = self.bounds[:-1]
        return (np.searchsorted(self.seen_before, self.seen_before[starts] + observations) - starts).clip(0)

    def fit_scaler(self, rows: NDArray[np.int64]) -> Scaler:
        return Scaler.fit(self.raw, self.bounds, rows)

    def rescaled_as_new(self, stored: Scaler) -> "Dataset":
        """Counts a series as new if a target has left its scale of training, as after a change of units."""
        own, columns = self.fit_scaler(self.lengths), self.layout.target_columns
        differs = left_its_scale(own.mean, own.std, stored.mean[self.slots], stored.std[self.slots])
        return replace(self, slots=np.where((differs[:, columns] & self.varies).any(axis=1), -1, self.slots))

    def adapt_scaler(self, stored: Scaler) -> Scaler:
        """A run's scaler for the series that it knows; new series are scaled by their own rows."""
        slots, known = self.slots, self.slots[:, None] >= 0
        if known.all():
            return Scaler(*(kept[slots] for kept in vars(stored).values()))
        own = self.fit_scaler(self.lengths)
        return Scaler(
            *(
                np.where(known, kept[slots], new)
                for kept, new in zip(astuple(stored), astuple(own), strict=True)
            )
        )
