"""A search for settings with Optuna. Trials are judged on validation, and the test split is never scored."""

import hashlib
import logging
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from ssmcast.config.search import Interval, Search
from ssmcast.errors import InputError
from ssmcast.exp.engine.devices import choose_device
from ssmcast.exp.engine.isolation import isolated
from ssmcast.exp.experiment import prepare, unread_keys
from ssmcast.exp.runs.atomic import write_atomically, writing_to
from ssmcast.exp.sweep import name_of
from ssmcast.memory import FOR_TRAINING, memory_errors
from ssmcast.model_keys import never_read
from ssmcast.models.registry import holding_code

logger = logging.getLogger(__name__)
DONE = (TrialState.COMPLETE, TrialState.PRUNED)  # an interrupted trial is neither, and does not count


@holding_code()
def tune(search: Search) -> FrozenTrial:
    """Adds trials to the search's study until it has `tune.trials` of them. Returns the best."""
    base = search.end(0)
    ranges = hashlib.sha256(repr(sorted(search.ranges.items())).encode()).hexdigest()[:6]
    folder = Path(base.out or base.runs).expanduser() / f"tune_{name_of(base)}_{ranges}"
    study = _open_study(folder, base.seed)
    logger.info(
        "Study: %s, with %d of %d trials done", folder, len(study.get_trials(states=DONE)), base.tune.trials
    )
    while len(study.get_trials(deepcopy=False, states=DONE)) < base.tune.trials:
        study.optimize(lambda trial: _validation_score(trial, search), n_trials=1, callbacks=[_log_trial])
        write_atomically(folder / "trials.csv", study.trials_dataframe().to_csv(index=False))
    if not study.get_trials(states=[TrialState.COMPLETE]):
        cause = study.get_trials(states=DONE)[-1].user_attrs.get("error")
        raise InputError(f"No trial could be finished. The last one: {cause}")
    return study.best_trial


def _open_study(folder: Path, seed: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        journal = str(folder / "study.jsonl")
        # The default lock is a symbolic link, which Windows lets few users make.
        storage = JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal)))
        pruner = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2)
        study = optuna.create_study(storage=storage, pruner=pruner, study_name="ssmcast", load_if_exists=True)
    # With the same seed, a resumed study would draw its first trials again.
    study.sampler = optuna.samplers.TPESampler(seed=(seed + len(study.trials)) % 2**32, n_startup_trials=5)
    return study


def _validation_score(trial: optuna.Trial, search: Search) -> float:
    chosen = {key: _suggest(trial, key, values) for key, values in search.ranges.items()}
    for earlier in trial.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
        if earlier.params == chosen:
            return earlier.values[0]
    try:
        config = search.config(chosen)
        device = choose_device(config.device)
        with memory_errors(FOR_TRAINING), isolated(device):
            trainer, _ = prepare(config, device)
            for epoch in trainer.epochs():
                trial.report(trainer.best.val_score, epoch.epoch)
                if not trainer.finished and trial.should_prune():
                    raise optuna.TrialPruned
    except InputError as error:  # these settings diverge, or do not fit the data or the memory
        trial.set_user_attr("error", str(error))
        raise optuna.TrialPruned from error
    if keys := unread_keys(trainer):
        logger.warning("%s", never_read(config.model_name, keys))
    return trainer.best.val_score


def _suggest(trial: optuna.Trial, key: str, values: Interval | list[str]) -> object:
    if not isinstance(values, Interval):
        return trial.suggest_categorical(key, values)
    if isinstance(values.low, int) and isinstance(values.high, int):
        return trial.suggest_int(key, values.low, values.high, log=values.log)
    return trial.suggest_float(key, values.low, values.high, log=values.log)


def _log_trial(study: optuna.Study, trial: FrozenTrial) -> None:
    chosen = " ".join(
        f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in trial.params.items()
    )
    if trial.state == TrialState.COMPLETE:
        outcome = f"val {trial.value:.4f}"
    else:
        outcome = trial.user_attrs.get("error") or f"pruned after epoch {trial.last_step}"
    logger.info("trial %d: %s: %s", trial.number, chosen, outcome)
