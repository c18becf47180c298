"""Training, scoring, run folders and forecasts."""
