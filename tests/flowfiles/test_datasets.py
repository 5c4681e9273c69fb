"""NetCDF files and Datasets, with the units and gaps that every source shares."""

import gc

import h5netcdf
import numpy as np
import pytest
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.flowfiles import read_flow, read_scalar


def make_linear_flow(length="", speed="", n=8):
    """Return u = x and v = 1 + y."""
    x, y = np.meshgrid(np.arange(n, dtype=float), np.arange(n, dtype=float))
    return xr.Dataset(
        {"u": (("y", "x"), x, {"units": speed}), "v": (("y", "x"), 1 + y, {"units": speed})},
        {axis: (axis, np.arange(n), {"units": length}) for axis in "xy"},
    )


def test_a_descending_axis_keeps_its_values():
    u = (("y", "x"), [[2, 2], [1, 1], [0, 0]])
    flow = read_flow(xr.Dataset({"u": u, "v": u}, {"x": [0, 1], "y": [2, 1, 0]}))
    assert list(flow.y) == [0, 1, 2]
    assert flow.u.interp(x=0, y=0.5) == 0.5


@pytest.mark.filterwarnings("ignore:Cannot close a netcdf_file")
@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_dimension_order_does_not_matter_and_truncation_is_named(tmp_path, engine):
    for order in ("xy", "yx"):
        path = tmp_path / f"{order}.nc"
        make_linear_flow().transpose(*order).to_netcdf(path, engine=engine)
        flow = read_flow(path)
        np.testing.assert_array_equal(flow.u, make_linear_flow().u)
    flow.to_netcdf(tmp_path / "again.nc", engine=engine)
    xr.testing.assert_identical(read_flow(tmp_path / "again.nc"), flow)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="truncated"):
        read_flow(path)
    gc.collect()  # scipy warns as it drops the file that it could not open


def test_unusual_names_are_listed_and_chosen():
    data = (
        make_linear_flow()
        .rename(u="velocity_n", v="velocity_z")
        .assign(velocity_s=make_linear_flow().u)
    )
    data = data.drop_vars(["x", "y"]).expand_dims(t=[0.0]).transpose("t", "x", "y")
    data = data.assign_coords(grid_n=("x", np.arange(8)), grid_z=("y", np.arange(8)))
    with pytest.raises(InputError, match=r"velocity_n, velocity_z, velocity_s.*variables="):
        read_flow(data)
    with pytest.raises(InputError, match="Did you mean 'velocity_n'"):
        read_flow(data, variables={"u": "velocityn"})
    flow = read_flow(data, variables={"u": "velocity_n", "v": "velocity_z"})
    np.testing.assert_array_equal(flow.v, make_linear_flow().v)


def test_coordinates_may_be_meshes():
    u, v = (("j", "i"), make_linear_flow().u.values), (("j", "i"), make_linear_flow().v.values)
    flow = read_flow(xr.Dataset({"X": u, "Y": v, "U": u, "V": v}))
    assert flow.v.sel(x=2, y=5) == 5


def test_dates_become_seconds():
    dates = np.array(["2024-01-01T00:00", "2024-01-01T00:01"], "datetime64[ns]")
    assert list(read_flow(make_linear_flow("m", "m/s").expand_dims(time=dates)).t) == [0, 60]


def test_oversized_grid_is_rejected_before_reading(tmp_path):
    with h5netcdf.File(tmp_path / "huge.nc", "w") as file:
        file.dimensions = {"x": 200_000, "y": 200_000}
        for axis in "xy":
            file.create_variable(axis, (axis,), data=np.arange(200_000))
        for name in "uv":
            file.create_variable(name, ("y", "x"), float, chunks=(100, 100))
    with pytest.raises(InputError, match="40,000,000,000 points"):
        read_flow(tmp_path / "huge.nc")


@pytest.mark.parametrize(("good", "file"), [(1, "a.vec"), (0, "openpiv.txt")])
def test_pivpy_marks_bad_vectors_either_way(good, file):
    data = make_linear_flow("pix", "pix").assign(chc=xr.full_like(make_linear_flow().u, good))
    for name, value in {"u": 0, "v": 0, "chc": 1 - good}.items():
        data[name][3, 3] = value
    flow = read_flow(data.expand_dims(t=[0], axis=2).assign_attrs(files=[file]))
    np.testing.assert_allclose(flow.u, make_linear_flow().u)
    assert (flow.filled.sum(), flow.u.attrs["units"]) == (1, "pixel/frame")


