"""`ssmcast backtest FILE --horizon H --cutoffs N`."""

import logging
from argparse import ArgumentParser, Namespace

from ssmcast.cli import forecast
from ssmcast.cli.answer import Answer, of_folder

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--cutoffs", metavar="N|TIME", nargs="+", default=["5"], help="how many, by default 5; or their times"
    )
    add("--step", metavar="S", type=int, help="the steps between cutoffs; by default the horizon")
    add("--refit", action="store_true", help="fit at every cutoff, not only at the first")
    forecast.add_arguments(parser)


def run(args: Namespace) -> Answer:
    from ssmcast.exp.runs import folder
    from ssmcast.forecast.backtesting.result import backtest, folder_for
    from ssmcast.forecast.forecaster import Forecaster
    from ssmcast.forecast.report.terminal import summary
    from ssmcast.forecast.table_files import file_name

    options, times = (
        forecast.keywords(args),
        [time for text in args.cutoffs for time in text.split(",") if time],
    )
    cutoffs = int(times[0]) if len(args.cutoffs) == 1 and args.cutoffs[0].isdecimal() else times
    asked = Forecaster(args.horizon, **options)
    folder_for(asked.config, args.out).require_writable()
    result = backtest(args.file, args.horizon, cutoffs, step=args.step, refit=args.refit, **options)
    path, lines = result.save(args.out), summary(result.results)
    names = [file_name(name, asked.format) for name in folder.BACKTEST_TABLES]
    for line in ("", *lines, "", f"Wrote {path / folder.REPORT}", f"Beside it: {', '.join(names)}"):
        logger.info("%s", line)
    files = (*names, folder.REPORT, folder.METRICS)
    return of_folder(path, files, lines[0], result.metrics, result.findings)
