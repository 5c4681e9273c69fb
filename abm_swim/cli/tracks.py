"""The `abm-swim tracks` command."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from abm_swim.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

TABLE_NAME, FIGURE_NAME = "tracks.csv", "tracks.png"
ABBREVIATIONS = {
    "curvilinear_velocity": "VCL",
    "straight_line_velocity": "VSL",
    "average_path_velocity": "VAP",
    "linearity": "LIN",
    "straightness": "STR",
    "wobble": "WOB",
}
MEASURES = (*ABBREVIATIONS, "curvature", "tumble_rate")


def tracks(
    *files: Annotated[str, Parameter(name="FILE")],
    scale: str | None = None,
    frame_interval: str | None = None,
    as_json: Annotated[bool, Parameter(name="--json", negative=())] = False,
    out: Annotated[Path | None, Parameter(name="--out")] = None,
    variables: str | None = None,
    length_unit: str | None = None,
    time_unit: str | None = None,
    y_axis: Literal["up", "down"] = "up",
    units: str | None = None,
) -> None:
    """Show what a file of measured tracks holds, and its motility measures.

    Args:
        *files: A table with a row for each point, or TrackMate's XML. Each of several files is
            a group.
        scale: The length of a pixel, such as 1.3um.
        frame_interval: The time between frames, such as 70ms or 1/14.2s.
        as_json: Print JSON.
        out: A directory for tracks.csv, with a row for each track, and the figure tracks.png.
        variables: Labels for unrecognized columns, as in track=cell,frame=slice.
        length_unit: The unit of the coordinates where the file states none, such as um.
        time_unit: The unit of the times where the file states none, such as s.
        y_axis: Where the file's y points. With down, y is negated.
        units: Convert to this length and time, such as um/s.

    Raises:
        InputError: A file or an option is invalid, or an output file exists.
    """
    if not files:
        raise InputError("Name a file: abm-swim tracks FILE. See abm-swim tracks --help.")

    from abm_swim import analysis
    from abm_swim.flowfiles import command_line_names
    from abm_swim.support.files import require_unused_path
    from abm_swim.trackfiles.read import read_tracks

    for path in (out / TABLE_NAME, out / FIGURE_NAME) if out else ():
        require_unused_path(path)
    with command_line_names():
        data = read_tracks(
            list(files) if files[1:] else files[0],
            variables=variables,
            scale=scale,
            frame_interval=frame_interval,
            length_unit=length_unit or "",
            time_unit=time_unit or "",
            y_axis=y_axis,
            units=units or "",
        )
    measures = data[["start_time", "duration"]].assign(
        {
            **analysis.compute_motility(data),
            **analysis.compute_curvature(data),
            **analysis.compute_tumble_statistics(data),
        }
    )
    if out:
        _save_outputs(data, measures, out)
    if as_json:
        print(json.dumps(_summarize_tracks(data, measures), indent=2))
    else:
        _print_summary(data, measures)


def _count_points(data: xr.Dataset, measures: xr.Dataset) -> dict[str, int]:
    import numpy as np

    times, starts = data["time"].to_numpy(), measures["start_time"].to_numpy()
    ends = starts + measures["duration"].to_numpy() + 1e-3 * np.diff(times).min()
    frame_counts = np.searchsorted(times, ends) - np.searchsorted(times, starts)
    point_count, parents = int(measures["point_count"].sum()), measures["parent"].to_numpy()
    return {
        "track_count": measures.sizes["swimmer"],
        "point_count": point_count,
        "missing_point_count": int(frame_counts.sum()) - point_count,
        "lineage_count": int((parents < 0).sum()),
        "division_count": int((np.unique_counts(parents[parents >= 0]).counts > 1).sum()),
    }


def _split_measures(measures: xr.Dataset) -> dict[str, xr.Dataset]:
    groups = measures["group"].to_numpy()
    return {name: measures.isel(swimmer=groups == name) for name in dict.fromkeys(groups.tolist())}


def _summarize_tracks(data: xr.Dataset, measures: xr.Dataset) -> dict[str, object]:
    from abm_swim.analysis.estimates import mean

    def summarize_measures(selection: xr.Dataset) -> dict[str, float | None]:
        return {
            **_count_points(data, selection),
            **{
                name + suffix: None if math.isnan(value) else value
                for name in MEASURES
                for suffix, value in zip(("", "_error"), mean(selection[name]), strict=True)
            },
        }

    return {
        "format": data.attrs["source_format"],
        "dims": data.sizes["axis"],
        "frame_count": data.sizes["time"],
        "frame_interval": data.attrs["dt"],
        **{key: data.attrs[key] for key in ("length_unit", "time_unit", "skipped_row_count")},
        **summarize_measures(measures),
        "groups": {k: summarize_measures(v) for k, v in _split_measures(measures).items()},
    }


def _print_summary(data: xr.Dataset, measures: xr.Dataset) -> None:
    from abm_swim.analysis.estimates import mean

    counts, groups = _count_points(data, measures), _split_measures(measures)
    length, time = data.attrs["length_unit"], data.attrs["time_unit"]
    scene = json.loads(data.attrs["scene"])
    rows = {
        "Format": data.attrs["source_format"],
        "Tracks": f"{counts['track_count']:,} in {data.sizes['axis']}D",
        "Points": "{point_count:,}, with {missing_point_count:,} missing in gaps".format(**counts),
        "Frames": f"{data.sizes['time']:,}, every {data.attrs['dt']:.6g} {time}",
    }
    if counts["lineage_count"] < counts["track_count"]:
        rows["Tracks"] += (
            ", in {lineage_count:,} lineages with {division_count:,} divisions".format(**counts)
        )
    for axis, low, high in zip("xyz", scene["low"], scene["high"], strict=False):
        rows[axis] = f"{low:.6g} to {high:.6g} {length}"
    if skipped_count := data.attrs["skipped_row_count"]:
        rows["Skipped"] = f"{skipped_count:,} rows without a track or a position"
    if length in ("", "pixel") or time in ("", "frame"):
        rows["Units"] = "uncalibrated; for pixels and frames, give --scale and --frame-interval"
    print("\n".join(f"{name:8}{text}".rstrip() for name, text in rows.items()))
    for group, selection in groups.items():
        title = f"{group}: mean" if len(groups) > 1 else "Mean"
        print(f"\n{title} ± standard error over {selection.sizes['swimmer']:,} tracks")
        for name in MEASURES:
            label = f"{name} ({ABBREVIATIONS[name]})" if name in ABBREVIATIONS else name
            print(f"{label:30}{mean(selection[name])} {measures[name].attrs['units']}".rstrip())


def _save_outputs(data: xr.Dataset, measures: xr.Dataset, output_directory: Path) -> None:
    from abm_swim.plots.motility import draw_track_overview
    from abm_swim.support.files import write_atomically, write_csv

    table = measures.to_dataframe().reset_index()
    labels = ["swimmer", "group", "track", "parent", "point_count"]
    table = table[list(dict.fromkeys([*labels, *table]))]
    units = {name: measures[name].attrs.get("units") for name in table}
    header = [f"{name} [{unit}]" if unit else name for name, unit in units.items()]
    rows = table.astype(object).where(table.notna(), "").to_numpy().tolist()
    with write_atomically(output_directory / FIGURE_NAME) as temporary:
        draw_track_overview(data).savefig(temporary, dpi=150)
    write_csv(output_directory / TABLE_NAME, [header, *rows], "utf-8-sig")
