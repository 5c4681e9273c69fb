"""Scattered nodes and stretched grids, compared with analytic flows."""

import json

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

from abm_swim.cli import main
from abm_swim.errors import InputError
from abm_swim.flowfiles import read_flow, read_scalar, scattered


def make_dataset(points, velocity):
    columns = dict(zip("xyz", points, strict=False)) | dict(zip("uvw", velocity, strict=False))
    return xr.Dataset({name: ("node", np.ravel(values)) for name, values in columns.items()})


def compute_potential_flow(x, y):
    """Return a uniform stream round the unit cylinder, which has a slip wall."""
    velocity = 1 - 1 / (x + 1j * y + 1e-30) ** 2
    return velocity.real, -velocity.imag


def compute_couette_flow(x, y, inner=1.0):
    """Return the flow between a cylinder at rest and a rotating outer one."""
    angular_velocity = 1 - inner**2 / (x**2 + y**2 + 1e-30)
    return -y * angular_velocity, x * angular_velocity


def make_polar_nodes(radii, angle_count):
    nodes = np.outer(radii, np.exp(2j * np.pi * np.arange(angle_count) / angle_count))
    return nodes.real, nodes.imag


def make_random_nodes(count, seed=0, dims=2):
    return np.random.default_rng(seed).uniform(-3, 3, (dims, count))


def compute_rms_error(flow, compute_velocity):
    u, v = compute_velocity(flow.x, flow.y)
    return float(np.sqrt(((flow.u - u) ** 2 + (flow.v - v) ** 2).mean()))


def assert_hole(flow, tolerance):
    radius = np.sqrt(sum(flow[axis] ** 2 for axis in flow.solid.dims))
    assert flow.solid.where(radius < 1 - tolerance, True).all()
    assert not flow.solid.where((radius > 1 + tolerance) & (radius < 2.9), False).any()


def test_scattered_nodes_converge_and_their_hole_is_solid():
    errors = []
    for count in (1500, 6000):
        points = make_random_nodes(count)
        points = points[:, np.hypot(*points) > 1]
        flow = read_flow(make_dataset(points, compute_potential_flow(*points)), grid_step=0.05)
        assert_hole(flow, tolerance=18 / np.sqrt(count))
        errors.append(compute_rms_error(flow, compute_potential_flow))
    assert errors[1] < min(0.012, errors[0] / 2)
    assert flow.attrs["resampled_from"] == "scattered nodes"
    xr.testing.assert_identical(read_flow(flow), flow)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(seed=st.integers(0, 1000), count=st.integers(50, 1000))
def test_random_nodes_have_no_spurious_solids_and_a_linear_flow_is_exact(seed, count):
    x, y = make_random_nodes(count, seed)
    flow = read_flow(make_dataset((x, y), (1 + x + 2 * y, x - y)), grid_step=0.1)
    assert not flow.solid.any()
    assert np.median(abs(flow.u - (1 + flow.x + 2 * flow.y))) < 1e-12


def test_a_pillar_as_small_as_the_elements_is_found_by_its_no_slip_nodes():
    x, y = make_polar_nodes([1, 1.8, 2.6, 3.4], 8)
    flow = read_flow(make_dataset((x, y), compute_couette_flow(x, y)))
    assert_hole(flow, tolerance=0.1)


def test_a_boundary_layer_of_thin_elements_is_fluid():
    x, y = make_polar_nodes([*np.linspace(1, 1.05, 40), *np.geomspace(1.06, 3, 25)], 60)
    flow = read_flow(make_dataset((x, y), compute_couette_flow(x, y)), grid_step=0.02)
    assert_hole(flow, tolerance=0.01)
    assert flow.solid[0, 0]
    assert (
        compute_rms_error(flow.where(np.hypot(flow.x, flow.y) < 2.99), compute_couette_flow) < 0.01
    )


def test_a_spherical_hole_in_3d():
    points = make_random_nodes(8000, dims=3)
    x, y, z = points = points[:, np.linalg.norm(points, axis=0) > 1.3] / 1.3
    flow = read_flow(make_dataset(points, (y, z, x)), grid_step=0.25)
    assert_hole(flow, tolerance=0.4)
    assert np.nanmedian(abs(flow.w - flow.x)) < 1e-12


def test_still_fluid_is_not_solid():
    x, y = make_random_nodes(2000)
    flow = read_flow(make_dataset((x, y), (0 * x, np.maximum(x, 0))), grid_step=0.1)
    assert not flow.solid.where(abs(flow.x) > 0.7, False).any()


def test_an_isolated_missing_node_is_interpolated_and_a_missing_region_is_solid():
    x, y = make_random_nodes(2000)
    u = np.where(np.hypot(x, y) < 1, np.nan, 1.0)
    u[np.hypot(x - 2, y).argmin()] = np.nan
    flow = read_flow(make_dataset((x, y), (u, u)), grid_step=0.05)
    assert_hole(flow, tolerance=0.45)
    assert float(flow.u.sel(x=2, y=0, method="nearest")) == pytest.approx(1)


