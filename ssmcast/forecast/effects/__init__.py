"""Drivers, holidays and the calendar: taken out before any model, and put back after it."""
