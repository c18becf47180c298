"""Forecasts of a user's own table."""
