"""The arguments that name a stored run, shared by every command that takes one."""

from argparse import ArgumentParser


def add_run_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run folder")
    parser.add_argument(
        "--model-dir",
        metavar="FOLDER",
        help="for a run of a model file: the folder that holds it, whose code is then run",
    )
