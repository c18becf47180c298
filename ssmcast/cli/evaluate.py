"""`ssmcast evaluate RUN`."""

import json
import logging
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

from ssmcast.cli.reading import add_read_options, read_options
from ssmcast.cli.stored import add_run_arguments
from ssmcast.config.presets import options
from ssmcast.errors import InputError

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument(
        "--data", metavar="FILE|NAME", help="a table or a benchmark, in place of the run's own data"
    )
    parser.add_argument(
        "--split", nargs=3, type=float, metavar=("TRAIN", "VAL", "TEST"), help="as data.split"
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")
    parser.add_argument("--json", action="store_true", help="print the scores as in metrics.json")
    add_read_options(parser)


def run(args: Namespace) -> None:
    from ssmcast.exp.runs.summary import scores_table

    with redirect_stdout(sys.stderr):  # the scores may be piped on
        name, metrics = _score(args)
    if args.json:
        print(json.dumps(metrics, indent=1))
        return
    for line in scores_table(name, metrics).splitlines():
        logger.info("%s", line)


def _score(args: Namespace) -> tuple[str, dict[str, Any]]:
    from ssmcast.config.compose import compose
    from ssmcast.config.schema import DataConfig
    from ssmcast.data_provider.sources import fingerprint, load_series
    from ssmcast.data_provider.tables import read_series
    from ssmcast.exp.rescoring import rescore
    from ssmcast.exp.runs.folder import Run
    from ssmcast.forecast.predictor import Predictor
    from ssmcast.validation import parse, plain

    stored = Run.open(args.run, args.model_dir)
    predictor = Predictor.load(stored, args.device)
    source, layout, is_benchmark = predictor.config.data, predictor.layout, args.data in options("data")
    if is_benchmark:
        source = replace(compose([f"data={args.data}"]).data, root=source.root)
    if args.split:
        source = parse(DataConfig, plain(source) | {"split": args.split}, "--")
    if args.data and not is_benchmark:
        series = read_series(
            args.data,
            read_options(args),
            repair=source.repair,
            like=layout.reading,
            frequency=layout.frequency,
        )
    elif source.name == "table" and not source.path:
        raise InputError(
            f"{stored.path} was fitted on a DataFrame, and holds no data. Give a table with --data."
        )
    else:
        series = load_series(source)
    if not args.data and fingerprint(series) != stored.meta.data_hash:
        logger.info("The data has changed since the run, so these scores are not those of its metrics.json.")
    for finding in series.findings if args.data else ():
        logger.info("%s", finding)
    return predictor.config.model_name, rescore(stored, predictor, series, source, rescale=is_benchmark)
