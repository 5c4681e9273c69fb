"""Redrawing published figures, and judging published numbers against ours.

A figure is a module with three functions:

- `simulate(run)` runs the simulations, and returns a dict of datasets, which are saved.
- `draw(data)` returns a Matplotlib figure, from that dict alone.
- `compare(data)` returns a list of `Claim`s, from that dict alone.
"""

from abm_swim.reproduction.claims import LIMIT, Above, Claim, Example, Value, difference
from abm_swim.reproduction.scripts import Data, Run

__all__ = ["LIMIT", "Above", "Claim", "Data", "Example", "Run", "Value", "difference"]
