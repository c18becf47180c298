"""The run folder, and the fitted model that it holds."""
