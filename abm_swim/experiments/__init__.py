"""Scenarios, studies, checkpoints, output directories, reports and sweeps."""
