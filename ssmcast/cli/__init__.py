"""The command line. A command is a module with `add_arguments` and `run`, which imports what is heavy."""

import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module

import ssmcast
from ssmcast.cli.answer import Answer, RaisingParser, answering, wants_json
from ssmcast.cli.process import command_process, printable
from ssmcast.cli.streams import ForgivingStream, ReaderLeftError, forgiving_streams, require_written
from ssmcast.errors import InputError, unknown
from ssmcast.memory import FOR_A_TABLE, FOR_TRAINING, memory_errors

COMMANDS = {
    "forecast": "forecast the future of a table, with intervals and a report",
    "predict": "forecast from newer rows with a stored run, without training",
    "backtest": "forecast from past cutoffs of a table, and score that against what came true",
    "update": "forecast from only the new rows, with a state that is kept between calls",
    "inspect": "show how a table is read, and what is wrong with it",
    "resume": "go on with an interrupted run",
    "evaluate": "score a stored run again, also on other data",
    "results": "make a paper's table from run folders",
    "profile": "measure a model's parameters, FLOPs, latency and memory",
    "tune": "search for settings with Optuna, on the validation split",
    "export": "write a run as one ONNX file, from raw values to forecasts",
    "init": "write run.py and the example tables into a folder",
}
FOR_TABLES = {"forecast", "predict", "inspect", "backtest", "update"}
ANSWERING = FOR_TABLES - {"inspect"}  # whose `run` returns what --json prints
HELP = """\
Time-series forecasting with state-space models.

usage: ssmcast [-m] [KEY=VALUE ...]      train, validate and test; -m sweeps over comma-separated values
       ssmcast COMMAND ...               see `ssmcast COMMAND --help`
       ssmcast --task_name ...           TSLib's flags

commands:
{commands}

choices:
{choices}

keys: seq_len, pred_len, features, seed, device, out, data.path, data.target, train.epochs, train.lr, ...
      `ssmcast --cfg [KEY=VALUE ...]` prints them all.

examples:
  ssmcast forecast sales.csv --horizon 30
  ssmcast model=PatchSSM data=ETTh1 pred_len=336
  ssmcast -m model=MambaSimple,S4 data=ETTh1 seed=1,2,3"""


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 2 the input is at fault, 130 interrupted, 141 the reader left."""
    with forgiving_streams() as output:
        try:
            _run(list(sys.argv[1:] if argv is None else argv), output)
        except InputError as error:
            print(f"ssmcast: {printable(str(error))}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130
        except ReaderLeftError:
            return 141
    return 0


def _run(arguments: list[str], output: ForgivingStream) -> None:
    reads_a_table = bool(arguments) and arguments[0] in FOR_TABLES
    as_json = wants_json(arguments) and arguments[0] in ANSWERING
    try:
        with (
            command_process(),
            answering() if as_json else nullcontext(Answer()) as answer,
            memory_errors(FOR_A_TABLE if reads_a_table else FOR_TRAINING),
        ):
            answer |= _dispatch(arguments, as_json) or {}
    except SystemExit as stop:
        if not stop.code:  # argparse has printed a command's help
            require_written(output)
        raise
    require_written(output)


def _dispatch(arguments: list[str], as_json: bool) -> Answer | None:
    first = arguments[0] if arguments else ""
    if first in COMMANDS:
        command = import_module(f"ssmcast.cli.{first}")
        parser = (RaisingParser if as_json else ArgumentParser)(
            f"ssmcast {first}", description=COMMANDS[first], formatter_class=RawDescriptionHelpFormatter
        )
        command.add_arguments(parser)
        return command.run(parser.parse_args(arguments[1:]))
    if {"-h", "--help"} & set(arguments):
        print(_help())
    elif first == "--version":
        print(ssmcast.__version__)
    elif first.isalpha():
        raise unknown("command", first, COMMANDS)
    else:
        import_module("ssmcast.cli.train").run(arguments)
    return None


def _help() -> str:
    from ssmcast.config.presets import GROUPS, options

    return HELP.format(
        commands="\n".join(f"  {name:<12}{purpose}" for name, purpose in COMMANDS.items()),
        choices="\n".join(f"  {group + '=':<12}{', '.join(options(group))}" for group in GROUPS),
    )
