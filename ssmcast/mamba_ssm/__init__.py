"""The package mamba-ssm's signatures, import paths and parameter names on ssmcast's kernels, for any device.

Model files get it as `mamba_ssm`. docs/operations.md lists what it holds.
"""

from ssmcast.mamba_ssm.modules.mamba_simple import Mamba

__all__ = ["Mamba"]
