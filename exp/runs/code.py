"""A stored run beside its model's code as that is now."""

import logging
import shlex

from ssmcast.errors import InputError, listed
from ssmcast.exp.runs.folder import CHECKPOINT, CONFIG, Run
from ssmcast.model_code import changed_files, model_and_loss
from ssmcast.models.registry import code_of, files_of

logger = logging.getLogger(__name__)


def note_changed_code(run: Run) -> None:
    """To be called before the run is loaded, which fails if the change has altered the weights' shapes."""
    if files := changed_code(run):
        logger.warning(
            "The model's code has changed since the run, in %s. "
            "Its weights may no longer fit, or score otherwise than in its metrics.json.",
            listed(files),
        )
    elif run.meta.code is None and files_of(run.config):
        logger.warning("The run stores no hash of its model's code, so a change in that would go unseen.")


def require_same_code(run: Run) -> None:
    """Weights that two versions have trained would be a result of neither."""
    if run.has(CHECKPOINT) and (files := changed_code(run, with_loss=True)):
        raise InputError(
            f"The model's code has changed since {run.path} was started, in {listed(files)}. "
            "Restore it, or start a new run."
        )


def resume_command(run: Run) -> str:
    named = [file.parent for file in files_of(run.config)]
    named += run.model_dirs * run.config.train.has_own_loss
    folder = [word for place in named[:1] for word in ("--model-dir", str(place))]
    return shlex.join(["ssmcast", "resume", str(run.path), *folder])


def changed_code(run: Run, with_loss: bool = False) -> list[str]:
    """Only training needs the loss."""
    config, then = run.config, run.meta.code
    if then is None:
        return []
    with run.reading(CONFIG):
        return changed_files(then if with_loss else model_and_loss(then)[0], code_of(config, with_loss))
