"""What a checkout's run script declares: flags, their defaults, a seed and a loss. It is read, never run."""

import ast
import logging
from argparse import ArgumentError, ArgumentParser, BooleanOptionalAction
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from ssmcast.config.tslib_flags import RUN_FLAGS, SEED_FLAGS

logger = logging.getLogger(__name__)

COMPUTED = "<computed by the run script>"  # a default that only running it would tell

_TYPES = {kind.__name__: kind for kind in (int, float, str, bool, list)} | {"Path": str}
_ARITHMETIC = (ast.Constant, ast.List, ast.Tuple, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.Load)
# Where the forks of TSLib, iTransformer and PatchTST keep the training loop of long-term forecasts.
_LOOPS = ("exp*/exp_long_term_forecasting.py", "exp*/exp_main.py")
_CRITERIA = {"MSELoss": "mse", "L1Loss": "mae"}


@dataclass(frozen=True)
class Flag:
    spellings: tuple[str, ...]
    parsing: dict[str, Any]  # for `add_argument`, without the default
    name: str
    default: Any


@dataclass(frozen=True)
class RunScript:
    flags: tuple[Flag, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)  # from `set_defaults`
    seed: int | None = None  # one that is written into the script
    loss: str | None = None  # of its training loop: mse, mae, "flag" for --loss, or "own"

    @property
    def defaults(self) -> dict[str, Any]:
        """As in argparse, the first flag with a name gives its default."""
        return {flag.name: flag.default for flag in reversed(self.flags)} | self.settings

    @property
    def model_keys(self) -> dict[str, Any]:
        return {name: value for name, value in sorted(self.defaults.items()) if name not in RUN_FLAGS}


def read_run_script(checkout: Path) -> RunScript:
    """The script is run.py, or else the top-level file with the most flags."""
    scripts = _scripts(checkout.glob("run.py")) or _scripts(checkout.glob("*.py"))
    if scripts:
        scripts = [max(scripts, key=lambda script: len(script.flags))]
    else:  # some spread their flags over a folder
        scripts = _scripts(checkout.glob("config*/*.py"))
    loops = (file for pattern in _LOOPS for file in sorted(checkout.glob(pattern)))
    return RunScript(
        tuple(flag for script in scripts for flag in script.flags),
        {name: value for script in scripts for name, value in script.settings.items()},
        scripts[0].seed if scripts else None,
        next((_loss(file, _text(file)) for file in loops), None),
    )


def _scripts(files: Iterable[Path]) -> list[RunScript]:
    texts = {file: _text(file) for file in sorted(files)}
    scripts = (_script(file, text) for file, text in texts.items() if b"add_argument" in text)
    return [script for script in scripts if script.flags]


def _text(file: Path) -> bytes:
    with suppress(OSError):
        return file.read_bytes()
    return b""


def _nodes(file: Path, text: bytes) -> list[Any]:
    """In the order of their lines. A broken script must not keep a stored run from loading."""
    try:
        return sorted(ast.walk(ast.parse(text)), key=lambda node: getattr(node, "lineno", 0))
    except (SyntaxError, ValueError) as error:
        logger.warning("%s is not valid Python, so its settings do not count: %s.", file, error)
        return []


@lru_cache
def _script(file: Path, text: bytes) -> RunScript:
    nodes = _nodes(file, text)
    seeds = (
        _value(node.value)
        for node in nodes
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) in SEED_FLAGS
    )
    return RunScript(
        tuple(flag for call in _calls(nodes, "add_argument") if (flag := _flag(call))),
        {
            one.arg: _value(one.value)
            for call in _calls(nodes, "set_defaults")
            for one in call.keywords
            if one.arg
        },
        next((seed for seed in seeds if isinstance(seed, int)), None),
    )


def _calls(nodes: list[ast.AST], method: str) -> Iterator[ast.Call]:
    return (node for node in nodes if isinstance(node, ast.Call) and _last_name(node.func) == method)


def _last_name(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _flag(call: ast.Call) -> Flag | None:
    """None for a positional argument, and for one that argparse would not accept as it is read here."""
    spellings = tuple(map(_value, call.args))
    if not (spellings and all(isinstance(one, str) and one.startswith("-") for one in spellings)):
        return None
    written = {keyword.arg: keyword.value for keyword in call.keywords}
    values = {key: _value(written[key]) for key in ("action", "nargs", "const", "dest") if key in written}
    parsing: dict[str, Any] = {key: value for key, value in values.items() if value != COMPUTED}
    if "action" in written and _last_name(written["action"]) == "BooleanOptionalAction":
        parsing["action"] = BooleanOptionalAction
    if "type" in written:
        parsing["type"] = _TYPES.get(_last_name(written["type"]), _as_written)
    default = {"default": _value(written["default"])} if "default" in written else {}
    with suppress(ArgumentError, TypeError, ValueError):
        action = ArgumentParser(add_help=False).add_argument(*spellings, **parsing, **default)
        is_text = isinstance(action.default, str) and action.default != COMPUTED
        value = parsing.get("type", str)(action.default) if is_text else action.default
        return Flag(spellings, parsing, action.dest, value)
    return None


def _value(node: ast.expr) -> Any:
    """A literal, or arithmetic on literals, such as 24 * 7."""
    if all(isinstance(part, _ARITHMETIC) for part in ast.walk(node)):
        with suppress(ArithmeticError, TypeError):
            value = eval(compile(ast.Expression(node), "<flag>", "eval"), {"__builtins__": {}})
            return list(value) if isinstance(value, tuple) else value
    return COMPUTED


def _as_written(text: str) -> Any:
    """In place of a script's own converter, such as `str2bool` or `eval`."""
    words = {"true": True, "yes": True, "false": False, "no": False}
    try:
        value = _value(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError):
        return text
    return words.get(text.lower(), text) if value == COMPUTED else value


@lru_cache
def _loss(file: Path, text: bytes) -> str | None:
    for node in _nodes(file, text):
        if isinstance(node, ast.FunctionDef) and node.name == "_select_criterion":
            parts = list(ast.walk(node))
            if any(isinstance(part, ast.Attribute) and part.attr == "loss" for part in parts):
                return "flag"
            called = {_last_name(part.func) for part in parts if isinstance(part, ast.Call)}
            return _CRITERIA.get(called.pop(), "own") if len(called) == 1 else "own"
    return None
