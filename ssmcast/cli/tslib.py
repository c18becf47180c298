"""`ssmcast --task_name ...`: a call from one of TSLib's scripts."""

import logging
from dataclasses import replace
from pathlib import Path

import torch

from ssmcast.config.schema import Config
from ssmcast.config.tslib import Script
from ssmcast.errors import InputError
from ssmcast.exp.engine.devices import choose_device
from ssmcast.exp.engine.distributed import process_group, rank
from ssmcast.exp.engine.trainer import Trainer
from ssmcast.exp.experiment import prepare, start
from ssmcast.exp.runs.code import note_changed_code
from ssmcast.exp.runs.fitted import Fitted
from ssmcast.exp.runs.folder import METRICS, Run
from ssmcast.exp.tslib_files import load_weights, read_checkpoint, write_long_term, write_m4
from ssmcast.models.registry import holding_code

logger = logging.getLogger(__name__)


@holding_code()
def carry_out(script: Script) -> None:
    for note in script.notes:
        logger.info("%s", note)
    with process_group(choose_device(next(iter(script.runs.values())).device)) as device:
        for setting, config in script.runs.items():
            logger.info("%s", setting)
            run = start(config) if script.is_training else _trained_run(config)
            if rank() == 0:
                logger.info("%s", _write_results(run, config, device, setting, script.inverse))


def _trained_run(config: Config) -> Run:
    """The setting's newest run. A checkpoint of TSLib's that is newer still is imported as one."""
    folder = Path(config.runs)
    found = [*folder.glob(f"*/{METRICS}"), *folder.glob("checkpoint.pth")]
    if not found:
        raise InputError(
            f"--is_training 0 finds no finished run and no checkpoint.pth in {folder}. "
            "Train first, with the same flags, or point --checkpoints at TSLib's folder."
        )
    newest = max(found, key=lambda path: path.stat().st_mtime)
    if newest.name == METRICS:
        run = replace(Run.open(newest.parent), model_dirs=config.model_dirs)
        note_changed_code(run)
        return run
    weights = read_checkpoint(newest)
    return start(config, trained=lambda network: load_weights(network, weights, newest))


def _write_results(run: Run, config: Config, device: torch.device, setting: str, inverse: bool) -> str:
    """As in TSLib, the model and the data are those of the flags, and only the weights are stored ones.

    Under torchrun only the first process comes here, so nothing may wait for the others, as scoring does.
    """
    config = replace(config, format_1_imports=run.config.format_1_imports)
    trainer, _ = prepare(run.config if config.seq_len == "auto" else config, device)
    network = Fitted.load(run, str(device)).network
    if isinstance(trainer, Trainer):
        load_weights(trainer.network, network.model.state_dict(), run.path)
        network = trainer.network
    if config.protocol.m4_scores:
        write_m4(network, trainer.task)
        return ", ".join(f"{name}:{run.metrics['test'][name]}" for name in ("smape", "mase", "owa"))
    return write_long_term(network, trainer.task, setting, inverse)
