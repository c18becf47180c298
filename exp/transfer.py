"""A trained model on another data set, which may have other columns and another frequency."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from ssmcast.config.schema import Config, DataConfig
from ssmcast.config.traits import traits_of
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import Layout, choose_layout
from ssmcast.data_provider.series import SeriesSet
from ssmcast.errors import InputError, listed
from ssmcast.exp.engine.blend import Blend, build
from ssmcast.exp.engine.network import Network, build_network
from ssmcast.exp.engine.task import Task
from ssmcast.exp.runs.fitted import Fitted

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Borrowing(Layout):
    """For data that is forecast with the tables that a model has learned for other series."""

    trained_ids: int

    @property
    def n_ids(self) -> int:
        return self.trained_ids


def transferred(
    fitted: Fitted, series: SeriesSet, source: DataConfig, known: bool
) -> tuple[Network | Blend, Task]:
    """The data keeps its own splits, scale and baselines, as in published zero-shot scores.

    Series that are `known` by name keep what the model has learned of them. Any other counts as new.
    """
    config, trained = replace(fitted.config, data=_with_the_runs_roles(source, fitted, series)), fitted.layout
    own, notes = choose_layout(series, config)
    alike = (set(own.past), set(own.targets)) == (set(trained.past), set(trained.targets))
    if alike:
        own = replace(own, past=trained.past, targets=trained.targets)
    marks = own.marks and trained.marks
    layout = Borrowing(**vars(replace(own, future=trained.future, marks=marks)), trained_ids=trained.n_ids)
    if not alike:
        _require_alike_channels(fitted, layout)
    if trained.marks and not marks:
        notes.append(f"{config.model_name} was trained with time marks, and gets none from this data.")
    for note in notes:
        logger.info("%s", note)
    if known and alike and own.frequency.duration == trained.frequency.duration:
        data = replace(Dataset.arrange(series, replace(layout, ids=trained.ids)), layout=layout)
    else:
        data = replace(Dataset.arrange(series, layout), slots=np.full(len(series.bounds) - 1, -1))
    return _rebuilt(fitted, layout), Task(config, data, fitted.device)


def _with_the_runs_roles(source: DataConfig, fitted: Fitted, series: SeriesSet) -> DataConfig:
    config = fitted.config
    targets = [] if config.features == "M" else fitted.layout.targets
    targets = targets if set(targets) <= set(series.columns) else []
    return replace(source, target=targets, future=config.data.future, min_history=config.data.min_history)


def _rebuilt(fitted: Fitted, layout: Layout) -> Network | Blend:
    config = fitted.config
    members = {one.model_name: _member(one, layout, fitted.layout) for one in config.members or [config]}
    network = (
        Blend.equal(members, layout.n_ids, config.pred_len) if config.members else members[config.model_name]
    )
    network.model.load_state_dict(fitted.network.model.state_dict())
    return network.to(fitted.device).eval()


def _member(config: Config, layout: Layout, trained: Layout) -> Network:
    """Only a model that learns nothing of the data can take another's cycles."""
    if traits_of(config.model_name, config.model_dirs).trained:
        layout = replace(layout, season=trained.season, cycles=trained.cycles)
    return build_network(config, replace(layout, marks=trained.marks))


def _require_alike_channels(fitted: Fitted, layout: Layout) -> None:
    """A model treats channels alike if no weight's shape depends on their number, whatever that is here."""
    config, trained = fitted.config, fitted.layout
    role = "past" if config.features == "MS" else "targets"
    wider = replace(layout, **{role: [""] * (2 * len(getattr(trained, role)) + 1)})  # type: ignore[arg-type]
    stored = {name: value.shape for name, value in fitted.network.model.state_dict().items()}
    for other in (layout, wider):
        other = replace(other, season=trained.season, cycles=trained.cycles, marks=trained.marks)
        needed = {name: value.shape for name, value in build(config, other).model.state_dict().items()}
        if bound := sorted({name for name, _ in stored.items() ^ needed.items()}):
            remedy = "features=M train.by_channel=true" if trained.past else "train.by_channel=true"
            raise InputError(
                f"{config.model_name} has weights for each of the columns {listed(trained.inputs, 7)} (in "
                f"{listed(bound, 2)}), so it cannot forecast others. Train it with {remedy}, or choose a "
                "model that treats channels alike."
            )
