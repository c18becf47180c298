"""The YAML files under configs/, read without Hydra."""

from importlib.resources import files
from typing import Any

from ssmcast.errors import unknown

GROUPS = ("model", "task", "data", "experiment")


def options(group: str) -> list[str]:
    names = (entry.name for entry in (files("ssmcast.configs") / group).iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def model_preset(name: str) -> Any:
    """The part of a config that `model=NAME` sets."""
    from omegaconf import OmegaConf  # reads 1e-3 as a number, which plain YAML does not

    if name not in options("model"):
        raise unknown("model", name, options("model"))
    text = (files("ssmcast.configs") / "model" / f"{name}.yaml").read_text(encoding="utf-8")
    return OmegaConf.to_container(OmegaConf.create(text))
