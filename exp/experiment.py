"""One run from its config to its metrics, stored so that it can be taken up again after any interruption."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import torch

from ssmcast.config.presets import options
from ssmcast.config.schema import Config
from ssmcast.config.traits import traits_of
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import Layout, choose_layout
from ssmcast.data_provider.sources import data_title, fingerprint, load_series
from ssmcast.errors import InputError, listed
from ssmcast.exp.board import Board
from ssmcast.exp.engine.blend_trainer import BlendTrainer
from ssmcast.exp.engine.devices import choose_device
from ssmcast.exp.engine.distributed import from_first_process, process_group, rank
from ssmcast.exp.engine.evaluation import evaluate
from ssmcast.exp.engine.isolation import isolated
from ssmcast.exp.engine.lookback import settled
from ssmcast.exp.engine.network import Network
from ssmcast.exp.engine.per_series import split
from ssmcast.exp.engine.progress import progress_bar
from ssmcast.exp.engine.task import Task
from ssmcast.exp.engine.trainer import Epoch, StepReport, Trainer, history_table
from ssmcast.exp.runs.atomic import writing_to
from ssmcast.exp.runs.code import require_same_code, resume_command
from ssmcast.exp.runs.fitted import Fitted
from ssmcast.exp.runs.folder import CHECKPOINT, ERRORS, HISTORY, META, METRICS, WEIGHTS, Run
from ssmcast.exp.runs.meta import FORMAT, Meta
from ssmcast.exp.runs.summary import choice, scores_table
from ssmcast.model_keys import never_read, unread
from ssmcast.models.registry import holding_code, passed_over
from ssmcast.validation import parse, plain

logger = logging.getLogger(__name__)
EpochHook = Callable[[Epoch], None]
Training = Trainer | BlendTrainer


@holding_code()
def start(
    config: Config, on_epoch: EpochHook = lambda epoch: None, trained: Callable[[Network], None] | None = None
) -> Run:
    """Trains, validates and tests. Bad settings are refused before any folder is made.

    `trained` takes the place of training: it gives the network weights that were trained elsewhere.
    """
    run = Run.for_config(config)
    with process_group(choose_device(config.device)) as device, isolated(device):
        if rank() == 0:
            run.require_writable()
        trainer, findings = prepare(config, device)
        if trained:
            trainer = single(trainer)
            trained(trainer.judged)
            trainer.steps = 0
        return _carry_out(from_first_process(run), trainer, findings, on_epoch, fresh=True)


@holding_code()
def resume(run: Run, device_name: str | None = None, table: str | None = None) -> Run:
    """Goes on from the last finished epoch, if need be on another device or with the table in a new place."""
    if run.has(METRICS):
        logger.info("%s has already finished.", run.path)
        return run
    config = run.config
    if config.data.path and not table and not Path(config.data.path).exists():
        raise InputError(f"The run's table {config.data.path} is gone. Name its new place with --data.")
    data = replace(config.data, path=table or config.data.path)
    config = replace(config, data=data, device=device_name or config.device)
    require_same_code(run)
    with process_group(choose_device(config.device)) as device, isolated(device):
        trainer, findings = prepare(config, device)
        if run.has(META) and run.meta.data_hash != fingerprint(trainer.task.data.series):
            raise InputError(
                f"The data has changed since {run.path} was started. Restore it, or start a new run."
            )
        return _carry_out(run, trainer, findings, lambda epoch: None, fresh=False)


def prepare(config: Config, device: torch.device) -> tuple[Training, list[str]]:
    """A trainer for the config, and what was found in its data."""
    series = load_series(config.data)
    layout, notes = choose_layout(series, config)
    data, findings = Dataset.arrange(series, layout), series.findings + notes
    task = Task(settled(config, data, device), data, device)
    task.require_observations()
    trainer = BlendTrainer(task) if config.members else Trainer(task)
    findings += passed_over(config.model_name, config.model_dirs)
    return trainer, findings + _unused_future(config.model_name, trainer.judged.extra_inputs, layout)


def single(trainer: Training) -> Trainer:
    if isinstance(trainer, BlendTrainer):
        raise InputError("TSLib's checkpoints hold one model, not a blend. Choose another --model.")
    return trainer


def unread_keys(trainer: Training) -> list[str]:
    """A model may read a key as late as in `forward`, so this is known only once it has trained."""
    trainers = trainer.trainers.values() if isinstance(trainer, BlendTrainer) else [trainer]
    pairs = ((one.task.config, one.network.configs) for one in trainers)
    keys = (key for config, configs in pairs for key in unread(config.model, configs, config.model_dirs))
    return list(dict.fromkeys(keys))


def _unused_future(name: str, extra_inputs: list[str], layout: Layout) -> list[str]:
    if not layout.future or "future" in extra_inputs:
        return []
    able = listed(other for other in options("model") if "future" in traits_of(other).reads)
    return [
        f"{name} cannot use the columns that are known ahead ({listed(layout.future)}). These can: {able}."
    ]


def _carry_out(run: Run, trainer: Training, findings: list[str], on_epoch: EpochHook, fresh: bool) -> Run:
    with ExitStack() as stack:
        writes = rank() == 0  # under torchrun all processes compute, and the first keeps the record
        if writes:
            stack.enter_context(run.locked())
            if fresh:
                run.require_unused()
        if run.has(CHECKPOINT):
            state, notes = run.tensors(CHECKPOINT)
            with run.reading(CHECKPOINT):
                trainer.restore(state, parse(list[Epoch], notes["history"]))
            if writes and run.format < FORMAT:  # before meta.json says so
                _write_checkpoint(run, trainer)
        if not writes:
            evaluate(trainer.fit(), trainer.task)
            return run
        _open_record(run, trainer, findings)
        with writing_to(run.path):
            first_step = trainer.history[-1].step + 1 if trainer.history else 0
            board = stack.enter_context(closing(Board(run.path / "tensorboard", trainer.task, first_step)))
            try:
                if not trainer.finished:
                    _train(run, trainer, board, on_epoch)
                    run.write_json(META, replace(run.meta, unread=unread_keys(trainer)))
                _test(run, trainer, board)
            except KeyboardInterrupt:
                logger.warning("Interrupted. Go on with `%s`.", resume_command(run))
                raise
    if keys := run.meta.unread:
        logger.warning("%s", never_read(trainer.task.config.model_name, keys))
    return run


def _open_record(run: Run, trainer: Training, findings: list[str]) -> None:
    task, config = trainer.task, trainer.task.config
    # Absolute, so that `resume` and `evaluate` find the data from any working directory.
    path, root = (
        place and str(Path(place).expanduser().resolve()) for place in (config.data.path, config.data.root)
    )
    known = run.meta.unread if run.has(META) else []
    run.write_config(replace(config, data=replace(config.data, path=path, root=root)))
    run.write_json(META, replace(Meta.of(config, task.data, task.device, findings), unread=known))
    layout, size = task.data.layout, sum(value.numel() for value in trainer.judged.parameters())
    logger.info(
        "%s on %s, %s: %d to %d steps, %d of %d channels, %s parameters to train, on %s",
        *(config.model_name, data_title(config.data), layout.frequency, config.lookback, config.pred_len),
        *(len(layout.targets), len(layout.inputs), f"{size:,}", task.device),
    )
    for line in (*findings, f"Run folder: {run.path}"):
        logger.info("%s", line)


def _train(run: Run, trainer: Training, board: Board, on_epoch: EpochHook) -> None:
    with progress_bar() as show:

        def report(step: StepReport) -> None:
            show(step)
            board.step(step)

        for epoch in trainer.epochs(report):
            is_best = epoch is trainer.best
            if is_best:
                run.write_tensors(
                    WEIGHTS, split(trainer.judged.model, len(trainer.task.data.layout.targets))[0]
                )
            run.write(HISTORY, history_table(trainer.history).to_csv(index=False))
            # Last, so that whatever a kill leaves unwritten above is written again on resuming.
            _write_checkpoint(run, trainer)
            board.epoch(epoch, trainer.judged)
            loss = "" if epoch.train_loss is None else f"train loss {epoch.train_loss:.4f}, "
            logger.info(
                "epoch %d: %sval %s %.4f, %.1f s%s",
                *(epoch.epoch, loss, trainer.settings.monitor, epoch.val_score, epoch.seconds),
                " (best)" if is_best and not epoch.model else "",
            )
            on_epoch(epoch)


def _write_checkpoint(run: Run, trainer: Training) -> None:
    run.write_tensors(CHECKPOINT, trainer.state(), history=[plain(epoch) for epoch in trainer.history])


def _test(run: Run, trainer: Training, board: Board) -> None:
    network = trainer.best_network()
    result = evaluate(network, trainer.task)
    seconds = sum(epoch.seconds for epoch in trainer.history)
    metrics = result.metrics | {"best_epoch": trainer.best.epoch, "train_seconds": seconds}
    task = trainer.task
    Fitted(task.config, task.data.layout, task.scaler, network, result.intervals, task.device).save(run)
    board.results(metrics, result.test_scores, result.test, network, trainer.history[-1].step)
    run.write_tensors(ERRORS, result.errors)
    run.write_json(METRICS, metrics)
    (run.path / CHECKPOINT).unlink()
    logger.info("")
    for line in scores_table(task.config.model_name, metrics).splitlines():
        logger.info("%s", line)
    if "weights" in metrics:
        logger.info("%s", choice(metrics))
