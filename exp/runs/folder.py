"""The run folder. Reading one parses YAML, JSON and safetensors, and runs none of their content."""

import json
import re
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from ssmcast.config.presets import named_folders, options, preset
from ssmcast.config.schema import Config, DataConfig
from ssmcast.data_provider.sources import data_title
from ssmcast.errors import InputError
from ssmcast.exp.runs import migration, tensor_files
from ssmcast.exp.runs.atomic import write_atomically, writing_to
from ssmcast.exp.runs.meta import FORMAT, Meta
from ssmcast.exp.runs.tensor_files import Tensors
from ssmcast.models.registry import ModelFileError
from ssmcast.pretrained import WeightsUnavailable
from ssmcast.validation import parse, plain

CONFIG, META, METRICS, HISTORY = "config.yaml", "meta.json", "metrics.json", "history.csv"
WEIGHTS, INTERVALS, CHECKPOINT = "model.safetensors", "intervals.safetensors", "checkpoint.safetensors"
FORECAST, BACKTEST, REPORT = "forecast.csv", "backtest.csv", "report.html"
SCORES, EFFECTS, SUMS, UNUSUAL = "scores.csv", "effects.csv", "sums.csv", "unusual.csv"
ERRORS = "errors.safetensors"
SHARD = "series-{}.safetensors"
SAVING = ".saving"  # marks a folder whose files are being written in one go
_MODEL_FILES = (CONFIG, META, METRICS, HISTORY, WEIGHTS, INTERVALS, CHECKPOINT, ERRORS, SHARD.format("*"))
TABLES = (FORECAST, BACKTEST, SCORES, EFFECTS, SUMS, UNUSUAL)
BACKTEST_TABLES = (BACKTEST, SCORES, "scores_by_step.csv", "scores_by_cutoff.csv")  # of `ssmcast backtest`
_TABLES = dict.fromkeys(TABLES + BACKTEST_TABLES)
_OUR_FILES = (*_MODEL_FILES, REPORT, *_TABLES, *(name.replace(".csv", ".parquet") for name in _TABLES))


