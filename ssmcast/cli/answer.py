"""What the commands on tables give to programs: `--json` and `--format`."""

import json
import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from ssmcast.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from ssmcast.forecast.table_files import Format

logger = logging.getLogger(__name__)
Answer = dict[str, Any]  # what a command's `run` returns, and `--json` prints


def add_answer_options(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=("csv", "parquet"), help="of the tables; by default csv")
    parser.add_argument(
        "--json", action="store_true", help="print paths, scores and findings as JSON, and nothing else"
    )


def wants_json(arguments: list[str]) -> bool:
    """Known before parsing, whose errors are JSON too. argparse takes any start of an option's name."""
    return bool({"--j", "--js", "--jso", "--json"} & set(arguments)) and not {"-h", "--help"} & set(arguments)


def deliver(forecast: "pd.DataFrame", format: "Format", args: Namespace) -> Answer:
    """To `--out`. Without it the rows are printed, or with `--json` are part of the answer."""
    from ssmcast.exp.runs.atomic import write_atomically
    from ssmcast.forecast.table_files import encoded

    if args.out:
        write_atomically(args.out, encoded(forecast, format))
        logger.info("Wrote %s", args.out)
        return {"paths": {"forecast": args.out}}
    if args.json:
        return {"paths": {}, "forecast": records(forecast)}
    print(encoded(forecast, "csv").decode("utf-8-sig"), end="")
    return {}


def of_folder(path: Path, files: Iterable[str], verdict: str, scores: Answer, findings: list[str]) -> Answer:
    paths = {"run": path} | {Path(name).stem: path / name for name in files}
    return {"paths": paths, "verdict": verdict, "scores": scores, "findings": findings}


def records(table: "pd.DataFrame") -> list[Answer]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


class RaisingParser(ArgumentParser):
    """Reports a wrong argument like any other fault of the input."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


@contextmanager
def answering() -> Iterator[Answer]:
    """Prints the answer, or else the error, as the only standard output."""
    from ssmcast.validation import plain

    answer: Answer = {}
    try:
        with redirect_stdout(sys.stderr):
            yield answer
    except BaseException as error:
        answer = {"error": str(error) if isinstance(error, InputError) else repr(error)}
        raise
    finally:
        print(json.dumps(plain(answer), indent=1, allow_nan=False))
