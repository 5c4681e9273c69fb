"""Atomic writes, input limits and the location of errors in user code."""
