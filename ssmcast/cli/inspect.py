"""`ssmcast inspect`: how a file is read, and what is wrong with it."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from ssmcast.cli.process import printable
from ssmcast.cli.reading import add_read_options, read_options

_LISTED_COLUMNS = 50


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", help="a CSV, TSV, Excel, Parquet, .tsf or JSON Lines file, compressed or not")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_read_options(parser)


def run(args: Namespace) -> None:
    from ssmcast.data_provider.tables import read_series
    from ssmcast.data_provider.tables.summary import describe, summarise

    series = read_series(args.file, read_options(args), gaps=False)
    summary = summarise(series)
    if args.json:
        print(json.dumps(summary, indent=2))
        return
    findings = [f"- {finding}" for finding in series.findings] or ["Nothing needed mending."]
    for line in [*describe(series), "", *_column_table(summary), "", *findings]:
        print(printable(line))


def _column_table(summary: dict[str, Any]) -> list[str]:
    """The names come last, where their length disturbs nothing."""
    lines = [
        f"{figures['missing']:>9,}{''.join(_cell(figures[key]) for key in ('min', 'max', 'last'))}  {name}"
        for name, figures in summary["columns"].items()
    ]
    lines += [f"{f'text, {kinds:,} distinct':>48}  {name}" for name, kinds in summary["labels"].items()]
    if len(lines) > _LISTED_COLUMNS:
        lines[_LISTED_COLUMNS:] = [f"and {len(lines) - _LISTED_COLUMNS:,} more, which --json lists"]
    return [f"{'missing':>9}{'min':>13}{'max':>13}{'last':>13}  column", *lines]


def _cell(value: float | None) -> str:
    return f"{'' if value is None else format(value, '.7g'):>13}"
