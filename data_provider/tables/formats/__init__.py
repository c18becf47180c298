"""From a file or a frame to cells, one module for each format."""
