"""Sliding and diffusion beside balls, masks and walls."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import abm_swim as sw
from abm_swim.geometry.level_sets import compute_level_set


def make_masked_flow(is_solid, shape, spacing=1.0, **options):
    """Return still water on a grid of `shape` nodes, solid where `is_solid(x, y[, z])`."""
    axes = [np.arange(count) * spacing for count in shape]
    u = np.where(is_solid(*np.meshgrid(*axes[::-1], indexing="ij")[::-1]), np.nan, 0.0)
    options |= {"z": axes[2], "w": u} if len(shape) == 3 else {}
    return sw.GriddedFlow.from_arrays(*axes[:2], u, u, **options)


def swim_along_x(domain, fields, positions, speed, duration):
    model = sw.SwimModel(domain, fields, rng=0, compile=False)
    heading = (1, 0, 0)[: domain.dims]
    sw.Swimmer.create_agents(
        model, len(positions), position=positions, heading=heading, speed=speed
    )
    model.advance(round(duration / model.dt))
    return np.array(model.agents.get("position"))


@pytest.mark.parametrize(("slope", "speed"), [(0.1, 10), (0.1, 1), (0.37, 10), (1, 10), (2.5, 10)])
def test_a_swimmer_slides_along_a_slanted_mask(slope, speed):
    flow = make_masked_flow(lambda x, y: y < 20 + slope * (x - 10), (130, 100))
    x, y, _ = swim_along_x(flow.domain, {"flow": flow}, [(10, 21)], speed, 100 / speed)[0]
    expected = 10 + 1 / slope + (100 - 1 / slope) / (1 + slope**2)
    assert x == pytest.approx(expected, abs=1.5)
    assert y == pytest.approx(20 + slope * (x - 10), abs=1)


@pytest.mark.parametrize(("dims", "radius"), [(2, 4), (2, 5), (2, 7.6), (2, 10), (2, 15), (3, 6.3)])
def test_swimmers_pass_a_masked_pillar_as_they_pass_a_ball(dims, radius):
    center = np.full(dims, 20.0)
    flow = make_masked_flow(
        lambda *point: sum((x - 20) ** 2 for x in point) <= radius**2, [41] * dims, edges="hold"
    )
    starts = [(2, 20 + radius * offset, 20.5)[:dims] for offset in np.linspace(-0.9, 0.9, 10)]
    duration = round(4 + 0.8 * radius)
    ends = swim_along_x(flow.domain, {"flow": flow}, starts, 5, duration)
    domain = flow.domain_with(solids=[sw.Ball(center, radius)])
    expected = swim_along_x(domain, {}, starts, 5, duration)
    assert ends[:, 0].min() > 20 + radius
    # Near the stagnation point, the delay is sensitive to single nodes of the mask.
    np.testing.assert_allclose(ends[1:4], expected[1:4], atol=0.25 * radius)


def test_a_swimmer_slides_along_a_concave_mask_to_its_end():
    flow = make_masked_flow(lambda x, y: np.hypot(x - 20, y - 20) > 17.5, (41, 41))
    x, y, _ = swim_along_x(flow.domain, {"flow": flow}, [(20, 35)], 1, 9 + 17.5)[0]
    angle = 2 * math.atan(math.tan(0.5 * math.asin(15 / 17.5)) / math.e)
    assert (x - 20, y - 20) == pytest.approx(
        (17.5 * math.cos(angle), 17.5 * math.sin(angle)), abs=1
    )


@given(st.integers(0, 1000), st.floats(0, 3), st.sampled_from([(30, 40), (9, 10, 11)]))
def test_the_level_set_keeps_the_phase_of_every_node(seed, correlation, shape):
    is_fluid = (
        ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), correlation) > 0
    )
    level = compute_level_set(is_fluid, [seed % 2 == 0] * len(shape))
    np.testing.assert_array_equal(level > 0, is_fluid)


@pytest.mark.parametrize("width", [1, 2, 3, 5, 12])
@pytest.mark.parametrize("is_channel", [False, True])
def test_flat_walls_and_channels_keep_their_width(width, is_channel):
    flow = make_masked_flow(lambda x, y: ((x >= 10) & (x < 10 + width)) != is_channel, (40, 5))
    x = np.arange(5, 30, 0.01)
    is_inside = [flow.blocks(sw.Vec(value, 2), 0) != is_channel for value in x]
    assert (x[is_inside].min(), x[is_inside].max()) == pytest.approx((9.5, 9.5 + width), abs=0.05)


class CustomDisc(sw.Field):
    def value(self, position, time):
        return 0.0

    def blocks(self, position, time):
        return (position - sw.Vec(1.5, 1.5)).norm() < 1


@pytest.mark.parametrize(
    ("kind", "dims", "diffusivity"),
    [
        ("ball", 2, 0.1),
        ("ball", 2, 1),
        ("ball", 3, 1),
        ("ball at a wall", 2, 1),
        ("mask", 2, 0.1),
        ("mask", 2, 1),
        ("mask", 3, 1),
        ("custom", 2, 1),
    ],
)
def test_passive_particles_stay_uniform_beside_solids(kind, dims, diffusivity):
    center = np.array([1.5, 0.6 if kind == "ball at a wall" else 1.5, 1.5][:dims])
    fields, solids = {}, [sw.Ball(center, 1)] * kind.startswith("ball")
    domain = sw.Domain(
        *[3] * dims, edges="periodic" if kind != "ball at a wall" else "reflecting", solids=solids
    )
    if kind == "custom":
        fields = {"disc": CustomDisc()}
    if kind == "mask":
        flow = make_masked_flow(
            lambda *point: sum((x - 1.5) ** 2 for x in point) < 1, [25] * dims, 0.125, edges="wall"
        )
        fields, domain = {"flow": flow}, flow.domain
    model = sw.SwimModel(domain, fields, rng=0, threads=1)
    sw.Swimmer.create_agents(model, 3000, speed=0, diffusivity=diffusivity)
    points = sw.record(model, 10, every=0.1)["position"].values[1:].reshape(-1, dims) % 3
    uniform = np.random.default_rng(0).uniform(0, 3, (2_000_000, dims))
    uniform = uniform[np.linalg.norm(uniform - center, axis=1) > (0.9 if kind == "mask" else 1)]
    if kind == "mask":  # the surface is within 0.1 of the sphere
        is_near = np.linalg.norm(uniform - center, axis=1) < 1.1
        is_free = np.ones(len(uniform), dtype=bool)
        is_free[is_near] = np.isfinite(sw.sample(flow, uniform[is_near])[0][:, 0])
        uniform = uniform[is_free]

    def compute_shell_fractions(samples):
        radii, wall_gaps = np.linalg.norm(samples - center, axis=1), samples.min(axis=1)
        shells = np.histogram(radii, [0, 1.025, 1.1, 1.3])[0]
        return np.append(shells, (wall_gaps < 0.05).sum()) / len(samples)

    ratios = compute_shell_fractions(points) / compute_shell_fractions(uniform)
    np.testing.assert_allclose(ratios, 1, atol=0.05)
