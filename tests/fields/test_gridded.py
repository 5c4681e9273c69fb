"""Gridded fields, sampled in Python against closed forms."""

import math

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import abm_swim as sw
from abm_swim import Vec

X, Y = np.linspace(0, 4, 9), np.linspace(-1, 2, 7)
XX, YY = np.meshgrid(X, Y)
ONES = np.ones_like(XX)


def make_linear_flow(**options):
    return sw.GriddedFlow.from_arrays(X, Y, 1 + XX + 2 * YY, 5 * XX - YY, **options)


def resample_flow(flow, n, dims):
    axis = np.arange(n) * math.tau / n
    points = np.stack(np.meshgrid(*[axis] * dims, indexing="ij")[::-1], axis=-1)
    u, v, w = np.moveaxis(sw.sample(flow, points, compiled=False)[0], -1, 0)
    depth = {"z": axis, "w": w} if dims == 3 else {}
    return sw.GriddedFlow.from_arrays(axis, axis, u, v, edges="periodic", **depth)


@pytest.mark.parametrize(("exact", "dims", "n"), [(sw.TaylorGreen(), 2, 24), (sw.ABCFlow(), 3, 12)])
def test_velocity_and_vorticity_converge_at_second_order(exact, dims, n):
    points = np.random.default_rng(0).uniform(-10, 10, (400, dims))
    expected = np.array(sw.sample(exact, points))
    coarse, fine = (
        np.std(sw.sample(resample_flow(exact, size, dims), points) - expected, axis=(1, 2))
        for size in (n, 2 * n)
    )
    np.testing.assert_allclose(np.log2(coarse / fine), 2, atol=0.15)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.booleans(), st.booleans(), st.integers(0, 1000))
def test_a_linear_field_is_exact_on_any_set_of_axes(is_3d, unsteady, seed):
    rng = np.random.default_rng(seed)
    names = [a for a, used in zip("tzyx", (unsteady, is_3d, True, True), strict=True) if used]
    axes = {a: np.linspace(0, rng.uniform(1, 2), rng.integers(2, 6)) for a in names}
    rates = dict.fromkeys("xyzt", 0.0) | {a: rng.normal() for a in names}
    mesh = np.meshgrid(*axes.values(), indexing="ij")
    value = sum(rates[a] * each for a, each in zip(names, mesh, strict=True))
    field = sw.GriddedField.from_arrays(value=value, **axes)
    *position, time = point = rng.random(4)
    assert field.dims == 2 + is_3d
    assert field.value(Vec(*position), time) == pytest.approx(point @ list(rates.values()))
    assert field.gradient(Vec(*position), time) == pytest.approx([rates[a] for a in "xyz"])


def test_a_descending_axis_gives_the_same_field():
    y = np.array([2.0, 1.0, 0.0])
    flow = sw.GriddedFlow.from_arrays([0, 1], y, np.outer(y, [1, 1]), np.zeros((3, 2)))
    assert flow.velocity(Vec(0.3, 0.5), 0).x == pytest.approx(0.5)


@pytest.mark.parametrize("order", [("x", "y"), ("y", "x")])
def test_a_square_netcdf_grid_is_read_by_name_not_by_order(tmp_path, order):
    data = xr.Dataset(coords={"x": X, "y": X})
    data.assign(u=data.x + 0 * data.y, v=0 * data.x * data.y).transpose(*order).to_netcdf(
        tmp_path / "flow.nc"
    )
    assert sw.GriddedFlow(tmp_path / "flow.nc").velocity(Vec(0.7, 3), 0) == pytest.approx(
        (0.7, 0, 0)
    )


def test_meshgrids_of_either_indexing_and_masked_arrays_are_understood():
    u = np.ma.masked_array(1 + XX + 2 * YY, mask=XX > 3)
    for arrays in ((XX, YY, u, ONES), (XX.T, YY.T, u.T, ONES.T)):
        flow = sw.GriddedFlow.from_arrays(*arrays)
        assert flow.velocity(Vec(1.2, 0.3), 0).x == pytest.approx(2.8)
        assert flow.blocks(Vec(3.8, 0), 0)


def test_the_edge_rule_applies_beyond_the_grid():
    inside, outside = Vec(4, 2), Vec(4.25, 0)
    assert make_linear_flow().covers(inside, 0) and not make_linear_flow().covers(outside, 0)
    assert make_linear_flow(edges="wall").blocks(outside, 0) and not make_linear_flow(
        edges="wall"
    ).blocks(inside, 0)
    held, mixed = make_linear_flow(edges="hold"), make_linear_flow(edges=("periodic", "end"))
    assert not held.bounded and held.velocity(Vec(99, 0), 0).x == pytest.approx(5)
    assert mixed.velocity(outside, 0).x == pytest.approx((5 + 1) / 2)
    assert mixed.covers(outside, 0) and not mixed.covers(Vec(1, 2.1), 0)
    assert mixed.domain.edges == ("periodic", "absorbing") and mixed.domain.high == (4.5, 2, 0)