@pytest.mark.parametrize("omit_rows", [False, True])
def test_a_stretched_grid_with_a_hole(omit_rows):
    axis = 3 * np.sinh(np.linspace(-1.5, 1.5, 60)) / np.sinh(1.5)
    points = np.reshape(np.meshgrid(axis, axis), (2, -1))
    is_fluid = np.hypot(*points) > 1
    data = make_dataset(points, np.where(is_fluid, compute_potential_flow(*points), np.nan))
    flow = read_flow(data.isel(node=is_fluid) if omit_rows else data)
    assert flow.attrs["resampled_from"] == "stretched grid"
    assert_hole(flow, tolerance=0.12)
    assert compute_rms_error(flow, compute_potential_flow) < 0.002


def make_channel(y):
    x, y = np.meshgrid(np.arange(8.0), y)
    return make_dataset((x, y), (1 - y**2, 0 * y))


@pytest.mark.parametrize(
    "y", [np.cos(np.linspace(0, np.pi, 30)), [-1, -0.999, *np.linspace(-0.9, 0.9, 19), 0.999, 1]]
)
def test_no_slip_faces_are_solid_and_the_outlets_stay_open(y):
    flow = read_flow(make_channel(y))
    assert flow.x.values.tolist() == list(range(8))
    assert flow.solid[[0, -1]].all() and not flow.solid[1:-1].any()
    assert abs(flow.u - (1 - flow.y**2)).max() < 0.004


def test_omitted_grid_lines_are_a_wall():
    y = np.delete(np.arange(-9, 10), 9) / 10
    flow = read_flow(make_channel(y), grid_step=0.05)
    assert flow.y[flow.solid.all("x")].values == pytest.approx([-0.05, 0, 0.05])


def test_a_staggered_lattice_is_not_a_checkerboard_of_solids():
    x, y = np.argwhere(np.indices((21, 21)).sum(axis=0) % 2 == 0).T
    flow = read_flow(make_dataset((x, y), (1 + x, y)))
    assert not flow.solid.any() and abs(flow.v - flow.y).max() < 1e-9


def test_the_reported_error_matches_a_separate_interpolation_and_has_order_two():
    x, y = np.meshgrid(np.linspace(1, 2, 300) ** 2, [0.0, 1.0, 2.0])
    data, errors = make_dataset((x, y), (np.sin(3 * x), 0 * x)), []
    for step in (0.2, 0.1):
        flow = read_flow(data, grid_step=step)
        error = RegularGridInterpolator((flow.y, flow.x), flow.u.values)((y, x)) - np.sin(3 * x)
        errors.append(flow.attrs["resampling_rms_error"])
        assert errors[-1] == pytest.approx(np.linalg.norm(error) / np.linalg.norm(np.sin(3 * x)))
        assert flow.attrs["resampling_max_error"] == pytest.approx(abs(error).max(), rel=1e-3)
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.1)


def test_stretched_netcdf_levels_keep_their_times_and_units():
    data = xr.Dataset(coords={"t": [0.0, 2.0], "z": [0, 1, 3, 6.5], "y": [0, 1], "x": [0, 1, 2]})
    value = (data.t + data.z + data.y + data.x).assign_attrs(units="mM")
    field = read_scalar(value, length_unit="mm")
    assert field.dims == ("t", "z", "y", "x") and field.attrs["units"] == "mM"
    np.testing.assert_allclose(field, field.t + field.z + field.y + field.x, atol=1e-5)


def test_the_command_reports_the_error_of_a_comsol_sequence(tmp_path, capsys):
    x, y = np.tile(make_random_nodes(300), 2)[:, :320]  # subdomains repeat their shared nodes
    labels = "  ".join(f"{name} (m/s) @ t={t}" for t in (0, 1) for name in "uv")
    path = str(tmp_path / "chip.txt")
    header = f"Length unit: mm\nx  y  {labels}"
    np.savetxt(path, np.transpose([x, y, x, y, 3 * x, y]), header=header, comments="% ")
    main(["flow", path, "--grid-step", "0.1", "--at", "1", "1", "--time", "0.5", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["u"] == pytest.approx(2) and result["resampling"]["nodes"] == 300
    main(["flow", path, "--grid-step", "0.1"])
    assert f"{result['resampling']['rms_error']:.2%} rms" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="2"):
        main(["flow", path, "--grid-step", "1e-6"])
    assert "--grid-step 1e-06 gives" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (1e-4, "limit is 50,000,000"),
        (1e-320, "limit is 50,000,000"),
        (7, "exceeds the mesh's shortest side"),
        *((step, "must be a positive number") for step in (0, np.nan, "1 mm")),
    ],
)
def test_invalid_grid_step_raises_input_error(step, message):
    points = make_random_nodes(100)
    with pytest.raises(InputError, match=message):
        read_flow(make_dataset(points, points), grid_step=step)


def test_invalid_meshes_raise_input_error(monkeypatch):
    x, y = points = make_random_nodes(100)
    for data, message in [
        (make_dataset((x, y, x + y), (x, y, x)), "oblique plane"),
        (make_dataset(np.tile(points, 2), np.hstack([points, -points])), "appears again"),
        (make_dataset(points, points).assign(t=("node", np.arange(100) % 2)), "differ between"),
        (make_channel([0, 0.25, 0.5]), "this is a regular grid"),
    ]:
        with pytest.raises(InputError, match=message):
            read_flow(data, grid_step=0.5)
    monkeypatch.setitem(scattered.MAX_NODE_COUNTS, 2, 99)
    with pytest.raises(InputError, match="100 scattered nodes, and the limit is 99"):
        read_flow(make_dataset(points, points))
