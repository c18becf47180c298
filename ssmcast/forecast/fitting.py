"""From a table that has been read to a selection: the columns' roles, the members and their settings."""

import logging
from dataclasses import dataclass, replace

import torch

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import choose_layout
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables.summary import describe
from ssmcast.forecast.counts import Counts
from ssmcast.forecast.members import AUTO, available, economised, member_names, useful
from ssmcast.forecast.options import Options
from ssmcast.forecast.origins import lacking_future
from ssmcast.forecast.plan import member_configs, with_min_history
from ssmcast.forecast.ranges import beyond_bounds
from ssmcast.forecast.selection import Sample, Selection, select
from ssmcast.forecast.stages import arranged, extended
from ssmcast.forecast.unusual import idle_periods

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fit:
    selection: Selection
    findings: list[str]
    missing: list[str]  # those of the findings that name a model which could not take part


def fit(series: SeriesSet, config: Config, options: Options, device: torch.device, shards: int = 1) -> Fit:
    """If the series are the first of several `shards`, the caller tells the findings, with the others'."""
    horizon, adapts = config.pred_len, options.budget.adapts
    layout, skipped = choose_layout(series, config, options.describing)
    whole = extended(series, options, horizon, list(layout.future))
    data = arranged(whole, replace(layout, ids=whole.ids), options, horizon, adapts)
    skipped += _at_odds(data, options)
    config = with_min_history(config, data)
    lacking_future(data, horizon)  # refuse before training, not after

    members = member_configs(config, member_names(config.model_name, options, config.model_dirs), data)
    slow = Counts.fit(data, data.lengths, horizon).needs_no_model(data, data.lengths)
    if slow.any() and not adapts:
        skipped.append(
            f"{slow.sum():,} of the {slow.size:,} series are intermittent, and --effort {options.effort} "
            "tends to forecast those too low. The other efforts give their mean."
        )
        slow[:] = False
    is_auto = config.model_name == AUTO
    members, missing = available(
        useful(members, layout, options, bool(slow.all())), data.layout, optional=is_auto
    )
    members = economised(members, data, ~slow, options, shards) if is_auto else members
    _tell(logging.WARNING, missing)
    _tell(logging.INFO, describe(series))
    if shards == 1:
        _tell(logging.WARNING, series.findings + skipped)

    selection = select(config, members, options, data, device, shards)
    if shards == 1:
        _tell(logging.INFO, selection.notes)
        _tell(logging.WARNING, selection.future.findings)
    return Fit(selection, _findings(selection, [*missing, *series.findings, *skipped]), missing)


def fit_like(sample: Sample, series: SeriesSet, shards: int) -> Fit:
    """Another of a panel's `shards`."""
    tried, options = sample.tried.fitted, sample.tried.stages.options
    config, layout = tried.config, replace(tried.layout, ids=series.ids)
    data = arranged(series, layout, options, config.pred_len, options.budget.adapts)
    selection = select(config, config.members, options, data, tried.device, shards, sample)
    return Fit(selection, _findings(selection, [*series.findings, *_at_odds(data, options)]), [])


def _at_odds(data: Dataset, options: Options) -> list[str]:
    return idle_periods(data, options.ignore) + beyond_bounds(data, options)


def _findings(selection: Selection, earlier: list[str]) -> list[str]:
    return list(dict.fromkeys([*earlier, *selection.future.findings, *selection.notes]))


def _tell(level: int, lines: list[str]) -> None:
    for line in lines:
        logger.log(level, "%s", line)
