"""The rate at which a model is played in an animation or in the viewer."""

from collections.abc import Iterable

import numpy as np

from abm_swim.phases.base import Phase
from abm_swim.phases.recording import Record
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.resolution import estimate_flow_scales


def compute_playback_rate(model: SwimModel, phases: Iterable[Phase] = ()) -> float:
    """Return the model time to show per second, so that swimmers can be followed by eye."""
    speeds = [p.get_values("speed", p.rows).max(initial=0) for p in model.populations]
    speed = max(speeds, default=0.0) + estimate_flow_scales(model)[0]
    crossing_time = max(model.domain.size) / speed if speed else 100 * model.dt
    rates = [phase.duration / 30 for phase in phases if isinstance(phase, Record)]
    rate = min(rates, default=crossing_time / 4)
    return float(np.clip(rate, crossing_time / 15, crossing_time / 1.5))
