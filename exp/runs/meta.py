"""meta.json: what a run was fitted on, and where."""

import platform
import subprocess
from dataclasses import dataclass
from importlib.metadata import version

import torch

import ssmcast
from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.download import CHECKOUT
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.sources import fingerprint

FORMAT = 2


@dataclass(frozen=True)
class Meta:
    format: int
    versions: dict[str, str]
    git_commit: str | None
    data_hash: str
    layout: Layout
    findings: list[str]
    device: str
    scan_backend: str

    @classmethod
    def of(cls, config: Config, data: Dataset, device: torch.device, findings: list[str]) -> "Meta":
        libraries = {name: version(name) for name in ("torch", "numba", "numpy", "pandas")}
        backend = config.model.get("backend", "auto")
        return cls(
            format=FORMAT,
            versions={"ssmcast": ssmcast.__version__, "python": platform.python_version(), **libraries},
            git_commit=_git_commit(),
            data_hash=fingerprint(data.series),
            layout=data.layout,
            findings=findings,
            device=str(device),
            scan_backend=ssmcast.ops.default_backend(device) if backend == "auto" else backend,
        )


def _git_commit() -> str | None:
    if not (CHECKOUT / ".git").exists():
        return None
    try:
        result = subprocess.run(["git", "rev-parse", "HEAD"], cwd=CHECKOUT, capture_output=True, text=True)
    except FileNotFoundError:
        return None
    return result.stdout.strip() or None
