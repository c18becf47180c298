"""report.html: one file that needs no network. The page builds itself from JSON, and only ever as text."""

import json
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.config.schema import Config
from ssmcast.config.traits import baselines
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.sources import data_title
from ssmcast.exp.runs.summary import HEADINGS, choice, verdict

MAX_CHARTS = 2000
MAX_POINTS = 1_000_000


def render_report(
    config: Config,
    data: Dataset,
    forecast: pd.DataFrame,
    backtest: pd.DataFrame,
    metrics: dict[str, Any],
    findings: list[str],
) -> str:
    name, frequency = config.model_name, data.series.frequency
    rows = metrics["baselines"] | metrics["members"] | {name: metrics["test"]}
    scores = ("relative_mae", "mae", "mae_units")
    content = {
        "title": f"Forecast of {data_title(config.data)}",
        "summary": [f"{config.pred_len} steps ahead, {frequency}.", choice(metrics), *verdict(name, metrics)],
        "scores": {
            "headings": ["model", *(HEADINGS[score] for score in scores)],
            "rows": [[model, *(row[score] for score in scores)] for model, row in rows.items()],
            "model": name,
            "windows": metrics["test"]["windows"],
        },
        "findings": findings,
        "reading": {
            key: value for key, value in vars(data.layout.reading).items() if value not in (None, ())
        },
        "levels": [f"{level:g}" for level in sorted(config.levels)],
        "total": len(forecast) // config.pred_len,
        **_charts(config, data, forecast, backtest),
    }
    template = (files("ssmcast.forecast") / "report.html").read_text(encoding="utf-8")
    # Without a "<", no name in the data can close the script element.
    return template.replace("{{content}}", json.dumps(content, allow_nan=False).replace("<", "\\u003c"))


def _charts(config: Config, data: Dataset, forecast: pd.DataFrame, backtest: pd.DataFrame) -> dict[str, Any]:
    """A chart's x values are step numbers, which `stamps` names."""
    horizon, frequency = config.pred_len, data.series.frequency
    shown = max(6 * horizon, 3 * data.layout.season, 60)
    count = min(len(forecast) // horizon, MAX_CHARTS, max(MAX_POINTS // (3 * shown), 1))
    keys = list(forecast.columns.intersection(["unique_id", "target"]))
    names = forecast[keys].to_numpy()[::horizon][:count]
    tested = backtest.groupby([backtest[key] for key in keys] if len(keys) > 1 else "target").indices
    tested_steps = frequency.positions(backtest["ds"])
    ahead = {column: forecast[column].to_numpy() for column in forecast.select_dtypes("float")}
    earlier = {
        "forecast": backtest["forecast"].to_numpy(),
        "baseline": backtest[baselines().seasonal].to_numpy(),
    }
    series_of = {name: index for index, name in enumerate(data.series.ids or [])}
    charts, steps = [], []
    for index, name in enumerate(names):
        series = series_of[name[0]] if series_of else 0
        end = data.bounds[series] + data.lengths[series]
        start = max(end - shown, data.bounds[series])
        first = int(data.series.positions[start])
        steps.append(first + np.arange(end - start + horizon))
        rows = tested.get(tuple(name) if series_of else name[0], [])
        chart = {
            "name": ": ".join(name),
            "first": first,
            "history": _numbers(data.raw[start:end, data.layout.inputs.index(name[-1])]),
            "tested": {"steps": tested_steps[rows].tolist()}
            | {key: _numbers(earlier[key][rows]) for key in earlier},
        }
        charts.append(
            chart | {key: _numbers(ahead[key][index * horizon : (index + 1) * horizon]) for key in ahead}
        )
    used = np.unique(np.concatenate(steps))
    return {
        "charts": charts,
        "stamps": dict(zip(used.tolist(), frequency.stamps(used).astype(str), strict=True)),
    }


def _numbers(values: np.ndarray) -> list[float | None]:
    """Rounded to five digits of their range, which keeps the file small."""
    known = values[np.isfinite(values)]
    spread = (np.ptp(known) or abs(known[0])) if len(known) else 0
    rounded = values.round(4 - int(np.floor(np.log10(spread or 1))))
    return np.where(np.isfinite(rounded), rounded, None).tolist()  # type: ignore[call-overload]
