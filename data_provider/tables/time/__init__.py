"""What cells mean as times, and the axis on which those lie."""
