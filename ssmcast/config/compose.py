"""From `key=value` overrides to a Config, through Hydra."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ssmcast.config.presets import GROUPS, model_preset, new_run_folders, options
from ssmcast.config.schema import PINBALL, Config, Names, TuneConfig
from ssmcast.config.traits import traits_of
from ssmcast.errors import InputError, unknown
from ssmcast.validation import parse, plain

CONFIG_MODULE = "ssmcast.configs"
TRAITS = "traits"  # a model's file declares them, and nobody may set them
LAUNCHER_KEYS = ("hydra.", "hydra/")
OTHER_TOOLS_WORDS = {"horizon": "pred_len", "lookback": "seq_len", "learning_rate": "lr"}
TEXT_KEYS = re.compile(r"out|runs|model_dir|data\.(root|path|target|future|read\.(?!header).*)")

ConfigStore.instance().store(name="schema", node=plain(Config()) | {"tune": plain(TuneConfig())})


def compose(overrides: Sequence[str]) -> Config:
    chosen = {key_of(override): normalised(override) for override in overrides}
    model_dir = _value(chosen.pop("model_dir", "model_dir=null"))
    folders = new_run_folders(model_dir and str(model_dir))
    for group in chosen.keys() & GROUPS:
        _require_choice(group, chosen[group].partition("=")[2], folders)
    config = replace(_composed(list(chosen.values())), model_dirs=folders)
    if "train.monitor" not in chosen:
        config = _judged_as_trained(config)
    if "members" in config.model:
        return _with_members(config, overrides)
    if config.protocol.zero_shot:
        _require_zero_shot(config)
    if not (config.train.epochs or traits_of(config.model_name, folders).pretrained):
        raise InputError(f"train.epochs=0 would leave {config.model_name} untrained. Give 1 or more.")
    return config


def _judged_as_trained(config: Config) -> Config:
    """A task's own score is of the point, and might keep an epoch whose quantiles have learned nothing."""
    train = config.train
    learns_quantiles = train.loss == PINBALL or train.quantile_head
    if not learns_quantiles or traits_of(config.model_name, config.model_dirs).pretrained:
        return config
    return (
        replace(config, train=replace(train, monitor="crps")) if train.monitor in ("mse", "owa") else config
    )


def _require_zero_shot(config: Config) -> None:
    if not traits_of(config.model_name, config.model_dirs).pretrained:
        raise InputError(
            f"{config.task} is for pretrained models, and {config.model_name} has no trait `pretrained`. "
            "Train it on one data set, and score it on another with `ssmcast evaluate RUN --data NAME`."
        )
    if config.train.epochs:
        raise InputError(f"{config.task} trains nothing. To fine-tune, use task=long_term_forecast.")


def _with_members(config: Config, overrides: Sequence[str]) -> Config:
    """Each member is composed as if it ran alone, under the same overrides."""
    names = list(dict.fromkeys(parse(Names, config.model["members"], "model.members")))
    if not names or config.model_name in names:
        raise InputError(f"model.members must list other models than {config.model_name}, as [A,B].")
    if config.protocol.zero_shot:
        raise InputError(f"A blend learns its weights from the data. For {config.task}, choose one model.")
    shared = [override for override in overrides if key_of(override).partition(".")[0] != "model"]
    members = [compose([*shared, f"model={name}"]) for name in names]
    embeds = {member.embed for member in members} - {"none"}
    if len(embeds) > 1:
        raise InputError(f"The members ask for different time marks. Choose one: embed={min(embeds)}.")
    by_channel = any(member.train.by_channel for member in members)  # they must be scored on the same samples
    members = [replace(member, train=replace(member.train, by_channel=by_channel)) for member in members]
    return replace(config, embed=embeds.pop() if embeds else "none").blending(members)


def _require_choice(group: str, choice: str, folders: Sequence[Path]) -> None:
    if "," in choice:
        raise InputError(f"{group}={choice} names more than one. To try several, add -m.")
    if choice in options(group):
        return
    if group == "data" and Path(choice).suffix:
        raise InputError(f"data= names a preset. For a file of your own, write data.path={choice}.")
    if group != "model":
        raise unknown(group, choice, options(group))
    ConfigStore.instance().store(choice, model_preset(choice, folders), group, package="_global_")


