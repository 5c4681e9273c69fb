"""Detection of the ways in which swimmers can affect each other."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from abm_swim.engine.hooks import overrides_hook
from abm_swim.errors import InputError
from abm_swim.simulation.body import uses_aspect_ratio
from abm_swim.simulation.hook_analysis import find_attribute_names
from abm_swim.simulation.interactions.interactor import Interactor
from abm_swim.support.usercode import is_framework_module

if TYPE_CHECKING:
    from abm_swim.simulation.model import SwimModel
    from abm_swim.simulation.storage import SwimmerStorage

# The attributes through which Mesa gives access to other agents.
AGENT_QUERIES = {"agents", "agents_by_type", "space"}
AGENT_QUERIES |= {"get_neighbors_in_radius", "get_nearest_neighbors"}
# Assigning one of these can change a population's `Features`.
FEATURE_PATHS = {"interaction_radius", "_force", "_torque", "_offspring_count", "aspect_ratio"}
FEATURE_DEFAULTS = {"aspect_ratio": 1}  # the value that needs no feature, where it is not 0


class Features(NamedTuple):
    """What the swimmers of a population can do. A kernel omits what no population uses."""

    interacts: bool
    has_forces: bool
    spawns: bool
    removes: bool
    has_spheroids: bool


def detect_features(population: SwimmerStorage) -> Features:
    """Find the features of a population from its hooks and its current values."""
    names = find_attribute_names(population.layout)
    used = {
        path
        for path in FEATURE_PATHS
        if population.stores(path)
        and (population.get_values(path) != FEATURE_DEFAULTS.get(path, 0)).any()
    }
    cls = type(population.prototype)
    forces = {n for n in ("force", "torque") if getattr(cls, n) is getattr(Interactor, n)}
    interacts = overrides_hook(cls, "interact_with") or ("interaction_radius" in used)
    return Features(
        interacts=interacts,
        has_forces=bool(names & forces or used & {"_force", "_torque"}),
        spawns="spawn_offspring" in names or "_offspring_count" in used,
        removes="remove" in names,
        has_spheroids=uses_aspect_ratio(cls)
        and ("aspect_ratio" in names | used or not population.stores("aspect_ratio")),
    )


def require_interaction_radius(populations: Sequence[SwimmerStorage]) -> None:
    """Raise `InputError` if a class defines `interact_with`, but no swimmer can have neighbours."""
    for population in populations:
        is_dynamic = "interaction_radius" in find_attribute_names(population.layout)
        if is_dynamic or not population.stores("interaction_radius"):
            return
        if population.get_values("interaction_radius").any():
            return
    name = next(type(p.prototype).__name__ for p in populations if p.features.interacts)
    raise InputError(
        f"{name} defines interact_with(), but its interaction_radius is 0, so it has no "
        "neighbours. Set it in the class, for example `interaction_radius = 1.0`."
    )


def describe_coupling(model: SwimModel) -> str:
    """Return why the swimmers of `model` are coupled, as a clause; empty if they are not."""
    cls = type(model)
    if not is_framework_module(cls.step.__module__):
        return f"{cls.__name__} overrides step()"
    if overrides_hook(cls, "update_environment"):
        return f"{cls.__name__} overrides update_environment()"
    if model.plain_agents:
        return "it has agents that are not swimmers"
    if model._chemicals.fields:
        return "it has a ChemicalField"
    for population in model.populations:
        name = type(population.prototype).__name__
        if population.features.interacts:
            return f"{name} has an interaction_radius"
        if population.features.spawns:
            return f"{name} spawns offspring"
        if population.compilation.overrides_step:
            return f"{name} overrides step()"
        if queries := AGENT_QUERIES & find_attribute_names(population.layout):
            return f"{name} uses {min(queries)}"
    return ""
