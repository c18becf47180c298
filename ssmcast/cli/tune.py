"""`ssmcast tune KEY=RANGE ...`."""

import logging
import shlex
from argparse import ArgumentParser, Namespace

from ssmcast.cli.extras import require_extra

logger = logging.getLogger(__name__)
EXAMPLE = """\
ranges: a,b,c   range(1,5)   interval(0,0.3)   int(interval(1,4))   tag(log,interval(1e-4,1e-2))
Without any, those under tune.space in the config are searched. The same command goes on with the same study.

example:
  ssmcast tune model=S4 data=ETTh1 tune.trials=30 model.d_model=16,32,64 'model.dropout=interval(0,0.3)'"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", metavar="KEY=VALUE", nargs="*", help="as for training, or with a range")
    parser.epilog = EXAMPLE


def run(args: Namespace) -> None:
    require_extra("tune", "optuna")
    from ssmcast.config.search import read_search

    search = read_search(args.overrides)
    from ssmcast.exp.tuning import tune

    best = tune(search)
    overrides = [word for word in search.overrides(best.params) if not word.startswith(("tune.", "out="))]
    logger.info("The best is trial %d, with val %.4f. To train and test it:", best.number, best.value)
    logger.info("  %s", shlex.join(["ssmcast", *overrides]))
