"""A table of results as text for the terminal, Markdown, LaTeX or CSV. Names are escaped for each."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from ssmcast.exp.results import DIGITS, LONG_TERM, SCORES
from ssmcast.exp.runs.spreadsheet import as_text

COSTS = {
    "parameters": "parameters",
    "flops": "FLOPs",
    "latency_ms": "latency (ms)",
    "memory_mb": "memory (MB)",
    "step_ms": "training step (ms)",
    "training_mb": "training memory (MB)",
}
LATEX_WORDS = {
    "\\": "backslash",
    "~": "asciitilde",
    "^": "asciicircum",
    "<": "less",
    ">": "greater",
    "|": "bar",
}
LEAST_P = 0.001


@dataclass(frozen=True)
class Grid:
    labels: list[str]  # the first columns' headings
    columns: list[tuple[str, str]]  # of the others: the model, if any, and the measure
    rows: list[list[str]]


@dataclass(frozen=True)
class Style:
    """How a format writes a cell, and what its legend calls that."""

    text: Callable[[str], str]
    spread: str
    best: str
    second: str
    p_value: str
    sign_name: str
    best_name: str
    second_name: str
    write: Callable[[list[Grid], str], str]


def rendered(results: pd.DataFrame, kind: str) -> str:
    """`results` has scores as `gather` gives them, or costs, or both."""
    if kind == "csv":
        return as_text(results).to_csv(index=False, lineterminator="\n")
    style, scored = STYLES[kind], "metric" in results
    grids = list(_score_grids(results, style)) if scored else []
    legend = list(_score_legend(results, style)) if scored else []
    if "machine" in results and results["machine"].notna().any():
        costs = results.dropna(subset="machine").drop_duplicates(["data", "horizon", "model"])
        grids.append(_cost_grid(costs, style))
        machines = " and ".join(costs["machine"].unique())
        legend.append(f"Costs of one window with all its channels, and of one training batch, on {machines}.")
    return style.write(grids, " ".join(legend))


def _score_grids(results: pd.DataFrame, style: Style) -> Iterator[Grid]:
    """One for the long-term metrics and one for M4's, where there are any."""
    for _, part in results.groupby(~results["metric"].isin(LONG_TERM)):
        scored = set(zip(part["model"], part["metric"], strict=True))
        columns = [(model, metric) for model in sorted(set(part["model"])) for metric in SCORES]
        columns = [column for column in columns if column in scored]
        rows = []
        for (data, horizon), row in part.groupby(["data", "horizon"], sort=False):
            cells = {(cell["model"], cell["metric"]): _cell(cell, style) for _, cell in row.iterrows()}
            rows.append([style.text(str(data)), str(horizon), *(cells.get(one, "-") for one in columns)])
        yield Grid(["data", "horizon"], [(style.text(model), SCORES[one]) for model, one in columns], rows)


def _cell(cell: pd.Series, style: Style) -> str:
    text = f"{cell['mean']:.{DIGITS}f}"
    if cell["seeds"] > 1:
        text = style.spread.format(text, f"{cell['std']:.{DIGITS}f}")
    if cell["best"] or cell.get("second"):
        text = (style.best if cell["best"] else style.second).format(text)
    if math.isnan(p := cell.get("p_value", math.nan)):
        return text
    return style.p_value.format(text, f"<{LEAST_P}" if p < LEAST_P else f"={p:.3f}")


def _score_legend(results: pd.DataFrame, style: Style) -> Iterator[str]:
    seeds = results["seeds"][results["seeds"] > 0]  # a published figure has none
    fewest, most = seeds.min(), seeds.max()
    several = f"{fewest} to {most}" if fewest < most else most
    yield (
        f"Mean {style.sign_name} sample standard deviation over {several} seeds."
        if most > 1
        else "One seed each."
    )
    if results["best"].any():
        second = f", {style.second_name} the second" * ("second" in results)
        yield f"{style.best_name} marks the best in a row{second}."
    if "against" in results and results["against"].notna().any():
        others = style.text(" or ".join(results["against"].dropna().unique()))
        yield f"p is of a two-sided Diebold-Mariano test against {others}, not adjusted for their number."


def _cost_grid(costs: pd.DataFrame, style: Style) -> Grid:
    rows = [
        [style.text(row["data"]), str(row["horizon"]), style.text(row["model"]), f"{row['parameters']:,.0f}"]
        + [_amount(row[name]) for name in list(COSTS)[1:]]
        for _, row in costs.iterrows()
    ]
    return Grid(["data", "horizon", "model"], [("", heading) for heading in COSTS.values()], rows)


def _amount(value: float) -> str:
    """To three significant digits, which is more than a timing holds."""
    if math.isnan(value):
        return "-"
    value = float(f"{value:.3g}")
    size, prefix = next(
        (pair for pair in ((1e12, " T"), (1e9, " G"), (1e6, " M")) if value >= pair[0]), (1, "")
    )
    return f"{value / size:,g}{prefix}"


def _terminal(grids: list[Grid], legend: str) -> str:
    console = Console(width=10_000, markup=False, emoji=False, color_system=None)
    with console.capture() as captured:
        for grid in grids:
            names = ["\n".join([*model.split(), measure]) for model, measure in grid.columns]
            table = Table(*grid.labels, *names, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for row in grid.rows:
                table.add_row(*row)
            console.print(table, "")
    return "\n".join([*(line.rstrip() for line in captured.get().splitlines()), legend]) + "\n"


def _markdown(grids: list[Grid], legend: str) -> str:
    lines = []
    for grid in grids:
        header = [*grid.labels, *(" ".join(column).strip() for column in grid.columns)]
        rule = ["---" if name in ("data", "model") else "---:" for name in header]
        lines += [*(f"| {' | '.join(row)} |" for row in (header, rule, *grid.rows)), ""]
    return "\n".join([*lines, legend]) + "\n"


def _latex(grids: list[Grid], legend: str) -> str:
    lines = [f"% Needs booktabs. {legend}"]
    for grid in grids:
        spans = groupby(model for model, _ in grid.columns)
        models = [rf"\multicolumn{{{len(list(span))}}}{{c}}{{{model}}}" for model, span in spans if model]
        alignment = "lrl"[: len(grid.labels)] + "c" * len(grid.columns)
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
        lines += [_latex_row([""] * len(grid.labels) + models)] if models else []
        lines.append(_latex_row([*map(str.title, grid.labels), *(measure for _, measure in grid.columns)]))
        for _, of_one_data_set in groupby(grid.rows, key=lambda row: row[0]):
            lines += [r"\midrule", *map(_latex_row, of_one_data_set)]
        lines += [r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _markdown_text(name: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", name)


def _latex_text(name: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        return rf"\text{LATEX_WORDS[match[0]]}{{}}" if match[0] in LATEX_WORDS else "\\" + match[0]

    # In braces, a leading [ or * cannot pass for an option of the line break before it.
    text = re.sub(r"[\\~^<>|&%$#_{}]", escaped, name)
    return f"{{{text}}}" if text.startswith(("[", "*")) else text


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


STYLES = {
    "terminal": Style(str, "{} ± {}", "{} *", "{} +", "{} (p{})", "±", "*", "+", _terminal),
    "markdown": Style(
        _markdown_text, "{} ± {}", "**{}**", "*{}*", "{} (p{})", "±", "Bold", "italic", _markdown
    ),
    "latex": Style(
        _latex_text,
        *(r"{} $\pm$ {}", r"\textbf{{{}}}", r"\underline{{{}}}", "{} ($p{}$)"),
        *("+-", "Bold", "underlining", _latex),
    ),
}
