"""Imports a model file that was written for TSLib's checkout, where `layers` and `utils` are top-level names.

The file and what it imports from its checkout get their own `__import__`, and live under a private package.
So `sys.path` stays as it is, and nothing else in the process sees those names.
"""

import builtins
import hashlib
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

TSLIB_PACKAGES = ("layers", "models", "utils", "data_provider", "exp")


class Checkout:
    """The code in and, for a folder called `models`, beside some folders of model files."""

    def __init__(self, folders: Sequence[Path]) -> None:
        beside = [[folder.parent, folder] if folder.name == "models" else [folder] for folder in folders]
        self.roots = [str(root) for roots in beside for root in roots]
        self.package = "_model_files_" + hashlib.sha256(repr(self.roots).encode()).hexdigest()[:8]
        self.builtins = vars(builtins) | {"__import__": self._import}
        if self.package not in sys.modules:
            sys.modules[self.package] = module_from_spec(ModuleSpec(self.package, None, is_package=True))
            sys.modules[self.package].__path__ = self.roots

    def model(self, file: Path) -> ModuleType:
        return self._module(f"models.{file.stem}" if file.parent.name == "models" else file.stem)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level:
            absolute = resolve_name("." * level + name, globals["__package__"])
            name = absolute.removeprefix(self.package).lstrip(".")
        elif top not in TSLIB_PACKAGES and (top in sys.modules or find_spec(top)):
            return builtins.__import__(name, globals, locals, fromlist)
        if name == "layers.Embed" and fromlist:
            ours = import_module("ssmcast.layers.Embed")
            if all(hasattr(ours, wanted) for wanted in fromlist):  # else the user has added to theirs
                return ours
        module = self._module(name)
        for wanted in fromlist or ():
            if wanted != "*" and hasattr(module, "__path__") and not hasattr(module, wanted):
                self._module(f"{name}.{wanted}".lstrip("."))
        return module if fromlist else self._module(top)

    def _module(self, name: str) -> ModuleType:
        private = f"{self.package}.{name}".rstrip(".")
        if private in sys.modules:
            return sys.modules[private]
        parent_name, _, leaf = name.rpartition(".")
        parent = self._module(parent_name)
        if private in sys.modules:  # the parent's __init__.py has imported it
            return sys.modules[private]
        places = list(getattr(parent, "__path__", ()))
        spec = PathFinder.find_spec(private, places)
        if spec is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        module = sys.modules[private] = module_from_spec(spec)
        vars(module)["__builtins__"] = self.builtins
        if spec.submodule_search_locations is not None:  # one package may span several checkouts
            module.__path__ = [str(Path(place) / leaf) for place in places]
        try:
            if spec.loader:
                spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[private]
            raise
        setattr(parent, leaf, module)
        return module
