"""Tables as programs and spreadsheets save them."""

import json

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from abm_swim.errors import InputError
from abm_swim.flowfiles import read_flow, read_scalar
from abm_swim.flowfiles.summary import summarize_flow
from abm_swim.tables import header as table_header

# u = 1 + x + 2y and v = x - 3y: linear, so interpolation is exact inside the grid.
ROWS = [(x, y, 1 + x + 2 * y, x - 3 * y) for y in np.arange(5) / 2 for x in np.arange(6) / 2]
INTERIOR_INDEX = 14  # the row at x = 1, y = 1
DAVIS = '#DaVis 8.1.6 2D-vector 32 5 6 "position" "mm" "position" "mm" "velocity" "m/s"'
INSIGHT = (
    'TITLE="a.vec" VARIABLES="X mm", "Y mm", "U m/s", "V m/s", "CHC", '
    'DATASETAUXDATA Application="PIV" ZONE I=6, J=5, F=POINT'
)
PIVLAB = "PIVlab, ASCII chart output\nFRAME: 1, filenames: A: a.png & B: b.png\n"
PIVLAB_NAMES = ["x [px]", "y [px]", "u [px/frame]", "v [px/frame]", "Vector type [-]"]


def format_table(header, rows=ROWS, separator=",", decimal="."):
    lines = [separator.join(str(cell).replace(".", decimal) for cell in row) for row in rows]
    return "\n".join([header, *lines] if header else lines) + "\n"


def add_flags(good, bad):
    """Return the rows with flag columns, and one bad vector stored as zero."""
    return [
        (*r[:2], 0, 0, *bad) if n == INTERIOR_INDEX else (*r, *good) for n, r in enumerate(ROWS)
    ]


def assert_linear(flow):
    assert dict(flow.sizes) == {"y": 5, "x": 6}
    x, y = np.meshgrid(flow.x, flow.y)
    np.testing.assert_allclose(flow.u, 1 + x + 2 * y)
    np.testing.assert_allclose(flow.v, x - 3 * y, atol=1e-12)


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="flow.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write_file


