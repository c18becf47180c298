"""A table that comes in parts, as a stream gets it."""
