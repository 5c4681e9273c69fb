"""Flows and scalar fields that are given on a regular grid, such as PIV measurements."""
