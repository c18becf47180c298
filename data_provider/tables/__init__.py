"""Reads tables as people save them. The functions load on first use, so that `--help` imports no pandas."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ssmcast.data_provider.tables.options import ReadOptions

if TYPE_CHECKING:
    from ssmcast.data_provider.tables.read import read_series, read_table

__all__ = ["ReadOptions", "read_series", "read_table"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("ssmcast.data_provider.tables.read"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
