"""What a run has scored on one data set: on its own, or zero-shot on another, which is stored beside that."""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ssmcast.config.schema import Config, DataConfig
from ssmcast.data_provider.sources import data_title, fingerprint
from ssmcast.exp.engine.evaluation import Evaluation
from ssmcast.exp.engine.task import Task
from ssmcast.exp.runs.folder import ERRORS, METRICS, Run
from ssmcast.validation import parse, plain

ZERO_SHOT = "zero-shot"  # the folder inside a run's


@dataclass(frozen=True)
class Stored:
    data: DataConfig
    data_hash: str
    targets: list[str]
    metrics: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Scored:
    run: Run
    file: str  # that has the metrics
    config: Config  # with the data that was scored
    data_hash: str
    targets: list[str]
    metrics: dict[str, Any]
    trained_on: "Scored | None" = None  # if that is other data

    @classmethod
    def own(cls, run: Run) -> "Scored":
        meta = run.meta
        return cls(run, METRICS, run.config, meta.data_hash, meta.layout.targets, run.metrics)

    def zero_shot(self, file: str) -> "Scored":
        content = self.run.json(file)
        with self.run.reading(file):
            one = parse(Stored, content)
        config = replace(self.config, data=one.data)
        return Scored(self.run, file, config, one.data_hash, one.targets, one.metrics, self)

    @property
    def place(self) -> Path:
        return self.run.path / self.file if self.trained_on else self.run.path

    def errors(self, split: str, horizon: int, metric: str) -> pd.DataFrame | None:
        """The `sum` and `count` of the errors at each period. None if they were not stored."""
        file = _errors_beside(self.file) if self.trained_on else ERRORS
        stored = self.run.tensors(file)[0] if self.run.has(file) else {}
        keys = [f"{split}/{horizon}/{name}" for name in ("period", metric, "count")]
        if not stored.keys() >= set(keys):
            return None
        period, sums, counts = (stored[key].double().numpy() for key in keys)
        return pd.DataFrame({"sum": sums, "count": counts}, period)


def zero_shot_files(run: Run) -> list[str]:
    return [f"{ZERO_SHOT}/{file.name}" for file in sorted((run.path / ZERO_SHOT).glob("*.json"))]


def store_zero_shot(run: Run, task: Task, result: Evaluation) -> Path:
    """In place of earlier scores on the same rows."""
    data = task.config.data
    data = replace(data, path=data.path and Path(data.path).name, root=None, mirrors=[])
    stored = Stored(data, fingerprint(task.data.series), task.data.layout.targets, result.metrics)
    rows = json.dumps([stored.data_hash, stored.targets, data.split, data.separate_splits])
    title = re.sub(r"[^\w.]+", "-", data_title(data)).strip("-.")
    file = f"{ZERO_SHOT}/{title:.60}_{hashlib.sha256(rows.encode()).hexdigest()[:8]}.json"
    run.write_tensors(_errors_beside(file), result.errors)
    run.write_json(file, plain(stored))
    return run.path / file


def _errors_beside(file: str) -> str:
    return file.removesuffix(".json") + ".safetensors"
