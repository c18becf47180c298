"""Forecasts that take only the new rows, and the state that they keep between them."""

from ssmcast.forecast.stream.folder import StateFolder
from ssmcast.forecast.stream.updating import Stream

__all__ = ["StateFolder", "Stream"]
