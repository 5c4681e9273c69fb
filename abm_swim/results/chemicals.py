"""The frames of a model's chemicals in a recording, which have their own times."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from abm_swim.fields.chemical.field import ChemicalField
from abm_swim.simulation.model import SwimModel

TIME_DIM, REPLICA_DIM = "chemical_time", "chemical_replica"
VARIABLE_SUFFIX = "_concentration"


class RecordedChemical(NamedTuple):
    """A chemical, and the dimensions of its variable: the time, then x, y and z."""

    field: ChemicalField
    dims: tuple[str, ...]


def find_recorded_chemicals(model: SwimModel) -> dict[str, RecordedChemical]:
    """Return the model's named chemicals, by the name of their variable in a recording."""
    return {
        name + VARIABLE_SUFFIX: RecordedChemical(
            field, (TIME_DIM, *[f"{name}_{axis}" for axis in "xyz"[: field.dims]])
        )
        for name, field in model.fields.items()
        if isinstance(field, ChemicalField)
    }


def count_frame_bytes(model: SwimModel) -> int:
    """Return the size of one frame of all recorded chemicals."""
    return sum(8 * int(np.prod(c.field.shape)) for c in find_recorded_chemicals(model).values())


def build_coordinates(model: SwimModel, times: np.ndarray) -> dict[str, xr.Variable]:
    """Return the times of the frames, and the centres of each chemical's cells."""
    coordinates = {TIME_DIM: xr.Variable(TIME_DIM, times, {"units": model.time_unit})}
    for field, (_, *dims) in find_recorded_chemicals(model).values():
        for dim, centers in zip(dims, field.cell_centers, strict=True):
            coordinates[dim] = xr.Variable(dim, centers, {"units": model.length_unit})
    return coordinates


def list_chemical_names(data: xr.Dataset) -> list[str]:
    """Return the names of the chemicals of which `data` has frames."""
    names = [str(name).removesuffix(VARIABLE_SUFFIX) for name in data]
    return [name for name in names if f"{name}_x" in data.coords]


def get_frames(data: xr.Dataset, name: str) -> xr.DataArray:
    """Return the frames of a chemical by time, x, y and z; of several replicas, the first."""
    frames = data[name + VARIABLE_SUFFIX].isel({REPLICA_DIM: 0}, missing_dims="ignore")
    return frames if TIME_DIM in frames.dims else frames.expand_dims(TIME_DIM)
