"""What surrounds the blocks."""
