"""Tracks as tracking programs and spreadsheets save them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import abm_swim as sw
from abm_swim.trackfiles.indexing import build_time_axis

# Track, frame, x, y. Track 3 has a gap at frame 2, and track 7 starts later.
ROWS = [(3, 0, 0.5, 1.0), (3, 1, 1.5, 1.0), (3, 3, 3.5, 1.0), (7, 2, 9.0, 2.5), (7, 3, 9.0, 4.5)]
NAN = (np.nan, np.nan)
EXPECTED = np.array(
    [[(0.5, 1), NAN], [(1.5, 1), NAN], [NAN, (9, 2.5)], [(3.5, 1), (9, 4.5)]], dtype=float
)
TRACKMATE = """LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME,COLOR,SNR_CH1
Label,Spot ID,Track ID,X,Y,Z,T,Frame,Manual spot color,Signal/Noise ratio ch1
Label,Spot ID,Track ID,X,Y,Z,T,Frame,Spot color,SNR ch1
,,,(micron),(micron),(micron),(sec),,,"""


def format_table(header, template, rows=ROWS):
    lines = [
        template.format(n=n, id=track, f=frame, t=frame / 2, x=x, y=y)
        for n, (track, frame, x, y) in enumerate(rows)
    ]
    return "\n".join([header, *lines]) + "\n"


def format_session(spots, tracks, visible):
    """Return TrackMate's XML for spots (id, frame, x) and for lists of edges."""
    spot = '<Spot ID="{0}" FRAME="{1}" POSITION_T="{1}" POSITION_X="{2}" POSITION_Y="1" POSITION_Z="0"/>'  # noqa: E501
    edge = '<Edge SPOT_SOURCE_ID="{}" SPOT_TARGET_ID="{}"/>'
    parts = [spot.format(*each) for each in spots]
    for track_id, edges in enumerate(tracks):
        parts += [f'<Track TRACK_ID="{track_id}">', *(edge.format(*e) for e in edges), "</Track>"]
    parts += ["<FilteredTracks>", *(f'<TrackID TRACK_ID="{n}"/>' for n in visible)]
    model = f'<Model spatialunits="µm" timeunits="min">{"".join(parts)}</FilteredTracks></Model>'
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<TrackMate>{model}</TrackMate>'


@pytest.fixture
def read_text(tmp_path):
    def read(content, encoding="utf-8", **options):
        (tmp_path / "tracks.txt").write_text(content, encoding)
        return sw.read_tracks(tmp_path / "tracks.txt", **options)

    return read


@pytest.mark.parametrize(
    ("header", "template", "program", "units", "interval"),
    [
        (TRACKMATE, "ID{n},{n},{id},{x},{y},0.0,{t},{f},,Infinity", "TrackMate", "µm s", 0.5),
        ("frame,y,x,mass,frame,particle", "{f},{y},{x},9.5,{f},{id}", "trackpy", " frame", 1),
        (" \tTrack n°\tSlice n°\tX\tY", "{n}\t{id}\t{f}\t{x}\t{y}", "Manual Tracking", " frame", 1),
        (
            "Nr,TID,PID,x [pixel],y [pixel],t [sec],v [pixel/sec]",
            "{n},{id},{n},{x},{y},{t},NA",
            "MTrackJ",
            "pixel s",
            0.5,
        ),
        (" ,Trajectory,Frame,x,y,z,m0", "{n},{id},{f},{x},{y},0,3", "MosaicSuite", " frame", 1),
        ("ID,t,x,y,z", "{id},{f},{x},{y},0.0", "table", " ", 1),
        ("a,b,c,cell,time_s,x_um,y_um", "p,q,r,{id},{t},{x},{y}", "table", "µm s", 0.5),
    ],
    ids=range(7),
)
def test_each_programs_table(read_text, header, template, program, units, interval):
    tracks = read_text(format_table(header, template), "cp1252")
    np.testing.assert_array_equal(tracks["position"], EXPECTED)
    assert tracks["swimmer"].values.tolist() == [3, 7]
    assert tracks["time"].values.tolist() == (interval * np.arange(4)).tolist()
    assert (tracks["duration"] / interval).values.tolist() == [3, 1]
    assert tracks.attrs["source_format"] == program
    assert f"{tracks.attrs['length_unit']} {tracks.attrs['time_unit']}" == units
    np.testing.assert_array_equal(tracks["heading"][:, 0], [(1, 0), (1, 0), NAN, NAN])


