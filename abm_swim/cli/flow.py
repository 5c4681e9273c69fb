"""The `abm-swim flow` command."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from abm_swim.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from abm_swim.fields.gridded.kinds import GriddedFlow
    from abm_swim.flowfiles.summary import FlowSummary

Coordinates = Annotated[list[float] | None, Parameter(consume_multiple=True, negative=())]
Y_AXIS_NOTES = {
    "up": "taken to point up",
    "down": "points down; --y-axis down turns the field upright",
    "unknown": "the file does not say which way it points; give --y-axis",
}


def flow(
    *files: Annotated[str, Parameter(name="FILE")],
    at: Coordinates = None,
    time: float = 0.0,
    as_json: Annotated[bool, Parameter(name="--json", negative=())] = False,
    plot: Path | None = None,
    variables: str | None = None,
    length_unit: str | None = None,
    velocity_unit: str | None = None,
    scale: str | None = None,
    frame_interval: str | None = None,
    interval: str | None = None,
    y_axis: Literal["up", "down"] | None = None,
    units: str | None = None,
    max_gap: int = 4,
    zero_is_missing: bool | None = None,
    grid_step: float | None = None,
    smoothing: float = 0.0,
) -> None:
    """Show what a flow file holds, sample it or draw it.

    Args:
        *files: A NetCDF or VTK file, or an x, y, u, v table. Several are frames, ordered by their
            numbers.
        at: X Y, or X Y Z, in the file's length unit: print the velocity there, in the file's unit.
        time: The time since the first frame, for --at and --plot.
        as_json: Print JSON.
        plot: Draw the flow to this new .png, .pdf or .svg file.
        variables: Names for what is ambiguous, as in u=east,v=north. An empty name ignores a flag:
            mask=
        length_unit: The unit of x and y where the file states none, such as mm.
        velocity_unit: The unit of u and v where the file states none, such as m/s.
        scale: The length of a pixel, such as 0.02mm.
        frame_interval: The time between the two images of a pair, such as 2ms.
        interval: The time between the fields of a sequence, such as 0.1s.
        y_axis: Where the file's y points. With down, the field is turned upright.
        units: Convert to this length and time, such as um/s.
        max_gap: The most missing vectors that may touch and be interpolated. Larger gaps are solid.
        zero_is_missing: Whether a vector of exactly zero was not measured; by default, only for
            DaVis.
        grid_step: The step of the grid onto which a mesh is resampled, in the file's length unit.
        smoothing: Smooth the vorticity over this many grid steps.

    Raises:
        InputError: A file or an option is invalid.
    """
    if not files:
        raise InputError("Name a file: abm-swim flow FILE. See abm-swim flow --help.")

    from abm_swim.fields.gridded.kinds import GriddedFlow
    from abm_swim.flowfiles import command_line_names
    from abm_swim.flowfiles.summary import summarize_flow
    from abm_swim.tables.sources import sort_by_numbers

    with command_line_names():
        field = GriddedFlow(
            sort_by_numbers(files) if files[1:] else files[0],
            variables=variables,
            length_unit=length_unit or "",
            velocity_unit=velocity_unit or "",
            scale=scale,
            frame_interval=frame_interval,
            interval=interval,
            y_axis=y_axis,
            units=units or "",
            max_gap=max_gap,
            zero_is_missing=zero_is_missing,
            grid_step=grid_step,
            smoothing=smoothing,
        )
    if not (
        0 <= time <= field.duration * (1 + 1e-9) or (math.isfinite(time) and not field.duration)
    ):
        raise InputError(f"--time is {time:g}, but the frames run from 0 to {field.duration:g}.")
    summary = summarize_flow(field.data)
    sampled = _sample_flow(field, at, time) if at is not None else {}
    if plot:
        _save_plot(field, plot, time, at, Path(files[0]).name)
    print(
        json.dumps({**summary, **sampled}, indent=2)
        if as_json
        else _format_summary(summary, sampled)
    )


def _sample_flow(field: GriddedFlow, at: list[float], time: float) -> dict[str, Any]:
    """Return the velocity in the file's unit and the vorticity, which are None in a solid."""
    from abm_swim.engine.vec import Vec

    if len(at) != field.dims:
        raise InputError(f"The flow is {field.dims}D: give --at {'X Y Z'[: 2 * field.dims - 1]}.")
    position = Vec(
        *(_snap_to_node(c, field.data[a].to_numpy()) for a, c in zip("xyz", at, strict=False))
    )
    if math.isnan(sum(at)) or not field.covers(position, time):
        spans = [f"{a} from {low:.8g} to {high:.8g}" for a, (low, high) in zip("xyz", field.extent)]  # noqa: B905
        raise InputError(
            f"--at {_format_numbers(at, ' ')} is outside the window: {', '.join(spans)}."
        )
    velocity = field.velocity(position, time) / field.data.attrs["velocity_scale"]
    curl = field.vorticity(position, time)
    values: dict[str, Any] = dict(zip("uvw", velocity[: field.dims], strict=False))
    values["vorticity"] = curl.z if field.dims == 2 else list(curl)
    is_solid = field.blocks(position, time)
    return {"at": at, "in_solid": is_solid} | (dict.fromkeys(values) if is_solid else values)


