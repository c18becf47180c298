"""The package mamba-ssm's signatures, import paths and parameter names on ssmcast's kernels, for any device.

Model files get it as `mamba_ssm`. docs/operations.md lists what it holds.
"""

from ssmcast.mamba_ssm.modules.mamba2 import Mamba2 as Mamba2
from ssmcast.mamba_ssm.modules.mamba_simple import Mamba as Mamba
from ssmcast.mamba_ssm.ops.selective_scan_interface import mamba_inner_fn as mamba_inner_fn
from ssmcast.mamba_ssm.ops.selective_scan_interface import selective_scan_fn as selective_scan_fn
