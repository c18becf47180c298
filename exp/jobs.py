"""Runs a sweep's jobs through a launcher, so that one's failure stops no other."""

import logging
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from ssmcast.config.schema import Config
from ssmcast.config.sweep import Launcher
from ssmcast.errors import InputError
from ssmcast.exp.engine.devices import MachineShare
from ssmcast.exp.sweep import finish
from ssmcast.memory import FOR_TRAINING, memory_errors

logger = logging.getLogger(__name__)
Voice = Callable[[], AbstractContextManager[None]]  # shows the log while it is entered, in any process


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
    voice: Voice

    def __call__(self) -> Failure | None:
        alone = self.share.workers == 1  # lines from several trainings at once would be unreadable
        self._say(self.title)
        try:
            with self.share.taken(), self.voice() if alone else nullcontext(), memory_errors(FOR_TRAINING):
                finish(self.config)
        except InputError as error:
            failure = Failure(str(error), is_input_error=True)
        except Exception as error:
            traceback.print_exc()
            failure = Failure(repr(error))
        else:
            return None
        self._say(f"{self.title} failed: {failure.message}")
        return failure

    def _say(self, line: str) -> None:
        with self.voice():
            logger.info("%s", line)


def run_jobs(launcher: Launcher, configs: dict[str, Config], voice: Voice) -> dict[str, Failure]:
    """The failures, by the title of their job."""
    on_gpus = any(config.device in ("auto", "cuda") for config in configs.values())
    workers = launcher.workers(len(configs), torch.cuda.device_count() if on_gpus else 0)
    with TemporaryDirectory() as locks:
        share = MachineShare(workers, torch.get_num_threads(), Path(locks))
        jobs = [
            Job(f"[{number}/{len(configs)}] {label}", config, share, voice)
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
