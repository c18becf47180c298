"""Drivers, holidays and the calendar: taken out before any model, and put back after it."""

from ssmcast.forecast.effects.choice import Effects, choose_effects
from ssmcast.forecast.effects.estimate import Estimate
from ssmcast.forecast.effects.learning import Memory

__all__ = ["Effects", "Estimate", "Memory", "choose_effects"]
