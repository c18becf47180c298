"""`ssmcast profile KEY=VALUE ...`: what a model costs, without training it."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from ssmcast.cli.process import printable
from ssmcast.cli.results import SUFFIXES


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "keys", metavar="KEY=VALUE", nargs="*", help="as for a run; with several values, a row for each"
    )
    parser.add_argument("--format", choices=SUFFIXES.values(), default="terminal")


def run(args: Namespace) -> None:
    from ssmcast.config.sweep import expand

    configs = expand(args.keys)

    import pandas as pd

    from ssmcast.data_provider.sources import data_title
    from ssmcast.exp.profiling import machine, profile
    from ssmcast.exp.results_formats import rendered

    rows = []
    for label, config in configs.items():
        varied = (key for key in label.split(" ") if not key.startswith(("model=", "data=", "pred_len=")))
        row = {"data": printable(data_title(config.data)), "horizon": config.pred_len}
        row["model"] = printable(" ".join([config.model_name, *varied]).strip())
        with redirect_stdout(sys.stderr):  # the table may be piped on
            rows.append(row | vars(profile(config)) | {"machine": machine(config)})
    print(rendered(pd.DataFrame(rows), args.format), end="")