@given(
    rows=st.permutations(ROWS),
    columns=st.permutations(range(4)),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", "|."]),
    case=st.sampled_from([str.lower, str.upper]),
    title=st.sampled_from(["", "Algae, day 2\n\n", "Run 3 2024 12\n"]),
    line_end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8-sig", "utf-16"]),
)
def test_any_way_of_saving_gives_the_same_tracks(
    tmp_path_factory, rows, columns, marks, case, title, line_end, encoding
):
    lines = [
        marks[0].join(str(row[n]).replace(".", marks[1]) for n in columns)
        for row in [("track_id", "frame", "x", "y"), *rows]
    ]
    path = tmp_path_factory.mktemp("saved") / "tracks.csv"
    path.write_bytes(case(title + line_end.join(lines)).encode(encoding))
    np.testing.assert_array_equal(sw.read_tracks(path)["position"], EXPECTED)


def test_dataframe_with_an_index_text_labels_and_datetimes():
    table = pd.DataFrame(ROWS, columns=["particle", "frame", "x", "y"])
    for source in (table.set_index("frame", drop=False), table.set_index(["frame", "particle"])):
        np.testing.assert_array_equal(sw.read_tracks(source)["position"], EXPECTED)
    times = pd.Timestamp("2024-05-01") + pd.to_timedelta(table.pop("frame"), "min")
    tracks = sw.read_tracks(table.assign(time=times, particle=list("aaabb")))
    assert tracks["track"].values.tolist() == ["a", "b"]
    assert (tracks["time"][-1], tracks.attrs["time_unit"]) == (180, "s")


def test_calibration(read_text):
    content = format_table("ID,t,x,y", "{id},{f},{x},{y}")
    tracks = read_text(content, scale="2 um", frame_interval="1/20 s", y_axis="down", units="mm/ms")
    np.testing.assert_allclose(tracks["position"], EXPECTED * (0.002, -0.002))
    np.testing.assert_allclose(tracks["time"], [0, 50, 100, 150])
    assert tracks["position"].attrs["units"] == "mm"
    assert read_text(content, scale=2, frame_interval=0.5)["duration"].values.tolist() == [1.5, 0.5]


@pytest.mark.parametrize(
    ("times", "interval", "indices"),
    [
        ([0, 0.03, 0.07, 0.1, 0.2], 0.2 / 6, [0, 1, 2, 3, 6]),
        ([0, 33, 67, 100], 100 / 3, [0, 1, 2, 3]),
        ([0, 2, 5], 1, [0, 2, 5]),
        ([10, 15, 25], 5, [0, 1, 3]),
        ([0.1, 0.3, 0.1 + 0.2, 0.5], 0.2, [0, 1, 1, 2]),
        ([0, 1, 2.7, 3.1, 9], 1, [0, 1, 2, 3, 4]),
    ],
)
def test_time_axis_of_rounded_sparse_and_irregular_times(times, interval, indices):
    axis, actual = build_time_axis(np.array(times, dtype=float))
    assert (axis[1] - axis[0], actual.tolist()) == (pytest.approx(interval), indices)


def test_unlinked_spots_are_skipped_and_z_is_kept_if_it_varies(read_text):
    rows = [("None", 0, 5, 5), *ROWS, ("", 1, 5, 5), (7, 4, "NaN", 1)]
    tracks = read_text(format_table("track,frame,x,y,z", "{id},{f},{x},{y},{f}", rows))
    np.testing.assert_array_equal(tracks["position"][..., :2], EXPECTED)
    assert (tracks.sizes["axis"], tracks.attrs["skipped_row_count"]) == (3, 3)


def test_files_are_groups_and_parents_stay_within_them(tmp_path):
    for name in ("wild", "mutant"):
        content = format_table("track,frame,x,y,parent", "{id},{f},{x},{y},3")
        (tmp_path / f"{name}.csv").write_text(content)
    tracks = sw.read_tracks(tmp_path / "*.csv")
    assert tracks["group"].values.tolist() == ["mutant", "mutant", "wild", "wild"]
    assert tracks["track"].values.tolist() == [3, 7, 3, 7]
    assert tracks["parent"].values.tolist() == [-1, 0, -1, 2]
    (tmp_path / "z.csv").write_text(format_table("track,frame,x_um,y_um", "{id},{f},{x},{y}"))
    with pytest.raises(sw.InputError, match=r"z\.csv: its axes and units"):
        sw.read_tracks(tmp_path / "*.csv")


