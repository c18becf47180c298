"""Which code a model is made of, found by following its import statements without running them."""

import ast
import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

Code = dict[str, str]  # a hash for each file, by its path from the checkout's root

OF_THE_LOSS = "loss:"  # stands before the files of a loss of the user's own
PACKAGE = Path(__file__).parent
MODEL_PARTS = ("ssmcast.models", "ssmcast.layers", "ssmcast.mamba_ssm", "ssmcast.ops")
# Kernels are checked against the plain forms in ssmcast/ops, so they change nothing but rounding.
KERNELS = ("ssmcast.ops.cpu", "ssmcast.ops.gpu", "ssmcast.ops.kernels")


@dataclass(frozen=True)
class Source:
    """A module's file, as it was when it was read."""

    module: str
    path: Path
    text: bytes

    @cached_property
    def statements(self) -> list[ast.stmt]:
        try:
            return [one for one in ast.parse(self.text).body if not _does_nothing(one)]
        except (SyntaxError, ValueError):  # which is reported if the module is ever imported
            return [ast.Return(ast.Constant(self.text))]

    @property
    def is_package(self) -> bool:
        return self.path.stem == "__init__"

    @cached_property
    def code(self) -> Code:
        """Comments, docstrings and layout do not count, nor does a file that has nothing else."""
        name = self.module.replace(".", "/") + "/__init__" * self.is_package + self.path.suffix
        digest = hashlib.sha256(ascii(_syntax(self.statements)).encode()).hexdigest()
        return {name: digest[:12]} if self.statements else {}

    @cached_property
    def imports(self) -> list[str]:
        """Wherever they stand, in functions too. After `from a import b`, `a.b` may be a module."""
        package = self.module if self.is_package else self.module.rpartition(".")[0]
        names = []
        for node in _outside_expressions(self.statements):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):  # too many dots
                    base = resolve_name("." * node.level + (node.module or ""), f"root.{package}".rstrip("."))
                    base = base.partition(".")[2] if node.level else base
                    names += [f"{base}.{alias.name}".lstrip(".") for alias in node.names]
        return names


def imported_by(module: str, read: Callable[[str], Source | None]) -> dict[str, Source]:
    """The module, its packages and all that they import, as far as `read` finds their sources."""
    found: dict[str, Source | None] = {}
    waiting = [module]
    while waiting:
        for name in _with_packages(waiting.pop()):
            if name not in found:
                source = found[name] = read(name)
                waiting += source.imports if source else []
    return {name: source for name, source in found.items() if source}


@cache  # as Python imports it: once in a process
def our_source(module: str) -> Source | None:
    """Of those parts of ssmcast that decide what a model computes."""
    if not module.startswith(MODEL_PARTS) or module.startswith(KERNELS):
        return None
    path = PACKAGE.joinpath(*module.split(".")[1:])
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return Source(module, path, path.read_bytes()) if path.is_file() else None


def hashes(sources: dict[str, Source]) -> Code:
    return dict(sorted(pair for source in sources.values() for pair in source.code.items()))


def model_and_loss(code: Code) -> tuple[Code, Code]:
    of_the_loss = {name: digest for name, digest in code.items() if name.startswith(OF_THE_LOSS)}
    return {name: digest for name, digest in code.items() if name not in of_the_loss}, of_the_loss


def version(code: Code) -> str:
    """A short name for it, which does not depend on how the files' folders are called."""
    files = sorted((name.rpartition("/")[2], digest) for name, digest in code.items())
    return hashlib.sha256(ascii(files).encode()).hexdigest()[:6]


def changed_files(one: Code, other: Code) -> list[str]:
    if version(one) == version(other):
        return []
    return sorted({name for name, _ in one.items() ^ other.items()})


def _with_packages(module: str) -> Iterator[str]:
    while module:
        yield module
        module = module.rpartition(".")[0]


def _outside_expressions(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if not isinstance(node, ast.expr):
            yield node
            yield from _outside_expressions(ast.iter_child_nodes(node))


def _does_nothing(node: Any) -> bool:
    """A docstring, or `pass`."""
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _syntax(node: Any) -> Any:
    """The tree as plain data. Unlike `ast.dump`, it omits the empty fields that each Python adds."""
    if isinstance(node, list):
        return [_syntax(part) for part in node if not _does_nothing(part)]
    if isinstance(node, ast.AST):
        fields = {name: _syntax(part) for name, part in ast.iter_fields(node) if part not in (None, [])}
        return type(node).__name__, fields
    return node
