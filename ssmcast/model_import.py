"""Imports a model file that was written for TSLib's checkout, where `layers` and `utils` are top-level names.

The file and what it imports from its checkout get their own `__import__`, and live under a private package.
So `sys.path` stays as it is, and nothing else in the process sees those names.
"""

import builtins
import hashlib
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec, resolve_name, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn, cast

import torch

from ssmcast.config.presets import MODEL_FOLDERS, OUR_MODELS
from ssmcast.errors import InputError, unknown
from ssmcast.model_code import Source, hashes, imported_by, our_source

TSLIB_PACKAGES = ("layers", "models", "utils", "data_provider", "exp")
EMBED, OUR_EMBED = "layers.Embed", "ssmcast.layers.Embed"
MAMBA_SSM = "mamba_ssm"


def wants_installed_mamba_ssm() -> bool:
    """By default only where it can run, which is on CUDA."""
    known = ("auto", "ssmcast", "installed")
    setting = os.environ.get("SSMCAST_MAMBA_SSM", "").lower() or "auto"
    if setting not in known:
        raise unknown("value of SSMCAST_MAMBA_SSM", setting, known)
    installed = MAMBA_SSM in sys.modules or find_spec(MAMBA_SSM) is not None
    if setting == "installed" and not installed:
        raise InputError("SSMCAST_MAMBA_SSM=installed, but mamba-ssm is not. Install it, or unset that.")
    return setting == "installed" or (setting == "auto" and installed and torch.cuda.is_available())


def _import_our_mamba_ssm(name: str, fromlist: Any) -> ModuleType:
    def lacking(part: str) -> ImportError:
        return ModuleNotFoundError(
            f"ssmcast's mamba_ssm has no {part}, so this needs mamba-ssm itself", name=MAMBA_SSM
        )

    try:
        module = builtins.__import__(f"ssmcast.{name}", fromlist=fromlist)
    except ModuleNotFoundError as error:
        raise lacking(name) from error
    for wanted in fromlist or ():
        if wanted != "*" and not hasattr(module, wanted):
            raise lacking(f"{name}.{wanted}")
    return module if fromlist else sys.modules[f"ssmcast.{MAMBA_SSM}"]


class _NotInstalled(ModuleNotFoundError):
    def __init__(self, package: str, importer: str) -> None:
        super().__init__(f"No module named {package!r}", name=package)
        self.importer, self.pair = importer, (importer, package)


