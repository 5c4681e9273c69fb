"""NetCDF files that follow the CF conventions."""

import numpy as np
import pytest
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.flowfiles import read_flow

Y, X = np.mgrid[0:5.0, 0:6.0]
SOLID = (X >= 2) & (X <= 4) & (Y >= 1) & (Y <= 3)


def make_flow(solid_value=None, dtype=float, **attrs):
    """Return u = 1 + x + 10 y and v = 2 - x, with `solid_value` at nine nodes."""
    fields = {"u": 1 + X + 10 * Y, "v": 2 - X}
    if solid_value is not None:
        fields = {name: np.where(SOLID, solid_value, values) for name, values in fields.items()}
    attrs["units"] = "m s-1"
    return xr.Dataset(
        {name: (("y", "x"), values.astype(dtype), attrs) for name, values in fields.items()},
        {"x": ("x", X[0], {"units": "m"}), "y": ("y", Y[:, 0], {"units": "m"})},
    )


def add_mask(name, values, **attrs):
    return make_flow(0).assign({name: (("y", "x"), values.astype("int8"), attrs)})


def make_snapshot(time, units, u=0):
    flow = make_flow().expand_dims(time=[time])
    flow["time"].attrs["units"] = units
    flow["u"] = flow["u"].copy(data=flow["u"].values + u)
    return flow


@pytest.mark.parametrize(
    ("data", "scale"),
    [
        (make_flow(9.969209968386869e36, "float32"), 1),
        (make_flow(-32767, "int16", scale_factor=0.1), 0.1),
        (make_flow(-999, valid_range=[-100.0, 100.0]), 1),
        (make_flow(-999, valid_min=-100.0), 1),
        (make_flow(47, "int16", scale_factor=0.1, valid_max=np.int16(46)), 0.1),
        (make_flow(60, "int16", scale_factor=0.1, valid_max=5.0), 0.1),
        (make_flow(-999, missing_value=-999.0), 1),
        (add_mask("lsm", SOLID, standard_name="land_binary_mask"), 1),
        (add_mask("mask", ~SOLID, standard_name="sea_binary_mask"), 1),
        (add_mask("mask", 1 + SOLID, flag_values=[1, 2], flag_meanings="water land"), 1),
    ],
    ids=range(10),
)
def test_missing_values_and_masks_are_solid(tmp_path, data, scale):
    data.to_netcdf(path := tmp_path / "flow.nc", engine="h5netcdf")
    for source in (path, data, xr.load_dataset(path)):
        flow = read_flow(source)
        np.testing.assert_array_equal(flow.solid, SOLID)
        np.testing.assert_allclose(flow.u, np.where(SOLID, np.nan, 1 + X + 10 * Y) * scale)


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [({"standard_name": "upward_sea_water_velocity"}, 1), ({"positive": "down"}, -1)],
)
def test_depth_becomes_height(attrs, expected):
    data = make_flow().expand_dims(depth=[0.0, 1.0, 2.0])
    data["depth"].attrs = {"units": "m", "positive": "down"}
    data["w"] = (data.u * 0 + 1 + data.depth).drop_attrs(deep=False).assign_attrs(units="m/s")
    with pytest.raises(InputError, match="w does not state its direction"):
        read_flow(data)
    data["w"].attrs |= attrs
    flow = read_flow(data)
    assert flow.z.values.tolist() == [-2, -1, 0]
    assert (flow.w[:, 0, 0] * expected).values.tolist() == [3, 2, 1]
    xr.testing.assert_identical(read_flow(flow), flow)


def test_standard_names_identify_velocities():
    data = make_flow().rename(u="uo", v="vo")
    data["uo"].attrs["standard_name"] = "eastward_sea_water_velocity"
    data["vo"].attrs["standard_name"] = "northward_sea_water_velocity"
    xr.testing.assert_identical(read_flow(data), read_flow(make_flow()))


def test_times_since_an_epoch_count_from_the_first_frame():
    frames = [make_snapshot(43000 + n / 288, "days since 1900-01-01") for n in range(3)]
    for source in (frames, xr.concat(frames, "time")):
        assert read_flow(source).t.values.tolist() == [0, 300, 600]


def test_months_are_accepted_only_for_a_steady_field():
    frames = [make_snapshot(n, "months since 2020-01-01") for n in range(2)]
    xr.testing.assert_identical(read_flow(frames[0]), read_flow(make_flow()))
    with pytest.raises(InputError, match="months, which vary in length"):
        read_flow(xr.concat(frames, "time"))


def test_snapshots_are_ordered_by_their_own_times():
    frames = [
        make_snapshot(120, "seconds since 2020-01-01", u=2),
        make_snapshot(0, "seconds since 2020-01-01 00:00:00", u=0),
        make_snapshot(0, "hours since 2020-01-01 00:01:00", u=1),
    ]
    flow = read_flow(frames)
    assert (flow.t.values.tolist(), flow.u[:, 0, 0].values.tolist()) == ([0, 60, 120], [1, 2, 3])
    with pytest.raises(InputError, match="but t is in s"):
        read_flow(frames, interval="1 s")
    with pytest.raises(InputError, match="from 120 to 240"):
        read_flow([*frames, make_snapshot(4, "minutes since 2020-01-01")])


def test_a_replaced_file_is_read_while_the_old_one_is_open(tmp_path):
    make_flow(1).to_netcdf(path := tmp_path / "flow.nc")
    with xr.open_dataset(path, cache=False) as old:
        assert old.u[1, 2] == 1
        for value in (2, 3):
            make_flow(value).to_netcdf(tmp_path / "new.nc")
            (tmp_path / "new.nc").replace(path)
            assert read_flow(path).u[1, 2] == value
