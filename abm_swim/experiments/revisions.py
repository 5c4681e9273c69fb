"""The model revisions of the bundled scenarios, which decide whether saved work can resume.

A user's scenario is identified by the digest of its source. The source of a bundled scenario
changes with most releases, so it is identified by a revision number instead. Append a `Revision`
whenever a bundled scenario gains a parameter, or its model or its phases change.
"""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import JsonValue

from abm_swim.experiments.scenario import Scenario

FIRST_REVISION = 1


class Revision(NamedTuple):
    """One change to the model of a bundled scenario.

    Attributes:
        reason: What changed, as a clause for an error message.
        previous_values: The parameters that the change added, with the values that give the
            previous model. None means that no values give it, so earlier work cannot resume.
    """

    reason: str
    previous_values: Mapping[str, JsonValue] | None


# The first entry of a scenario leads from FIRST_REVISION to the next revision, and so on.
REVISIONS: dict[str, list[Revision]] = {
    "chemotaxis": [
        Revision("arrival is detected between readings too", {"arrival": "readings"}),
        Revision("a neural strategy was added", {"goal": None}),
    ],
    "chemotaxis_in_flow": [
        Revision("cells now arrive at the egg's surface, not within 1% of its radius", None),
        Revision("the shear now passes round the egg, not through it", None),
    ],
    "flow_navigation": [
        Revision(
            "swimmers decide every 1.0 in place of every 0.2, and the search is smaller",
            {"interval": 0.2, "effort": "thorough"},
        ),
        Revision("two more flows were added", {"flow": "taylor-green", "history": 0}),
    ],
    "gravitaxis": [
        Revision("validation lasts no longer than the evaluation", {"validation": 2500.0}),
        Revision("the learnt tables are refined, after fewer episodes", {"refinement": 0}),
    ],
    "measured_flow": [
        Revision("meshes are resampled onto a grid", {"grid_step": None}),
        Revision(
            "learners start from the naive policy, and must beat it", {"naive_baseline": False}
        ),
    ],
}


def list_revisions(scenario: Scenario, since: int = FIRST_REVISION) -> list[Revision]:
    """Return the changes to `scenario` after revision `since`; none for a user's scenario."""
    revisions = REVISIONS.get(scenario.title, []) if scenario.is_bundled else []
    return revisions[since - FIRST_REVISION :]


def get_current_revision(scenario: Scenario) -> int | None:
    """Return the revision number of a bundled scenario, or None for a user's."""
    return FIRST_REVISION + len(list_revisions(scenario)) if scenario.is_bundled else None


def get_previous_values(scenario: Scenario, since: int = FIRST_REVISION) -> dict[str, JsonValue]:
    """Return the parameters added after revision `since`, with the values that it implies."""
    return {
        name: value
        for revision in list_revisions(scenario, since)
        for name, value in (revision.previous_values or {}).items()
    }
