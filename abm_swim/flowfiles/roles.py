"""Which column or variable of a flow file is x, u, a flag and so on."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from abm_swim.tables.columns import (
    POSITION_NAMES,
    Choices,
    assign_roles,
    normalize_name,
    require_roles,
    split_unit,
)

AXES = ("t", "z", "y", "x")
FLOW = ("u", "v", "w")
SCALAR = ("value",)
FLAGS = ("flags", "mask", "chc", "type", "valid", "solid", "fluid", "filled")

# Names are compared as `normalize_name` returns them.
_VELOCITY_NAMES = (
    "{c} u{a} v{a} {c}vel vel{c} vel{a} {a}vel {c}velocity velocity{c} {a}velocity velocity{a} "
    "{c}component"
)
_NAMES = {
    "t": "t time frame",
    **{a: POSITION_NAMES.format(a=a) for a in "xyz"},
    **{c: _VELOCITY_NAMES.format(c=c, a=a) for c, a in zip(FLOW, "xyz", strict=True)},
    "flags": "flags flag isnan invalid",
    "mask": "mask masked",
    "chc": "chc",
    "type": "vectortype typevector",
    "valid": "valid isvalid",
    "solid": "solid landmask landbinarymask",
    "fluid": "vtkvalidpointmask seamask seabinarymask",
    "filled": "filled",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_PARAVIEW_COMPONENT = re.compile(r"(?:(points)|u|vel|velocity)[:_]([012])", re.IGNORECASE)

# Given values [row, column] and the nodes of each axis, returns values [z, y, x, column].
type CellInterpolator = Callable[[np.ndarray, dict[str, np.ndarray]], np.ndarray]


@dataclass
class RawField:
    """A file's numbers by role, before they are put on a grid."""

    arrays: dict[str, xr.Variable]  # each with a `units` attribute
    format: str
    zero_is_missing: bool = False
    y_axis: str = "up"
    line_numbers: np.ndarray | None = None  # of the rows of a table
    plane: str = ""  # the file's names for x and y, if they are others, as in "x-z"
    interpolate_in_cells: CellInterpolator | None = None  # if the file has the mesh's connectivity
    is_unstructured: bool = False  # only the connectivity shows the holes, even on a lattice
    attrs: dict[str, str | float] = field(default_factory=dict)  # copied to the result


def guess_role(label: str) -> str | None:
    """Return the role that the name of a column or variable suggests, if any."""
    label = label.partition(" @")[0]  # COMSOL appends parameter values
    if match := _PARAVIEW_COMPONENT.fullmatch(split_unit(label)[0]):
        return ("xyz" if match[1] else "uvw")[int(match[2])]
    return None if label.count("|") == 2 else _ROLES.get(normalize_name(label))  # |V| is a speed


def assign_field_roles(
    guesses: Mapping[str, str | None], choices: Choices, components: Sequence[str]
) -> dict[str, str]:
    """Map the axes, `components` and flags to labels, given each label's guessed role."""
    times = [label for label, role in guesses.items() if role == "t"]
    frame_numbers = [label for label in times if normalize_name(label) == "frame"]
    if len(frame_numbers) < len(times):  # a time takes precedence over a frame number
        guesses = {**guesses, **dict.fromkeys(frame_numbers, "frame")}
    assigned = assign_roles(guesses, choices, (*AXES, *components, *FLAGS))
    if components == SCALAR and "value" not in assigned:
        unused = [
            label
            for label, role in guesses.items()
            if role not in (*AXES, *FLAGS, "frame") and label not in assigned.values()
        ]
        if len(unused) == 1:
            assigned["value"] = unused[0]
    require_roles(assigned, (*components[:2], "x", "y"), list(guesses))
    return assigned
