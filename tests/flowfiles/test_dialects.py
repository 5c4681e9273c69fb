"""Tables from DaVis 10, COMSOL, OpenFOAM, ParaView and Tecplot."""

import numpy as np
import pytest

from abm_swim.errors import InputError
from abm_swim.flowfiles import read_flow

Y, X = (axis.ravel() for axis in np.mgrid[0:5, 0:6])
U, V, ZERO = 1 + X + 10 * Y, 2 - X, 0 * X
FLUID = ~((X >= 2) & (X <= 4) & (Y >= 1) & (Y <= 3))
COMSOL = "% Version: COMSOL 6.1\n% Nodes: 30\n% Length unit:   µm\n% x   y   "
OPENFOAM = "# U  POINT_DATA 30\n#  x  y  z  U_x  U_y  U_z"
TECPLOT = 'TITLE="a"\nVARIABLES="x","y","u","v"\nZONE I=6, J=5, DATAPACKING=BLOCK\n'
BLOCKS = np.concatenate([X, Y, U, V])


def format_table(header, *columns, separator=" "):
    rows = (separator.join(map(str, row)) for row in zip(*columns, strict=True))
    return "\n".join([header, *rows]) + "\n"


@pytest.fixture
def read_text(tmp_path):
    def read(content, **options):
        (tmp_path / "flow.txt").write_text(content, "utf-8")
        return read_flow(tmp_path / "flow.txt", **options)

    return read


def assert_velocities(flow, fluid=True):
    np.testing.assert_array_equal(flow.u.values.ravel(), np.where(fluid, U, np.nan))
    np.testing.assert_array_equal(flow.v.values.ravel(), np.where(fluid, V, np.nan))


def test_davis_10_zeros_are_solid_and_the_speed_is_not_v(read_text):
    header = "x [mm];y [mm];Velocity u [m/s];Velocity v [m/s];Velocity |V| [m/s]"
    columns = X, Y, U * FLUID, V * FLUID, np.hypot(U, V) * FLUID
    assert_velocities(read_text(format_table(header, *columns, separator=";")), FLUID)


@pytest.mark.parametrize("mark", ":_")
def test_paraview_components_and_mask(read_text, mark):
    header = '"U:0","U:1","U:2","vtkValidPointMask","Points:0","Points:1","Points:2"'
    columns = U * FLUID, V * FLUID, ZERO, 1 * FLUID, X, Y, ZERO
    content = format_table(header.replace(":", mark), *columns, separator=",")
    assert_velocities(read_text(content), FLUID)


@pytest.mark.parametrize("suffix", ["", " @ t=0.5", " @ q=4", " @ t=0.5, q=4"])
@pytest.mark.parametrize("gap", [" ", "    "])
def test_comsol_length_unit_and_parameters(read_text, suffix, gap):
    flow = read_text(format_table(f"{COMSOL}u (m/s){suffix}{gap}v (m/s){suffix}", X, Y, U, V))
    assert_velocities(flow)
    assert (flow.attrs["length_unit"], flow.attrs["velocity_scale"]) == ("µm", 1e6)


def test_comsol_columns_for_each_time_are_frames(read_text):
    header = COMSOL + "  ".join(f"{name} (m/s) @ t={t}" for t in (0, 0.5) for name in "uv")
    flow = read_text(format_table(header, X, Y, -U, -V, U, V))
    assert flow.t.values.tolist() == [0, 0.5]
    assert_velocities(flow.sel(t=0.5))
    assert_velocities(-flow[["u", "v"]].sel(t=0))


@pytest.mark.parametrize(
    ("columns", "plane"),
    [
        ((X, Y, 8.7e-19 * (X % 3 - 1), U, V, ZERO), None),
        ((X, ZERO + 0.05, Y, U, ZERO, V), "x-z"),
        ((1e-18 * (X % 2), X, Y, ZERO, U, V), "y-z"),
    ],
)
def test_openfoam_planes_are_2d(read_text, columns, plane):
    flow = read_text(format_table(OPENFOAM, *columns))
    assert_velocities(flow)
    assert flow.attrs.get("plane") == plane


def test_a_role_can_name_a_column(read_text):
    content = format_table(OPENFOAM, X, ZERO, Y, U, ZERO, V)
    assert_velocities(read_text(content, variables="y=z,v=w"))


@pytest.mark.parametrize("line_length", [1, 4, 5])
def test_tecplot_blocks(read_text, line_length):
    body = format_table("", *BLOCKS.reshape(-1, line_length).T)
    assert_velocities(read_text(TECPLOT + body))
    repeated = format_table("", X) + "6*0, 6*1, 6*2, 6*3, 6*4" + format_table("", [*U, *V])
    assert_velocities(read_text(TECPLOT + repeated))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_table(TECPLOT, BLOCKS[:-1]), "declares 120 values, but has 119"),
        (format_table(TECPLOT, [*BLOCKS, "ZONE I=6, J=5", *BLOCKS]), "several zones"),
        (format_table(TECPLOT + "VARLOCATION=([3,4]=CELLCENTERED)", BLOCKS), "cell-centred"),
        (format_table(TECPLOT, [*BLOCKS[:-1], "x"]), "invalid number"),
        (format_table(OPENFOAM, *np.array([X, Y, ZERO, U, V, ZERO])[:, :24]), "declares 30 rows"),
    ],
    ids=range(5),
)
def test_incomplete_files_raise_input_error(read_text, content, message):
    with pytest.raises(InputError, match=message):
        read_text(content)


@pytest.mark.parametrize(("mark", "offset"), [(",", 900), (".", 900), (",", 1000)])
def test_thousands_separator_is_not_read_as_a_decimal_mark(read_text, mark, offset):
    u = [f"{value:,}".replace(",", mark) for value in 10 * U + offset]
    with pytest.raises(InputError, match=f"'1\\{mark}010' has either a thousands separator"):
        read_text(format_table("x;y;u;v", X, Y, u, V, separator=";"))
    flow = read_text(format_table("x;y;u;v", X, Y, u, [f"0{mark}5"] * 30, separator=";"))
    assert flow.u[-1, -1] == (offset + 460) / 1000


@pytest.mark.parametrize(
    "names",
    [
        ["0", "0.05", "0.1", "0.15", "0.2"],
        ["-1", "-0.5", "0", "5e-05", "0.0001"],
        ["run2.1", "run2.2", "run2.9", "run2.10", "run2.11"],
        ["frame-1", "frame-2", "frame-10"],
    ],
)
def test_a_pattern_is_sorted_by_real_numbers_and_a_list_keeps_its_order(tmp_path, names):
    paths = [tmp_path / name / "U.raw" for name in names]
    for index, path in enumerate(paths):
        path.parent.mkdir()
        path.write_text(format_table("x y u v", X, Y, ZERO + index, V))
    expected = list(range(len(names)))
    assert read_flow(tmp_path / "*" / "U.raw", interval=1).u[:, 0, 0].values.tolist() == expected
    assert read_flow(paths[::-1], interval=1).u[::-1, 0, 0].values.tolist() == expected


def test_a_flag_column_without_known_codes_is_ignored_and_named(read_text):
    header = 'VARIABLES="X","Y","VX","VY","flag"\nZONE I=6, J=5'
    flow = read_text(format_table(header, X, Y, U, V, 65568 + 4 * X))
    assert_velocities(flow)
    assert flow.attrs["ignored_column"] == "flag"
    with pytest.raises(InputError, match="every value of u, v is missing"):
        read_text(format_table(header, X, Y, U, V, ZERO + 1))
