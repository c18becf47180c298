"""One run from its config to its metrics, stored so that it can be taken up again after any interruption."""

import json
import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import choose_layout
from ssmcast.data_provider.sources import data_title, fingerprint, load_series
from ssmcast.errors import InputError
from ssmcast.exp.board import Board
from ssmcast.exp.engine.devices import choose_device
from ssmcast.exp.engine.distributed import from_first_process, process_group, rank
from ssmcast.exp.engine.evaluation import evaluate
from ssmcast.exp.engine.lookback import choose_lookback
from ssmcast.exp.engine.network import Network, unused_future
from ssmcast.exp.engine.task import Task
from ssmcast.exp.engine.trainer import Epoch, StepReport, Trainer
from ssmcast.exp.runs import folder
from ssmcast.exp.runs.atomic import writing_to
from ssmcast.exp.runs.folder import Run
from ssmcast.exp.runs.meta import Meta
from ssmcast.exp.runs.summary import progress_bar, scores_table
from ssmcast.models.registry import passed_over
from ssmcast.validation import parse, plain

logger = logging.getLogger(__name__)
EpochHook = Callable[[Epoch], None]


def start(
    config: Config, on_epoch: EpochHook = lambda epoch: None, trained: Callable[[Network], None] | None = None
) -> Run:
    """Trains, validates and tests. Bad settings are refused before any folder is made.

    `trained` takes the place of training: it gives the network weights that were trained elsewhere.
    """
    run = Run.for_config(config)
    with process_group(choose_device(config.device)) as device:
        trainer, findings = prepare(config, device)
        if trained:
            trained(trainer.judged)
            trainer.steps = 0
        return _carry_out(from_first_process(run), trainer, findings, on_epoch, fresh=True)


def resume(run: Run, device_name: str | None = None, table: str | None = None) -> Run:
    """Goes on from the last finished epoch, if need be on another device or with the table in a new place."""
    if run.has(folder.METRICS):
        logger.info("%s has already finished.", run.path)
        return run
    config = run.config
    if config.data.path and not table and not Path(config.data.path).exists():
        raise InputError(f"The run's table {config.data.path} is gone. Name its new place with --data.")
    data = replace(config.data, path=table or config.data.path)
    config = replace(config, data=data, device=device_name or config.device)
    with process_group(choose_device(config.device)) as device:
        trainer, findings = prepare(config, device)
        if run.has(folder.META) and run.meta.data_hash != fingerprint(trainer.task.data.series):
            raise InputError(
                f"The data has changed since {run.path} was started. Restore it, or start a new run."
            )
        return _carry_out(run, trainer, findings, lambda epoch: None, fresh=False)


def prepare(config: Config, device: torch.device) -> tuple[Trainer, list[str]]:
    """A trainer for the config, and what was found in its data."""
    series = load_series(config.data)
    layout, notes = choose_layout(series, config)
    data, findings = Dataset.arrange(series, layout), series.findings + notes
    if config.seq_len == "auto":
        config = replace(config, seq_len=choose_lookback(config, data, device))
    task = Task(config, data, device)
    task.require_observations()
    trainer = Trainer(task)
    findings += passed_over(config.model_name, config.model_dirs)
    return trainer, findings + unused_future(config.model_name, trainer.network.extra_inputs, layout)


def _carry_out(run: Run, trainer: Trainer, findings: list[str], on_epoch: EpochHook, fresh: bool) -> Run:
    with ExitStack() as stack:
        writes = rank() == 0  # under torchrun all processes compute, and the first keeps the record
        if writes:
            stack.enter_context(run.locked())
            if fresh:
                run.require_unused()
        if run.has(folder.CHECKPOINT):
            state, notes = run.tensors(folder.CHECKPOINT)
            with run.reading(folder.CHECKPOINT):
                trainer.restore(state, parse(list[Epoch], json.loads(notes["history"])))
        if not writes:
            evaluate(trainer.fit(), trainer.task)
            return run
        _open_record(run, trainer, findings)
        with writing_to(run.path):
            first_step = trainer.history[-1].step + 1 if trainer.history else 0
            board = stack.enter_context(closing(Board(run.path / "tensorboard", trainer.task, first_step)))
            try:
                _train(run, trainer, board, on_epoch)
                _test(run, trainer, board)
            except KeyboardInterrupt:
                logger.warning("Interrupted. Go on with `ssmcast resume %s`.", run.path)
                raise
    return run


def _open_record(run: Run, trainer: Trainer, findings: list[str]) -> None:
    task, config = trainer.task, trainer.task.config
    # Absolute, so that `resume` and `evaluate` find the data from any working directory.
    path, root = (
        place and str(Path(place).expanduser().resolve()) for place in (config.data.path, config.data.root)
    )
    run.write_config(replace(config, data=replace(config.data, path=path, root=root)))
    run.write_json(folder.META, Meta.of(config, task.data, task.scaler, task.device, findings))
    layout, size = task.data.layout, sum(value.numel() for value in trainer.network.parameters())
    logger.info(
        "%s on %s, %s: %d to %d steps, %d of %d channels, %s parameters, on %s",
        *(config.model_name, data_title(config.data), layout.frequency, config.lookback, config.pred_len),
        *(len(layout.targets), len(layout.inputs), f"{size:,}", task.device),
    )
    for line in (*findings, f"Run folder: {run.path}"):
        logger.info("%s", line)


def _train(run: Run, trainer: Trainer, board: Board, on_epoch: EpochHook) -> None:
    with progress_bar() as show:

        def report(step: StepReport) -> None:
            show(step)
            board.step(step)

        for epoch in trainer.epochs(report):
            is_best = epoch is trainer.best
            if is_best:
                weights = {name.removeprefix("model."): value for name, value in trainer.best_weights.items()}
                run.write_tensors(folder.WEIGHTS, weights)
            history = [plain(row) for row in trainer.history]
            run.write(folder.HISTORY, pd.DataFrame(history).to_csv(index=False))
            # Last, so that whatever a kill leaves unwritten above is written again on resuming.
            run.write_tensors(folder.CHECKPOINT, trainer.state(), history=json.dumps(history))
            board.epoch(epoch, trainer.judged)
            loss = "" if epoch.train_loss is None else f"train loss {epoch.train_loss:.4f}, "
            logger.info(
                "epoch %d: %sval %s %.4f, %.1f s%s",
                *(epoch.epoch, loss, trainer.settings.monitor, epoch.val_score, epoch.seconds),
                " (best)" if is_best else "",
            )
            on_epoch(epoch)


def _test(run: Run, trainer: Trainer, board: Board) -> None:
    network = trainer.best_network()
    result = evaluate(network, trainer.task)
    seconds = sum(epoch.seconds for epoch in trainer.history)
    metrics = result.metrics | {"best_epoch": trainer.best.epoch, "train_seconds": seconds}
    run.write_tensors(folder.INTERVALS, vars(result.intervals))
    board.results(metrics, result.test_scores, result.test, network, trainer.history[-1].step)
    run.write_json(folder.METRICS, metrics)
    (run.path / folder.CHECKPOINT).unlink()
    logger.info("")
    for line in scores_table(trainer.task.config.model_name, metrics).splitlines():
        logger.info("%s", line)