def _composed(overrides: list[str]) -> Config:
    with own_hydra():
        choices = [override for override in overrides if key_of(override) in GROUPS]
        composed = hydra.compose("config", choices)
        known = [key for key in _keys(OmegaConf.to_container(composed)) if not key.startswith(TRAITS)]
        for key in map(key_of, overrides):
            if key not in (*known, *GROUPS) and not key.startswith("data.read."):
                raise _unknown_key(key, [*known, *GROUPS, "model_dir"])
        # Names are text: OmegaConf would take a `${` in one for a reference.
        texts = [override for override in overrides if TEXT_KEYS.fullmatch(key_of(override))]
        if (others := [override for override in overrides if override not in texts]) != choices:
            composed = hydra.compose("config", others)
        tree: Any = OmegaConf.to_container(composed, resolve=True)
        for override in texts:
            *parents, leaf = key_of(override).split(".", 2)
            reduce(getitem, parents, tree)[leaf] = _value(override)
        return parse(Config, {key: value for key, value in tree.items() if key != TRAITS})


@contextmanager
def own_hydra() -> Iterator[None]:
    """Hydra keeps one global state, which the caller's own application may be using."""
    callers_state, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with as_input_errors(), hydra.initialize_config_module(CONFIG_MODULE, version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = callers_state


def latest(overrides: Sequence[str]) -> list[str]:
    """Of several overrides with one key, the last. So a script's arguments replace its own."""
    return list({key_of(override): override for override in overrides}.values())


def normalised(override: str, sweep: bool = False) -> str:
    """An override as Hydra wants it: names of files and columns quoted, and no `+` needed or in the way."""
    if "=" not in override:
        raise InputError(f"'{override}' is neither a command nor a key=value. See `ssmcast --help`.")
    key, value = key_of(override), override.partition("=")[2]
    if key in GROUPS:
        return f"{key}={value}"
    if key.startswith(LAUNCHER_KEYS):
        raise InputError(f"'{key}' sets how a sweep's jobs are launched. Add -m, or leave it out.")
    if TEXT_KEYS.fullmatch(key) and not _is_hydra_syntax(value, sweep):
        value = quoted(value)
    return f"++{key}={value}"


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def assignment(key: str, value: Any) -> str:
    """The override that gives `key` a Python value."""
    return f"{key}={value if key in GROUPS else _literal(value)}"


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_literal, value))}]"
    if isinstance(value, str):
        return quoted(value)
    return "null" if value is None else str(value)


def _value(override: str) -> Any:
    with as_input_errors():
        parsed = OverridesParser.create().parse_override(override)
    if parsed.is_sweep_override():
        raise InputError(f"{override.lstrip('+')} names more than one value. To try several, add -m.")
    return parsed.value()


def _is_hydra_syntax(value: str, sweep: bool) -> bool:
    try:
        parsed = OverridesParser.create().parse_override(f"key={value}")
    except (OverrideParseException, HydraException):
        return False
    return sweep if parsed.is_sweep_override() else value == "null" or value.startswith(("[", "'", '"'))


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+")


def _keys(tree: Any, prefix: str = "") -> Iterator[str]:
    for name, value in tree.items():
        yield prefix + name
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{name}.")


def _unknown_key(key: str, known: list[str]) -> InputError:
    name = OTHER_TOOLS_WORDS.get(key, key).rpartition(".")[2]
    for candidate in known:
        if f".{candidate}".endswith(f".{name}"):
            return InputError(f"Unknown key '{key}'. Did you mean '{candidate}'?")
    return unknown("key", key, known)


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except OverrideParseException as error:
        raise InputError(f"Cannot read '{error.override.lstrip('+')}'. Put the value in quotes.") from None
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error).splitlines()[0].replace("++", "").rstrip(".")
        hint = " To try several values, add -m." if cause.startswith("Ambiguous") else ""
        raise InputError(f"{cause}.{hint}") from None