class _Absent:
    """Stands for a package that is not installed, and for all that is in it, until it is used."""

    def __init__(self, package: str) -> None:
        self._package = package

    def __getattr__(self, name: str) -> "_Absent":
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def _fail(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise InputError(f"The model uses the package {self._package}, which is not installed. Install it.")

    __call__ = __bool__ = __eq__ = __getitem__ = __iter__ = __mro_entries__ = _fail


class Checkout:
    """A model file and what it imports, as they are now: from the given folders first, and then from ours.

    Runs of format 1 were trained with `format_1_imports`: our embeddings wherever they have the names asked
    for, installed packages before the checkout's, and nothing from beside a folder called `model`.
    """

    def __init__(self, file: Path, folders: Sequence[Path], format_1_imports: bool = False) -> None:
        PathFinder.invalidate_caches()
        folders = list(dict.fromkeys([*folders, OUR_MODELS]))
        in_checkout = ("models",) if format_1_imports else MODEL_FOLDERS
        beside = [[one.parent, one] if one.name in in_checkout else [one] for one in folders]
        self.roots = [str(root) for roots in beside for root in roots]
        self.checkouts = [str(one.parent) for one in folders if one.name in in_checkout and one != OUR_MODELS]
        self.format_1_imports = format_1_imports
        self.our_mamba_ssm = not self._find(MAMBA_SSM) and not wants_installed_mamba_ssm()
        self.absent: set[tuple[str, str]] = set()  # a private module, and a package that it goes without
        self.name = f"{file.parent.name}.{file.stem}" if file.parent.name in in_checkout else file.stem
        self.sources = imported_by(self.name, self._read)
        self.code = hashes(self.sources)
        # Edited files get another package, so a long-lived process does not go on with the old ones.
        identity = repr([self.roots, format_1_imports, self.our_mamba_ssm, self.sources])
        self.package = "_model_files_" + hashlib.sha256(identity.encode()).hexdigest()[:12]
        self.builtins = vars(builtins) | {"__import__": self._import}

    def model(self) -> ModuleType:
        if self.package not in sys.modules:
            sys.modules[self.package] = module_from_spec(ModuleSpec(self.package, None, is_package=True))
            sys.modules[self.package].__path__ = self.roots
        while True:
            try:
                return self._module(self.name)
            except _NotInstalled as error:
                # A file of layers often imports for all models what few of them use. This comes after the
                # failure, so that the checkout's own `except ImportError` has had its turn.
                if error.importer == f"{self.package}.{self.name}" or error.pair in self.absent:
                    raise
                self.absent.add(error.pair)

    def _find(self, name: str) -> ModuleSpec | None:
        """One package may span several checkouts."""
        *packages, leaf = name.split(".")
        return PathFinder.find_spec(leaf, [str(Path(root, *packages)) for root in self.roots])

    def _read(self, name: str) -> Source | None:
        if name.partition(".")[0] == "ssmcast":
            return our_source(name)
        if name.partition(".")[0] == MAMBA_SSM and self.our_mamba_ssm:
            return our_source(f"ssmcast.{name}")
        spec = self._find(name)
        if not (spec and spec.origin):
            return None
        path = Path(spec.origin)
        if name == EMBED and path.parent == OUR_MODELS.parent / "layers":
            return our_source(OUR_EMBED)
        return Source(name, path, path.read_bytes())

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level:
            absolute = resolve_name("." * level + name, globals["__package__"])
            name = absolute.removeprefix(self.package).lstrip(".")
        elif top == MAMBA_SSM and self.our_mamba_ssm:
            return _import_our_mamba_ssm(name, fromlist)
        elif self._is_imported_as_usual(top):
            return builtins.__import__(name, globals, locals, fromlist)
        elif top not in TSLIB_PACKAGES and not self._find(top):
            error = _NotInstalled(top, (globals or {}).get("__name__", ""))
            if error.pair not in self.absent or "*" in (fromlist or ()):
                raise error
            return cast(ModuleType, _Absent(top))
        if self.format_1_imports and name == EMBED and fromlist:
            ours = import_module(OUR_EMBED)
            if all(hasattr(ours, wanted) for wanted in fromlist):
                return ours
        module = self._module(name)
        for wanted in fromlist or ():
            if wanted != "*" and hasattr(module, "__path__") and not hasattr(module, wanted):
                self._module(f"{name}.{wanted}".lstrip("."))
        return module if fromlist else self._module(top)

    def _is_imported_as_usual(self, top: str) -> bool:
        """As for a script in the checkout, a file there wins over an installed package of its name."""
        if top in TSLIB_PACKAGES or not (top in sys.modules or find_spec(top)):
            return False
        own = PathFinder.find_spec(top, self.checkouts)
        if self.format_1_imports or not (own and own.origin) or top in ("ssmcast", *sys.stdlib_module_names):
            return True
        usual = sys.modules[top].__spec__ if top in sys.modules else find_spec(top)
        return bool(usual and usual.origin and Path(usual.origin).resolve() == Path(own.origin).resolve())

    def _module(self, name: str) -> ModuleType:
        private = f"{self.package}.{name}".rstrip(".")
        if private in sys.modules:
            return sys.modules[private]
        parent_name, _, leaf = name.rpartition(".")
        parent = self._module(parent_name)
        if private in sys.modules:  # the parent's __init__.py has imported it
            return sys.modules[private]
        source = self.sources.get(name) or self._read(name)
        if source and source.module == OUR_EMBED:
            sys.modules[private] = import_module(OUR_EMBED)
        elif source or self._find(name):
            self._execute(private, source, [str(Path(root, *name.split("."))) for root in self.roots])
        else:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        setattr(parent, leaf, sys.modules[private])
        return sys.modules[private]

    def _execute(self, private: str, source: Source | None, places: list[str]) -> None:
        """Runs the very text that was hashed. Without a source, it is a folder with no __init__.py."""
        spec = (source and spec_from_file_location(private, source.path)) or ModuleSpec(
            private, None, is_package=True
        )
        module = sys.modules[private] = module_from_spec(spec)
        vars(module)["__builtins__"] = self.builtins
        if spec.submodule_search_locations is not None:
            module.__path__ = places
        try:
            if source and source.path.suffix == ".py":
                exec(compile(source.text, source.path, "exec", dont_inherit=True), vars(module))
            elif spec.loader:  # a compiled module
                spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[private]
            raise
