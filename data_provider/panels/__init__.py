"""Panels too large to work on at once: their series are dealt into shards, which are read one at a time."""

from ssmcast.data_provider.panels.panel import Panel, read_panel

__all__ = ["Panel", "read_panel"]
