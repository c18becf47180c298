"""What `ssmcast forecast` prints at its end."""

from ssmcast.exp.runs.summary import choice, scores_grid
from ssmcast.forecast.report.results import Results
from ssmcast.forecast.report.standards import comparable_metrics
from ssmcast.forecast.report.verdict import verdict


def summary(results: Results) -> list[str]:
    headline, *reasons = verdict(results)
    return [
        headline.text,
        *(f"  {text}" for text in (*results.missing, *(reason.text for reason in reasons))),
        "",
        "Scores of the whole procedure, as fitted without the test rows:",
        *scores_grid(results.ahead.config.model_name, comparable_metrics(results)).splitlines(),
        f"{choice(results.metrics)} It has learned from all rows.",
    ]