def _snap_to_node(coordinate: float, nodes: np.ndarray) -> float:
    """Return the node within a thousandth of a step, if any, since files round coordinates."""
    node = float(nodes[abs(nodes - coordinate).argmin()])
    return node if abs(node - coordinate) < 1e-3 * (nodes[1] - nodes[0]) else coordinate


def _format_numbers(values: float | list[float], separator: str) -> str:
    return separator.join(f"{v:.6g}" for v in (values if isinstance(values, list) else [values]))


def _format_summary(summary: FlowSummary, sampled: dict[str, Any]) -> str:
    length, time, speed = summary["length_unit"], summary["time_unit"], summary["velocity_unit"]
    grid, vector_count = summary["grid"], summary["vectors"]
    size = " × ".join(str(grid[axis]) for axis in "xyz" if axis in grid)
    rows = {
        "Format": summary["format"],
        "Grid": size + (f", {grid['t']} frames" if "t" in grid else ", steady"),
    }
    for axis, span in summary["extent"].items():
        rows[axis] = f"{_format_numbers(span, ' to ')} {time if axis == 't' else length}".strip()
    if "z" not in grid:
        rows["y"] += f" ({Y_AXIS_NOTES[summary['y_axis']]})"
    if summary["plane"]:
        rows["Plane"] = f"the file's {summary['plane']} plane, read as x and y"
    rows["Speed"] = f"{_format_numbers(summary['speed_range'], ' to ')} {speed}"
    rows["Gaps"] = (
        f"of {vector_count:,} vectors, {summary['filled']:,} interpolated, "
        f"{summary['solid']:,} solid"
    )
    if resampling := summary["resampling"]:
        rows["Mesh"] = f"{resampling['mesh']}, {resampling['nodes']:,} nodes, resampled"
        rows["Error"] = (
            f"{resampling['rms_error']:.2%} rms, {resampling['max_error']:.2%} at most; "
            f"{resampling['lost_fraction']:.2%} of the moving nodes are in solids "
            "(--grid-step sets the resolution)"
        )
    if summary["ignored_column"]:
        rows["Flags"] = f"column {summary['ignored_column']!r} is ignored: it has no known code"
    if not length:
        rows["Units"] = "none stated; for pixels, give --scale and --frame-interval"
    if sampled:
        values = [
            f"{c} = {sampled[c]:.6g} {speed}".strip() for c in "uvw" if sampled.get(c) is not None
        ]
        if values:
            values.append(
                f"vorticity = {_format_numbers(sampled['vorticity'], ' ')} {time and '1/' + time}"
            )
        rows["At"] = f"({_format_numbers(sampled['at'], ', ')}): {', '.join(values) or 'solid'}"
    return "\n".join(f"{name:8}{text}".rstrip() for name, text in rows.items())


def _save_plot(
    field: GriddedFlow, path: Path, time: float, at: list[float] | None, name: str
) -> None:
    from matplotlib.figure import Figure

    from abm_swim import plots
    from abm_swim.plots.style import escape_mathtext
    from abm_swim.support.files import write_atomically

    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"--plot is {path}, but must end in .png, .pdf or .svg.")
    with write_atomically(path) as temporary:
        figure = Figure((6.4, 5.4), layout="compressed")
        z = at[2] if at and field.dims == 3 else None
        ax = plots.field(field, ax=figure.add_subplot(), time=time, z=z)
        ax.set_title(escape_mathtext(name), loc="left")
        if at:
            ax.plot(*at[:2], "+", color=plots.COLOURS[1], ms=12, mew=2)
        figure.savefig(temporary, dpi=150, bbox_inches="tight")
