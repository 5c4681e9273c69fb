"""Validation of a swimmer before a run, and error messages for its faults during one."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from abm_swim.engine.store import Store
from abm_swim.errors import InputError, SimulationError
from abm_swim.simulation.episode import Status
from abm_swim.simulation.substeps import MAX_SUBSTEPS

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer

FAULT_MESSAGES = {
    Status.BAD_STATE: "sensed a value that is not finite or fits no bin: {swimmer.sensor.readings}",
    Status.BAD_ACTION: "chose action {swimmer.action}; choose() must return an integer "
    "from 0 to {max_action}",
    Status.BAD_REWARD: "got a reward that is not finite; check for a division by zero in reward()",
    Status.BAD_STEP: f"needs over {MAX_SUBSTEPS:,} substeps, or its velocity() or "
    "turning() is not finite; check its parameters, or use a smaller dt",
    Status.BAD_FORCE: "has a force or torque that is not finite, or too large for dt = "
    "{swimmer.model.dt:g}: in one step, the force {swimmer._force} would move it beyond its "
    "interaction_radius, or the torque {swimmer._torque} would turn it by over π. Use a smaller "
    "dt, and start swimmers without overlaps",
    Status.BAD_TURN: "would turn out of its plane; in 2D, turning() must return Vec(0, 0, rate)",
    Status.BAD_POSITION: "found no free start position in the domain; give it a position",
}
NOT_FINITE_MESSAGE = (
    "has a position or heading that is not finite; check what its velocity(), turning() and "
    "fields return there"
)


def make_fault_error(store: Store, swimmers: Sequence[Swimmer]) -> SimulationError:
    """Return the error for the first swimmer in `store` that has a fault."""
    status = store.get("episode.status")
    state = np.hstack([store.get("position"), store.get("_heading")])
    is_not_finite = (status != Status.EMPTY) & ~np.isfinite(state.sum(axis=1))
    row = int(np.argmax(is_not_finite | (status >= Status.BAD_STATE)))
    swimmer, cause = swimmers[row], FAULT_MESSAGES.get(status[row], NOT_FINITE_MESSAGE)
    cause = cause.format(swimmer=swimmer, max_action=len(swimmer._actions.names) - 1)
    name = f"{type(swimmer).__name__} {vars(swimmer).get('unique_id', f'(copy {row})')}"
    return SimulationError(f"At time {swimmer.time:.6g}, {name} {cause}.")


def validate_swimmer(swimmer: Swimmer) -> None:
    """Raise `InputError` if `swimmer` is inconsistent with its model."""
    model, name = swimmer.model, type(swimmer).__name__
    for link in swimmer._links():
        if not isinstance(model.fields.get(link.name), link.expected):
            raise InputError(
                f"{name} needs a {link.expected.__name__} named {link.name!r}, but the model's "
                f"fields are {model.fields!r}. Pass fields={{{link.name!r}: ...}} to the model."
            )
    for point in (swimmer.start_position, swimmer.position)[: 2 if swimmer._store else 1]:
        if not math.isnan(point.x) and not model.is_free(point, swimmer.time):
            raise InputError(
                f"{name} is at {tuple(point[: swimmer.dims])}, which is behind a wall, inside a "
                "solid or outside a field's valid region. Choose a free position."
            )
    if swimmer.start_heading.norm() == 0 or swimmer.heading.norm() == 0:
        raise InputError(f"{name}.heading is zero, but must be a direction.")
    model.check_interval(f"{name}'s sensor interval", swimmer.sensor.interval)
    swimmer.check()