def test_trackmate_session_with_a_division_and_a_filtered_track(read_text):
    spots = [(10, 0, 0), (11, 1, 1), (12, 2, 2), (13, 3, 3), (14, 2, -2), (20, 0, 9), (21, 1, 9)]
    lineage = [(10, 11), (11, 12), (13, 12), (11, 14)]  # one edge points backwards
    tracks = read_text(format_session(spots, [[(20, 21)], lineage], visible=[1]))
    expected = [[0, 1, np.nan, np.nan], [np.nan, np.nan, 2, 3], [np.nan, np.nan, -2, np.nan]]
    np.testing.assert_array_equal(tracks["position"].sel(axis="x").T, expected)
    assert tracks["parent"].values.tolist() == [-1, 0, 0]
    assert tracks["track"].values.tolist() == [1, 1, 1]
    assert (tracks.attrs["length_unit"], tracks.attrs["time_unit"]) == ("µm", "min")


def test_trackmate_export_of_tracks(read_text):
    detection = '<detection t="{f}" x="{x}" y="{y}" z="0"/>'
    body = "".join(
        format_table("<particle>", detection, rows) + "</particle>" for rows in (ROWS[:3], ROWS[3:])
    )
    tracks = read_text(
        f'<Tracks spaceUnits="pixel" frameInterval="0.5" timeUnits="s">{body}</Tracks>'
    )
    np.testing.assert_array_equal(tracks["position"], EXPECTED)
    assert tracks["time"][-1] == 1.5


def test_an_exported_recording_is_read_back(tmp_path):
    model = sw.SwimModel(sw.Periodic(5, 5), rng=0, compile=False)
    for group in "ab":
        sw.Swimmer.create_agents(model, 2, rotational_diffusivity=1, group=group)
    recording = sw.record(model, 1)
    sw.export_tracks(recording, tmp_path / "tracks.csv")
    tracks = sw.read_tracks(tmp_path / "tracks.csv")
    for statistic in (sw.analysis.mean_squared_displacement, sw.analysis.drift):
        xr.testing.assert_allclose(statistic(tracks)["mean"], statistic(recording)["mean"])


CLEAN = format_table("track,frame,x,y", "{id},{f},{x},{y}")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (CLEAN + "3,1,8,8\n", {}, "track 3 has two points at frame = 1, in lines 3 and 7"),
        (CLEAN + "3,,8,8\n", {}, "line 7 has a position but no frame"),
        (CLEAN + "3,4,8\n", {}, "line 7 has 3 values"),
        (CLEAN + "Total,9,23.5,10\n", {}, "'Total' is a summary"),
        (CLEAN.replace("track", "animal"), {}, "to use for track"),
        (format_table("id,frame,x,y", "{n},{f},{x},{y}"), {}, "no track has two points"),
        (format_table("track,tid,frame,x,y", "{id},1,{f},{x},{y}"), {}, "any of track, tid"),
        (format_table("track,x,frame,x,y", "{id},1,{f},{x},{y}"), {}, "columns are named x"),
        (CLEAN.replace("frame", "t [s]"), {"frame_interval": "1 s"}, "but t is in s"),
        (CLEAN.replace("x,y", "x_um,y_um"), {"scale": "1 um"}, "positions in pixels"),
        (CLEAN, {"scale": "1/0 um"}, "positive length"),
        (CLEAN, {"units": "um/s"}, "cannot convert no unit"),
        (format_session([(1, 0, 0)], [[(1, 2)]], [0]), {}, "spot 2, which is absent"),
        (format_session([(1, 0, 0)], [], []), {}, "no track has two points"),
        (format_session([(1, 0, 0)], [], [])[:-9], {}, "truncated or damaged"),
        ("<html></html>", {}, "no TrackMate tracks"),
    ],
    ids=range(17),
)
def test_invalid_or_ambiguous_files_raise_input_error(read_text, content, options, message):
    with pytest.raises(sw.InputError, match=r"tracks\.txt: .*" + message):
        read_text(content, **options)


def test_units_with_only_a_length_keep_the_time_unit():
    table = pd.DataFrame(ROWS, columns=["track", "t [min]", "x [mm]", "y [mm]"])
    tracks = sw.read_tracks(table, units="um")
    assert (tracks.attrs["time_unit"], tracks.attrs["dt"]) == ("min", 1)
    np.testing.assert_allclose(tracks["position"], 1000 * EXPECTED)
