"""A run's scores in words."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

HEADINGS = {
    "relative_mae": "MAE / SeasonalNaive's",
    "mse": "MSE (scaled)",
    "mae": "MAE (scaled)",
    "crps": "CRPS (scaled)",
    "mae_units": "MAE (own units)",
    "smape": "sMAPE",
    "mase": "MASE",
    "owa": "OWA",
}


def scores_table(name: str, metrics: dict[str, Any]) -> str:
    """The model beside the baselines, and a plain word if it does not beat them."""
    return "\n".join([scores_grid(name, metrics), *_remarks(name, metrics)])


def scores_grid(name: str, metrics: dict[str, Any]) -> str:
    test, baselines = metrics["test"], metrics["baselines"]
    keys = [key for key in HEADINGS if key in test]
    table = Table(f"{test['windows']:,} test windows", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for key in keys:
        table.add_column(HEADINGS[key], justify="right")
    shorter = [(f"{name}, first {steps}", scores) for steps, scores in metrics.get("horizons", {}).items()]
    for label, scores in [*(baselines | metrics.get("members", {}) | {name: test}).items(), *shorter]:
        table.add_row(label, *(_number(scores[key]) if key in scores else "" for key in keys))
    console = Console(width=120, markup=False, color_system=None)
    with console.capture() as captured:
        console.print(table)
    return captured.get().rstrip()


def _remarks(name: str, metrics: dict[str, Any]) -> list[str]:
    test = metrics["test"]
    key = next(key for key in ("relative_mae", "owa", "mse") if key in test)
    sentences = [
        f"The {score.removeprefix('coverage_')}% band covered {share:.1%} of the test values."
        for score, share in test.items()
        if score.startswith("coverage_")
    ]
    unbeaten = [
        other for other, scores in metrics["baselines"].items() if other != name and scores[key] <= test[key]
    ]
    if unbeaten:
        sentences.append(f"{name} does not beat {' or '.join(unbeaten)} on the test windows.")
    return sentences


def choice(metrics: dict[str, Any]) -> str:
    """What a blend is made of."""
    weights = sorted(metrics["weights"].items(), key=lambda item: -item[1])
    if len(weights) == 1:
        return f"The forecast is that of {weights[0][0]}."
    return f"The forecast blends {', '.join(f'{name} ({weight:.0%})' for name, weight in weights)}."


def _number(value: float) -> str:
    return f"{value:.4f}" if 0.001 <= abs(value) < 1000 else f"{value:.6g}"
