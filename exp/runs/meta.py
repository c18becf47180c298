"""meta.json: what a run was fitted on, and where."""

import platform
import subprocess
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import torch

import ssmcast
from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.download import CHECKOUT
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.scaling import Scaler
from ssmcast.data_provider.sources import fingerprint

FORMAT = 1


@dataclass(frozen=True)
class Meta:
    format: int
    versions: dict[str, str]
    git_commit: str | None
    data_hash: str
    layout: Layout
    findings: list[str]
    scaler: dict[str, list[list[bool | float]]]  # a Scaler's fields, each [series, columns]
    device: str
    scan_backend: str
    ends: list[int] | None = None  # if the run learned from every row: the position after each series' last

    @classmethod
    def of(
        cls, config: Config, data: Dataset, scaler: Scaler, device: torch.device, findings: list[str]
    ) -> "Meta":
        libraries = {name: version(name) for name in ("torch", "numba", "numpy", "pandas")}
        backend = config.model.get("backend", "auto")
        ends = data.series.positions[data.bounds[:-1]] + data.lengths
        return cls(
            format=FORMAT,
            versions={"ssmcast": ssmcast.__version__, "python": platform.python_version(), **libraries},
            git_commit=_git_commit(),
            data_hash=fingerprint(data.series),
            layout=data.layout,
            findings=findings,
            scaler={part: values.tolist() for part, values in vars(scaler).items()},
            device=str(device),
            scan_backend=ssmcast.ops.default_backend(device) if backend == "auto" else backend,
            ends=ends.tolist() if config.task == "rolling_forecast" else None,
        )

    def __post_init__(self) -> None:
        shape = (len(self.layout.ids or [None]), len(self.layout.inputs) + self.layout.n_future)
        if any(np.shape(self.scaler.get(part, ())) != shape for part in ("mean", "std", "signed")):
            raise ValueError("the scaler does not fit the columns")
        if self.ends is not None and len(self.ends) != shape[0]:
            raise ValueError("the ends do not fit the series")

    def stored_scaler(self) -> Scaler:
        mean, std, signed = (np.array(self.scaler[part], np.float64) for part in ("mean", "std", "signed"))
        return Scaler(mean, std, signed != 0)


def _git_commit() -> str | None:
    if not (CHECKOUT / ".git").exists():
        return None
    try:
        result = subprocess.run(["git", "rev-parse", "HEAD"], cwd=CHECKOUT, capture_output=True, text=True)
    except FileNotFoundError:
        return None
    return result.stdout.strip() or None
