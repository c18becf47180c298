"""Odd history: outliers, shifts, outages and shocks, kept from the models and listed for the user."""
