"""`ssmcast forecast FILE --horizon H`."""

import logging
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from ssmcast.cli.answer import Answer, add_answer_options, of_folder
from ssmcast.cli.reading import add_read_options, read_options
from ssmcast.errors import InputError

logger = logging.getLogger(__name__)


OPTIONS = (
    "target",
    "future",
    "level",
    "model",
    "model_dir",
    "effort",
    "holidays",
    "static",
    "ignore",
    "bounds",
    "aim",
    "totals",
    "format",
    "cluster",
    "seed",
    "device",
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    repeatable: dict[str, Any] = {"action": "append", "default": []}
    add("file", metavar="FILE", help="CSV, TSV, Excel, Parquet, or a folder of Parquet files")
    add("--horizon", metavar="H", type=int, required=True, help="how many steps to forecast")
    add("--target", metavar="COL", **repeatable, help="a column to forecast; by default all")
    add("--future", metavar="COL", **repeatable, help="a column that is known ahead")
    add("--holidays", metavar="US|ES-MD|COL", help="a country, a subdivision, or a column that names one")
    add("--static", metavar="COL", **repeatable, help="a column that describes a series, to pool effects by")
    add("--ignore", metavar="FROM..TO", **repeatable, help="a period to leave out, as 2020-03..2020-06")
    add("--bounds", metavar=("LO", "HI"), type=float, nargs=2, help="keep forecast and bands within these")
    add("--aim", choices=("median", "mean"), default="median", help="means can be added up")
    add("--totals", action="store_true", help="also forecast the sums over each --id level, all adding up")
    add("--level", metavar="PERCENT", type=float, nargs="+", default=[80, 95], help="of the bands: 80 95")
    add("--effort", choices=("fast", "normal", "best"), default="normal", help="fast downloads nothing")
    add("--model", metavar="NAME", default="auto", help="by default auto: a blend chosen by backtest")
    add("--model-dir", metavar="FOLDER", help="for a model file of your own: its folder")
    add("--out", metavar="DIR", help="the run folder; by default a new one in runs/")
    add(
        "--cluster", metavar="ADDRESS", help="a Dask scheduler, whose workers get the shards of a large panel"
    )
    add("--seed", type=int, default=2021)
    add("--device", default="auto", help="auto, cpu, cuda or mps")
    add_answer_options(parser)
    add_read_options(parser)


def keywords(args: Namespace) -> dict[str, Any]:
    """The options as those of `Forecaster`."""
    if args.out and args.out.lower().endswith((".csv", ".parquet", ".xlsx", ".html")):
        raise InputError(
            f"--out names a folder, which gets several files. Use --out {Path(args.out).with_suffix('')}."
        )
    given = {key: getattr(args, key) for key in OPTIONS} | vars(read_options(args))
    return {key: value for key, value in given.items() if value is not None}


def run(args: Namespace) -> Answer:
    from ssmcast.exp.runs import folder
    from ssmcast.forecast.forecaster import Forecaster
    from ssmcast.forecast.report.results import Results
    from ssmcast.forecast.report.terminal import forecast_summary
    from ssmcast.forecast.table_files import file_name

    forecaster = Forecaster(args.horizon, **keywords(args))
    folder.Run.for_config(replace(forecaster.config, out=args.out)).require_writable()
    with forecaster.fitting(args.file):
        run = forecaster.save(args.out)
    lines = forecast_summary(Results.of(forecaster.fitted))
    forecast, *others = filter(run.has, (file_name(name, forecaster.format) for name in folder.TABLES))
    for line in ("", *lines, "", f"Wrote {run.path / forecast}", f"Wrote {run.path / folder.REPORT}"):
        logger.info("%s", line)
    logger.info("Beside them: %s", ", ".join(others))
    files = (forecast, *others, folder.REPORT, folder.METRICS)
    return of_folder(run.path, files, lines[0], forecaster.metrics, forecaster.findings)
