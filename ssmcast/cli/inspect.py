"""`ssmcast inspect`: how a file is read, and what is wrong with it."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from ssmcast.cli.reading import add_read_options, read_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", help="a CSV, TSV, Excel or Parquet file")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_read_options(parser)


def run(args: Namespace) -> None:
    from ssmcast.data_provider.tables import read_series

    series = read_series(args.file, read_options(args))
    print(json.dumps({"columns": series.columns, "reading": asdict(series.reading)}))