@dataclass(frozen=True)
class Run:
    path: Path
    model_dirs: tuple[Path, ...] = ()  # the folders that the user has named for a model file

    @classmethod
    def for_config(cls, config: Config) -> "Run":
        """The folder that `config` is to be run in, which is not made yet."""
        if config.out:
            run = cls(Path(config.out).expanduser(), config.model_dirs)
            run.require_unused()
            return run
        title = re.sub(r"[^\w.]+", "-", f"{config.model_name}_{data_title(config.data)}").strip("-")
        name = f"{title:.60}_{config.pred_len}_{time.strftime('%Y%m%d-%H%M%S')}_{secrets.token_hex(3)}"
        return cls(Path(config.runs).expanduser() / name, config.model_dirs)

    @classmethod
    def open(cls, path: str | Path, model_dir: str | Path | None = None) -> "Run":
        run = cls(Path(path).expanduser(), named_folders(model_dir))
        if run.cut_short:
            raise InputError(f"{path} was stopped while it was being saved. Run the same forecast again.")
        if not run.has(CONFIG):
            raise InputError(
                f"{path} is no run folder: it has no {CONFIG}. Give the folder that a run printed."
            )
        if run.has(META) and run.format > FORMAT:
            raise InputError(
                f"{path} has format {run.format}, and this ssmcast reads up to {FORMAT}. Upgrade ssmcast."
            )
        return run

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    @property
    def cut_short(self) -> bool:
        """Whether it holds only the remains of a save that was killed, which the next one may clear."""
        return self.has(SAVING) and not self.has(METRICS)

    def require_writable(self) -> None:
        """Finds out before any work is spent, and leaves nothing behind."""
        with writing_to(self.path):
            nearest = next(place for place in (self.path, *self.path.absolute().parents) if place.exists())
            with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
                file.write(b"0")

    def require_unused(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file, but a run needs a folder. Choose another name.")
        if self.cut_short:
            return
        if self.has(CONFIG):
            raise InputError(
                f"{self.path} already holds a run. Choose another folder, or continue that run with "
                f"`ssmcast resume {self.path}`."
            )
        for file in self._our_files():
            raise InputError(
                f"{self.path} has a {file.name}, which the run would overwrite. Choose another folder."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes from writing here. The system frees the lock if this one is killed."""
        lock = FileLock(self.path / ".lock", blocking=False)
        with writing_to(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise InputError(
                    f"Another process is writing to {self.path}. Wait, or choose another folder."
                ) from None
        try:
            for name in (*_OUR_FILES, SAVING):
                for partial in self.path.glob(f".{name}.*.partial"):
                    partial.unlink()
            if self.cut_short:
                self._clear()
            yield
        finally:
            lock.release()

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """For a run that is written in one go, not resumed: a failure leaves the folder free again."""
        with self.locked():
            self.require_unused()
            self.write(SAVING, "")
            try:
                yield
            except BaseException:
                self._clear()
                raise
            (self.path / SAVING).unlink()

    def _our_files(self) -> list[Path]:
        return [file for pattern in _OUR_FILES for file in self.path.glob(pattern)]

    def _clear(self) -> None:
        for file in (*self._our_files(), self.path / SAVING):
            file.unlink()

    @property
    def format(self) -> int:
        stored = self.json(META)
        with self.reading(META):
            return int(stored["format"])

    @property
    def config(self) -> Config:
        with self.reading(CONFIG) as file:
            config = parse(Config, yaml.safe_load(file.read_bytes()))
        data = _without_foreign_downloads(config.data)
        began_in_format_1 = self.has(META) and self.json(META).get("code") is None
        config = migration.with_its_model(config) if began_in_format_1 else config
        return replace(config, data=data, model_dirs=self.model_dirs, format_1_imports=began_in_format_1)

    @property
    def meta(self) -> Meta:
        stored = self.json(META)
        with self.reading(META):
            return parse(Meta, stored)

    @property
    def metrics(self) -> dict[str, Any]:
        return self.json(METRICS)

    def json(self, name: str) -> dict[str, Any]:
        with self.reading(name) as file:
            return parse(dict[str, Any], json.loads(file.read_bytes()))

    def tensors(self, name: str) -> tuple[Tensors, dict[str, Any]]:
        """A safetensors file's tensors and its notes, if they match its checksum."""
        with self.reading(name) as file:
            tensors, metadata = tensor_files.read(file)
            if tensor_files.NOTES not in metadata and self.format == 1:
                return tensors, migration.notes(metadata)
            return tensors, tensor_files.checked_notes(tensors, metadata)

    def write(self, name: str, content: str | bytes) -> None:
        write_atomically(self.path / name, content)

    def write_config(self, config: Config) -> None:
        self.write(CONFIG, yaml.safe_dump(plain(config), sort_keys=False, allow_unicode=True))

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(plain(value), indent=1, ensure_ascii=False) + "\n")

    def write_tensors(self, name: str, tensors: Tensors, **notes: Any) -> None:
        self.write(name, tensor_files.encoded(tensors, notes))

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Turns whatever is wrong with a file's content into one clear error."""
        if not self.has(name):
            unfinished = f"Finish the run with `ssmcast resume {self.path}`."
            remedy = "Copy the folder again." if self.has(METRICS) else unfinished
            raise InputError(f"{self.path} has no {name}. {remedy}")
        try:
            yield self.path / name
        except (ModelFileError, WeightsUnavailable):
            raise
        except (
            OSError,
            LookupError,
            RuntimeError,
            TypeError,
            ValueError,
            SafetensorError,
            yaml.YAMLError,
        ) as error:
            cause = " ".join(str(error).split())
            raise InputError(
                f"{self.path / name} is damaged ({cause:.200}). Copy the folder again, or train anew."
            ) from error


def _without_foreign_downloads(data: DataConfig) -> DataConfig:
    """Only our own presets may say what is fetched and where it lands; someone else's folder may not."""
    if not data.mirrors:
        return data
    ours = preset(f"data/{data.name}")["data"] if data.name in options("data") else {}
    usual = data.files == ours.get("files") and (data.root is None or Path(data.root).is_dir())
    return replace(data, mirrors=ours.get("mirrors", []) if usual else [])
