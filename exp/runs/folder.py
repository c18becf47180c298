"""The run folder. Reading one parses YAML, JSON and safetensors, and runs none of their content."""

import json
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import yaml
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ssmcast.config.presets import named_folders, options, preset
from ssmcast.config.schema import Config, DataConfig
from ssmcast.data_provider.sources import data_title
from ssmcast.errors import InputError
from ssmcast.exp.runs.atomic import write_atomically, writing_to
from ssmcast.exp.runs.meta import FORMAT, Meta
from ssmcast.models.registry import ModelFileError
from ssmcast.validation import parse, plain

CONFIG, META, METRICS, HISTORY = "config.yaml", "meta.json", "metrics.json", "history.csv"
WEIGHTS, INTERVALS, CHECKPOINT = "model.safetensors", "intervals.safetensors", "checkpoint.safetensors"
FORECAST, BACKTEST, REPORT = "forecast.csv", "backtest.csv", "report.html"
_OUR_FILES = (CONFIG, META, METRICS, HISTORY, WEIGHTS, INTERVALS, CHECKPOINT, FORECAST, BACKTEST, REPORT)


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
        name = f"{time.strftime('%Y%m%d-%H%M%S')}_{title:.60}_{config.pred_len}_{secrets.token_hex(3)}"
        return cls(Path(config.runs).expanduser() / name, config.model_dirs)

    @classmethod
    def open(cls, path: str | Path, model_dir: str | Path | None = None) -> "Run":
        run = cls(Path(path).expanduser(), named_folders(model_dir))
        if not run.has(CONFIG):
            raise InputError(
                f"{path} is no run folder: it has no {CONFIG}. Give the folder that a run printed."
            )
        if run.has(META):
            with run.reading(META) as file:
                stored = int(json.loads(file.read_bytes())["format"])
            if stored > FORMAT:
                raise InputError(
                    f"{path} has format {stored}, and this ssmcast reads up to {FORMAT}. Upgrade ssmcast."
                )
        return run

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def require_unused(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file, but a run needs a folder. Choose another name.")
        if self.has(CONFIG):
            raise InputError(
                f"{self.path} already holds a run. Choose another folder, or continue that run with "
                f"`ssmcast resume {self.path}`."
            )
        for name in filter(self.has, _OUR_FILES):
            raise InputError(
                f"{self.path} has a {name}, which the run would overwrite. Choose another folder."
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
            for name in _OUR_FILES:
                for partial in self.path.glob(f".{name}.*.partial"):
                    partial.unlink()
            yield
        finally:
            lock.release()

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """For a run that is written in one go, not resumed: a failure leaves the folder free again."""
        self.require_unused()
        try:
            yield
        except BaseException:
            for name in _OUR_FILES:
                (self.path / name).unlink(missing_ok=True)
            raise

    @property
    def config(self) -> Config:
        with self.reading(CONFIG) as file:
            config = parse(Config, yaml.safe_load(file.read_bytes()))
        return replace(config, data=_without_foreign_downloads(config.data), model_dirs=self.model_dirs)

    @property
    def meta(self) -> Meta:
        with self.reading(META) as file:
            return parse(Meta, json.loads(file.read_bytes()))

    @property
    def metrics(self) -> dict[str, Any]:
        with self.reading(METRICS) as file:
            return parse(dict[str, Any], json.loads(file.read_bytes()))

    def tensors(self, name: str) -> tuple[dict[str, Tensor], dict[str, str]]:
        """A safetensors file's tensors and its notes."""
        with self.reading(name) as file, safe_open(file, "pt") as stored:
            return {key: stored.get_tensor(key).clone() for key in stored.keys()}, stored.metadata() or {}  # noqa: SIM118

    def write(self, name: str, content: str | bytes) -> None:
        write_atomically(self.path / name, content)

    def write_config(self, config: Config) -> None:
        self.write(CONFIG, yaml.safe_dump(plain(config), sort_keys=False, allow_unicode=True))

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(plain(value), indent=1, ensure_ascii=False) + "\n")

    def write_tensors(self, name: str, tensors: dict[str, Tensor], **notes: str) -> None:
        copies = {key: value.detach().cpu().clone().contiguous() for key, value in tensors.items()}
        self.write(name, safetensors.torch.save(copies, notes or None))

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Turns whatever is wrong with a file's content into one clear error."""
        if not self.has(name):
            unfinished = f"Finish the run with `ssmcast resume {self.path}`."
            remedy = "Copy the folder again." if self.has(METRICS) else unfinished
            raise InputError(f"{self.path} has no {name}. {remedy}")
        try:
            yield self.path / name
        except ModelFileError:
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