@pytest.mark.parametrize(("offset", "count"), [(0, 16), (0, 17), (0.5, 16)])
def test_the_period_is_right_with_or_without_a_repeated_end(offset, count):
    x = (np.arange(count) + offset) * math.tau / 16
    field = sw.GriddedField.from_arrays(x, Y, np.outer(Y * 0 + 1, np.cos(x)), edges="periodic")
    assert field.domain.size == pytest.approx((math.tau, 3.5, 0))


@pytest.mark.parametrize(
    ("after", "value_after_end", "period"), [("end", None, 0), ("hold", 4, 0), ("loop", 2.5, 3)]
)
def test_time_counts_from_the_first_frame_and_after_applies_past_the_last(
    after, value_after_end, period
):
    frames = np.multiply.outer([1, 2, 4], ONES)
    field = sw.GriddedField.from_arrays(X, Y, frames, t=[10, 11, 12], after=after)
    assert field.value(Vec(), 1.5) == pytest.approx(3) and field.covers(Vec(), 2)
    assert (field.value(Vec(), 2.5) if field.covers(Vec(), 2.5) else None) == value_after_end
    assert field.period == period


@pytest.mark.parametrize("edges", ["end", "periodic"])
@pytest.mark.parametrize("coordinate", [math.nan, math.inf, -math.inf, 1e300, -1e18])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_position_reads_outside_the_table(edges, coordinate):
    assert np.isfinite(
        make_linear_flow(edges=edges).velocity(Vec(coordinate, coordinate), coordinate)
    ).all()


def test_gaps_and_solids_never_count_as_still_water():
    u = np.where(XX < 2, 1 + YY**2, -7.0)
    u[:, 4] = u[3, 7] = np.nan
    flow = sw.GriddedFlow.from_arrays(X, Y, u, ONES)
    assert flow.velocity(Vec(3.5, 0.5), 0) == pytest.approx((-7, 1, 0))
    assert flow.velocity(Vec(1.74, 1), 0) == pytest.approx((2, 1, 0))
    assert flow.vorticity(Vec(1.74, 2), 0).z == pytest.approx(-4)  # one-sided, at second order
    assert [flow.blocks(Vec(x, 1), 0) for x in (1.74, 1.76, 2.24, 2.26)] == [0, 1, 1, 0]
    assert np.isfinite(flow.velocity(Vec(2, 1), 0)).all()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(0.3, 4), st.floats(0, 1), st.floats(-20, 20), st.floats(-20, 20))
def test_no_displacement_crosses_a_slanting_wall_one_node_thick(x, fraction, dx, dy):
    u = np.where(np.eye(9), np.nan, 1.0)
    flow = sw.GriddedFlow.from_arrays(X, X, u, u, edges="wall")
    start = Vec(x, fraction * (x - 0.3))
    if not flow.blocks(start, 0):
        end = start + flow.slide(start, 0, Vec(dx, dy))
        assert end.x > end.y and not flow.blocks(end, 0)


def test_a_displacement_slides_along_a_solid_and_is_unchanged_away_from_it():
    flow = sw.GriddedFlow.from_arrays(X, Y, np.where(XX > 2.9, np.nan, 1), ONES)
    slid = flow.slide(Vec(2, 0), 0, Vec(1.5, 1))
    assert 0.62 < slid.x < 0.75 and slid.y == pytest.approx(1)
    assert flow.slide(Vec(1, 0), 0, Vec(0.7, 1.1)) == (0.7, 1.1, 0)


def test_a_mask_can_change_between_frames():
    frames = np.stack([ONES, np.where(XX > 2.9, np.nan, 1)])
    field = sw.GriddedField.from_arrays(X, Y, frames, t=[0, 1])
    assert [field.blocks(Vec(3.5, 0), time) for time in (0.4, 0.6)] == [False, True]
    assert field.value(Vec(3.5, 0), 0.4) == pytest.approx(1)


def test_smoothing_damps_a_wave_of_vorticity_by_the_gaussian_factor_and_keeps_the_velocity():
    x = np.arange(32) * math.tau / 32
    v = np.outer(Y * 0 + 1, np.sin(3 * x))
    raw, smooth = (
        sw.GriddedFlow.from_arrays(x, Y, 0 * v, v, edges="periodic", smoothing=s) for s in (0, 2)
    )
    ratio = smooth.vorticity(Vec(), 0).z / raw.vorticity(Vec(), 0).z
    assert ratio == pytest.approx(math.exp(-0.5 * (3 * 2 * x[1]) ** 2), rel=1e-3)
    assert smooth.velocity(Vec(1, 0), 0) == raw.velocity(Vec(1, 0), 0)


def test_units_convert_lengths_times_and_velocities_together():
    frames = np.multiply.outer([1, 3], YY)
    stated = {"length_unit": "mm", "velocity_unit": "cm/s", "t": [0, 2]}
    flow = sw.GriddedFlow.from_arrays(X, Y, frames, 0 * frames, units="um/ms", **stated)
    assert (flow.length_unit, flow.time_unit, flow.duration) == ("µm", "ms", 2000)
    assert flow.velocity(Vec(500, 1000), 1000).x == pytest.approx(20)
    assert flow.vorticity(Vec(500, 1000), 1000).z == pytest.approx(-0.02)


