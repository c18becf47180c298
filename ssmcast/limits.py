"""The largest settings accepted: far above real use, and low enough to stop a slip before it fills memory."""

MAX_LOOKBACK = 100_000
MAX_HORIZON = 100_000
