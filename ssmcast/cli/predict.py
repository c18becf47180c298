"""`ssmcast predict RUN FILE`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from pathlib import Path

from ssmcast.cli.answer import Answer, add_answer_options, deliver
from ssmcast.cli.reading import add_read_options, read_options
from ssmcast.cli.stored import add_run_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("file", metavar="FILE", help="a table with the run's columns, up to the newest row")
    parser.add_argument(
        "--out", metavar="FILE", type=Path, help="CSV or Parquet; by default the forecast is printed"
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")
    add_answer_options(parser)
    add_read_options(parser)


def run(args: Namespace) -> Answer:
    from ssmcast.forecast.forecaster import Forecaster
    from ssmcast.forecast.table_files import format_of_forecast_file

    format = format_of_forecast_file(args.out, args.format)
    with redirect_stdout(sys.stderr):  # the output may be piped on as a CSV
        forecaster = Forecaster.load(args.run, model_dir=args.model_dir, device=args.device)
        forecast = forecaster.predict(args.file, **vars(read_options(args)))
    return deliver(forecast, format, args) | {"scores": forecaster.metrics, "findings": forecaster.findings}