def test_a_data_array_keeps_its_unit():
    data = xr.DataArray(XX, {"y": Y, "x": ("x", X, {"units": "mm"})}, attrs={"units": "nM"})
    field = sw.GriddedField(data, units="µm")
    assert field.unit == "nM" and field.gradient(Vec(9, 9), 0) == pytest.approx((1e-3, 0, 0))


def test_up_follows_the_file(tmp_path):
    def write_pivlab_file(length, speed):
        rows = [f"{x},{y},1,2,1" for x in range(3) for y in range(3)]
        header = f"x [{length}],y [{length}],u [{speed}],v [{speed}],Vector type [-]"
        (path := tmp_path / f"{length}.txt").write_text("\n".join([header, *rows]))
        return path

    assert sw.GriddedFlow(write_pivlab_file("px", "px/frame")).domain.up == (0, -1, 0)
    assert sw.GriddedFlow(write_pivlab_file("m", "m/s"), y_axis="down").domain.up == (0, 1, 0)
    with pytest.raises(sw.InputError, match="which way y points"):
        _ = sw.GriddedFlow(write_pivlab_file("m", "m/s")).domain


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: make_linear_flow(edges="peridic"), "Did you mean 'periodic'"),
        (lambda: make_linear_flow(edges=["end"] * 3), "each of 2 axes"),
        (lambda: make_linear_flow(after="repeat"), "end, hold, loop"),
        (lambda: make_linear_flow(smoothing=-1), "smoothing=-1"),
        (lambda: make_linear_flow(units="um/s"), "cannot convert no unit"),
        (
            lambda: make_linear_flow(units="um", length_unit="mm", velocity_unit="m/s"),
            "needs a time",
        ),
        (lambda: sw.GriddedFlow.from_arrays(X, Y, XX.T, XX.T), r"u \(9, 7\).*\[y, x\]"),
        (lambda: sw.GriddedField.from_arrays(X, Y, "red"), "array of numbers"),
        (lambda: sw.SwimModel(sw.Domain(1, 1, 1), {"flow": make_linear_flow()}), "is 2D"),
    ],
)
def test_invalid_input_raises_input_error(make, message):
    with pytest.raises(sw.InputError, match=message):
        make()


def test_an_option_cannot_be_changed_without_effect():
    with pytest.raises(AttributeError, match="smoothing"):
        make_linear_flow().smoothing = 2


def test_a_figure_shows_the_window_with_its_units_and_solids():
    u = np.where(XX > 2.9, np.nan, -YY)
    flow = sw.GriddedFlow.from_arrays(X, Y, u, XX, length_unit="mm", velocity_unit="mm/s")
    ax = sw.plots.field(flow + sw.Shear(rate=0.5), ax=Figure().add_subplot())
    image = ax.images[0].get_array()
    assert (ax.get_xlim(), ax.get_ylim(), ax.get_xlabel()) == ((0, 4), (-1, 2), "x (mm)")
    assert image.mask.mean() == pytest.approx(1.25 / 4, abs=0.01)
    np.testing.assert_allclose(image.compressed(), 1.5)


def test_a_figure_cuts_a_3d_field_through_its_middle():
    z = np.array([10.0, 14.0])
    field = sw.GriddedField.from_arrays(X, Y, np.multiply.outer(z, ONES), z=z)
    np.testing.assert_allclose(
        sw.plots.field(field, ax=Figure().add_subplot()).images[0].get_array(), 12
    )


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("smoothing", [0, 2])
def test_vorticity_is_the_curl_of_derivative_for_grids_sums_and_multiples(dims, smoothing):
    rng, axis = np.random.default_rng(0), np.arange(12.0)
    u, v, w = rng.normal(size=(3, *[12] * dims))
    u[4:7, 4:7] = np.nan
    options = {"z": axis, "w": w} if dims == 3 else {}
    grid = sw.GriddedFlow.from_arrays(axis, axis, u, v, smoothing=smoothing, **options)
    for flow in (grid, 3 * grid, sw.Shear() - grid):
        for point in rng.uniform(0, 11, (10, dims)):
            dx, dy, dz = (flow.derivative(Vec(*point), 0, Vec(*e)) for e in np.eye(3))
            curl = dy.z - dz.y, dz.x - dx.z, dx.y - dy.x
            assert flow.vorticity(Vec(*point), 0) == pytest.approx(curl, abs=1e-7)


def test_derivative_of_a_linear_flow_is_exact_along_any_direction():
    assert make_linear_flow().derivative(Vec(1.2, 0.3), 0, Vec(2, -3)) == pytest.approx(
        (2 - 6, 10 + 3, 0)
    )


def test_derivative_of_a_smoothed_scalar_field_is_its_gradient_along_the_direction():
    values = np.random.default_rng(0).normal(size=XX.shape)
    field = 2 * sw.GriddedField.from_arrays(X, Y, values, smoothing=2)
    point, direction = Vec(1.2, 0.3), Vec(2, -3)
    expected = field.gradient(point, 0).dot(direction)
    assert field.derivative(point, 0, direction) == pytest.approx(expected)
