"""What the CPU kernels keep between processes: their machine code, and the verdicts of their trials."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

PACKAGE = Path(__file__).parent.parent


def cache_file(name: str, sources: Path, *causes: object) -> Path:
    """A path that changes with the processor, the compiler, the Python files in `sources` and `causes`."""
    import llvmlite.binding  # on first use, so that ssmcast still imports where it cannot be loaded

    from ssmcast.ops.kernels.target import processor

    compiler = llvmlite.binding.get_process_triple(), llvmlite.__version__
    key = hashlib.sha256(repr((causes, processor(), compiler)).encode())
    for source in sorted(sources.rglob("*.py")):
        key.update(source.read_bytes())
    path = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("ssmcast")) / "kernels" / name
    return path.with_stem(f"{path.stem}-{key.hexdigest()[:24]}")


def recall(path: Path) -> bytes | None:
    """What `remember` stored, unless it is gone or damaged: damaged code would crash the process."""
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
    return None


def remember(path: Path, content: bytes) -> None:
    with suppress(OSError):  # with nowhere to write, each process works it out for itself
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as drafts:
            draft = Path(drafts, path.name)
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(path)
