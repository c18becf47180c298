"""`ssmcast results [FOLDER]`: the table of a paper, from run folders."""

import re
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from ssmcast.cli.process import printable
from ssmcast.errors import InputError

if TYPE_CHECKING:
    from ssmcast.exp.runs.folder import Run

SUFFIXES = {".txt": "terminal", ".md": "markdown", ".tex": "latex", ".csv": "csv"}
EARLIER_TABLE = re.compile(rb"data,horizon,|% Needs booktabs|\| data \| horizon|( .*\n)*data +horizon|\Z")
PLAIN = Namespace(split="test", published=None, second=False, against=None, profile=False)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folders", metavar="FOLDER", nargs="*", type=Path, help="searched for runs (default: runs)"
    )
    parser.add_argument("--format", choices=SUFFIXES.values(), help="by default from the suffix of --out")
    parser.add_argument("--split", choices=("test", "val"), default="test", help="choose settings by val")
    parser.add_argument("--out", metavar="FILE", type=Path, help="write the table here")
    parser.add_argument("--published", metavar="CSV", type=Path, help="add papers' figures from this table")
    parser.add_argument("--second", action="store_true", help="also mark the second best")
    parser.add_argument("--against", metavar="MODEL", help="test whether each other model differs from it")
    parser.add_argument("--profile", action="store_true", help="measure and add each model's costs")
    parser.add_argument("--device", default="auto", help="for --profile: auto, cpu, cuda or mps")
    parser.add_argument("--model-dir", metavar="FOLDER", help="for --profile: the folder of your model files")


def run(args: Namespace) -> None:
    from ssmcast.exp.results import find_runs
    from ssmcast.exp.runs.atomic import write_atomically

    if args.out and args.out.is_file() and not EARLIER_TABLE.match(args.out.read_bytes()):
        raise InputError(f"{args.out} exists and is no earlier table of results. Choose another name.")
    if args.published and args.split != "test":
        raise InputError("Published figures are test scores. Leave out --published or --split.")
    kind = args.format or SUFFIXES.get(args.out.suffix.lower() if args.out else "", "terminal")
    text = table(find_runs(args.folders or [Path("runs")]), kind, args)
    if args.out:
        write_atomically(args.out, text)
    else:
        print(text, end="")


def table(runs: "list[Run]", kind: str = "terminal", args: Namespace = PLAIN) -> str:
    import pandas as pd

    from ssmcast.exp.results import gather, ranked, summary
    from ssmcast.exp.results_columns import CELL, costs, p_values
    from ssmcast.exp.results_formats import rendered
    from ssmcast.exp.results_published import published_rows

    def noted(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        for note in notes:
            print(printable(note), file=sys.stderr)
        return rows

    scores = noted(*gather(runs, args.split))
    results = summary(scores)
    if args.published:
        results = pd.concat([results, noted(*published_rows(args.published, scores))], ignore_index=True)
    results = ranked(results, args.second)
    if args.against:
        results = results.merge(noted(*p_values(scores, args.against, args.split)), "left", [*CELL, "metric"])
    if args.profile:
        with redirect_stdout(sys.stderr):  # the table may be piped on
            results = results.merge(noted(*costs(scores, args.model_dir, args.device)), "left", CELL)
    names = results.columns.intersection(["data", "model", "against"])
    return rendered(results.assign(**{n: results[n].map(printable, na_action="ignore") for n in names}), kind)
