"""Mamba-2's norm."""

from ssmcast.layers.Mamba2 import GatedRMSNorm as RMSNorm

__all__ = ["RMSNorm"]
