"""The Triton back end. Only its `*_kernels` modules import Triton, and they load at first use."""
