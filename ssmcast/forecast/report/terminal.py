"""What `ssmcast forecast` and `ssmcast backtest` print at their end."""

from ssmcast.exp.runs.summary import choice, scores_grid
from ssmcast.forecast.report.results import Results
from ssmcast.forecast.report.standards import comparable_metrics
from ssmcast.forecast.report.verdict import verdict


def summary(results: Results, *heading: str) -> list[str]:
    """The verdict, then the scores under a `heading`."""
    headline, *reasons = verdict(results)
    return [
        headline.text,
        *(f"  {text}" for text in (*results.missing, *(reason.text for reason in reasons))),
        "",
        *heading,
        *scores_grid(results.ahead.config.model_name, comparable_metrics(results)).splitlines(),
    ]


def forecast_summary(results: Results) -> list[str]:
    lines = summary(results, "Scores of the whole procedure, as fitted without the test rows:")
    return [*lines, f"{choice(results.metrics)} It has learned from all rows."]
