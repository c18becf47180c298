"""Finds a model by name: ours have a preset in configs/model/, and any other is a file in a given folder."""

import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import NonNegativeInt
from torch import nn

from ssmcast.config.presets import FILE_SUFFIX, MODEL_FOLDERS, model_files, model_preset, options
from ssmcast.config.run_script import COMPUTED
from ssmcast.config.schema import Config, Count, Share
from ssmcast.contract import ModelConfig
from ssmcast.errors import InputError
from ssmcast.model_code import OF_THE_LOSS, Code, hashes, imported_by, our_source
from ssmcast.model_import import Checkout
from ssmcast.model_keys import unwatched
from ssmcast.validation import parse

_held: ContextVar[Callable[..., Checkout]] = ContextVar("held")


class ModelFileError(InputError):
    """A model file is not where the user said, or cannot be used."""


def is_built_in(name: str) -> bool:
    return name in options("model")


def passed_over(name: str, folders: Sequence[Path]) -> list[str]:
    """A note, if the user's folder has a file that the built-in model of the same name wins over."""
    file = model_files(folders).get(own := name + FILE_SUFFIX)
    return (
        [f"This is ssmcast's own {name}. To run {file}, call it {own}."] if file and is_built_in(name) else []
    )


@contextmanager
def holding_code() -> Iterator[None]:
    """Model files stay as they were first read, so that editing them disturbs no work that is under way."""
    token = _held.set(_held.get(cache(Checkout)))
    try:
        yield
    finally:
        _held.reset(token)


def code_of(config: Config, with_loss: bool = True) -> Code:
    """What its model, or each member of its blend, imports, and a loss of the user's own. Nothing is run."""
    code: Code = {}
    for one in config.members or [config]:
        if with_loss and one.train.has_own_loss:
            code |= {OF_THE_LOSS + name: digest for name, digest in _loss_checkout(one).code.items()}
    for name in (one.model_name for one in config.members or [config]):
        if is_built_in(name):
            module = import_module(f"ssmcast.models.{name}")  # now, lest it be edited before it is used
            code |= hashes(imported_by(module.__name__, our_source))
        else:
            code |= _checkout(name, config.model_dirs).code
    return code


def loss_module(config: Config) -> ModuleType:
    try:
        return _loss_checkout(config).model()
    except (ImportError, SyntaxError) as error:
        raise ModelFileError(f"train.loss={config.train.loss} cannot be imported: {error}.") from error


def _loss_file(loss: str, folders: Sequence[Path]) -> Path:
    """For `losses.huber` it is losses.py, and for `utils.losses.huber` utils/losses.py."""
    *parts, _ = names = loss.split(".")
    around = [one.parent for one in folders if one.name in MODEL_FOLDERS]
    if not all(name.isidentifier() for name in names):
        raise ModelFileError(f"train.loss={loss:.80} is no name of a loss. One of your own is FILE.FUNCTION.")
    found = (root.joinpath(*parts).with_suffix(".py") for root in (*folders, *around))
    if file := next(filter(os.path.isfile, found), None):
        return file
    raise ModelFileError(
        f"train.loss={loss:.80} needs {'/'.join(parts):.80}.py. No code is loaded unasked: if you trust the "
        "file, name its folder with model_dir=FOLDER, or after a command with --model-dir FOLDER."
    )


def _loss_checkout(config: Config) -> Checkout:
    file = _loss_file(config.train.loss, config.model_dirs)
    return _checkout(file.stem, (file.parent, *config.model_dirs))


def files_of(config: Config) -> list[Path]:
    """The model files among its model or its blend's members."""
    names = (one.model_name for one in config.members or [config])
    return [_file(name, config.model_dirs) for name in names if not is_built_in(name)]


def create_model(name: str, configs: ModelConfig, folders: Sequence[Path] = ()) -> nn.Module:
    """The name may come from a run that someone else made, so `folders` must come from the user."""
    if is_built_in(name):
        _require_valid_keys(name, configs)
        return import_module(f"ssmcast.models.{name}").Model(configs)
    kind = _from_file(name, folders, unwatched(configs).pop("format_1_imports", False))
    for key in [key for key, value in unwatched(configs).items() if value == COMPUTED]:
        delattr(configs, key)  # so that a model that needs it says so
    try:
        return kind(configs)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the user's own code may raise anything
        frames, file = traceback.extract_tb(error.__traceback__), _file(name, folders)
        own = [frame for frame in frames if Path(frame.filename) == file] or frames
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        raise ModelFileError(
            f"{name} cannot be built: {own[-1].filename}, line {own[-1].lineno}, raised {cause:.200}. "
            "Mend the file, or the keys that it reads there."
        ) from error


def _require_valid_keys(name: str, configs: ModelConfig) -> None:
    """A key takes values of its default's kind: a count, a share, a switch or a word."""
    defaults = _default_keys(name)
    if "members" in defaults:
        raise InputError(f"{name} is made of other models. Build those, or train it with model={name}.")
    for key, default in defaults.items():
        kinds: dict[type, Any] = {
            int: Count if default and not key.endswith("_layers") else NonNegativeInt,
            float: Share,
            bool: bool,
            str: str,
        }
        if kind := kinds.get(type(default)):
            setattr(configs, key, parse(kind, unwatched(configs).get(key, default), f"model.{key}"))


@cache
def _default_keys(name: str) -> dict[str, Any]:
    return model_preset(name)["model"]


def _file(name: str, folders: Sequence[Path]) -> Path:
    file = model_files(folders).get(name)
    if file is None:
        where = f", and {folders[0]} has no such file" if folders else ""
        raise ModelFileError(
            f"The model {name!r:.80} is not one of ssmcast's{where}. A run never loads code by itself: if "
            "you trust the file, name its folder with --model-dir FOLDER (in Python, model_dir=FOLDER)."
        )
    return file


def _checkout(name: str, folders: Sequence[Path], format_1_imports: bool = False) -> Checkout:
    try:
        return _held.get(Checkout)(_file(name, folders), tuple(folders), format_1_imports)
    except OSError as error:
        raise ModelFileError(
            f"{error.filename} cannot be read: {error.strerror}. Make it readable."
        ) from error


def _from_file(
    name: str, folders: Sequence[Path], format_1_imports: bool
) -> Callable[[ModelConfig], nn.Module]:
    file = _file(name, folders)
    try:
        module = _checkout(name, folders, format_1_imports).model()
    except ImportError as error:
        raise ModelFileError(
            f"{file} cannot be imported: {error}. Install what it needs. If that is a part of TSLib, name "
            "your TSLib folder with model_dir=FOLDER or in SSMCAST_MODEL_DIR."
        ) from error
    except SyntaxError as error:
        raise ModelFileError(f"{error.filename}, line {error.lineno}: {error.msg}. Mend the file.") from error
    kind = getattr(module, "Model", getattr(module, file.stem, None))
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise ModelFileError(f"{file} has no nn.Module called Model. Add one, or choose another file.")
    return kind
