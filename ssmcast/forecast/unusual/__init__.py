"""Odd history: outliers, shifts, outages and shocks, kept from the models and listed for the user."""

from ssmcast.forecast.unusual.masks import masked
from ssmcast.forecast.unusual.screening import Screened, screen

__all__ = ["Screened", "masked", "screen"]
