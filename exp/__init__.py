"""Experiments for researchers: runs, sweeps, searches and their results."""
