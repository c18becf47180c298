"""`ssmcast predict RUN FILE`."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from pathlib import Path

from ssmcast.cli.reading import add_read_options, read_options
from ssmcast.cli.stored import add_run_arguments
from ssmcast.errors import InputError

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("file", metavar="FILE", help="a table with the run's columns, up to the newest row")
    parser.add_argument("--out", metavar="CSV", type=Path, help="by default the forecast is printed")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")
    add_read_options(parser)


def run(args: Namespace) -> None:
    from ssmcast.exp.runs.atomic import write_atomically
    from ssmcast.exp.runs.folder import CONFIG, EFFECTS, FORECAST, Run
    from ssmcast.exp.runs.spreadsheet import csv_bytes
    from ssmcast.forecast.forecaster import Forecaster
    from ssmcast.forecast.tables import is_forecast

    if args.out and args.out.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".json"):
        raise InputError(f"The forecast is written as CSV. Use --out {args.out.with_suffix('.csv')}.")
    if args.out and args.out.exists():
        if args.out.name in (FORECAST, EFFECTS) and Run(args.out.resolve().parent).has(CONFIG):
            raise InputError(f"{args.out} belongs to the run, and is never overwritten. Choose another name.")
        if not is_forecast(args.out):
            raise InputError(f"{args.out} exists and is no earlier forecast. Choose another name for --out.")
    with redirect_stdout(sys.stderr):  # the output may be piped on as a CSV
        forecaster = Forecaster.load(args.run, model_dir=args.model_dir, device=args.device)
        forecast = forecaster.predict(args.file, **vars(read_options(args)))
    if args.out:
        write_atomically(args.out, csv_bytes(forecast))
        logger.info("Wrote %s", args.out)
    else:
        print(csv_bytes(forecast).decode("utf-8-sig"), end="")
