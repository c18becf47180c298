"""`ssmcast KEY=VALUE ...`, its sweeps and TSLib's flags: train, validate and test."""

from collections.abc import Iterable

import yaml

from ssmcast.config.compose import compose
from ssmcast.config.schema import Config
from ssmcast.validation import plain

SWEEP_FLAGS = {"-m", "--multirun"}
TSLIB_FLAGS = {"--task_name", "--is_training", "--model_id", "--model", "--data"}  # TSLib demands each


def run(arguments: list[str]) -> None:
    """Imports torch as late as it can, so that a typo is reported at once."""
    only_show = "--cfg" in arguments
    arguments = [word for word in arguments if not (only_show and word in ("--cfg", "job"))]
    if TSLIB_FLAGS & {argument.partition("=")[0] for argument in arguments}:
        _run_tslib(arguments, only_show)
    elif SWEEP_FLAGS & set(arguments):
        _run_sweep([word for word in arguments if word not in SWEEP_FLAGS], only_show)
    elif only_show:
        _show([compose(arguments)])
    else:
        config = compose(arguments)
        from ssmcast.exp.experiment import start

        start(config)


def _run_tslib(arguments: list[str], only_show: bool) -> None:
    import torch

    from ssmcast.cli.tslib import carry_out
    from ssmcast.config.tslib import translate

    script = translate(arguments, cuda=torch.cuda.is_available())
    if only_show:
        _show(script.runs.values())
    else:
        carry_out(script)


def _run_sweep(overrides: list[str], only_show: bool) -> None:
    from ssmcast.config.sweep import expand

    configs = expand(overrides)
    if only_show:
        _show(configs.values())
    else:
        from ssmcast.cli.sweep import sweep

        sweep(configs, overrides)


def _show(configs: Iterable[Config]) -> None:
    print(yaml.safe_dump_all(map(plain, configs), sort_keys=False, allow_unicode=True), end="")
