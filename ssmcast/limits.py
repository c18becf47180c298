"""The largest settings accepted: far above real use, and low enough to stop a slip before it fills memory."""

MAX_LOOKBACK = 100_000
MAX_HORIZON = 100_000
MAX_RIDGE_LOOKBACK = 8192  # a solve costs the cube of it
MAX_VALUES = 500_000_000  # in a batch of windows, or in one window of every series
