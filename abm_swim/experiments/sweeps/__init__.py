"""A scenario over a grid of parameters."""
