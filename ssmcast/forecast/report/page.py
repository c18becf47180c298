"""report.html: one file that needs no network. Its words need no JavaScript either."""

from importlib.resources import files
from typing import Any

import pandas as pd

from ssmcast.config.traits import baselines
from ssmcast.data_provider.sources import data_title
from ssmcast.exp.runs.summary import choice
from ssmcast.forecast.report.amounts import amount, error_unit, percent, span
from ssmcast.forecast.report.charts import shown_times
from ssmcast.forecast.report.content import page_content
from ssmcast.forecast.report.results import Forecasts, Results
from ssmcast.forecast.report.standards import by_squares, comparable_metrics, relative_error, rule
from ssmcast.forecast.report.verdict import verdict

SCRIPTS = ("text.js", "chart.js", "table.js", "page.js")


def render_report(results: Results) -> str:
    from jinja2 import Environment, StrictUndefined
    from plotly.offline import get_plotlyjs

    ahead, (headline, *reasons) = results.ahead, verdict(results)
    content, listed, charted = page_content(results)
    said = {*results.missing, *(remark.text for remark in reasons)}
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(_source("page.html")).render(
        title=f"Forecast of {data_title(ahead.config.data)}" if ahead.config.data.path else "Forecast",
        scope=_scope(ahead),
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
    )


def _source(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _scope(ahead: Forecasts) -> str:
    """What is forecast, and for when."""
    frequency, horizon, stamps = ahead.data.series.frequency, ahead.config.pred_len, ahead.forecast["ds"]
    targets, count = ahead.data.layout.targets, len(ahead.series)
    what = [f"'{targets[0]}'"] * (len(targets) == 1) + [f"{count:,} series"] * (count > 1)
    text = f"{' in '.join(what)}, {frequency}, {span(horizon, frequency)} ahead"
    if stamps.iloc[::horizon].nunique() > 1:
        return f"{text} of each one's last value."
    times, _ = shown_times(pd.Index(stamps.iloc[:horizon]))
    return f"{text}: {times[0]}{f' to {times[-1]}' * (horizon > 1)}."


def _models(results: Results) -> list[dict[str, Any]]:
    """The rows of the table of models. An error in the file's unit is given only for a single series."""
    metrics, name = comparable_metrics(results), results.ahead.config.model_name
    notes = {baselines().plain: "repeats the last value", baselines().seasonal: rule(results)}
    others = {model: scores for model, scores in metrics["members"].items() if model != name}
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
