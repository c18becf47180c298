"""Keeps the finished shards of a fit in the user's cache until all are done, so that it can go on."""

import hashlib
import json
import logging
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from platformdirs import user_cache_path
from safetensors import SafetensorError

from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.sources import fingerprint
from ssmcast.errors import InputError
from ssmcast.exp.runs.atomic import write_atomically, writing_to
from ssmcast.forecast.shards.piece import Piece
from ssmcast.validation import plain

logger = logging.getLogger(__name__)
KEPT_SECONDS = 7 * 86_400  # for a fit that nobody took up again


@dataclass
class Shelf:
    """A piece is stored under a hash of all that it was made from, so a changed table finds nothing stale."""

    folder: Path
    writable: bool = True

    @classmethod
    def of(cls, *causes: Any) -> "Shelf":
        root = user_cache_path("ssmcast") / "unfinished"
        for folder in root.glob("*"):
            with suppress(FileNotFoundError):
                if time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                    cls(folder).clear()
        return cls(root / name_for(*causes))

    def __len__(self) -> int:
        return len(list(self.folder.glob("[!.]*")))

    def get(self, name: str) -> Piece | None:
        try:
            return Piece.read(self.folder / name)
        except (OSError, ValueError, SafetensorError):  # missing or damaged: it is made again
            return None

    def put(self, name: str, piece: Piece) -> None:
        try:
            if self.writable:
                with writing_to(self.folder):
                    self.folder.mkdir(0o700, parents=True, exist_ok=True)
                write_atomically(self.folder / name, piece.encoded())
        except InputError as error:
            self.writable = False
            logger.warning("If this forecast is stopped, it must start again. %s", error)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def name_for(*causes: Any) -> str:
    described = [_described(cause) if isinstance(cause, SeriesSet) else plain(cause) for cause in causes]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:32]


def _described(series: SeriesSet) -> list[Any]:
    labels = {
        name: hashlib.sha256(pd.util.hash_array(texts)).hexdigest() for name, texts in series.labels.items()
    }
    shape = [series.ids, series.columns, series.bounds.tolist(), plain(series.frequency)]
    return [fingerprint(series), labels, *shape]
