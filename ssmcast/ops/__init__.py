"""State-space operations on tensors. docs/operations.md describes them."""

from ssmcast.ops.scan import default_backend, selective_scan

__all__ = ["default_backend", "selective_scan"]
