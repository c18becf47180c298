"""`ssmcast KEY=VALUE ...`: train, validate and test."""

import yaml

from ssmcast.config.compose import compose
from ssmcast.validation import plain

SWEEP_FLAGS = {"-m", "--multirun"}


def run(arguments: list[str]) -> None:
    if "--cfg" in arguments:
        overrides = [argument for argument in arguments if argument not in ("--cfg", "job")]
        print(yaml.safe_dump(plain(compose(overrides)), sort_keys=False, allow_unicode=True), end="")
        return
    if SWEEP_FLAGS & set(arguments):
        from ssmcast.cli.sweep import sweep

        sweep([argument for argument in arguments if argument not in SWEEP_FLAGS])
        return
    config = compose(arguments)
    from ssmcast.exp.experiment import start  # after composing, so that a typo is reported at once

    start(config)
