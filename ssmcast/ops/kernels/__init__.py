"""The CPU kernels, in numba. Only a first run imports them: `ops.cpu` keeps their machine code."""
