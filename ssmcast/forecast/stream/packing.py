"""What a stream holds, and its way into and out of Parquet and safetensors files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.torch
import torch

from ssmcast.contract import State
from ssmcast.data_provider.growing.table import GrowingTable
from ssmcast.data_provider.tables.observations import Observations
from ssmcast.data_provider.tables.time.dates import Times
from ssmcast.exp.engine.inference import Carry

GROUP_ROWS = 2**20  # that are encoded or decoded at once
STATES_A_FILE = 2048  # of FlowState's, so many are 64 MB


@dataclass(frozen=True)
class Holdings:
    table: GrowingTable
    levels: list[float]
    forecast: pd.DataFrame  # the latest, with ids as text
    told: list[str]  # the reader's findings on the whole table, which are no news again
    carry: Carry


@dataclass(frozen=True)
class RowNotes:
    """What Observations hold beside their columns."""

    ids: list[str] | None
    keys: dict[str, list[str]]
    names: list[str]
    dated: bool
    zone: str | None

    @classmethod
    def of(cls, rows: Observations) -> "RowNotes":
        return cls(rows.ids, rows.keys, rows.names, rows.times.dated, rows.times.zone)


def write_rows(rows: Observations, file: BinaryIO) -> None:
    """The user's columns are marked, so that none can be taken for one of ours."""
    index = {"series": rows.series, "ticks": rows.times.ticks, "offsets": rows.times.offsets}
    index = {name: values for name, values in index.items() if values is not None}
    cells = {f"column {name}": values for name, values in (rows.numbers | rows.labels).items()}
    encodings = {
        "use_dictionary": list(cells),
        "column_encoding": dict.fromkeys(index, "DELTA_BINARY_PACKED"),
    }
    pq.write_table(pa.table(index | cells), file, GROUP_ROWS, write_statistics=False, **encodings)


def read_rows(path: Path, notes: RowNotes) -> Observations:
    with pq.ParquetFile(path) as file:
        columns = {name: _column(file, name) for name in file.schema_arrow.names}
    cells = {name: columns[f"column {name}"] for name in notes.names}
    times = Times(columns["ticks"], columns.get("offsets"), notes.dated, notes.zone)
    return Observations.of(times, columns["series"], notes.ids, notes.keys, cells)


def _column(file: pq.ParquetFile, name: str) -> Any:
    """Numbers are read in batches, as all at once they would be held twice."""
    if pa.types.is_dictionary(kind := file.schema_arrow.field(name).type):
        return file.read([name]).column(name)
    values, start = np.empty(file.metadata.num_rows, kind.to_pandas_dtype()), 0
    for batch in file.iter_batches(GROUP_ROWS, columns=[name]):
        values[start : (start := start + len(batch))] = batch.column(name).to_numpy()
    return values


def write_states(states: Sequence[State], file: BinaryIO) -> None:
    """All tensors of one name lie end to end, beside a table of each one's owner and shape."""
    by_name = defaultdict(list)
    for owner, state in enumerate(states):
        for name, values in state.items():
            by_name[f"{name} {values.dtype} {values.ndim}"].append((owner, values))
    tensors = {}
    for key, found in by_name.items():
        tensors[f"values {key}"] = torch.cat([values.flatten().cpu() for _, values in found])
        tensors[f"shapes {key}"] = torch.tensor([(owner, *values.shape) for owner, values in found])
    file.write(safetensors.torch.save(tensors))


def read_states(path: Path, count: int) -> list[State]:
    tensors = safetensors.torch.load(path.read_bytes())
    states: list[State] = [{} for _ in range(count)]
    for key in (key.removeprefix("shapes ") for key in tensors if key.startswith("shapes ")):
        shapes, name = tensors[f"shapes {key}"].tolist(), key.rsplit(" ", 2)[0]
        parts = tensors[f"values {key}"].split([prod(shape) for _, *shape in shapes])
        for (owner, *shape), values in zip(shapes, parts, strict=True):
            states[owner][name] = values.view(shape)
    return states
