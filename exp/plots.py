"""The figures that TensorBoard shows."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ssmcast.data_provider.layout import Layout
from ssmcast.exp.engine.backtest import Backtest
from ssmcast.exp.engine.scoring import Scores


def forecasts(test: Backtest, layout: Layout, title: str) -> Figure:
    """Six forecasts from across the test split, on the standardised scale."""
    figure = _figure(f"{title}: test forecasts, standardised", 12, 6)
    rows = np.linspace(0, len(test.forecast) - 1, 6).round().astype(int)
    for axes, row in zip(figure.subplots(2, 3, gridspec_kw={"hspace": 0.3}).flat, rows, strict=True):
        history, truth = test.recent[row].numpy(), test.y[row].where(test.observed[row], np.nan).numpy()
        axes.plot(
            np.arange(-len(history), len(truth)) + 1, np.append(history, truth), "0.3", lw=1, label="truth"
        )
        axes.plot(np.arange(len(truth)) + 1, test.forecast[row], "C1", lw=1.5, label="forecast")
        series = f"{layout.ids[test.series[row]]}: " if layout.ids else ""
        axes.set_title(series + layout.targets[test.target[row]], size=10, parse_math=False)
    figure.axes[0].legend(loc="upper left")
    return figure


def error_by_step(scores: dict[str, Scores], title: str) -> Figure:
    figure = _figure(f"{title}: test error by horizon step", 8, 4.5)
    axes = figure.subplots()
    for name, score in scores.items():
        axes.plot(np.arange(len(score.by_step["mse"])) + 1, score.by_step["mse"], label=name)
    axes.set(xlabel="steps ahead", ylabel="MSE, standardised", ylim=(0, None))
    axes.legend(loc="lower right")
    return figure


def memory(time_scales: dict[str, np.ndarray], unit: str, title: str) -> Figure:
    figure = _figure(f"{title}: how long the states remember", 8, 4.5)
    axes = figure.subplots()
    for layer, scales in time_scales.items():
        axes.ecdf(scales, label=layer)
    axes.set(xscale="log", xlabel=f"time to decay to 1/e, in {unit}", ylabel="share of states")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(loc="lower right")
    return figure


def pixels(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def _figure(title: str, width: float, height: float) -> Figure:
    figure = Figure((width, height), dpi=90)
    figure.subplots_adjust(left=0.7 / width, right=0.98)
    figure.suptitle(title, parse_math=False)
    return figure
