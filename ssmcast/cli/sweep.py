"""`ssmcast -m KEY=A,B ...`: one run for each combination of values."""

import logging
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from ssmcast.cli.process import printable, printing_progress
from ssmcast.cli.results import table
from ssmcast.config.schema import Config
from ssmcast.config.sweep import Launcher
from ssmcast.errors import InputError
from ssmcast.exp.engine.devices import MachineShare
from ssmcast.exp.engine.distributed import world_size_asked
from ssmcast.exp.runs.atomic import writing_to
from ssmcast.exp.runs.folder import METRICS
from ssmcast.exp.sweep import finish, folder_of, placed

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    message: str
    is_input_error: bool = False


@dataclass(frozen=True)
class Job:
    """Sent to a worker process, where it is called."""

    title: str
    config: Config
    share: MachineShare

    def __call__(self) -> Failure | None:
        alone = self.share.workers == 1  # lines from several trainings at once would be unreadable
        print(printable(self.title), flush=True)
        try:
            with self.share.taken(), printing_progress() if alone else nullcontext():
                finish(self.config)
        except InputError as error:
            failure = Failure(str(error), is_input_error=True)
        except Exception as error:
            traceback.print_exc()
            failure = Failure(repr(error))
        else:
            return None
        print(printable(f"{self.title} failed: {failure.message}"), flush=True)
        return failure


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
    on_gpus = any(config.device in ("auto", "cuda") for config in configs.values())
    workers = launcher.workers(len(configs), torch.cuda.device_count() if on_gpus else 0)
    with TemporaryDirectory() as locks:
        share = MachineShare(workers, torch.get_num_threads(), Path(locks))
        jobs = [
            Job(f"[{number}/{len(configs)}] {label}", config, share)
            for number, (label, config) in enumerate(configs.items(), 1)
        ]
        outcomes = _launch(launcher, jobs, workers)
    return {job.title: failure for job, failure in zip(jobs, outcomes, strict=True) if failure}


def _launch(launcher: Launcher, jobs: list[Job], workers: int) -> list[Failure | None]:
    try:
        return launcher.launch(jobs, workers)
    except BrokenExecutor:
        if len(jobs) == 1:
            return [Failure("Its process was killed, perhaps for lack of memory.")]
        # A killed worker takes joblib's whole pool with it. One at a time, each job answers for itself.
        return [_launch(launcher, [job], workers)[0] for job in jobs]
    except RuntimeError as error:  # submitit's: no Slurm here, or a job was cancelled or ran out of time
        sys.exit(f"ssmcast: {error}\nJobs that were queued go on. The same command finishes what they leave.")


def _fail(failures: dict[str, Failure], total: int) -> None:
    listed = " ".join(f"{title}: {failure.message}" for title, failure in islice(failures.items(), 3))
    message = f"{len(failures)} of {total} runs failed; the same command tries only these again. {listed}"
    if all(failure.is_input_error for failure in failures.values()):
        raise InputError(message)
    sys.exit(f"ssmcast: {printable(message)}")
