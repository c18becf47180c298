"""State-space operations on tensors. docs/operations.md describes them."""

from ssmcast.ops.duality import ssd
from ssmcast.ops.linear_ssm import (
    causal_convolution,
    discretize_bilinear,
    hippo_legs,
    random_ssm,
    ssm_kernel,
    ssm_recurrence,
)
from ssmcast.ops.scan import default_backend, selective_scan

__all__ = [
    "causal_convolution",
    "default_backend",
    "discretize_bilinear",
    "hippo_legs",
    "random_ssm",
    "selective_scan",
    "ssd",
    "ssm_kernel",
    "ssm_recurrence",
]
