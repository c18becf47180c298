"""The pieces of all shards, put together in the order of a table that was never split."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd
import torch

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables.ids import natural_order
from ssmcast.errors import InputError, listed
from ssmcast.forecast.shards.findings import summarised
from ssmcast.forecast.shards.piece import Piece
from ssmcast.forecast.tables import steps_in_view

LENGTHS, FINDINGS = "lengths", "findings"


@dataclass(frozen=True)
class Finished:
    piece: Piece
    tail: SeriesSet  # the last rows of its series, for charts

    @classmethod
    def of(cls, piece: Piece, series: SeriesSet, season: int, horizon: int) -> "Finished":
        stops = piece.tensors[LENGTHS].numpy().clip(1)
        starts = (stops - steps_in_view(horizon, season)).clip(0)
        return cls(piece, replace(series, labels={}).take(np.arange(len(stops)), (starts, stops)))


class Gathered:
    """Each table and tensor is moved out of the pieces as it is joined, so that it is held once."""

    def __init__(self, shards: list[Finished]) -> None:
        self.pieces, self._tails = [one.piece for one in shards], [one.tail for one in shards]
        names = list(chain.from_iterable(tail.ids or () for tail in self._tails))
        self._order = natural_order(names).astype(np.int64)
        self.ids = pd.Index(np.array(names, dtype=object)[self._order], dtype=object)
        if not self.ids.is_unique:
            raise InputError(
                f"The rows of {listed(self.ids[self.ids.duplicated()], 3)} fell into several shards. Name "
                "the columns that tell the series apart with --id."
            )

    @property
    def findings(self) -> list[str]:
        return summarised([piece.notes[FINDINGS] for piece in self.pieces])

    def tensor(self, name: str) -> torch.Tensor:
        return torch.cat([piece.tensors.pop(name) for piece in self.pieces])[torch.tensor(self._order)]

    def table(self, name: str) -> pd.DataFrame:
        parts = [piece.tables.pop(name) for piece in self.pieces]
        parts = [part for part in parts if len(part)] or parts[:1]
        # An effect, such as a holiday, may be met in some shards only. Id columns stay last.
        keys = list(parts[0])[-len(self._tails[0].keys) :] if len(self._tails[0].keys) > 1 else []
        columns = sorted(dict.fromkeys(chain.from_iterable(parts)), key=keys.__contains__)
        table = pd.concat(
            [part.reindex(columns=columns, fill_value=0.0) for part in parts], ignore_index=True
        )
        del parts
        order = self.ids.get_indexer(table["unique_id"]).argsort(kind="stable")
        return table.take(order).reset_index(drop=True)

    def data(self, layout: Layout) -> Dataset:
        """The series' last rows, without the columns known ahead."""
        return Dataset.arrange(self._series, replace(layout, future={}))

    @cached_property
    def _series(self) -> SeriesSet:
        first, tails = self._tails[0], self._tails
        shared = [name for name in first.columns if all(name in tail.columns for tail in tails)]
        joined = replace(
            first,
            values=np.concatenate([one.values[:, [*map(one.columns.index, shared)]] for one in tails]),
            columns=shared,
            ids=[name for one in tails for name in one.ids or ()],
            bounds=np.append(0, np.concatenate([np.diff(one.bounds) for one in tails]).cumsum()),
            positions=np.concatenate([one.positions for one in tails]),
            findings=summarised([one.findings for one in tails]),
            keys={key: [text for one in tails for text in one.keys[key]] for key in first.keys},
            key_values={key: _distinct([one.key_values[key] for one in tails]) for key in first.key_values},
        )
        return joined.take(self._order)


def _distinct(parts: list[pd.Series]) -> pd.Series:
    values = pd.concat(parts)
    return values[~values.index.duplicated()]
