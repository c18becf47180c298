"""What the work on one shard gives, as plain data: it crosses a network, and rests in a file."""

from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from ssmcast.exp.runs import tensor_files
from ssmcast.exp.runs.tensor_files import Tensors, taken, under

TABLE = "table/"


@dataclass(frozen=True)
class Piece:
    notes: dict[str, Any] = field(default_factory=dict)  # of JSON's types
    tensors: Tensors = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __or__(self, other: "Piece") -> "Piece":
        return Piece(self.notes | other.notes, self.tensors | other.tensors, self.tables | other.tables)

    def encoded(self) -> bytes:
        """One safetensors file, so that one rename stores it and one checksum guards it."""
        tables = {
            name: torch.from_numpy(np.frombuffer(bytearray(table.to_parquet(index=False)), np.uint8))
            for name, table in self.tables.items()
        }
        return tensor_files.encoded(self.tensors | under(TABLE, tables), self.notes)

    @classmethod
    def read(cls, path: Path) -> "Piece":
        tensors, metadata = tensor_files.read(path)
        notes = tensor_files.checked_notes(tensors, metadata)
        tables = taken(TABLE, tensors)
        return cls(
            notes, tensors, {name: pd.read_parquet(BytesIO(one.numpy().data)) for name, one in tables.items()}
        )
