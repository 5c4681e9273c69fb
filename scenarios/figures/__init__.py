"""A script for each published figure. `abm-swim reproduce COPY.py` runs a copy of one."""
