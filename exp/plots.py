"""The figures that TensorBoard shows. Their margins are fixed, as a layout engine would double their cost."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import MaxNLocator

from ssmcast.data_provider.layout import Layout
from ssmcast.exp.engine.backtest import Backtest
from ssmcast.exp.engine.scoring import Scores

ACROSS, FEWEST_PANELS, MOST_PANELS = 3, 6, 9
LONGEST_NAME = 36  # letters that fit above a panel, or beside a chart
DOTTED_STEPS = 12  # a line this short shows each value; a single one would not show at all


def forecasts(test: Backtest, layout: Layout, title: str) -> Figure:
    """Forecasts from across the test split and its columns, on the standardised scale."""
    rows = _varied_rows(test)
    down = math.ceil(len(rows) / ACROSS)
    figure = _figure(f"{title}: test forecasts", 12, 1 + 2.2 * down, legend_width=1.3)
    figure.subplots_adjust(hspace=0.4)
    for place, row in enumerate(rows, 1):
        axes = figure.add_subplot(down, ACROSS, place)
        history, truth = test.recent[row].numpy(), test.y[row].where(test.observed[row], np.nan).numpy()
        steps = np.arange(-len(history), len(truth)) + 1
        axes.plot(steps, np.append(history, truth), "0.3", lw=1, label="truth")
        axes.plot(steps[len(history) :], test.forecast[row], "C1", marker=_dot(len(truth)), label="forecast")
        axes.set_title(_name(layout, int(test.series[row]), int(test.target[row])), size=10, parse_math=False)
        axes.locator_params(nbins=4)
    figure.supxlabel("steps ahead", size=10)
    figure.supylabel("value, standardised", size=10, x=0.005)
    _legend(figure.axes[0], figure)
    return figure


def error_by_step(scores: dict[str, Scores], title: str) -> Figure:
    figure = _figure(f"{title}: test error by horizon step", 9, 4.5, legend_width=2)
    axes = figure.subplots()
    for name, score in scores.items():
        errors = score.by_step["mse"]
        axes.plot(np.arange(len(errors)) + 1, errors, marker=_dot(len(errors)), label=drawable(name, "model"))
    axes.set(xlabel="steps ahead", ylabel="MSE, standardised", ylim=(0, 1.05 * axes.get_ylim()[1]))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _legend(axes, figure)
    return figure


def memory(time_scales: dict[str, np.ndarray], unit: str, title: str) -> Figure:
    figure = _figure(f"{title}: how long the states remember", 10, 4.5, legend_width=3.3)
    axes = figure.subplots()
    for number, (layer, scales) in enumerate(time_scales.items(), 1):
        axes.ecdf(scales, label=drawable(layer, f"layer {number}"))
    axes.set(xscale="log", xlabel=f"time to decay to 1/e, in {unit}", ylabel="share of states")
    axes.xaxis.set_major_formatter("{x:g}")
    _legend(axes, figure)
    return figure


def pixels(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def drawable(name: str, stand_in: str) -> str:
    """The name, unless matplotlib's font lacks its script and would draw boxes."""
    font, name = get_font(findfont(FontProperties())), " ".join(name.split())
    if not all(font.get_char_index(ord(letter)) for letter in name):
        return stand_in
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME // 2]}…{name[-LONGEST_NAME // 2 :]}"


def _varied_rows(test: Backtest) -> list[int]:
    """Each of another series or column while there are any, and from further on in its windows."""
    ids = test.ids.unique()
    count = min(max(len(ids), FEWEST_PANELS), MOST_PANELS)
    rows = []
    for share in np.linspace(0, 1, count):
        (own,) = np.nonzero((test.ids == ids[min(int(share * len(ids)), len(ids) - 1)]).numpy())
        rows.append(int(own[round(share * (len(own) - 1))]))
    return list(dict.fromkeys(rows))


def _name(layout: Layout, series: int, target: int) -> str:
    column = drawable(layout.targets[target], f"target {target + 1}")
    return f"{drawable(layout.ids[series], f'series {series + 1}')}: {column}" if layout.ids else column


def _dot(steps: int) -> str:
    return "." if steps <= DOTTED_STEPS else ""


def _figure(title: str, width: float, height: float, legend_width: float) -> Figure:
    """Sizes are in inches."""
    figure = Figure((width, height), dpi=90)
    figure.subplots_adjust(0.8 / width, 0.6 / height, 1 - legend_width / width, 1 - 0.65 / height)
    figure.suptitle(title, parse_math=False)
    return figure


def _legend(axes: Axes, figure: Figure) -> None:
    """In the right margin, where it hides no curve."""
    corner = figure.subplotpars.right, figure.subplotpars.top
    figure.legend(*axes.get_legend_handles_labels(), loc="upper left", bbox_to_anchor=corner, frameon=False)
