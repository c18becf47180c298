"""Forecasts from the user's own cutoffs, each made of the table as it stood then, and their scores."""
