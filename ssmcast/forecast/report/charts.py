"""What a series' charts hold: its history, backtest, unusual values and forecast, and the effects in that."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.config.traits import baselines
from ssmcast.data_provider.frequency import DAY, MINUTE, SECOND, to_ticks
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.effects.estimate import BASE
from ssmcast.forecast.outlook import Ints
from ssmcast.forecast.report import figures
from ssmcast.forecast.report.amounts import error_unit
from ssmcast.forecast.report.figures import Chart, Line, Style
from ssmcast.forecast.report.results import Forecasts
from ssmcast.forecast.tables import steps_in_view

DOTTED_STEPS = 20  # a forecast this short shows each value
NAMED_STEPS = 6  # between so few dates, a time axis would put ticks of hours


class Charts:
    """For the rows `chosen` of `ahead.series`. Each reaches back `history` steps, or as far as its view."""

    def __init__(
        self, ahead: Forecasts, backtest: pd.DataFrame | None, chosen: Sequence[int], history: int = 0
    ) -> None:
        self.data, self.frequency = ahead.data, ahead.data.series.frequency
        self.horizon, self.levels = ahead.config.pred_len, sorted(ahead.config.levels)
        self.view = steps_in_view(self.horizon, self.data.layout.season)
        self.history = max(history, self.view)
        series = ahead.series.iloc[list(chosen)]
        self._series = series.to_dict("index")
        self._ahead, self._forecast = ahead, _numbers(ahead.forecast)
        self._tested, self._unusual = (
            self._by_series(table, series[ahead.naming]) for table in (backtest, ahead.unusual)
        )
        self._ends = self.data.ends
        self._axes: dict[tuple[int, int], tuple[Ints, list[Any], Style]] = {}

    def forecast(self, row: int) -> Chart:
        place, target, unit = (self._series[row][key] for key in ("place", "target", "unit"))
        source, end = self.data.series, int(self._ends[place])
        length = min(int(self.data.lengths[place]), self.history)
        steps, times, time_axis = self._axis(end - length, end)
        rows = self.data.bounds[place] + self.data.lengths[place] - end + steps
        actual, ahead = source.values[rows, source.columns.index(target)], self._block(self._forecast, row)
        lines = [
            *self._backtest_lines(row, steps),
            Line(
                "Actual",
                0,
                actual,
                figures.curve(figures.SLATE, 1.5, has_lone_values(actual)) | figures.FIRST,
            ),
            *self._forecast_lines(ahead, len(steps)),
            *self._unusual_lines(row, steps),
        ]
        decimals, formats = figures.precision(np.concatenate([actual, *ahead.values()]))
        last, first = times[len(steps) - 1 : len(steps) + 1]
        layout = figures.start_mark(last, first, float(actual[-1]), float(ahead["forecast"][0]))
        layout |= {"xaxis": time_axis, "yaxis": formats | figures.unit_marks(unit)}
        return Chart(times, lines, decimals, layout, view=self.view + self.horizon)

    def effects(self, row: int) -> Chart | None:
        """None if the forecast has no effect that would show."""
        parts = self._block(self._effects, row)
        forecast, base = parts.pop("forecast"), parts.pop(BASE)
        decimals, _ = figures.precision(np.concatenate([forecast, base]))
        parts = {name: values for name, values in parts.items() if values.round(decimals).any()}
        if not parts:
            return None
        end = int(self._ends[self._series[row]["place"]])
        _, times, time_axis = self._axis(end, end)
        lines = [
            Line("Forecast", 0, forecast, figures.HIDDEN),
            Line("Without effects", 0, base, figures.HIDDEN),
            *(Line(name, 0, values, figures.BAR) for name, values in parts.items()),
        ]
        _, formats = figures.precision(np.concatenate(list(parts.values())))
        layout = {
            "xaxis": time_axis | ({"type": "category"} if self.horizon <= NAMED_STEPS else {}),
            "yaxis": formats | figures.unit_marks(error_unit(self._series[row]["unit"])),
            "showlegend": True,
        }
        return Chart(times, lines, decimals, layout)

    @cached_property
    def _effects(self) -> dict[str, Floats]:
        return _numbers(self._ahead.effects)

    def _forecast_lines(self, ahead: dict[str, Floats], start: int) -> list[Line]:
        lines = []
        for level in self.levels:
            low, high = figures.band_edges(level, self.horizon)
            lines.append(Line(f"{level:g}% low", start, ahead[f"lo_{level:g}"], low))
            lines.append(Line(f"{level:g}% high", start, ahead[f"hi_{level:g}"], high))
        style = figures.curve(figures.BLUE, 2.2, self.horizon <= DOTTED_STEPS)
        return [
            *lines,
            Line("Forecast", start, ahead["forecast"], style),
            figures.band_key(self.levels, start),
        ]

    def _backtest_lines(self, row: int, steps: Ints) -> list[Line]:
        if not (tested := self._tested.get(row)):
            return []
        dotted = len(tested["step"]) == 1
        rule = figures.curve(figures.SLATE, 1.2, dotted, "dot") | {"visible": "legendonly"}
        own = figures.curve(figures.ORANGE, 1.5, dotted)
        return [
            *placed("Backtest", steps, tested["step"], tested["forecast"], own),
            *placed("Simple rule", steps, tested["step"], tested[baselines().seasonal], rule),
        ]

    def _unusual_lines(self, row: int, steps: Ints) -> list[Line]:
        if not (odd := self._unusual.get(row)):
            return []
        lines = []
        for kind in np.unique(odd["kind"]):
            own = odd["kind"] == kind
            lines += placed(
                f"Unusual: {kind}", steps, odd["step"][own], odd["actual"][own], figures.unusual(kind)
            )
        return lines + placed("Expected there", steps, odd["step"], odd["expected"], figures.EXPECTED)

    def _block(self, columns: dict[str, Floats], row: int) -> dict[str, Floats]:
        return {name: values[row * self.horizon :][: self.horizon] for name, values in columns.items()}

    def _by_series(self, table: pd.DataFrame | None, names: pd.DataFrame) -> dict[int, dict[str, Any]]:
        """The table's columns for each chosen series, with the `step` of each of its rows."""
        if table is None or table.empty:
            return {}
        key = names.columns[0]
        table = table[table[key].isin(names[key])]
        table = table.merge(names.rename_axis("").reset_index(), on=list(names))
        columns = _numbers(table) | {"step": self.frequency.positions(table["ds"])}
        columns |= {"kind": table["kind"].to_numpy()} if "kind" in table else {}
        return {
            row: {name: values[own] for name, values in columns.items()}
            for row, own in table.groupby("").indices.items()
        }

    def _axis(self, start: int, end: int) -> tuple[Ints, list[Any], Style]:
        """The steps from `start` to `end` that happened; their times and the horizon's; the axis."""
        if (start, end) not in self._axes:
            steps = np.arange(start, end)
            steps = steps[~self.frequency.skipped(steps)]
            stamps = self.frequency.ahead([end], self.horizon)[1]
            stamps = self.frequency.stamps(steps).append(stamps) if len(steps) else stamps
            self._axes[start, end] = steps, *shown_times(stamps)
        return self._axes[start, end]


