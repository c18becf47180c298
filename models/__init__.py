"""One file and one `Model` class per model."""
