"""`ssmcast forecast FILE --horizon H`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ssmcast.cli.reading import add_read_options, read_options
from ssmcast.errors import InputError

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="CSV, TSV, Excel or Parquet")
    add("--horizon", metavar="H", type=int, required=True, help="how many steps to forecast")
    add("--target", metavar="COL", action="append", default=[], help="a column to forecast; by default all")
    add("--future", metavar="COL", action="append", default=[], help="a column that is known ahead")
    add("--level", metavar="PERCENT", type=float, nargs="+", default=[80, 95], help="of the bands: 80 95")
    add("--model", metavar="NAME", default="auto", help="by default auto: a blend chosen by backtest")
    add("--out", metavar="DIR", help="the run folder; by default a new one in runs/")
    add("--seed", type=int, default=2021)
    add("--device", default="auto", help="auto, cpu, cuda or mps")
    add_read_options(parser)


def run(args: Namespace) -> None:
    from ssmcast.data_provider.tables.summary import describe
    from ssmcast.exp.runs.folder import BACKTEST, FORECAST, REPORT, Run
    from ssmcast.exp.runs.summary import choice, scores_table
    from ssmcast.forecast.forecaster import Forecaster

    if args.out and args.out.lower().endswith((".csv", ".xlsx", ".html")):
        raise InputError(
            f"--out names a folder, which gets {FORECAST}. Use --out {Path(args.out).with_suffix('')}."
        )
    if args.out:
        Run(Path(args.out).expanduser()).require_unused()
    settings = {key: getattr(args, key) for key in ("target", "future", "level", "model", "seed", "device")}
    reading = {key: value for key, value in vars(read_options(args)).items() if value is not None}
    forecaster = Forecaster(args.horizon, **settings, **reading)
    series = forecaster.read(args.file)
    for line in (*describe(series), *series.findings):
        logger.info("%s", line)
    run = forecaster.fit_series(series, Path(args.file)).save(args.out)
    metrics = forecaster.metrics
    notes = [finding for finding in run.meta.findings if finding not in series.findings]
    for line in (*notes, "", *scores_table(args.model, metrics).splitlines(), choice(metrics), ""):
        logger.info("%s", line)
    for name in (FORECAST, BACKTEST, REPORT):
        logger.info("Wrote %s", run.path / name)
