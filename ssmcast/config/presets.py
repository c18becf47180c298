"""The YAML files under configs/ and the user's own model files, found without Hydra."""

import os
from collections.abc import Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from ssmcast.config.run_script import RunScript, read_run_script
from ssmcast.errors import InputError, unknown

GROUPS = ("model", "task", "data", "experiment")
MODEL_FOLDERS = ("models", "model")  # of a checkout
FILE_SUFFIX = "_file"
OUR_MODELS = Path(str(files("ssmcast.models"))).resolve()


def options(group: str) -> list[str]:
    names = (entry.name for entry in (files("ssmcast.configs") / group).iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def preset(name: str) -> Any:
    """The content of configs/NAME.yaml."""
    return _read(files("ssmcast.configs") / f"{name}.yaml")


def model_preset(name: str, folders: Sequence[Path] = ()) -> Any:
    """The part of a config that `model=NAME` sets. A model file has TSLib's keys and its NAME.yaml's."""
    if name in options("model"):
        return preset(f"model/{name}")
    found = model_files(folders)
    if name not in found:
        # Only the user may widen the folders whose code is run.
        for file in (file for folder in folders[:-1] for file in sorted(folder.glob("*/model*/*.py"))):
            if file.stem == name:
                raise InputError(
                    f"{name} is in a checkout further down. Name that one: {file.parent.parent}."
                )
        raise InputError(
            f"{unknown('model', name, [*options('model'), *found])} "
            "For a model file of your own or of TSLib's, name its folder: model_dir=FOLDER."
        )
    beside = found[name].with_suffix(".yaml")
    own = _read(beside) if beside.is_file() else {}
    if not isinstance(own, dict) or not isinstance(own.get("model", {}), dict):
        raise InputError(f"{beside} must list the model's keys under `model:`.")
    keys = file_defaults(found[name]) | own.get("model", {})
    return own | {"model": {"name": name} | keys | {"name": name}}


def file_defaults(file: Path) -> dict[str, Any]:
    """The keys of a model file: TSLib's, and the flags of its checkout's run script."""
    return preset("tslib")["model"] | run_script_of(file).model_keys


def run_script_of(file: Path) -> RunScript:
    in_checkout = file.parent.name in MODEL_FOLDERS and file.parent != OUR_MODELS
    return read_run_script(file.parent.parent) if in_checkout else RunScript()


def named_folders(model_dir: str | Path | None = None) -> tuple[Path, ...]:
    """The folder of model files that the user names, here or in SSMCAST_MODEL_DIR. Its code may be run."""
    named = model_dir or os.environ.get("SSMCAST_MODEL_DIR")
    if not named:
        return ()
    folder = Path(os.path.expanduser(named))  # noqa: PTH111  (Path's methods raise for some odd names)
    if not os.path.isdir(folder):  # noqa: PTH112
        raise InputError(f"There is no folder {named}. Name the one that holds the model's file.")
    places = [folder / "models" if (folder / "models").is_dir() else folder]
    places += [folder / "model"] * (folder / "model").is_dir()
    return tuple(place.resolve() for place in places)


def new_run_folders(model_dir: str | Path | None = None) -> tuple[Path, ...]:
    """Where a model whose name the user has just typed is looked for."""
    return (*named_folders(model_dir), OUR_MODELS)


def model_files(folders: Sequence[Path]) -> dict[str, Path]:
    """By name. The first folder wins. A user's file with a built-in model's name also goes by NAME_file."""
    paths = (path for folder in reversed(folders) for path in sorted(folder.glob("*.py")))
    found = {
        path.stem: path
        for path in paths
        if path.stem.isidentifier() and path.stem not in ("__init__", "registry")
    }
    hidden = (name for name in options("model") if name in found and found[name].parent != OUR_MODELS)
    return {name + FILE_SUFFIX: found[name] for name in hidden} | found


def _read(file: Traversable) -> Any:
    import yaml
    from omegaconf import OmegaConf  # reads 1e-3 as a number, which plain YAML does not

    try:
        return OmegaConf.to_container(OmegaConf.create(file.read_text(encoding="utf-8")))
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read {file}: {' '.join(str(error).split())}") from None