@pytest.mark.parametrize(
    ("length", "speed", "scale", "time"),
    [
        ("mm", "cm/s", 10, "s"),
        ("micron", "m s-1", 1e6, "s"),
        ("meters", "mm min^-1", 1e-3, "min"),
        ("px", "px", 1, "frame"),
        ("", "", 1, ""),
    ],
)
def test_velocity_scale_turns_u_into_lengths_per_time(length, speed, scale, time):
    for flow in (
        read_flow(make_linear_flow(length, speed)),
        read_flow(make_linear_flow(), length_unit=length, velocity_unit=speed),
    ):
        assert (flow.attrs["velocity_scale"], flow.attrs["time_unit"]) == (scale, time)
        assert flow.u[0, 1] == 1
        xr.testing.assert_identical(read_flow(flow), flow)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (make_linear_flow("mm"), {}, "velocity_unit"),
        (make_linear_flow("px", "m/s"), {}, "scale for pixels"),
        (make_linear_flow("degrees_east", "m/s"), {}, "unit of x, is not a length"),
        (make_linear_flow("mm", "m/s"), {"length_unit": "m"}, "another unit"),
        (make_linear_flow("mm", "m/s"), {"scale": "1 mm"}, "positions in pixels"),
        (make_linear_flow("mm", "m/s"), {"frame_interval": "1 s"}, "shifts per frame"),
        (make_linear_flow(), {"scale": 0.1}, "such as '0.02 mm'"),
        (make_linear_flow(), {"scale": "-1 mm"}, "positive length"),
        (make_linear_flow(), {"interval": 1}, "there is one"),
        (make_linear_flow(), {"y_axis": "dwon"}, "Did you mean 'down'"),
        (make_linear_flow(), {"max_gap": -1}, "max_gap=-1"),
        (make_linear_flow().expand_dims(run=2), {}, "dimension run"),
        (make_linear_flow().expand_dims(t=2), {}, "no times"),
        (make_linear_flow().expand_dims(z=[0, 1]), {}, "no w"),
        (
            make_linear_flow().assign(v=make_linear_flow().v.rename(y="edge")),
            {},
            "variable v has dimensions",
        ),
        (make_linear_flow() * np.nan, {}, "every value"),
        ([], {}, "empty"),
    ],
    ids=range(17),
)
def test_ambiguous_or_contradictory_input_raises_input_error(data, options, message):
    with pytest.raises(InputError, match=message):
        read_flow(data, **options)


def test_small_gaps_are_filled_and_blocks_and_thin_walls_are_solid():
    data = make_linear_flow(n=16)
    data.u[1:3, 5:7] = np.nan
    data.v[10:13, 1:4] = np.nan
    for n in range(8, 14):
        data.u[n, n] = np.inf
    before = data.copy(deep=True)
    flow = read_flow(data)
    assert (flow.filled.sum(), flow.solid.sum()) == (4, 15)
    xr.testing.assert_allclose(flow[["u", "v"]], make_linear_flow(n=16).where(~flow.solid))
    xr.testing.assert_identical(read_flow(flow), flow)
    xr.testing.assert_identical(data, before)
    assert read_flow(data, max_gap=0).solid.sum() == 19


def test_a_gap_is_filled_within_its_frame():
    data = make_linear_flow().expand_dims(t=np.arange(6)) * xr.DataArray(
        [1, 5, 2, 7, 3, 9], dims="t"
    )
    data.u[:, 3, 3] = np.nan
    np.testing.assert_allclose(read_flow(data).u[:, 3, 3], [3, 15, 6, 21, 9, 27])


def test_a_gap_with_no_measured_neighbour_is_solid():
    data = make_linear_flow().assign(solid=make_linear_flow().u < 3)
    data.solid[1, 1] = False
    data.u[1, 1] = np.nan
    assert read_flow(data).solid[1, 1]


def test_a_scalar_keeps_its_zeros_and_is_mirrored_without_a_change_of_sign():
    field = read_scalar((make_linear_flow().v - 1).rename("light"), y_axis="down", scale="2 um")
    np.testing.assert_array_equal(field[:, 0], np.arange(8)[::-1])
    assert (field.y[-1], field.attrs["length_unit"]) == (14, "µm")
    assert not field.solid.any()
