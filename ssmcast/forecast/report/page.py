"""report.html: one file that needs no network. Its words need no JavaScript either."""

from functools import partial
from importlib.resources import files
from typing import Any

import pandas as pd

from ssmcast.config.traits import baselines
from ssmcast.data_provider.sources import data_title
from ssmcast.exp.runs.summary import choice
from ssmcast.forecast.report.amounts import amount, error_unit, percent, span
from ssmcast.forecast.report.charts import Charts, shown_times
from ssmcast.forecast.report.content import Drawer, page_content
from ssmcast.forecast.report.figures import Chart
from ssmcast.forecast.report.results import Forecasts, Results, Subjects
from ssmcast.forecast.report.standards import by_squares, comparable_metrics, relative_error, rule
from ssmcast.forecast.report.verdict import verdict

SCRIPTS = ("text.js", "chart.js", "table.js", "page.js")


def render_report(results: Results[Forecasts]) -> str:
    drawer = partial(Charts, results.ahead, results.tested.backtest)
    return render_page(results, "forecast.html", "Forecast", drawer, {}, scope=_scope(results.ahead))


def render_page(
    results: Results, template: str, title: str, drawer: Drawer, summaries: dict[str, Chart], **more: Any
) -> str:
    """`template` fills the blocks of page.html, with the charts of `summaries` and `more` values."""
    from jinja2 import Environment, FunctionLoader, StrictUndefined
    from plotly.offline import get_plotlyjs

    ahead, (headline, *reasons) = results.ahead, verdict(results)
    content, listed, charted = page_content(results, drawer, summaries)
    said = {*results.missing, *(remark.text for remark in reasons)}
    environment = Environment(
        loader=FunctionLoader(_source),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(
        title=f"{title} of {data_title(ahead.config.data)}" if ahead.config.data.path else title,
        subject=_subject(ahead),
        missing=results.missing,
        headline=headline,
        reasons=reasons,
        series=len(ahead.series),
        listed=listed,
        charted=charted,
        totals=ahead.totals,
        squared=by_squares(results),
        slow=ahead.slow.any(),
        findings=[finding for finding in results.findings if finding not in said],
        choice=choice(results.metrics),
        windows=results.metrics["test"]["windows"],
        models=_models(results),
        reading={key: value for key, value in vars(ahead.data.layout.reading).items() if value},
        content=content,
        style=_source("page.css"),
        plotly=get_plotlyjs(),
        script="\n".join(map(_source, SCRIPTS)),
        **more,
    )


def _source(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _subject(ahead: Subjects) -> str:
    targets, count = ahead.data.layout.targets, len(ahead.series)
    what = [f"'{targets[0]}'"] * (len(targets) == 1) + [f"{count:,} series"] * (count > 1)
    return f"{' in '.join(what)}, {ahead.data.series.frequency}"


def _scope(ahead: Forecasts) -> str:
    """For when the forecast is."""
    horizon, stamps = ahead.config.pred_len, ahead.forecast["ds"]
    text = f"{span(horizon, ahead.data.series.frequency)} ahead"
    if stamps.iloc[::horizon].nunique() > 1:
        return f"{text} of each one's last value."
    times, _ = shown_times(pd.Index(stamps.iloc[:horizon]))
    return f"{text}: {times[0]}{f' to {times[-1]}' * (horizon > 1)}."


def _models(results: Results) -> list[dict[str, Any]]:
    """The rows of the table of models. An error in the file's unit is given only for a single series."""
    metrics, name = comparable_metrics(results), results.ahead.config.model_name
    notes = {baselines().plain: "repeats the last value", baselines().seasonal: rule(results)}
    others = {model: scores for model, scores in metrics.get("members", {}).items() if model != name}
    unit = error_unit(results.ahead.series["unit"][0])
    return [
        {
            "name": model,
            "note": notes.get(model, ""),
            "relative": percent(relative_error(results, scores)),
            "error": amount(scores["mae_units"], unit) if "mae_units" in scores else "",
        }
        for model, scores in ({"This forecast": metrics["test"]} | others | metrics["baselines"]).items()
    ]
