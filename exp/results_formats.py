"""A table of results as text for the terminal, Markdown, LaTeX or CSV. Names are escaped for each."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from ssmcast.exp.results import DIGITS
from ssmcast.exp.runs.spreadsheet import as_text

METRICS = {"mse": "MSE", "mae": "MAE", "smape": "sMAPE", "mase": "MASE", "owa": "OWA"}
LATEX_WORDS = {
    "\\": "backslash",
    "~": "asciitilde",
    "^": "asciicircum",
    "<": "less",
    ">": "greater",
    "|": "bar",
}

Grid = tuple[list[tuple[str, str]], list[list[str]]]  # each column's model and metric, and the rows


def terminal(results: pd.DataFrame) -> str:
    console = Console(width=10_000, markup=False, emoji=False, color_system=None)
    with console.capture() as captured:
        for columns, rows in _grids(results, "{} ± {}", "{} *"):
            names = ["\n".join([*model.split(" "), metric]) for model, metric in columns]
            table = Table("data", "horizon", *names, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for row in rows:
                table.add_row(*row)
            console.print(table, "")
    lines = [line.rstrip() for line in captured.get().splitlines()]
    return "\n".join([*lines, _legend(results, "±", "* marks")]) + "\n"


def markdown(results: pd.DataFrame) -> str:
    lines = []
    for columns, rows in _grids(results, "{} ± {}", "**{}**", _markdown_text):
        header = ["data", "horizon", *(f"{model} {metric}" for model, metric in columns)]
        rule = ["---", *["---:"] * (len(header) - 1)]
        lines += [*(f"| {' | '.join(row)} |" for row in (header, rule, *rows)), ""]
    return "\n".join([*lines, _legend(results, "±", "Bold marks")]) + "\n"


def latex(results: pd.DataFrame) -> str:
    lines = [f"% Needs booktabs. {_legend(results, '+-', 'Bold marks')}"]
    for columns, rows in _grids(results, r"{} $\pm$ {}", r"\textbf{{{}}}", _latex_text):
        spans = groupby(model for model, _ in columns)
        models = [rf"\multicolumn{{{len(list(span))}}}{{c}}{{{model}}}" for model, span in spans]
        lines += [rf"\begin{{tabular}}{{lr{'c' * len(columns)}}}", r"\toprule"]
        lines += map(_latex_row, [["", "", *models], ["Data", "Horizon", *(metric for _, metric in columns)]])
        for _, of_one_data_set in groupby(rows, key=lambda row: row[0]):
            lines += [r"\midrule", *map(_latex_row, of_one_data_set)]
        lines += [r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def csv(results: pd.DataFrame) -> str:
    return as_text(results).to_csv(index=False, lineterminator="\n")


FORMATS = {"terminal": terminal, "markdown": markdown, "latex": latex, "csv": csv}


def _grids(results: pd.DataFrame, spread: str, best: str, text: Callable[[str], str] = str) -> Iterator[Grid]:
    """One grid for the long-term metrics and one for M4's, where there are any."""
    for _, part in results.groupby(~results["metric"].isin(["mse", "mae"])):
        metrics = [metric for metric in METRICS if metric in set(part["metric"])]
        columns = [(model, metric) for model in sorted(set(part["model"])) for metric in metrics]
        rows = []
        for (data, horizon), row in part.groupby(["data", "horizon"], sort=False):
            cells = {(cell["model"], cell["metric"]): _cell(cell, spread, best) for _, cell in row.iterrows()}
            rows.append([text(str(data)), str(horizon), *(cells.get(column, "-") for column in columns)])
        yield [(text(model), METRICS[metric]) for model, metric in columns], rows


def _cell(cell: pd.Series, spread: str, best: str) -> str:
    text = f"{cell['mean']:.{DIGITS}f}"
    if cell["seeds"] > 1:
        text = spread.format(text, f"{cell['std']:.{DIGITS}f}")
    return best.format(text) if cell["best"] else text


def _legend(results: pd.DataFrame, sign: str, mark: str) -> str:
    fewest, most = max(results["seeds"].min(), 1), results["seeds"].max()
    seeds = f"{fewest} to {most}" if fewest < most else most
    spread = f"Mean {sign} sample standard deviation over {seeds} seeds." if most > 1 else "One seed each."
    return f"{spread} {mark} the best in a row." if results["best"].any() else spread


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
