"""The charts of a backtest: each series' forecasts over what came true, and the errors of all."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.config.traits import baselines
from ssmcast.exp.engine.intervals import band
from ssmcast.forecast.backtesting.record import Record
from ssmcast.forecast.distribution import quantile
from ssmcast.forecast.outlook import Ints
from ssmcast.forecast.report import figures
from ssmcast.forecast.report.charts import DOTTED_STEPS, has_lone_values, placed, shown_times
from ssmcast.forecast.report.figures import Chart, Line, Style
from ssmcast.forecast.tables import steps_in_view

MOST_CUTOFFS, MOST_MARKS = 60, 16  # the latest that a chart shows, and marks with a line


class BacktestCharts:
    """For some rows of `Subjects.series`. Each chart shows forecasts that do not overlap, and their past."""

    def __init__(self, record: Record, series: pd.DataFrame, history: int) -> None:
        self.record, self.data, self.horizon = record, record.data, record.config.pred_len
        self._series, self._levels = series.to_dict("index"), sorted(record.config.levels)
        self._first = (
            self.data.series.positions[self.data.bounds[record.outlook.series]] + record.outlook.seen
        )
        self._rows = pd.Series(self._first).groupby([record.outlook.series, record.outlook.target]).indices
        self._before = steps_in_view(self.horizon, self.data.layout.season) // 2
        self._history = max(history, self._before)

    def forecast(self, row: int) -> Chart:
        place, target, unit = (self._series[row][key] for key in ("place", "target", "unit"))
        source, column = self.data.series, self.data.layout.targets.index(target)
        rows = self._apart(self._rows.get((place, column), np.zeros(0, int)))
        start = int(source.positions[self.data.bounds[place]])
        end = start + max(int(self.data.lengths[place]), 1)
        origin = int(self._first[rows[0]]) if len(rows) else end
        end = min(end, self._first[rows[-1]] + self.horizon) if len(rows) else end
        steps = np.arange(max(start, origin - self._history), end)
        steps = steps[~source.frequency.skipped(steps)]
        times, time_axis = shown_times(source.frequency.stamps(steps))
        actual = source.values[self.data.bounds[place] + steps - start, source.columns.index(target)]
        lines = [
            *self._forecast_lines(rows, steps),
            Line(
                "Actual",
                0,
                actual,
                figures.curve(figures.SLATE, 1.5, has_lone_values(actual)) | figures.FIRST,
            ),
        ]
        values = np.concatenate([one.values for one in lines])
        decimals, formats = figures.precision(np.zeros(1) if np.isnan(values).all() else values)
        marked = np.searchsorted(steps, self._first[rows] - 1).tolist() if len(rows) <= MOST_MARKS else []
        layout = {
            "xaxis": time_axis,
            "yaxis": formats | figures.unit_marks(unit),
            "shapes": [figures.rule_at(times[step]) for step in marked],
        }
        return Chart(times, lines, decimals, layout, view=int(end - origin + self._before))

    def effects(self, row: int) -> None:
        return None

    def _apart(self, rows: Ints) -> Ints:
        """Of a series' rows, the latest and those before it that overlap with no other."""
        kept: list[int] = []
        for row in rows[::-1]:
            if not kept or self._first[row] + self.horizon <= self._first[kept[-1]]:
                kept.append(row)
        return np.array(kept[:MOST_CUTOFFS][::-1], dtype=int)

    def _forecast_lines(self, rows: Ints, steps: Ints) -> list[Line]:
        def line(label: str, values: np.ndarray, own: Ints, style: Style) -> list[Line]:
            at = (self._first[own, None] + np.arange(self.horizon)).ravel()
            real = np.isin(at, steps)
            return placed(label, steps, at[real], values[own].ravel()[real], style)

        outlook, lines = self.record.outlook, []
        # Plotly fills across a gap, so forecasts that do not touch get bands of their own.
        for _, run in groupby(enumerate(rows), lambda pair: self._first[pair[1]] - pair[0] * self.horizon):
            own = np.array([row for _, row in run])
            for level in self._levels:
                edges = zip(
                    ("low", "high"),
                    band(level),
                    figures.band_edges(level, len(own) * self.horizon),
                    strict=True,
                )
                for side, probability, style in edges:
                    lines += line(f"{level:g}% {side}", quantile(outlook, probability), own, style)
        dotted = self.horizon == 1 or len(rows) * self.horizon <= DOTTED_STEPS
        rule = figures.curve(figures.ORANGE, 1.2, dotted, "dot") | {"visible": "legendonly"}
        lines += line("Forecast", outlook.forecast, rows, figures.curve(figures.BLUE, 2, dotted))
        lines += line("Simple rule", self.record.judge.baselines[baselines().seasonal], rows, rule)
        return lines + [figures.band_key(self._levels, one.start) for one in lines[:1]]


def errors_chart(places: list[Any], scores: pd.DataFrame, layout: Style) -> Chart:
    """The mean absolute errors of the forecast and the baselines, from a row of `scores` for each place."""
    dotted, names = len(places) <= 2 * DOTTED_STEPS, baselines()
    looks = {
        "Forecast": ("mae", figures.curve(figures.BLUE, 2.2, dotted)),
        "Simple rule": (f"mae_{names.seasonal}", figures.curve(figures.ORANGE, 1.5, dotted)),
        "Last value": (f"mae_{names.plain}", figures.curve(figures.SLATE, 1.2, dotted, "dot")),
    }
    if scores[f"mae_{names.plain}"].equals(scores[f"mae_{names.seasonal}"]):
        del looks["Last value"]
    elif scores[f"mae_{names.plain}"].mean() > scores[f"mae_{names.seasonal}"].mean():
        looks["Last value"][1]["visible"] = "legendonly"  # it would flatten the other two
    lines = [Line(label, 0, scores[column].to_numpy(), style) for label, (column, style) in looks.items()]
    decimals, formats = figures.precision(np.concatenate([[0.0], *(line.values for line in lines)]))
    return Chart(
        places, lines, decimals, layout | {"yaxis": layout["yaxis"] | formats | {"rangemode": "tozero"}}
    )
