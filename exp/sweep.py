"""A run whose folder follows from its config, so that asking for it again finds it or finishes it."""

import hashlib
import json
import re
from dataclasses import replace
from pathlib import Path

from ssmcast.config.schema import Config
from ssmcast.data_provider.sources import data_title
from ssmcast.errors import InputError
from ssmcast.exp.experiment import resume, start
from ssmcast.exp.runs.folder import CONFIG, Run
from ssmcast.model_code import version
from ssmcast.models.registry import code_of, holding_code
from ssmcast.validation import plain


def placeless(config: Config) -> Config:
    """Without the keys that only say where things are."""
    data = replace(config.data, root=None, mirrors=[], path=config.data.path and Path(config.data.path).name)
    return replace(config, data=data, device="auto", out=None, runs="")


def name_of(config: Config) -> str:
    """Changes with every setting that can change the result, with the user's table and the model's code."""
    digest = hashlib.sha256(json.dumps(plain(placeless(config)), sort_keys=True).encode())
    if config.data.path and (table := Path(config.data.path).expanduser()).is_file():
        digest.update(table.read_bytes())
    digest.update(version(code_of(config)).encode())
    title = re.sub(r"[^\w.]+", "-", f"{config.model_name}_{data_title(config.data)}").strip("-")
    return f"{title:.60}_{config.pred_len}_seed{config.seed}_{digest.hexdigest()[:8]}"


def placed(config: Config) -> Config:
    """With its own folder inside `out`, or else inside `runs`."""
    return replace(config, out=str(Path(config.out or config.runs).expanduser().absolute() / name_of(config)))


def folder_of(config: Config) -> Run:
    return Run(Path(str(config.out)), config.model_dirs)


@holding_code()
def finish(config: Config) -> Run:
    """Starts a placed config's run, or goes on with it."""
    run = folder_of(config)
    if run.path.name != name_of(config):  # a job in another process reads the files anew
        raise InputError("The model's code or the table has changed since the sweep began. Start it again.")
    return resume(run, config.device, config.data.path) if run.has(CONFIG) else start(config)