def shown_times(stamps: pd.Index) -> tuple[list[Any], Style]:
    """Plotly knows no zones: it gets the clock times of forecast.csv, and the zone as the axis' title."""
    if not isinstance(stamps, pd.DatetimeIndex):
        return stamps.tolist(), {"type": "linear", "tickformat": "d"}
    ticks = to_ticks(stamps.tz_localize(None))
    units: dict[Any, int] = {"D": DAY, "m": MINUTE, "s": SECOND, "us": 1}
    unit = next(name for name, length in units.items() if not (ticks % length).any())
    times = [text.replace("T", " ") for text in np.datetime_as_string(ticks.view("M8[us]"), unit).tolist()]
    clock = {"D": "", "m": " %H:%M", "s": " %X"}.get(unit, " %H:%M:%S.%6f")
    axis: Style = {"type": "date", "hoverformat": f"%a %Y-%m-%d{clock}"}
    return times, axis | ({"title": {"text": figures.as_text(f"Time in {stamps.tz}")}} if stamps.tz else {})


def _numbers(table: pd.DataFrame) -> dict[str, Any]:
    return {name: table[name].to_numpy() for name, dtype in table.dtypes.items() if dtype.kind == "f"}


def placed(label: str, steps: Ints, at: Ints, values: Floats, style: Style) -> list[Line]:
    """A line of the values that are `at` some of the chart's `steps`, if there are any."""
    shown = at >= steps[0]
    if not shown.any():
        return []
    places = np.searchsorted(steps, at[shown])
    spread = np.full(places.max() + 1 - places.min(), np.nan)
    spread[places - places.min()] = values[shown]
    return [Line(label, int(places.min()), spread, style)]


def has_lone_values(values: Floats) -> bool:
    known = np.concatenate([[False], ~np.isnan(values), [False]])
    return bool((known[1:-1] & ~known[:-2] & ~known[2:]).any())
