"""Forecasts as the tables that users get: dates, their own names and their own units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Floats
from ssmcast.exp.engine.intervals import band
from ssmcast.forecast.distribution import quantile
from ssmcast.forecast.outlook import Ints, Outlook

HORIZONS_IN_VIEW, SEASONS_IN_VIEW, STEPS_IN_VIEW = 4, 3, 48  # enough to judge by, and to leave it room


def steps_in_view(horizon: int, season: int) -> int:
    """Of the history that is shown beside a forecast."""
    return max(HORIZONS_IN_VIEW * horizon, SEASONS_IN_VIEW * season, STEPS_IN_VIEW)


def bands(outlook: Outlook, levels: Sequence[float]) -> dict[str, Floats]:
    return {
        f"{side}_{level:g}": quantile(outlook, probability)
        for level in sorted(levels)
        for side, probability in zip(("lo", "hi"), band(level), strict=True)
    }


def ahead(outlook: Outlook, data: Dataset, columns: dict[str, Floats]) -> pd.DataFrame:
    """A row for each series, target and step that really passes, from `columns` of `[rows,h]`."""
    order, horizon = _order(outlook), outlook.forecast.shape[1]
    steps, stamps = data.series.frequency.ahead(first_steps(outlook, data)[order], horizon)
    values = {name: column[order[:, None], steps].ravel() for name, column in columns.items()}
    return labelled(outlook, data, order.repeat(horizon), {"ds": stamps}, values)


def samples(outlook: Outlook, data: Dataset, paths: Floats) -> pd.DataFrame:
    """From `[rows, samples, h]`."""
    order, (rows, count, horizon) = _order(outlook), paths.shape
    steps, stamps = data.series.frequency.ahead(first_steps(outlook, data)[order], horizon)
    cells = np.broadcast_to(np.arange(rows * horizon).reshape(rows, 1, horizon), paths.shape).ravel()
    values = {
        "sample": np.tile(np.arange(count).repeat(horizon), rows),
        "value": np.take_along_axis(paths[order], steps[:, None], axis=2).ravel(),
    }
    return labelled(outlook, data, order.repeat(count * horizon), {"ds": stamps[cells]}, values)


def sums(summed: Outlook, data: Dataset, steps: int, levels: Sequence[float]) -> pd.DataFrame:
    order = _order(summed)
    stamps = data.series.frequency.ahead(first_steps(summed, data)[order], steps)[1]
    times = {"first_ds": stamps[::steps], "last_ds": stamps[steps - 1 :: steps]}
    columns = {"forecast": summed.forecast} | bands(summed, levels)
    return labelled(summed, data, order, times, {name: values[order, 0] for name, values in columns.items()})


def backtest(
    outlook: Outlook,
    data: Dataset,
    levels: Sequence[float],
    others: dict[str, Floats],
    actual: Floats | None = None,
    cutoff: Ints | None = None,
) -> pd.DataFrame:
    """The steps with an `actual` value, beside `others`. By default the `cutoff` is the last step seen."""
    order, horizon, frequency = _order(outlook), outlook.forecast.shape[1], data.series.frequency
    first = first_steps(outlook, data)
    cutoff = first - 1 if cutoff is None else cutoff
    times = {
        "cutoff": frequency.stamps(cutoff[order].repeat(horizon)),
        "ds": frequency.stamps((first[order, None] + np.arange(horizon)).ravel()),
    }
    if actual is None:
        actual = actuals(data, outlook.series, outlook.target, outlook.seen, horizon)
    columns = {"forecast": outlook.forecast, "actual": actual} | bands(outlook, levels) | others
    values = {name: column[order].ravel() for name, column in columns.items()}
    table = labelled(outlook, data, order.repeat(horizon), times, values)
    return table[~np.isnan(values["actual"])].reset_index(drop=True)


def actuals(data: Dataset, series: Ints, target: Ints, seen: Ints, horizon: int) -> Floats:
    """`[rows,h]`, from the table itself: NaN where it has no value."""
    steps = seen[:, None] + np.arange(horizon)
    rows = (data.bounds[series, None] + steps).clip(max=len(data.raw) - 1)
    values = data.raw[rows, len(data.layout.past) + target[:, None]]
    return np.where(steps < data.lengths[series, None], values, np.nan)


def labelled(
    outlook: Outlook, data: Dataset, rows: Ints, times: dict[str, Any], values: dict[str, Any]
) -> pd.DataFrame:
    """Names the outlook's `rows`. With several id columns, each follows under its own name."""
    series, ids, keys = outlook.series[rows], data.series.ids, data.series.keys
    table = {"unique_id": np.array(ids, dtype=object)[series]} if ids else {}
    table |= times | {"target": np.array(data.layout.targets, dtype=object)[outlook.target[rows]]} | values
    for name, texts in keys.items() if len(keys) > 1 else ():
        table[f"{name} (id)" if name in table else name] = np.array(texts, dtype=object)[series]
    return pd.DataFrame(table)


def _order(outlook: Outlook) -> Ints:
    return np.lexsort((outlook.target, outlook.seen, outlook.series))


def first_steps(outlook: Outlook, data: Dataset) -> Ints:
    """`[rows]`: their positions."""
    return data.series.positions[data.bounds[outlook.series]] + outlook.seen
