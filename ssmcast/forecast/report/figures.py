"""How a chart looks, as plain data for plotly. The page and `Forecaster.plot` draw the same figures."""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.report.amounts import affixes

Style = dict[str, Any]

# Mid tones, which stand out on white and on black; those of the effects also suit the colour-blind.
SLATE, BLUE, ORANGE, RED = "#748094", "#2f7de1", "#d97a14", "#e0434f"
EFFECT_COLOURS = ["#3b9fd8", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#8d75d8", "#a39b2e", SLATE]
BAND_FILL = "rgba(47, 125, 225, 0.17)"
RANGE_DIGITS = 5  # of a chart's range: finer than any screen, and short enough for a small page
FLOAT_DIGITS = 15

_AXIS = {
    "automargin": True,
    "gridcolor": "#e4e8ee",
    "zerolinecolor": "#b5bdc9",
    "title": {"standoff": 8, "font": {"size": 13}},
}
TEMPLATE: Style = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 13},
        "margin": {"l": 8, "r": 14, "t": 26, "b": 8},
        "colorway": EFFECT_COLOURS,
        "barmode": "relative",
        "bargap": 0.1,
        "hovermode": "x unified",
        "hoverlabel": {"namelength": -1},
        "legend": {"orientation": "h", "traceorder": "normal", "x": 0, "y": 0, "yanchor": "bottom"}
        | {"xref": "container", "yref": "container"},
        "xaxis": _AXIS | {"showgrid": False, "zeroline": False, "ticks": "outside", "tickcolor": SLATE},
        "yaxis": _AXIS
        | {"fixedrange": True, "separatethousands": True, "minexponent": 6, "ticklabelstandoff": 4},
    }
}
HIDDEN: Style = {"visible": False}  # only in the table of numbers
BAR: Style = {"type": "bar", "marker": {"line": {"width": 0}}}
FIRST: Style = {"legendrank": 1}  # in the legend and the table, though drawn over others
EXPECTED: Style = {"mode": "markers", "marker": {"color": RED, "symbol": "cross-thin-open", "size": 6}}


@dataclass(frozen=True)
class Line:
    label: str
    start: int  # its first value's place among the chart's times
    values: Floats
    style: Style

    @property
    def trace(self) -> Style:
        """All but its points."""
        return {"name": as_text(self.label)} | self.style


@dataclass(frozen=True)
class Chart:
    times: list[str] | list[int]
    lines: list[Line]
    decimals: int  # that are worth showing
    layout: Style
    view: int | None = None  # the latest steps that the page opens on; None for all

    def figure(self, title: str) -> Style:
        data = [
            line.trace | {"x": self.times[line.start :][: len(line.values)], "y": line.values.tolist()}
            for line in self.lines
        ]
        heading = {"title": {"text": as_text(title), "x": 0.01}, "margin": {"t": 70}}
        return {"data": data, "layout": self.layout | heading | {"template": TEMPLATE}}


def as_text(text: str) -> str:
    """Plotly reads tags in any label, `%{...}` as a field, and in a notebook `$...$` as LaTeX."""
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%", "&#37;")


def curve(colour: str, width: float, dotted: bool, dash: str = "solid") -> Style:
    """`dotted` marks each value, as one that has no neighbour would not show."""
    return {
        "mode": "lines+markers" if dotted else "lines",
        "line": {"color": colour, "width": width, "dash": dash},
        "marker": {"size": 2 * width + 1},
        "cliponaxis": False,
    }


def unusual(kind: str) -> Style:
    shape = {"shock": "diamond", "shift": "triangle-up", "outage": "square"}.get(kind, "circle")
    return {"mode": "markers", "marker": {"color": RED, "symbol": f"{shape}-open", "size": 9}}


def band_edges(level: float, steps: int) -> tuple[Style, Style]:
    """Of the low and the high end. The band of a single step has no area, so it gets two dashes."""
    edge: Style = {"mode": "lines", "line": {"color": BLUE, "width": 0}, "showlegend": False}
    if steps == 1:
        dash = {"color": BLUE, "symbol": "line-ew-open", "size": 22 - level / 8}
        edge |= {"mode": "markers", "marker": dash, "cliponaxis": False}
    return edge | {"legendgroup": "bands"}, edge | {
        "legendgroup": "bands",
        "fill": "tonexty",
        "fillcolor": BAND_FILL,
    }


def band_key(levels: list[float], start: int) -> Line:
    """One entry of the legend for all bands."""
    names = " and ".join(f"{level:g}%" for level in levels)
    style = {"mode": "markers", "marker": {"color": BLUE, "opacity": 0.3, "symbol": "square", "size": 13}}
    label = f"{names} band{'s' * (len(levels) > 1)}"
    return Line(label, start, np.array([np.nan]), style | {"legendgroup": "bands", "hoverinfo": "skip"})


def precision(values: Floats) -> tuple[int, Style]:
    """The decimals worth showing of these values, and the formats of their axis. No whole digit is lost."""
    low, high = np.nanmin(values), np.nanmax(values)
    largest = max(-low, high) or 1.0
    spread, size = np.floor(np.log10([high - low or largest, largest])).astype(int).tolist()
    decimals = max(RANGE_DIGITS - 1 - spread, 0)
    return decimals, {
        "hoverformat": f",.{min(decimals + size + 1, FLOAT_DIGITS)}~g",
        "exponentformat": "B" if 0 <= size < FLOAT_DIGITS else "power",  # B would write 0.000002 as 2µ
    }


def unit_marks(unit: str) -> Style:
    return dict(zip(("tickprefix", "ticksuffix"), map(as_text, affixes(unit)), strict=True))


def rule_at(time: str | int) -> Style:
    look = {"color": SLATE, "width": 1, "dash": "dash"}
    return {"type": "line", "x0": time, "x1": time, "yref": "paper", "y0": 0, "y1": 1, "line": look}


def start_mark(last: str | int, first: str | int, last_value: float, first_value: float) -> Style:
    """A rule at the last step of the history, and a thread from its value to the forecast."""
    shapes = [rule_at(last)]
    if not np.isnan(last_value):
        thread = {"type": "line", "x0": last, "x1": first, "y0": last_value, "y1": first_value}
        shapes.append(thread | {"line": {"color": BLUE, "width": 1.5, "dash": "dot"}})
    label = {"text": "Forecast starts", "x": last, "yref": "paper", "y": 1, "showarrow": False}
    return {"shapes": shapes, "annotations": [label | {"xanchor": "right", "yanchor": "bottom"}]}
