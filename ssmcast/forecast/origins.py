"""Which series of a table can be forecast and by what, and what the user should be told about the others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import within
from ssmcast.data_provider.series import last_observed
from ssmcast.errors import InputError, listed
from ssmcast.forecast.counts import discontinued
from ssmcast.forecast.newcomers import ANALOGUES
from ssmcast.forecast.stages import Stages

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Origins:
    by_model: Flags  # [series]
    too_short: Flags  # [series]: forecast in a simpler way
    filled: Flags  # [series, targets]: whether there is any observation
    notes: list[str]


def find_origins(
    data: Dataset, config: Config, stages: Stages, uses_future: bool, stand_in: str | None
) -> Origins:
    """`stand_in` names the model for short series, if it is no baseline."""
    layout, ids = data.layout, np.array(data.series.ids or ["the table"])
    # A whole window may have gaps; the padded windows of the other tasks need as many observations.
    history = data.lengths if config.protocol.whole_windows else data.observations
    short = history < config.min_history
    if short.all() and not stand_in:
        raise InputError(
            f"The table has {history.max()} rows, but this run forecasts from at least {config.min_history}. "
            "Give it more history."
        )
    stopped = np.zeros_like(short)
    if stages.options.totals:  # which count such a part as zero
        stopped = data.ends < data.ends.max() - config.pred_len
    elif stages.counts:
        stopped = discontinued(data, config.pred_len)
    stopped &= data.lengths > 0
    unplanned = lacking_future(data, config.pred_len) & ~stopped if uses_future else np.zeros_like(short)
    unplanned &= ~short | stages.effects.adapts  # a baseline does without those columns
    ends = last_observed(~np.isnan(data.raw[:, : len(layout.inputs)]), data.bounds)
    filled = ends[:, layout.target_columns] > 0
    last = data.series.positions[data.bounds[:-1] + (data.lengths - 1).clip(0)]
    wanted = ~unplanned & ~stopped & filled.any(axis=1)
    by_model, too_short = ~short & wanted, short & wanted
    stale = wanted & (last.max() - last > config.pred_len)
    empty = [f"{layout.targets[target]} in {ids[one]}" for one, target in np.argwhere(~filled)]
    simply = f"by {stand_in}" if stand_in else "naively"
    simply += ", and by analogy with any like series" if stages.counts and len(ids) > ANALOGUES[0] else ""
    named = {
        f"Too short for the model (under {config.min_history} rows), so forecast {simply}": ids[too_short],
        "No forecast, as the columns known ahead are not filled for the horizon": ids[unplanned],
        "No forecast, as they stopped over a horizon before the other series": ids[stopped],
        "No values, so no forecast": empty,
        "Ending over a horizon before the latest series, and forecast from their own last dates": ids[stale],
        "New to the run, or on another scale than in training": ids[data.slots < 0],
    }
    notes = [f"{what}: {listed(names, 10)}." for what, names in named.items() if len(names)]
    return Origins(by_model, too_short, filled, notes + _ragged_end(data, ends))


def lacking_future(data: Dataset, horizon: int) -> Flags:
    """The series whose known-ahead columns do not cover the horizon. If that is all of them, an error."""
    layout, bounds = data.layout, data.bounds
    if not layout.future:
        return np.zeros(len(data.lengths), dtype=bool)
    # On the day that the clocks go back, a horizon spans one step less of the grid.
    needed = data.series.frequency.ahead(data.ends, horizon)[0].max(axis=1) + 1
    ahead = within(bounds, data.lengths + needed) & ~within(bounds, data.lengths)
    known = ahead & ~np.isnan(data.raw[:, len(layout.inputs) :]).any(axis=1)
    counts = np.add.reduceat(known, bounds[:-1], dtype=np.int64)
    if (counts < needed).all():
        raise InputError(
            f"The columns known ahead ({listed(layout.future)}) are filled for {counts.max()} of the "
            f"{horizon} steps after the last observation. Add those rows with a blank target, or lower the "
            "horizon."
        )
    return counts < needed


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
