"""`ssmcast resume RUN`."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run folder")
    parser.add_argument("--device", help="if not the one that the run asked for")
    parser.add_argument("--data", metavar="FILE", help="where the run's table is now, if it has moved")


def run(args: Namespace) -> None:
    from ssmcast.exp.experiment import resume

    resume(args.run, args.device, args.data)
