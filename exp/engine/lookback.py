"""`seq_len=auto`: look-backs that suit the data, compared on validation."""

import logging
from dataclasses import replace

import torch

from ssmcast.config.schema import PINBALL, Config
from ssmcast.config.traits import traits_of
from ssmcast.data_provider.dataset import Dataset
from ssmcast.exp.engine.network import build_network
from ssmcast.exp.engine.task import VAL, Task, protocol_splits
from ssmcast.exp.engine.trainer import Trainer

logger = logging.getLogger(__name__)
# The look-backs, and how often each must fit into the training rows. The longest overfits on fewer.
FITS = dict.fromkeys((12, 24, 48, 96, 192, 336, 720), 4) | {1440: 16}
# Validation is one stretch of time. A shorter look-back that wins it narrowly tends to lose on the next.
MARGIN = 1.03


def candidates(config: Config, data: Dataset) -> list[int]:
    """The three longest that leave most training rows to be forecast."""
    rows = int(protocol_splits(config, data, 1).train_end.max()) - config.pred_len
    longest = traits_of(config.model_name, config.model_dirs).longest_lookback
    fitting = [length for length, times in FITS.items() if length <= min(rows / times, longest)]
    return fitting[-3:] or [max(rows // 2, 1)]


def settled(config: Config, data: Dataset, device: torch.device) -> Config:
    """With a number for every `seq_len`, and a quantile head where the loss needs one.

    A blend's look-back is the longest of its members'.
    """
    if members := [settled(member, data, device) for member in config.members]:
        return config.of_blend(members)
    if config.train.loss == PINBALL and not _gives_quantiles(config, data, device):
        config = replace(config, train=replace(config.train, quantile_head=True))
    return replace(config, seq_len=_choose(config, data, device)) if config.seq_len == "auto" else config


@torch.no_grad()
def _gives_quantiles(config: Config, data: Dataset, device: torch.device) -> bool:
    if traits_of(config.model_name, config.model_dirs).pretrained and not config.train.epochs:
        return True  # nothing could train a head
    lookback = candidates(config, data)[0] if config.seq_len == "auto" else config.seq_len
    task = Task(replace(config, seq_len=lookback), data, device)
    network = build_network(task.config, data.layout).to(device).eval()
    return network(next(task.windows(VAL, network).batches(1, 1))).quantiles is not None


def _choose(config: Config, data: Dataset, device: torch.device) -> int:
    if traits_of(config.model_name, config.model_dirs).pretrained:  # which reads its own context
        return candidates(config, data)[0]
    scores = {}
    for length in candidates(config, data):
        scores[length] = _score(Trainer(Task(replace(config, seq_len=length), data, device)))
        logger.info("seq_len=%d: validation %s %.4f", length, config.train.monitor, scores[length])
    return max(length for length, score in scores.items() if score <= MARGIN * min(scores.values()))


def _score(trainer: Trainer) -> float:
    """A model's closed form, if it has one, tells the look-backs apart at a fraction of the cost."""
    for epoch in trainer.epochs():
        if epoch.step == 0:
            break
    return trainer.best.val_score
