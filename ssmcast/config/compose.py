"""From `key=value` overrides to a Config, through Hydra."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ssmcast.config.presets import GROUPS, options
from ssmcast.config.schema import Config
from ssmcast.errors import InputError, unknown
from ssmcast.validation import parse, plain

CONFIG_MODULE = "ssmcast.configs"
TEXT_KEYS = re.compile(r"out|runs|data\.(root|path|target|future|read\.(?!header).*)")

ConfigStore.instance().store(name="schema", node=plain(Config()))


def compose(overrides: Sequence[str]) -> Config:
    overrides = [normalised(override) for override in overrides]
    # Hydra keeps one global state, which the caller's own application or a sweep may be using.
    callers_state, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with _as_input_errors(), hydra.initialize_config_module(CONFIG_MODULE, version_base="1.3"):
            choices = [override for override in overrides if _key(override) in GROUPS]
            composed = hydra.compose("config", choices)
            known = list(_keys(OmegaConf.to_container(composed)))
            for key in map(_key, overrides):
                if key not in (*known, *GROUPS) and not key.startswith(("data.read.", "hydra.", "hydra/")):
                    raise _unknown_key(key, known)
            return typed(composed if choices == overrides else hydra.compose("config", overrides))
    finally:
        GlobalHydra.instance().hydra = callers_state


def typed(composed: DictConfig) -> Config:
    with _as_input_errors():
        return parse(Config, OmegaConf.to_container(composed, resolve=True))


def normalised(override: str, sweep: bool = False) -> str:
    """An override as Hydra wants it: names of files and columns quoted, and no `+` needed or in the way."""
    if "=" not in override:
        raise InputError(f"'{override}' is neither a command nor a key=value. See `ssmcast --help`.")
    key, value = _key(override), override.partition("=")[2]
    if key in GROUPS:
        for choice in value.split(",") if sweep else [value]:
            if choice not in options(key):
                hint = " To try several, add -m." if "," in choice else ""
                raise InputError(f"{unknown(key, choice, options(key))}{hint}")
        return f"{key}={value}"
    if key.startswith(("hydra.", "hydra/")):
        return override
    if TEXT_KEYS.fullmatch(key) and not _is_hydra_syntax(value, sweep):
        value = QuotedString(value, Quote.single).with_quotes()
    return f"++{key}={value}"


def _is_hydra_syntax(value: str, sweep: bool) -> bool:
    try:
        parsed = OverridesParser.create().parse_override(f"key={value}")
    except (OverrideParseException, HydraException):
        return False
    return sweep if parsed.is_sweep_override() else value == "null" or value.startswith(("[", "'", '"'))


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+")


def _keys(tree: Any, prefix: str = "") -> Iterator[str]:
    for name, value in tree.items():
        yield prefix + name
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{name}.")


def _unknown_key(key: str, known: list[str]) -> InputError:
    for candidate in known:
        if candidate.endswith(f".{key.rpartition('.')[2]}"):
            return InputError(f"Unknown key '{key}'. Did you mean '{candidate}'?")
    return unknown("key", key, known)


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except OverrideParseException as error:
        raise InputError(f"Cannot read '{error.override.lstrip('+')}'. Put the value in quotes.") from None
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error).splitlines()[0].replace("++", "")
        hint = " To try several values, add -m." if cause.startswith("Ambiguous") else ""
        raise InputError(f"{cause}.{hint}") from None
