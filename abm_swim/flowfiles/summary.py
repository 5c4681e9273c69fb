"""A summary of what was read from a flow file."""

from typing import TypedDict

import numpy as np
import xarray as xr

from abm_swim.flowfiles.roles import FLOW


class ResamplingSummary(TypedDict):
    """How the grid compares with the nodes of the mesh that it was resampled from."""

    mesh: str
    nodes: int
    rms_error: float  # relative to the rms speed
    max_error: float  # relative to the maximum speed
    lost_fraction: float  # of the nodes with a nonzero velocity, which are now inside solids


class FlowSummary(TypedDict):
    """The JSON-serializable properties of a flow. Speeds are in `velocity_unit`."""

    format: str
    grid: dict[str, int]
    extent: dict[str, list[float]]
    length_unit: str
    time_unit: str
    velocity_unit: str
    y_axis: str
    plane: str
    speed_range: list[float]
    vectors: int
    filled: int
    solid: int
    ignored_column: str
    resampling: ResamplingSummary | None


def _summarize_resampling(flow: xr.Dataset) -> ResamplingSummary | None:
    if "resampled_from" not in flow.attrs:
        return None
    return {
        "mesh": flow.attrs["resampled_from"],
        "nodes": int(flow.attrs["resampled_node_count"]),
        "rms_error": float(flow.attrs["resampling_rms_error"]),
        "max_error": float(flow.attrs["resampling_max_error"]),
        "lost_fraction": float(flow.attrs["resampling_lost_fraction"]),
    }


def summarize_flow(flow: xr.Dataset) -> FlowSummary:
    """Summarize the result of `read_flow`."""
    axes = [axis for axis in "xyzt" if axis in flow.dims]
    speed = np.sqrt(sum(flow[name].to_numpy() ** 2 for name in FLOW if name in flow))
    return {
        "format": flow.attrs["format"],
        "grid": {axis: flow.sizes[axis] for axis in axes},
        "extent": {axis: [float(flow[axis][0]), float(flow[axis][-1])] for axis in axes},
        "length_unit": flow.attrs["length_unit"],
        "time_unit": flow.attrs["time_unit"],
        "velocity_unit": flow["u"].attrs["units"],
        "y_axis": flow.attrs["y_axis"],
        "plane": flow.attrs.get("plane", ""),
        "speed_range": [float(np.nanmin(speed)), float(np.nanmax(speed))],
        "vectors": speed.size,
        "filled": int(flow["filled"].sum()),
        "solid": int(flow["solid"].sum()),
        "ignored_column": flow.attrs.get("ignored_column", ""),
        "resampling": _summarize_resampling(flow),
    }
