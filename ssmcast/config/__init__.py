"""One typed config, and the ways to arrive at it."""
