"""`ssmcast results [FOLDER]`: the table of a paper, from run folders."""

import re
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ssmcast.cli.process import printable
from ssmcast.errors import InputError

if TYPE_CHECKING:
    from ssmcast.exp.runs.folder import Run

SUFFIXES = {".txt": "terminal", ".md": "markdown", ".tex": "latex", ".csv": "csv"}
EARLIER_TABLE = re.compile(rb"data,horizon,|% Needs booktabs|\| data \| horizon|( .*\n)*data +horizon|\Z")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folders", metavar="FOLDER", nargs="*", type=Path, help="searched for runs (default: runs)"
    )
    parser.add_argument("--format", choices=SUFFIXES.values(), help="by default from the suffix of --out")
    parser.add_argument("--split", choices=("test", "val"), default="test", help="choose settings by val")
    parser.add_argument("--out", metavar="FILE", type=Path, help="write the table here")


def run(args: Namespace) -> None:
    from ssmcast.exp.results import find_runs
    from ssmcast.exp.runs.atomic import write_atomically

    if args.out and args.out.is_file() and not EARLIER_TABLE.match(args.out.read_bytes()):
        raise InputError(f"{args.out} exists and is no earlier table of results. Choose another name.")
    kind = args.format or SUFFIXES.get(args.out.suffix.lower() if args.out else "", "terminal")
    text = table(find_runs(args.folders or [Path("runs")]), kind, args.split)
    if args.out:
        write_atomically(args.out, text)
    else:
        print(text, end="")


def table(runs: "list[Run]", kind: str = "terminal", split: str = "test") -> str:
    from ssmcast.exp.results import gather
    from ssmcast.exp.results_formats import FORMATS

    results, notes = gather(runs, split)
    for note in notes:
        print(printable(note), file=sys.stderr)
    return FORMATS[kind](
        results.assign(data=results["data"].map(printable), model=results["model"].map(printable))
    )
