"""meta.json: what a run was fitted on, and where."""

import platform
import subprocess
from dataclasses import dataclass, field
from importlib.metadata import version

import torch

import ssmcast
from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.download import CHECKOUT
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.sources import fingerprint
from ssmcast.model_code import Code
from ssmcast.models.registry import code_of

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
    code: Code | None = None  # what the model imported; unknown for a run that began in format 1
    unread: list[str] = field(default_factory=list)  # the keys that were set, but that the model never read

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
            code=None if config.format_1_imports else code_of(config),
        )


def _git_commit() -> str | None:
    if not (CHECKOUT / ".git").exists():
        return None
    try:
        result = subprocess.run(["git", "rev-parse", "HEAD"], cwd=CHECKOUT, capture_output=True, text=True)
    except FileNotFoundError:
        return None
    return result.stdout.strip() or None
