"""What cells mean as numbers."""
