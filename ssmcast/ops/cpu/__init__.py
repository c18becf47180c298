"""The torch side of the numba back end: lays out tensors for `ops.kernels` and runs them."""
