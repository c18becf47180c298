"""The data that the page's scripts get: as many series and charts as fit, the most telling first."""

import json
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.report.amounts import affixes, error_unit
from ssmcast.forecast.report.figures import TEMPLATE, Chart
from ssmcast.forecast.report.results import Results
from ssmcast.forecast.report.standards import coverage_slack

# With plotly's 5 MB, the page stays under 15 MB, which most mail servers take.
DATA_BYTES, TABLE_BYTES = 8_500_000, 5_000_000
NUMBERS_BYTES = 76  # of a row of the table, beside its texts
MOST_CHARTS = 1000  # each costs up to a millisecond, and `Forecaster.plot` draws any other
HISTORY_STEPS, MOST_HISTORY = 50_000, 5_000  # to zoom out on: in all charts, and in one
SCORE_DIGITS = 5  # enough to sort by


class SeriesCharts(Protocol):
    """Each by its row of `Subjects.series`."""

    def forecast(self, row: int) -> Chart: ...
    def effects(self, row: int) -> Chart | None: ...


Drawer = Callable[[list[int], int], SeriesCharts]  # from the rows wanted, and the steps of history for each


class Pool:
    """Holds once what many charts share, such as their dates and the looks of their lines."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {}
        self.bytes = 0

    def add(self, value: Any) -> int:
        text = _json(value)
        if text not in self.places:
            self.places[text] = len(self.places)
            self.bytes += len(text.encode())
        return self.places[text]


def page_content(results: Results, drawer: Drawer, summaries: dict[str, Chart]) -> tuple[str, int, int]:
    """As JSON that is safe inside a script element; the numbers of series listed and of those with charts."""
    ahead, scores = results.ahead, _most_telling_first(results.scores)
    keys = {
        name: np.array(texts, dtype=object)[scores["place"]]
        for name, texts in (ahead.data.series.keys.items() if ahead.totals else ())
    }
    texts = [scores["name"].tolist(), *keys.values()]
    sizes = sum(np.array([len(_json(text).encode()) + 1 for text in column]) for column in texts)
    table_bytes = np.cumsum(sizes + NUMBERS_BYTES)
    listed = max(int(np.searchsorted(table_bytes, TABLE_BYTES)), 1)
    scores, keys = scores[:listed], {name: column[:listed].tolist() for name, column in keys.items()}
    pool, level = Pool(), min(ahead.config.levels)
    overall = {name: _pooled(chart, pool) for name, chart in summaries.items()}
    charts = _charts(drawer, list(scores.index[:MOST_CHARTS]), pool, DATA_BYTES - table_bytes[listed - 1])
    targets = pd.Index(ahead.data.layout.targets)
    units = [ahead.data.series.units.get(target, "") for target in targets]
    figures = {name: scores[name] for name in ("size", "mae", "wape", "relative_mae", "bias")}
    figures["coverage"] = scores[f"coverage_{level:g}"]
    content = {
        "series": {
            "name": scores["name"].tolist(),
            "target": targets.get_indexer(scores["target"]).tolist(),
            "loses": scores["loses"].astype(int).tolist(),
        },
        "scores": {name: _significant(values) for name, values in figures.items()},
        "keys": list(keys.items()),
        "units": [{"value": affixes(unit), "error": affixes(error_unit(unit))} for unit in units],
        "level": level,
        "leastCoverage": level / 100 - coverage_slack(level),
        "charts": charts,
        "summaries": overall,
        "template": TEMPLATE,
    }
    return f'{_json(content)[:-1]},"pool":[{",".join(pool.places)}]}}', listed, len(charts)


def _most_telling_first(scores: pd.DataFrame) -> pd.DataFrame:
    """By turns the largest of each target and the worst beside the rule."""
    largest = scores.groupby("target")["size"].rank(method="first", ascending=False)
    ratio = scores["relative_mae"].mask(scores["loses"] & scores["relative_mae"].isna(), np.inf)
    worst = ratio.rank(method="first", ascending=False, na_option="bottom") / scores["target"].nunique()
    return scores.iloc[np.argsort(np.minimum(largest, worst + 1).to_numpy(), kind="stable")]


def _charts(drawer: Drawer, rows: list[int], pool: Pool, room: int) -> list[dict[str, Any]]:
    charts = drawer(rows, min(HISTORY_STEPS // len(rows), MOST_HISTORY))
    kept = []
    for row in rows:
        effects = charts.effects(row)
        forecast = _pooled(charts.forecast(row), pool)
        kept.append({"forecast": forecast, "effects": effects and _pooled(effects, pool)})
        if pool.bytes > room:
            break
    return kept


def _pooled(chart: Chart, pool: Pool) -> dict[str, Any]:
    lines = [
        [pool.add([line.label, line.trace]), line.start, pool.add(_listed(line.values.round(chart.decimals)))]
        for line in chart.lines
    ]
    return {
        "times": pool.add(chart.times),
        "layout": pool.add(chart.layout),
        "lines": lines,
        "view": chart.view,
    }


def _significant(values: pd.Series) -> str:
    """As one text, which is quicker to write than JSON's numbers, and short at any size."""
    return " ".join([f"{value:.{SCORE_DIGITS}g}" for value in values.tolist()])


def _listed(values: Floats) -> list[float | None]:
    known = np.isfinite(values)
    return (values if known.all() else np.where(known, values, np.array(None))).tolist()


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def _json(value: Any) -> str:
    """Without a "<", no name in the data can close the script element."""
    return _ENCODER.encode(value).replace("<", "\\u003c")
