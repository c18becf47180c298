"""The package mamba-ssm's signatures, import paths and parameter names on ssmcast's kernels, for any device.

Model files get it as `mamba_ssm`. docs/operations.md lists what it holds.
"""

from ssmcast.mamba_ssm.modules.mamba2 import Mamba2
from ssmcast.mamba_ssm.modules.mamba_simple import Mamba
from ssmcast.mamba_ssm.ops.selective_scan_interface import mamba_inner_fn, selective_scan_fn

__all__ = ["Mamba", "Mamba2", "mamba_inner_fn", "selective_scan_fn"]
