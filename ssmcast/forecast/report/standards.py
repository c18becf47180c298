"""What a forecast is held to: a simple rule's error, and the level of its bands."""

import math
from typing import Any, Literal

from ssmcast.config.traits import baselines
from ssmcast.forecast.report.amounts import span
from ssmcast.forecast.report.results import Results

Tone = Literal["good", "plain", "doubt", "bad"]

TIE = 0.03  # a smaller difference in error changes sides from one backtest to the next
COVERAGE_SLACK = 0.2  # times sqrt(p (1 - p)): two standard errors of a share among 100 independent values
NO_ERROR = 1e-6  # in standard deviations: what is left of rounding
SLOW_SHARE = 0.05  # of the series; fewer slow movers hardly move a mean of ratios


def rule(results: Results) -> str:
    """What the seasonal baseline does."""
    layout = results.ahead.data.layout
    return f"repeats the last {span(layout.season, layout.frequency) if layout.season > 1 else 'value'}"


def by_squares(results: Results) -> bool:
    """Whether the root mean square error must judge, as it alone is least for a slow mover's mean."""
    return bool(results.ahead.slow.mean() > SLOW_SHARE)


def relative_error(results: Results, scores: dict[str, float]) -> float:
    """A model's error over the rule's."""
    reference = results.metrics["baselines"][baselines().seasonal]
    if reference["mae"] < NO_ERROR:
        return 1 if scores["mae"] < NO_ERROR else math.inf
    return math.sqrt(scores["mse"] / reference["mse"]) if by_squares(results) else scores["relative_mae"]


def error_tone(ratio: float) -> Tone:
    return "good" if ratio < 1 - TIE else "doubt" if ratio <= 1 + TIE else "bad"


def coverage_slack(level: float) -> float:
    """By how much the share inside a band of `level` percent may differ from that by chance."""
    return COVERAGE_SLACK * math.sqrt(level / 100 * (1 - level / 100))


def coverage_tone(level: float, share: float) -> Tone:
    """`plain` is for a band that holds more than it need."""
    short = (level / 100 - share) / coverage_slack(level)
    return "bad" if short > 2 else "doubt" if short > 1 else "plain" if short < -1 else "good"


def comparable_metrics(results: Results) -> dict[str, Any]:
    """The metrics without an error that is a mean over series, whose units may differ."""
    return results.metrics if len(results.ahead.series) == 1 else _without_units(results.metrics)


def _without_units(scores: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_units(value) if isinstance(value, dict) else value
        for key, value in scores.items()
        if key != "mae_units"
    }
