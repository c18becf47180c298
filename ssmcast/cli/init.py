"""`ssmcast init [FOLDER]`: the files of a checkout that the docs and TSLib's scripts count on."""

import logging
from argparse import ArgumentParser, Namespace
from importlib.resources import files
from pathlib import Path

from ssmcast.exp.runs.atomic import write_atomically

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="FOLDER", nargs="?", type=Path, default=Path(), help="default: here"
    )


def run(args: Namespace) -> None:
    tables = sorted(
        (one for one in files("ssmcast.examples").iterdir() if one.name.endswith(".csv")), key=str
    )
    sources = {"run.py": files("ssmcast") / "__main__.py"} | {f"examples/{one.name}": one for one in tables}
    for name, source in sources.items():
        if (path := args.folder.expanduser() / name).exists():
            logger.info("Kept %s, which is there already", path)
        else:
            write_atomically(path, source.read_bytes())
            logger.info("Wrote %s", path)
