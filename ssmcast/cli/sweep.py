"""`ssmcast -m KEY=A,B ...`: one run for each combination of values."""

import logging
import sys
from collections.abc import Sequence
from itertools import islice

from ssmcast.cli.process import printable, printing_progress
from ssmcast.cli.results import table
from ssmcast.config.schema import Config
from ssmcast.config.sweep import Launcher
from ssmcast.errors import InputError
from ssmcast.exp.engine.distributed import world_size_asked
from ssmcast.exp.jobs import Failure, run_jobs
from ssmcast.exp.runs.atomic import writing_to
from ssmcast.exp.runs.folder import METRICS
from ssmcast.exp.sweep import folder_of, placed
from ssmcast.models.registry import holding_code

logger = logging.getLogger(__name__)


@holding_code()
def sweep(configs: dict[str, Config], overrides: Sequence[str]) -> None:
    if world_size_asked() > 1:
        raise InputError("A sweep does not run under torchrun. For one GPU a job, add hydra/launcher=joblib.")
    configs = {label: placed(config) for label, config in configs.items()}
    folder = folder_of(next(iter(configs.values()))).path.parent
    launcher = Launcher(overrides, folder)
    # Values such as 0.001 and 1e-3 ask for one run.
    labels = {config.out: label for label, config in configs.items() if not folder_of(config).has(METRICS)}
    waiting = {label: configs[label] for label in labels.values()}
    logger.info("%d of the sweep's %d runs are still to do, in %s", len(waiting), len(configs), folder)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    failures = _run(launcher, waiting) if waiting else {}
    if finished := [run for run in dict.fromkeys(map(folder_of, configs.values())) if run.has(METRICS)]:
        print(f"\n{table(finished)}", end="")
    if failures:
        _fail(failures, len(configs))


def _run(launcher: Launcher, configs: dict[str, Config]) -> dict[str, Failure]:
    try:
        return run_jobs(launcher, configs, printing_progress)
    except RuntimeError as error:  # submitit's: no Slurm here, or a job was cancelled or ran out of time
        sys.exit(f"ssmcast: {error}\nJobs that were queued go on. The same command finishes what they leave.")


def _fail(failures: dict[str, Failure], total: int) -> None:
    listed = " ".join(f"{title}: {failure.message}" for title, failure in islice(failures.items(), 3))
    message = f"{len(failures)} of {total} runs failed; the same command tries only these again. {listed}"
    if all(failure.is_input_error for failure in failures.values()):
        raise InputError(message)
    sys.exit(f"ssmcast: {printable(message)}")
