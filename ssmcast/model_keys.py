"""Finds the keys that were set, but that a model never reads."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from ssmcast.config.presets import OUR_MODELS, file_defaults, model_files, model_preset, options
from ssmcast.contract import ModelConfig
from ssmcast.errors import listed


class WatchedConfig(ModelConfig):
    """Notes what is read from it or from a copy of it."""

    __slots__ = ("_read",)

    def __init__(self, **keys: Any) -> None:
        super().__init__(**keys)
        self._read: set[str] = set()

    def __getattribute__(self, name: str) -> Any:
        super().__getattribute__("_read").add(name)
        return super().__getattribute__(name)

    def __copy__(self) -> Self:
        return self._with(unwatched(self))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._with(copy.deepcopy(unwatched(self), memo))

    def _with(self, keys: dict[str, Any]) -> Self:
        twin = type(self)(**keys)
        twin._read = self._read
        return twin


def unwatched(configs: ModelConfig) -> dict[str, Any]:
    """Its keys, for a look that does not count as the model's."""
    return object.__getattribute__(configs, "__dict__")


def unread(keys: dict[str, Any], configs: ModelConfig, folders: Sequence[Path] = ()) -> list[str]:
    """Of a config's `model` keys, those that differ from their defaults or have none, and were not read."""
    name = keys["name"]
    if "__dict__" in configs._read:  # vars(configs) reads them all
        return []
    if name in options("model"):
        defaults = model_preset(name)["model"]
    else:
        defaults = file_defaults(model_files(folders).get(name, OUR_MODELS / name)) | {"name": name}
    changed = [key for key, value in keys.items() if key not in defaults or defaults[key] != value]
    return [f"model.{key}" for key in sorted(changed) if key not in configs._read]


def never_read(model: str, keys: Iterable[str]) -> str:
    return f"{model} never reads {listed(keys)}, so what was set there has no effect."
