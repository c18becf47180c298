"""The future of a large panel. A table that is not at hand yet takes one pass over the shards."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.panels import Panel
from ssmcast.data_provider.series import SeriesSet
from ssmcast.exp.engine.inference import Carry
from ssmcast.exp.engine.isolation import usual_modes
from ssmcast.forecast.future import Future
from ssmcast.forecast.origins import Flags
from ssmcast.forecast.predictor import Predictor
from ssmcast.forecast.shards.gathering import FINDINGS, LENGTHS, Finished, Gathered
from ssmcast.forecast.shards.piece import Piece
from ssmcast.forecast.shards.workers import map_shards
from ssmcast.forecast.stages import Stages

Request = tuple[Any, ...]  # the name of a method of Future that gives a table, and its arguments
UNUSUAL, SLOW = ("unusual",), "slow"


def future_of(
    predictor: Predictor, panel: Panel, levels: Sequence[float], carry: Carry | None = None
) -> "AnyFuture":
    """If findings are asked for before any table, the table with these `levels` is made with them."""
    if panel.shards == 1:
        return predictor.predict(panel.first, carry)
    return ShardedFuture(predictor, panel, levels, carry)


def answered(future: Future, requests: Sequence[Request]) -> Piece:
    tables = {repr(one): getattr(future, one[0])(*one[1:]) for one in (*requests, UNUSUAL)}
    return Piece(
        {FINDINGS: future.findings},
        {LENGTHS: torch.tensor(future.data.lengths), SLOW: torch.tensor(future.slow)},
        {name: table for name, table in tables.items() if table is not None},
    )


@dataclass(frozen=True)
class Overview:
    data: Dataset  # only the last rows of each series
    slow: Flags
    findings: list[str]


@dataclass
class ShardedFuture:
    """With the tables of a Future."""

    predictor: Predictor
    panel: Panel
    levels: Sequence[float]
    carry: Carry | None = None
    _tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    _seen: Overview | None = None

    @property
    def data(self) -> Dataset:
        return self._overview.data

    @property
    def slow(self) -> Flags:
        return self._overview.slow

    @property
    def findings(self) -> list[str]:
        return self._overview.findings

    @property
    def stages(self) -> Stages:
        return self.predictor.stages

    def table(self, levels: Sequence[float]) -> pd.DataFrame:
        return self._table("table", tuple(levels))

    def effects(self) -> pd.DataFrame:
        return self._table("effects")

    def sums(self, steps: int, levels: Sequence[float]) -> pd.DataFrame:
        return self._table("sums", steps, tuple(levels))

    def samples(self, count: int, seed: int) -> pd.DataFrame:
        seeds = np.random.SeedSequence(seed).generate_state(self.panel.shards).tolist()
        return self._pass(lambda future, shard: future.samples(count, seeds[shard]))

    def unusual(self) -> pd.DataFrame | None:
        return self._overview and self._tables.get(repr(UNUSUAL))

    def take(self, gathered: Gathered, requests: Sequence[Request]) -> None:
        """From pieces that `answered` made."""
        for name in filter(gathered.pieces[0].tables.__contains__, map(repr, (*requests, UNUSUAL))):
            self._tables[name] = gathered.table(name)
        data = gathered.data(self.predictor.fitted.layout)
        self._seen = Overview(data, gathered.tensor(SLOW).numpy(), gathered.findings)

    @property
    def _overview(self) -> Overview:
        if self._seen is None:
            self.table(self.levels)
        assert self._seen
        return self._seen

    def _table(self, *request: Any) -> pd.DataFrame:
        if repr(request) in self._tables:
            return self._tables[repr(request)].copy()
        return self._pass(lambda future, _: getattr(future, request[0])(*request[1:]), repr(request))

    def _pass(self, make: Callable[[Future, int], pd.DataFrame], keep_as: str | None = None) -> pd.DataFrame:
        fitted = self.predictor.fitted

        def work(series: SeriesSet, shard: int) -> Finished:
            with usual_modes(fitted.device):
                future = self.predictor.predict(series, self.carry)
                piece = answered(future, []) | Piece(tables={"asked": make(future, shard)})
            return Finished.of(piece, series, fitted.layout.season, fitted.config.pred_len)

        gathered = Gathered(map_shards(work, self.panel))
        self.take(gathered, [])
        table = gathered.table("asked")
        if keep_as == repr(("table", tuple(self.levels))):
            self._tables[keep_as] = table.copy()
        return table


AnyFuture = Future | ShardedFuture
