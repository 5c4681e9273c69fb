"""Selection of a model's swimmers by group."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.simulation.population import Population

if TYPE_CHECKING:
    from abm_swim.simulation.model import SwimModel
    from abm_swim.simulation.swimmer import Swimmer

RowSelection = Sequence[tuple[Population, np.ndarray]]


def get_group_names(model: SwimModel) -> list[str]:
    """Return the model's groups in order of creation: the one under study, then its controls."""
    return list(dict.fromkeys(population.group for population in model.populations))


def select_rows(
    model: SwimModel, limit: int | None = None, populations: Sequence[Population] | None = None
) -> RowSelection:
    """Select the first `limit` swimmers of each group, from `populations` or from all."""
    selection, counts = [], dict.fromkeys(get_group_names(model), 0)
    for population in model.populations if populations is None else populations:
        rows = population.rows[: None if limit is None else limit - counts[population.group]]
        counts[population.group] += len(rows)
        if len(rows):
            selection.append((population, rows))
    return selection


def gather_attribute(selection: RowSelection, path: str) -> np.ndarray:
    """Return one declared attribute of all selected swimmers."""
    return np.concatenate([population.get_values(path, rows) for population, rows in selection])


def count_swimmers(selection: RowSelection) -> int:
    """Return the number of selected swimmers."""
    return sum(len(rows) for _, rows in selection)


def get_first_swimmer(model: SwimModel) -> Swimmer | None:
    """Return the first swimmer of the first group that has any."""
    return next((s for p in model.populations for s in p.swimmers if s is not None), None)


def require_swimmers(model: SwimModel) -> None:
    """Raise `InputError` if the model has no swimmers."""
    if get_first_swimmer(model) is None:
        raise InputError("The model has no swimmers. Add some with create_agents.")


def get_population(model: SwimModel, group: str | None) -> Population:
    """Return the one population of `group`, which defaults to the first group."""
    require_swimmers(model)
    populations = [population for population, _ in select_rows(model)]
    name = populations[0].group if group is None else group
    if not (matches := [population for population in populations if population.group == name]):
        raise make_unknown_name_error("group", name, dict.fromkeys(p.group for p in populations))
    if len(matches) > 1:
        raise InputError(
            f"Group {name!r} mixes classes, sensors or learners, so one policy cannot serve it. "
            "Give each kind a `group` of its own."
        )
    return matches[0]
