"""Forecasts as the table that users get: dates, their own names and their own units."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Scaler
from ssmcast.exp.engine.backtest import Backtest
from ssmcast.exp.engine.intervals import Intervals

# What a spreadsheet would take for a formula. A plain negative number is harmless.
FORMULA = r"^(?=\s*[=+\-@]|[\t\r])(?!-\d+(?:\.\d+)?$)"


def forecast_table(
    rows: Backtest, data: Dataset, scaler: Scaler, intervals: Intervals, levels: list[float]
) -> pd.DataFrame:
    horizon, series, target = rows.forecast.shape[1], rows.series.numpy(), rows.target.numpy()
    positions = rows.position.numpy()[:, None] + np.arange(horizon)
    table = {
        "ds": data.series.frequency.stamps(positions.ravel()),
        "target": np.array(data.layout.targets, dtype=object)[target].repeat(horizon),
    }
    if data.series.ids:
        table = {"unique_id": np.array(data.series.ids, dtype=object)[series].repeat(horizon)} | table
    standardised = {"forecast": rows.forecast.double()}
    for level in sorted(levels):
        half_width = intervals.half_width(rows, level)
        standardised[f"lo_{level:g}"] = standardised["forecast"] - half_width
        standardised[f"hi_{level:g}"] = standardised["forecast"] + half_width
    floor = _floor(rows, data, scaler)
    for name, values in standardised.items():
        table[name] = np.maximum(_in_own_units(values.numpy(), rows, data, scaler), floor).ravel()
    return pd.DataFrame(table)


def backtest_table(
    rows: Backtest,
    baselines: dict[str, Backtest],
    data: Dataset,
    scaler: Scaler,
    intervals: Intervals,
    levels: list[float],
) -> pd.DataFrame:
    """A forecast table with the `cutoff` (the last step seen), the `actual` value and the baselines."""
    table, horizon = forecast_table(rows, data, scaler, intervals, levels), rows.y.shape[1]
    cutoffs = rows.position.numpy().repeat(horizon) - 1
    columns = list(table.columns)
    table.insert(columns.index("ds"), "cutoff", data.series.frequency.stamps(cutoffs))
    # From the table itself: the standardised values have lost digits.
    series, target = rows.series.numpy(), len(data.layout.past) + rows.target.numpy()
    origins = data.bounds[series] + rows.position.numpy() - data.series.positions[data.bounds[series]]
    steps = (origins[:, None] + np.arange(horizon)).clip(max=len(data.raw) - 1)
    table.insert(columns.index("forecast") + 1, "actual", data.raw[steps, target[:, None]].ravel())
    for name, baseline in baselines.items():
        table[name] = _in_own_units(baseline.forecast.double().numpy(), rows, data, scaler).ravel()
    return table[rows.observed.numpy().ravel()].reset_index(drop=True)


def _in_own_units(values: np.ndarray, rows: Backtest, data: Dataset, scaler: Scaler) -> np.ndarray:
    where = (rows.series.numpy(), len(data.layout.past) + rows.target.numpy(), None)
    # Models work in float32, so later digits are noise: a repeated 405 should not come back as 405.000007.
    grain = 10.0 ** (np.floor(np.log10(scaler.std[where])) - 5)
    return ((values * scaler.std[where] + scaler.mean[where]) / grain).round() * grain + 0.0


def _floor(rows: Backtest, data: Dataset, scaler: Scaler) -> np.ndarray:
    """Zero for a series that had never been negative when the forecast was made."""
    columns, never = data.layout.target_columns, np.iinfo(np.int64).max
    negative_at = np.where(data.raw[:, columns] < 0, data.series.positions[:, None], never)
    first_negative = np.minimum.reduceat(negative_at, data.bounds[:-1])
    where = (rows.series.numpy(), rows.target.numpy())
    signed = scaler.signed[:, columns][where] | (first_negative[where] < rows.position.numpy())
    return np.where(signed, -np.inf, 0)[:, None]


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A CSV that a spreadsheet shows as it is meant: names as text, and accents intact."""
    names = {
        column: table[column].map({name: re.sub(FORMULA, "'", name) for name in table[column].unique()})
        for column in table.columns.intersection(["unique_id", "target"])
    }
    text = table.assign(**names).to_csv(index=False, float_format="%.15g", lineterminator="\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def is_forecast(path: Path) -> bool:
    """Whether the file is one that `csv_bytes` wrote, or empty, so that replacing it loses nobody's data."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(100).removeprefix("unique_id,")
    return not header or header.startswith("ds,target,forecast")
