"""The state folder. Reading one parses JSON, Parquet and safetensors, and runs none of their content.

Each save writes a new folder inside it. It counts from the one rename that makes state.json name that folder.
"""

import hashlib
import json
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import pandas as pd
import pyarrow as pa
from pydantic import Field
from safetensors import SafetensorError

from ssmcast import __version__
from ssmcast.data_provider.growing.table import GrowingTable, Habits
from ssmcast.errors import InputError
from ssmcast.exp.engine.inference import Carry
from ssmcast.exp.runs.atomic import replacing, write_atomically, writing_to
from ssmcast.exp.runs.folder import Run
from ssmcast.forecast.stream import packing
from ssmcast.forecast.stream.packing import STATES_A_FILE, Holdings, RowNotes
from ssmcast.validation import parse, plain

FORMAT = 1
MANIFEST, ROWS, FORECAST = "state.json", "rows.parquet", "forecast.parquet"
IDS, CARRY = "ids-{}.parquet", "carry-{:05}.safetensors"
VERSION = r"^state-[0-9a-f]{16}$"
ANEW = "start a new state from the whole table"


@dataclass(frozen=True)
class Manifest:
    format: int
    ssmcast: str  # the release that wrote it; another may read the rows otherwise, and drops the carry
    run: str  # the mark of the run
    version: Annotated[str, Field(pattern=VERSION)]  # the folder that holds the files
    sha256: dict[str, str]  # of each of them
    levels: list[float]
    habits: Habits
    told: list[str]
    rows: RowNotes
    carried: list[tuple[str, str, str]]


@dataclass(frozen=True)
class StateFolder:
    path: Path

    @property
    def begun(self) -> bool:
        return (self.path / MANIFEST).exists()

    def locked(self) -> AbstractContextManager[None]:
        """To be held while it is read or written."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file, but a state needs a folder. Choose another name.")
        return Run(self.path).locked()

    def read(self, run: str) -> tuple[Holdings, str]:
        """Also the version that was read."""
        manifest = self._manifest()
        if manifest.run != run:
            raise InputError(
                f"{self.path} is the state of another run. Name that run, or for this one {ANEW} in another "
                "folder."
            )

        def loaded(name: str, read: Callable[[Path], Any]) -> Any:
            with self._reading(path := self.path / manifest.version / name):
                if _sha256(path) != manifest.sha256[name]:
                    raise ValueError("its content does not match its checksum")
                return read(path)

        rows = loaded(ROWS, partial(packing.read_rows, notes=manifest.rows))
        typed = {
            key: name for place, key in enumerate(rows.keys) if (name := IDS.format(place)) in manifest.sha256
        }
        key_values = {key: loaded(name, pd.read_parquet)["value"] for key, name in typed.items()}
        carry: Carry = {}
        for name, keys in _carry_files(manifest.carried if manifest.ssmcast == __version__ else []):
            carry.update(zip(keys, loaded(name, partial(packing.read_states, count=len(keys))), strict=True))
        table = GrowingTable(rows, manifest.habits, key_values)
        forecast = loaded(FORECAST, pd.read_parquet)
        return Holdings(table, manifest.levels, forecast, manifest.told, carry), manifest.version

    def write(self, held: Holdings, run: str, may_replace: set[str]) -> str:
        """Returns the new version. It `may_replace` only those whose rows it has."""
        earlier = self._manifest().version if self.begun else None
        if earlier and earlier not in may_replace:
            raise InputError(
                f"{self.path} holds a state that this stream has not read, whose rows would be lost. Open "
                "that one and update it, or save to another folder."
            )
        self._clear(but=earlier)
        version, sha256 = f"state-{secrets.token_hex(8)}", {}
        try:
            for name, write in _files(held):
                with replacing(path := self.path / version / name) as file:
                    write(file)
                sha256[name] = _sha256(path)
        except BaseException:
            self._clear(but=earlier)
            raise
        rows, habits = RowNotes.of(held.table.rows), held.table.habits
        manifest = plain(
            Manifest(
                FORMAT, __version__, run, version, sha256, held.levels, habits, held.told, rows, [*held.carry]
            )
        )
        write_atomically(
            self.path / MANIFEST, json.dumps(manifest | {"checksum": _checksum(manifest)}) + "\n"
        )
        self._clear(but=version)
        return version

    def _manifest(self) -> Manifest:
        with self._reading(path := self.path / MANIFEST):
            stored = json.loads(path.read_bytes())
            if stored["format"] <= FORMAT:
                if stored.pop("checksum") != _checksum(stored):
                    raise ValueError("its content does not match its checksum")
                return parse(Manifest, stored)
        raise InputError(
            f"{self.path} has format {stored['format']}, and this ssmcast reads up to {FORMAT}. "
            "Upgrade ssmcast."
        )

    def _clear(self, but: str | None) -> None:
        """Removes the earlier version, and what a killed save has left."""
        with writing_to(self.path):
            for unfinished in self.path.glob(f".{MANIFEST}.*.partial"):
                unfinished.unlink()
            for folder in self.path.iterdir():
                if re.match(VERSION, folder.name) and folder.name != but:
                    shutil.rmtree(folder)

    @staticmethod
    @contextmanager
    def _reading(path: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, LookupError, RuntimeError, TypeError, ValueError, SafetensorError) as error:
            cause = " ".join(str(error).split())
            raise InputError(
                f"{path} is damaged ({cause:.200}). Copy the folder again, or {ANEW}."
            ) from error


def _files(held: Holdings) -> Iterator[tuple[str, Callable[[BinaryIO], object]]]:
    table = held.table
    yield ROWS, partial(packing.write_rows, table.rows)
    yield FORECAST, partial(held.forecast.to_parquet, index=False)
    for place, key in enumerate(table.rows.keys):
        with suppress(KeyError, pa.ArrowException):  # ids that are text, or of mixed types, come back as text
            typed = table.key_values[key].to_frame("value").to_parquet()
            yield IDS.format(place), lambda file, typed=typed: file.write(typed)  # type: ignore[misc]
    for name, keys in _carry_files(list(held.carry)):
        yield name, partial(packing.write_states, [held.carry[key] for key in keys])


def _carry_files(keys: list[tuple[str, str, str]]) -> Iterator[tuple[str, list[tuple[str, str, str]]]]:
    for number, start in enumerate(range(0, len(keys), STATES_A_FILE)):
        yield CARRY.format(number), keys[start : start + STATES_A_FILE]


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest).encode()).hexdigest()
