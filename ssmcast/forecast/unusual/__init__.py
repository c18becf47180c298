"""Odd history: outliers, shifts, outages and shocks, kept from the models and listed for the user."""

from ssmcast.forecast.unusual.masks import from_launch, idle_periods, periods_of, without_periods
from ssmcast.forecast.unusual.screening import Screened, screen

__all__ = ["Screened", "from_launch", "idle_periods", "periods_of", "screen", "without_periods"]
