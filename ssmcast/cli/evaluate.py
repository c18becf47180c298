"""`ssmcast evaluate RUN`."""

import json
import logging
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from ssmcast.cli.reading import add_read_options, read_options
from ssmcast.cli.stored import add_run_arguments

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument(
        "--data", metavar="FILE|NAME", help="a table or a benchmark, in place of the run's own data"
    )
    parser.add_argument(
        "--split", nargs=3, type=float, metavar=("TRAIN", "VAL", "TEST"), help="as data.split"
    )
    parser.add_argument(
        "--zero-shot", action="store_true", help="take the table as another data set, whatever its columns"
    )
    parser.add_argument("--store", action="store_true", help="keep the scores in the run, for `results`")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")
    parser.add_argument("--json", action="store_true", help="print the scores as in metrics.json")
    add_read_options(parser)


def run(args: Namespace) -> None:
    from ssmcast.api import evaluate
    from ssmcast.exp.runs.folder import Run
    from ssmcast.exp.runs.summary import scores_table

    with redirect_stdout(sys.stderr):  # the scores may be piped on
        settings = {key: getattr(args, key) for key in ("split", "zero_shot", "store", "device", "model_dir")}
        metrics = evaluate(args.run, args.data, **settings, **vars(read_options(args)))
    if args.json:
        print(json.dumps(metrics, indent=1))
        return
    for line in scores_table(Run.open(args.run).config.model_name, metrics).splitlines():
        logger.info("%s", line)