@pytest.mark.parametrize(
    ("content", "program", "unit", "scale"),
    [
        (format_table(DAVIS, add_flags((), ())[::-1], "\t", ","), "DaVis", "m/s", 1000),
        (
            format_table('"' + DAVIS.replace('"', '""') + '";;;', add_flags((), ()), ";"),
            "DaVis",
            "m/s",
            1000,
        ),
        (format_table(INSIGHT, add_flags([1], [-1]), ", "), "Insight", "m/s", 1000),
        (format_table(INSIGHT.replace('"', '""'), add_flags([1], [-3])), "Insight", "m/s", 1000),
        (format_table("# x\ty\tu\tv\tmask", add_flags([0], [1]), "\t"), "OpenPIV", "", 1),
        (
            format_table("# x\ty\tu\tv\tflags\tmask", add_flags([0, 0], [1, 0]), "\t"),
            "OpenPIV",
            "",
            1,
        ),
        (
            format_table(PIVLAB + ",".join(PIVLAB_NAMES), add_flags([1], [2])),
            "PIVlab",
            "pixel/frame",
            1,
        ),
        (
            format_table(" ".join(PIVLAB_NAMES), add_flags([1], [2]), " "),
            "PIVlab",
            "pixel/frame",
            1,
        ),
        (format_table("", add_flags([0], [1]), " "), "table without a header", "", 1),
        (format_table("", add_flags([51.2, 0], [1.1, 1]), " "), "table without a header", "", 1),
        (
            format_table("x,y,u,v", ROWS[:INTERIOR_INDEX] + ROWS[INTERIOR_INDEX + 1 :]),
            "table",
            "",
            1,
        ),
        (format_table("x,y,u,v").replace("1.0,1.0,4.0,-2.0", "1.0,1.0,,"), "table", "", 1),
    ],
    ids=range(12),
)
def test_each_programs_bad_vector_is_interpolated_and_counted(
    write_file, content, program, unit, scale
):
    flow = read_flow(write_file(content))
    assert_linear(flow)
    assert flow.attrs["velocity_scale"] == scale
    summary = json.loads(json.dumps(summarize_flow(flow)))
    assert (summary["format"], summary["velocity_unit"]) == (program, unit)
    assert (summary["filled"], summary["solid"]) == (1, 0)
    assert summary["speed_range"] == pytest.approx([1, np.hypot(7.5, 3.5)])
    xr.testing.assert_identical(read_flow(flow), flow)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    rows=st.permutations(ROWS),
    columns=st.permutations(range(4)),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    title=st.sampled_from(["", 'Tank 5" deep, run 2\n\n', "Run 3 2024 12\n"]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_way_of_saving_gives_the_same_field(
    tmp_path_factory, rows, columns, marks, case, title, end, encoding
):
    names = ["x [mm]", "y [mm]", "u [um/s]", "v [um/s]"]
    header = case(marks[0].join(names[n] for n in columns)).replace("um", "µm")
    content = format_table(title + header, [[row[n] for n in columns] for row in rows], *marks)
    path = tmp_path_factory.mktemp("saved") / "flow.csv"
    path.write_bytes(content.replace("\n", end).encode(encoding))
    flow = read_flow(path)
    assert_linear(flow)
    assert flow.attrs["velocity_scale"] == 0.001


@pytest.mark.parametrize(
    "content",
    [
        format_table(
            "", [(*row, 40.5) for row in ROWS], "  "
        ),  # a signal-to-noise ratio is no flag
        format_table("", [(*row, 1) for row in ROWS]),  # PIVlab without its header
        format_table("x,y,u,v,", [(*row, "") for row in ROWS]) + ",,,,\n",
        format_table(",x,y,u,v,note", [(n, *row, "ok") for n, row in enumerate(ROWS)]),
        format_table("x,y,u,v\nmm,mm,m/s,m/s"),
        format_table("x_mm,y_mm,u_mm_s,v_mm_s,u_std,T", [(*row, 0.1, row[2]) for row in ROWS]),
        format_table('"x","y","u","v"', [[f'"{cell}"' for cell in row] for row in ROWS], ",", ","),
        format_table("x [mm];y [mm];Velocity u [m/s];Velocity v [m/s]", separator=";"),
        format_table("x,y,z,u,v,w", [(x, y, 0, u, v, 7) for x, y, u, v in ROWS]),
    ],
    ids=range(9),
)
def test_other_layouts(write_file, content):
    flow = read_flow(write_file(content))
    assert_linear(flow)
    assert set(flow.data_vars) == {"u", "v", "solid", "filled"}
    assert not flow.filled.any()


def test_a_masked_vector_is_solid_even_when_alone(write_file):
    for content in (
        format_table("# x y u v flags mask", add_flags([0, 0], [0, 1]), " "),
        format_table(",".join(PIVLAB_NAMES), add_flags([1], [0])),
    ):
        flow = read_flow(write_file(content))
        assert flow.solid.sum() == 1
        assert np.isnan(flow.u.sel(x=1, y=1))


def test_rounded_coordinates_become_even(write_file):
    rows = [(f"{x / 3:.3f}", y, x, 0) for x in range(40) for y in range(2)]
    np.testing.assert_allclose(
        read_flow(write_file(format_table("x,y,u,v", rows))).x, np.arange(40) / 3
    )


def test_a_table_with_z_and_t(write_file):
    rows = [(*point, *point[:3]) for point in np.ndindex(2, 3, 4, 5)]
    flow = read_flow(
        write_file(format_table("x [m],y [m],z [m],t [ms],u [m/s],v [m/s],w [cm/s]", rows))
    )
    assert flow.u.dims == ("t", "z", "y", "x")
    np.testing.assert_allclose(flow.t, np.arange(5) / 1000)
    np.testing.assert_allclose(flow.w[0, :, 0, 0], np.arange(4) / 100)


def test_columns_are_chosen_by_name_or_number(write_file):
    names = {"x": "a", "y": "b", "u": "c", "v": "d"}
    assert_linear(read_flow(write_file(format_table("a,b,c,d")), variables=names))
    swapped = format_table("", [row[::-1] for row in ROWS])
    assert_linear(read_flow(write_file(swapped), variables={"x": 4, "y": 3, "u": 2, "v": 1}))


def test_a_scalar_table(write_file):
    field = read_scalar(
        write_file(format_table("x [mm],y [mm],oxygen [mg/L]", [row[:3] for row in ROWS]))
    )
    assert (field.sel(x=1, y=2), field.attrs["units"]) == (6, "mg/L")
    xr.testing.assert_identical(read_scalar(field), field)
    with pytest.raises(InputError, match="'value': NAME"):
        read_scalar(write_file(format_table("x,y,oxygen,light")))


def test_files_are_frames(write_file):
    paths = [
        write_file(
            format_table("x [m],y [m],u [m/s],v [m/s]", [(*r[:2], n, 1) for r in ROWS]), f"{n}.csv"
        )
        for n in range(3)
    ]
    flow = read_flow(paths, interval="20 ms")
    np.testing.assert_allclose(flow.t, [0, 0.02, 0.04])
    np.testing.assert_array_equal(flow.u[:, 0, 0], [0, 1, 2])
    xr.testing.assert_identical(read_flow(flow), flow)
    with pytest.raises(InputError, match="interval="):
        read_flow(paths)
    with pytest.raises(InputError, match=r"odd\.csv: its grid differs"):
        read_flow([*paths, write_file(format_table("x,y,u,v", ROWS[:18]), "odd.csv")], interval=1)
    with pytest.raises(InputError, match=r"odd\.csv: its units differ"):
        read_flow([*paths, write_file(format_table("x,y,u,v"), "odd.csv")], interval=1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y,u,v\n", "no row of numbers"),
        ("PK\x03\x04\0\0", "neither text nor NetCDF"),
        (format_table("x,y,u,v")[:-8], "line 31 has 3 values.*truncated"),
        (format_table("x,y,u,v", ROWS[:-2]), "line 29, after 28 of 30.*truncated"),
        (format_table(DAVIS, ROWS[:-6], "\t"), "declares 30 rows.*line 25.*truncated"),
        (format_table("x,y,u,v", [*ROWS, ROWS[0]]), "line 2 and again on line 32"),
        (format_table("x,y,u,v", [*ROWS, (0, 0, 1, 1, 1)]), "line 32 has 5 values"),
        (format_table("x,y,u,v\n").replace("4.0,-2.0", "oops,1"), "line 17, column 3: 'oops'"),
        (
            format_table("x;y;u;v", separator=";").replace("4.0;-2.0", "1,024;1"),
            "line 16.*decimal mark",
        ),
        (format_table("x,y,u,v", decimal=","), "line 1 names 4 columns"),
        (format_table("x,y,u,v").replace("1.0,1.0,4", "1.2,1.0,4"), "x = 1.2 on line 16 is off"),
        (
            format_table("x,y,u,v,t", [(*row, t) for t in (0, 1, 3) for row in ROWS]),
            "t is not evenly spaced.*line",
        ),
        (format_table("x,y,u,v", [(n, n, 1, 1) for n in range(50)]), "lie on a line"),
        (format_table("x,y,u,v\n0,(2),1.5,(3)"), r"line 2, column 2: '\(2\)' is not a number"),
        (format_table("a,b,c,d"), "which of a, b, c, d"),
        (format_table("x,y,u,v,Vx", [(*row, 1) for row in ROWS]), "u could be any of u, Vx"),
        (format_table("", [(*row, 0.5, 0.5) for row in ROWS]), "6 unnamed columns is ambiguous"),
        (format_table("x,y,u,v,mask", add_flags([1], [0])), "'mask': None"),
        (format_table(INSIGHT.replace("I=6", "I=60000000")), "limit is 50,000,000"),
    ],
    ids=range(20),
)
def test_invalid_table_raises_input_error_with_its_cause(write_file, content, message):
    with pytest.raises(InputError, match=r"flow\.txt: .*" + message):
        read_flow(write_file(content))


def test_missing_or_oversized_file_raises_input_error(write_file, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"absent\.txt: No such file"):
        read_flow(tmp_path / "absent.txt")
    monkeypatch.setattr(table_header, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="limit is 100"):
        read_flow(write_file(format_table("x,y,u,v")))


def test_pivlab_pixels_are_known_to_point_down_and_are_mirrored_on_request(write_file):
    path = write_file(format_table(",".join(PIVLAB_NAMES), [(*row, 1) for row in ROWS]))
    assert read_flow(path).attrs["y_axis"] == "down"
    flow = read_flow(path, y_axis="down", scale="0.1 mm", frame_interval="2 ms")
    assert (flow.attrs["y_axis"], flow.u.attrs["units"]) == ("up", "mm/s")
    bottom_left = flow.sel(x=0, y=0)  # the file's y = 2, where u = 5 and v = -6 pixel/frame
    assert (bottom_left.u, bottom_left.v) == pytest.approx((250, 300))
    assert flow.x[-1] == pytest.approx(0.25)
    xr.testing.assert_identical(read_flow(flow), flow)
