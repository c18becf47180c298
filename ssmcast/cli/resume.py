"""`ssmcast resume RUN`."""

from argparse import ArgumentParser, Namespace

from ssmcast.cli.stored import add_run_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--device", help="if not the one that the run asked for")
    parser.add_argument("--data", metavar="FILE", help="where the run's table is now, if it has moved")


def run(args: Namespace) -> None:
    from ssmcast.exp.experiment import resume
    from ssmcast.exp.runs.folder import Run

    resume(Run.open(args.run, args.model_dir), args.device, args.data)
