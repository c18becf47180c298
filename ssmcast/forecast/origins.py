"""Which series of a table can be forecast and by what, and what the user should be told about the others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import last_observed
from ssmcast.data_provider.scaling import within
from ssmcast.errors import InputError, listed

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Origins:
    by_model: Flags  # [series]
    by_baseline: Flags  # [series]: too short for the model
    filled: Flags  # [series, targets]: whether there is any observation
    notes: list[str]


def find_origins(data: Dataset, config: Config, uses_future: bool) -> Origins:
    layout, ids = data.layout, np.array(data.series.ids or ["the table"])
    # A whole window may have gaps; the padded windows of the other tasks need as many observations.
    history = data.lengths if config.task == "long_term_forecast" else data.observations
    short = history < config.min_history
    if short.all():
        raise InputError(
            f"The table has {history.max()} rows, but this run forecasts from at least {config.min_history}. "
            "Give it more history."
        )
    unplanned = lacking_future(data, config.pred_len) & ~short if uses_future else np.zeros_like(short)
    ends = last_observed(~np.isnan(data.raw[:, : len(layout.inputs)]), data.bounds)
    filled = ends[:, layout.target_columns] > 0
    last = data.series.positions[data.bounds[:-1] + (data.lengths - 1).clip(0)]
    by_model, by_baseline = ~short & ~unplanned, short & filled.any(axis=1)
    stale = (by_model | by_baseline) & (last.max() - last > config.pred_len)
    empty = [f"{layout.targets[target]} in {ids[one]}" for one, target in np.argwhere(~filled)]
    named = {
        f"Too short for the model (under {config.min_history} rows), so forecast naively": ids[by_baseline],
        "No forecast, as the columns known ahead are not filled for the horizon": ids[unplanned],
        "No values, so no forecast": empty,
        "Ending over a horizon before the latest series, and forecast from their own last dates": ids[stale],
        "New to the run, or on another scale than in training": ids[data.slots < 0],
    }
    notes = [f"{what}: {listed(names, 10)}." for what, names in named.items() if len(names)]
    return Origins(by_model, by_baseline, filled, notes + _ragged_end(data, ends))


def lacking_future(data: Dataset, horizon: int) -> Flags:
    """The series whose known-ahead columns do not cover the horizon. If that is all of them, an error."""
    layout, bounds = data.layout, data.bounds
    if not layout.future:
        return np.zeros(len(data.lengths), dtype=bool)
    ahead = within(bounds, data.lengths + horizon) & ~within(bounds, data.lengths)
    known = ahead & ~np.isnan(data.raw[:, len(layout.inputs) :]).any(axis=1)
    counts = np.add.reduceat(known, bounds[:-1], dtype=np.int64)
    if counts.max() < horizon:
        raise InputError(
            f"The columns known ahead ({listed(layout.future)}) are filled for {counts.max()} of the "
            f"{horizon} steps after the last observation. Add those rows with a blank target, or lower the "
            "horizon."
        )
    return counts < horizon


def _ragged_end(data: Dataset, ends: NDArray[np.int64]) -> list[str]:
    """A note if some target stops before other columns do, as when `--future` was forgotten."""
    inputs, latest = np.array(data.layout.inputs), ends.max(axis=1, keepdims=True)
    early = ((ends > 0) & (ends < latest)).any(axis=0) & np.isin(inputs, data.layout.targets)
    if not early.any():
        return []
    return [
        f"Other columns go on after the last value of {listed(inputs[early], 10)}. A forecast starts after "
        "the last row that has any target. To start earlier, name the target with --target, and columns that "
        "are known ahead with --future."
    ]
