"""Figures from results. Each function takes and returns Matplotlib axes."""

from abm_swim.plots.chemicals import chemical
from abm_swim.plots.fields import field
from abm_swim.plots.learning import learning_curve
from abm_swim.plots.policies import policy
from abm_swim.plots.style import COLOURS, GREYS, PAPER, figure
from abm_swim.plots.sweeps import sweep
from abm_swim.plots.tracks import tracks

__all__ = [
    "COLOURS",
    "GREYS",
    "PAPER",
    "chemical",
    "field",
    "figure",
    "learning_curve",
    "policy",
    "sweep",
    "tracks",
]
