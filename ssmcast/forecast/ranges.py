"""The range that a forecast and its bands stay in: the user's bounds, or what the values themselves show."""

import numpy as np

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Floats, Scaler, per_row
from ssmcast.errors import listed
from ssmcast.forecast.options import Options
from ssmcast.forecast.outlook import Ints
from ssmcast.forecast.stages import Stages
from ssmcast.forecast.totals import ALL

WHOLE = 100  # percent


def allowed_range(
    series: Ints, target: Ints, seen: Ints, data: Dataset, scaler: Scaler, stages: Stages
) -> tuple[Floats, Floats]:
    """`[rows]` each. What has never been negative stays so, and a share in percent stays within 100."""
    values = data.raw[:, data.layout.target_columns]
    signed = scaler.signed[:, data.layout.target_columns][series, target]
    signed = signed | _has_been(values < 0, series, target, seen, data)
    low, high = np.where(signed, -np.inf, 0), np.full(len(signed), np.inf)
    in_percent = np.array([data.series.units.get(name) == "%" for name in data.layout.targets])
    if stages.screens and in_percent.any():
        high[in_percent[target] & ~signed & ~_has_been(values > WHOLE, series, target, seen, data)] = WHOLE
    if (least := stages.options.bounds[0]) is not None:
        low[:] = least
    if (most := stages.options.bounds[1]) is not None:
        low, high = np.where(low < most, low, -np.inf), np.full_like(high, most)
    if stages.options.totals:  # a sum is held by its parts
        summed = is_total(data)[series]
        low, high = np.where(summed, np.where(low < 0, -np.inf, 0), low), np.where(summed, np.inf, high)
    return low, high


def beyond_bounds(data: Dataset, options: Options) -> list[str]:
    """A finding, if the history does not keep to the user's bounds, which hold for every target."""
    low, high = options.bounds
    values = data.raw[:, data.layout.target_columns]
    outside = (values < (-np.inf if low is None else low)) | (values > (np.inf if high is None else high))
    if options.totals:
        outside &= ~per_row(is_total(data), data.bounds)[:, None]
    counts = zip(data.layout.targets, outside.sum(axis=0), strict=True)
    found = listed(f"{count:,} of '{name}'" for name, count in counts if count)
    return [f"Past values lie outside the bounds ({found}), but no forecast will."] if found else []


def is_total(data: Dataset) -> np.ndarray:
    return np.any(np.array(list(data.series.keys.values())) == ALL, axis=0)


def _has_been(flags: np.ndarray, series: Ints, target: Ints, seen: Ints, data: Dataset) -> np.ndarray:
    """Whether any of `[rows, targets]` is set among the rows that each forecast has seen."""
    if not flags.any():
        return np.zeros(len(seen), dtype=bool)
    row = np.arange(len(flags), dtype=np.int32)[:, None]
    first = np.minimum.reduceat(np.where(flags, row, len(flags)), data.bounds[:-1])
    return first[series, target] < data.bounds[series] + seen
