"""Hydra's multirun: overrides with several values become configs, which one of its launchers runs."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice, product
from math import prod
from pathlib import Path
from typing import Any, TypeVar

import hydra
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import HydraContext
from omegaconf import DictConfig

import ssmcast
from ssmcast.config.compose import (
    LAUNCHER_KEYS,
    as_input_errors,
    compose,
    key_of,
    latest,
    normalised,
    own_hydra,
    quoted,
)
from ssmcast.config.schema import Config
from ssmcast.errors import InputError, unknown

T = TypeVar("T")
MAX_JOBS = 10_000
# A run folder is a job's whole record, so Hydra makes no folders or logs of its own.
NO_OUTPUT = [
    "hydra/hydra_logging=none",
    "hydra/job_logging=none",
    "hydra.output_subdir=null",
    "hydra.sweep.subdir=.",
]


def expand(overrides: Sequence[str]) -> dict[str, Config]:
    """Every combination of the values, under the overrides that tell it from the others."""
    axes = [values_of(override) for override in latest(overrides) if not _is_for_launcher(override)]
    if prod(map(len, axes)) not in range(1, MAX_JOBS + 1):
        raise InputError(f"A sweep must have 1 to {MAX_JOBS:,} jobs. Check its ranges.")
    return {
        " ".join(value for value, axis in zip(job, axes, strict=True) if len(axis) > 1): compose(job)
        for job in product(*axes)
    }


def values_of(override: str) -> list[str]:
    with as_input_errors():
        parsed = OverridesParser.create().parse_override(normalised(override, sweep=True))
        if not parsed.is_sweep_override():
            return [override]
        if not parsed.is_discrete_sweep():
            raise InputError(
                f"'{override}' has no list of values. List some, or search it with `ssmcast tune`."
            )
        return [
            f"{key_of(override)}={value}" for value in islice(parsed.sweep_string_iterator(), MAX_JOBS + 1)
        ]


def _is_for_launcher(override: str) -> bool:
    return key_of(override).startswith(LAUNCHER_KEYS)


class Launcher:
    """The launcher that the `hydra/launcher` and `hydra.launcher.*` overrides describe."""

    def __init__(self, overrides: Sequence[str], folder: Path) -> None:
        self.overrides = [*NO_OUTPUT, f"hydra.sweep.dir={quoted(str(folder))}"]
        self.overrides += filter(_is_for_launcher, latest(overrides))
        chosen = {key_of(override): override.partition("=")[2] for override in self.overrides}
        self.name = chosen.get("hydra/launcher", "basic")
        with own_hydra():
            installed = GlobalHydra.instance().config_loader().get_group_options("hydra/launcher")
            if self.name not in installed:
                hint = (
                    ""
                    if "joblib" in installed
                    else " For more, run `pip install hydra-joblib-launcher hydra-submitit-launcher`."
                )
                raise InputError(f"{unknown('launcher', self.name, installed)}{hint}")
            self.settings = hydra.compose(None, self.overrides, return_hydra_config=True).hydra.launcher

    def workers(self, jobs: int, gpus: int) -> int:
        """How many of the jobs share this machine at a time."""
        if self.name == "joblib":
            from joblib import effective_n_jobs

            wanted = self.settings.n_jobs
            if not wanted:
                raise InputError("hydra.launcher.n_jobs=0 would run nothing. Choose 1 or more.")
            return min(jobs, gpus if gpus and wanted == -1 else effective_n_jobs(wanted))
        return jobs if self.name == "submitit_local" else 1

    def launch(self, jobs: Sequence[Callable[[], T]], workers: int) -> list[T]:
        sized = [f"hydra.launcher.n_jobs={workers}", "hydra.launcher.batch_size=1"] * (self.name == "joblib")
        # submitit starts a new interpreter, which must find a checkout that is not installed.
        paths = filter(None, [os.environ.get("PYTHONPATH"), str(Path(ssmcast.__file__).parents[1])])
        with own_hydra(), env_override({"PYTHONPATH": os.pathsep.join(paths)}):
            config = hydra.compose(None, self.overrides + sized, return_hydra_config=True)
            context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
            launcher = Plugins.instance().instantiate_launcher(context, partial(_run_job, jobs), config)
            results = launcher.launch([[f"+job={index}"] for index in range(len(jobs))], initial_job_idx=0)
        return [result.return_value for result in results]


def _run_job(jobs: Sequence[Callable[[], Any]], config: DictConfig) -> Any:
    return jobs[config.job]()
