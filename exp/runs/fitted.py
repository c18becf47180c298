"""A fitted model with all that it needs to forecast, and its one way into and out of a run folder.

What all series share goes into two files. What was learned for each series goes into shards that name their
series, so that each can be read, written and replaced without the others.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ssmcast.config.schema import Config
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.scaling import Scaler
from ssmcast.exp.engine.blend import Blend, build
from ssmcast.exp.engine.devices import choose_device
from ssmcast.exp.engine.intervals import Intervals
from ssmcast.exp.engine.isolation import isolated
from ssmcast.exp.engine.network import Network
from ssmcast.exp.engine.per_series import split
from ssmcast.exp.runs import migration
from ssmcast.exp.runs.folder import CONFIG, INTERVALS, META, SHARD, WEIGHTS, Run
from ssmcast.exp.runs.tensor_files import Tensors, checksum, taken, under

SHARD_SERIES = 2048
STAGE = "stage/"


class Stored(NamedTuple):
    """A fitted model as plain data."""

    weights: Tensors  # the model's shared ones
    bands: Tensors  # the shared part of the bands and of the stages
    own: Tensors  # with a row for each series
    stages: dict[str, Any]


@dataclass(frozen=True)
class Fitted:
    config: Config
    layout: Layout
    scaler: Scaler
    network: Network | Blend
    intervals: Intervals
    device: torch.device
    ends: NDArray[np.int64] | None = (
        None  # if it learned from every row: the position after each series' last
    )
    # What `forecast` does around the model: plain data, shared tensors, and those with a row a series.
    stages: dict[str, Any] = field(default_factory=dict)
    stage_tensors: Tensors = field(default_factory=dict)
    series_tensors: Tensors = field(default_factory=dict)

    def stored(self) -> Stored:
        targets = len(self.layout.targets)
        weights, own_weights = split(self.network.model, targets)
        intervals, own_intervals = split(self.intervals, targets)
        own = {f"scaler/{part}": torch.from_numpy(values) for part, values in vars(self.scaler).items()}
        own |= (
            under("model/", own_weights)
            | under("intervals/", own_intervals)
            | under(STAGE, self.series_tensors)
        )
        own |= {} if self.ends is None else {"end": torch.from_numpy(self.ends)}
        return Stored(weights, intervals | under(STAGE, self.stage_tensors), own, self.stages)

    def save(self, run: Run) -> None:
        """The tensors. The caller writes the config and meta.json."""
        weights, bands, own, stages = self.stored()
        fit = checksum(weights, {})  # ties the other files to these weights
        run.write_tensors(WEIGHTS, weights)
        run.write_tensors(INTERVALS, bands, fit=fit, stages=stages)
        for name, rows, ids in _shards(self.layout):
            run.write_tensors(name, {key: value[rows] for key, value in own.items()}, fit=fit, ids=ids)

    @classmethod
    def load(cls, run: Run, device: str = "auto") -> "Fitted":
        config, layout, place = run.config, run.meta.layout, choose_device(device)
        return cls.of(config, layout, _stored(run, config, layout), place, run.reading)

    @classmethod
    def of(
        cls,
        config: Config,
        layout: Layout,
        stored: Stored,
        device: torch.device,
        reading: Callable[[str], AbstractContextManager[Any]] = nullcontext,
    ) -> "Fitted":
        """`reading` gets the name of the file that is to blame if the next step fails."""
        bands, own = dict(stored.bands), dict(stored.own)
        staged = taken(STAGE, bands), taken(STAGE, own)
        with isolated(device):
            with reading(CONFIG):
                network = build(config, layout)
            with reading(WEIGHTS):
                network.model.load_state_dict(_joined(stored.weights, own, "model/"))
            with reading(INTERVALS):
                intervals = Intervals(layout, config.pred_len)
                intervals.load_state_dict(_joined(bands, own, "intervals/"))
        with reading(META):
            scaler = Scaler(*(own[f"scaler/{part}"].numpy() for part in ("mean", "std", "signed")))
            if scaler.mean.shape != (len(layout.ids or [None]), len(layout.inputs) + layout.n_future):
                raise ValueError("the scaler does not fit the columns")
        ends, network = own["end"].numpy() if "end" in own else None, network.to(device).eval()
        return cls(config, layout, scaler, network, intervals, device, ends, stored.stages, *staged)


def _joined(shared: Tensors, own: Tensors, prefix: str) -> Tensors:
    """The inverse of `split`."""
    return {
        name: torch.cat([own[prefix + name].flatten(0, 1), value]) if prefix + name in own else value
        for name, value in shared.items()
    }


def _shards(layout: Layout) -> Iterator[tuple[str, slice, list[str]]]:
    ids = layout.ids or [""]
    for number, start in enumerate(range(0, len(ids), SHARD_SERIES)):
        rows = slice(start, start + SHARD_SERIES)
        yield SHARD.format(f"{number:05}"), rows, ids[rows]


def _stored(run: Run, config: Config, layout: Layout) -> Stored:
    weights, (bands, notes) = run.tensors(WEIGHTS)[0], run.tensors(INTERVALS)
    if run.format == 1:
        with run.reading(INTERVALS):
            bands = migration.intervals(bands, layout, config.pred_len)
        with run.reading(META):
            return Stored(migration.weights(weights), bands, migration.of_the_series(run.json(META)), {})
    with run.reading(WEIGHTS):
        if notes["fit"] != checksum(weights, {}):
            raise ValueError(f"it and {INTERVALS} are of different runs")
    return Stored(weights, bands, _of_the_series(run, layout.ids or [""], notes["fit"]), notes["stages"])


def _of_the_series(run: Run, ids: list[str], fit: str) -> Tensors:
    """In the order of `ids`, however they are dealt into shards."""
    places: dict[str, int] = {}
    parts: list[Tensors] = []
    while len(places) < len(ids):
        name = SHARD.format(f"{len(parts):05}")
        tensors, notes = run.tensors(name)
        with run.reading(name):
            if notes["fit"] != fit or places.keys() & notes["ids"]:
                raise ValueError("it is of another run, or of another shard")
        places |= {one: place for place, one in enumerate(notes["ids"], len(places))}
        parts.append(tensors)
    with run.reading(META):
        order = torch.tensor([places[one] for one in ids])
        return {key: torch.cat([part[key] for part in parts])[order] for key in parts[0]}
