"""Polygons, image masks, sliding edges and the contact hook."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path
from PIL import Image

import abm_swim as sw
from abm_swim.geometry.contact import resolve_displacement

SEEDS = st.integers(0, 10**6)


def make_star(rng, center=(0, 0), radius=1.0):
    """Return a random simple polygon, with concave corners and thin spikes."""
    count = rng.integers(4, 30)
    angles = (np.arange(count) + rng.random(count)) * math.tau / count
    radii = radius * rng.uniform(0.05, 1, count)
    return sw.Polygon(np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None] + center)


def make_rectangle(left, right, bottom, top):
    return sw.Polygon([(left, bottom), (left, top), (right, top), (right, bottom)])


def make_enclosure(star, thickness):
    """Return a thin wall along the edges of `star`, as two overlapping polygons."""
    ring = np.vstack([star.vertices, star.vertices[:2]])
    halves = ring[: len(ring) // 2 + 1], ring[len(ring) // 2 - 1 :]
    return [sw.Polygon(np.vstack([half, half[::-1] * (1 + thickness)])) for half in halves]


class PathRecorder:
    """An obstacle that records the start of each straight part of a path."""

    def __init__(self, domain):
        self.domain, self.points = domain, []

    def find_first_contact(self, start, displacement, time):
        self.points.append(start[:2])
        return self.domain.find_first_contact(start, displacement, time)


def sample_free_point(rng, domain):
    points = (sw.Vec(*point) for point in rng.uniform(-1, 1, (1000, 2)).tolist())
    return next(point for point in points if not domain.blocks(point))


@settings(max_examples=20)
@given(SEEDS, st.sampled_from(["open", "periodic"]))
def test_containment_and_clearance_agree_with_a_direct_computation(seed, edges):
    rng = np.random.default_rng(seed)
    stars = [make_star(rng, rng.uniform(-1, 1, 2)) for _ in range(3)]
    domain, points = (
        sw.Domain((-1, 1), (-1, 1), edges=edges, solids=stars),
        rng.normal(size=(200, 2)),
    )
    shifts = 2 * (np.indices((7, 7)).reshape(2, -1).T - 3) if edges == "periodic" else [0]
    rings = [star.vertices + shift for star in stars for shift in shifts]
    expected = np.any([Path(ring).contains_points(points) for ring in rings], axis=0)
    assert [domain.blocks(sw.Vec(*point)) for point in points] == expected.tolist()
    starts, ends = np.vstack(rings), np.vstack([np.roll(ring, -1, axis=0) for ring in rings])
    for point in points[:40]:
        along = ((point - starts) * (ends - starts)).sum(1) / ((ends - starts) ** 2).sum(1)
        offsets = starts + (ends - starts) * along.clip(0, 1)[:, None] - point
        assert domain._get_clearance(sw.Vec(*point)) <= np.hypot(*offsets.T).min()


@settings(max_examples=20)
@given(SEEDS, st.booleans())
def test_no_path_enters_a_polygon_at_any_speed(seed, is_brownian):
    rng = np.random.default_rng(seed)
    stars = [make_star(rng, rng.uniform(-0.7, 0.7, 2), 0.7) for _ in range(3)]
    domain = sw.Domain((-1.5, 1.5), (-1.5, 1.5), edges="sliding", solids=stars)
    recorder, position = PathRecorder(domain), sample_free_point(rng, domain)
    for _ in range(30):
        vertex = rng.choice(stars[0].vertices) + rng.normal(size=2) * rng.choice([0, 0.3])
        displacement = (sw.Vec(*vertex) - position) * 10 ** rng.uniform(
            -1, 1 if is_brownian else 13
        )
        position = resolve_displacement(recorder, position, displacement, 0.0, is_brownian)[0]
        assert not domain.blocks(position)
    points = np.array(recorder.points)
    samples = points[:-1] + np.linspace(0, 1, 41)[:, None, None] * np.diff(points, axis=0)
    for star in stars:
        assert not Path(star.vertices).contains_points(samples.reshape(-1, 2), radius=-1e-10).any()


@settings(max_examples=15)
@given(SEEDS, st.sampled_from([1e-6, 1e-2]))
def test_a_thin_wall_holds_a_swimmer_and_no_corner_traps_it(seed, thickness):
    rng = np.random.default_rng(seed)
    angles = (np.arange(9) + 0.8 * rng.random(9)) * math.tau / 9
    star = sw.Polygon(
        np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.1, 1, (9, 1))
    )
    domain = sw.Domain((-1, 1), (-1, 1), (0, 1), solids=make_enclosure(star, thickness))
    for x, y in star.vertices.tolist():  # drive into each corner, along it in z, and out again
        position, push = sw.Vec(), sw.Vec(x, y, 0.1) * 10 ** rng.uniform(0.5, 4)
        for _ in range(3):
            position = resolve_displacement(domain, position, push, 0.0, False)[0]
        assert Path(star.vertices).contains_point(position[:2])
        assert position.z == pytest.approx(3 * push.z, rel=0.05)
        back = sw.Vec(-position.x, -position.y)
        position = resolve_displacement(domain, position, back, 0.0, False)[0]
        assert math.hypot(position.x, position.y) < 1e-6


@pytest.mark.parametrize("side", [-1, 1])
def test_a_swimmer_slides_out_of_an_acute_corner_along_either_wall(side):
    notch = sw.Polygon([(0, 0), (4, -1), (-1, -2), (-1, 2), (4, 1)])
    domain = sw.Domain(5, 5, solids=[notch])
    corner = resolve_displacement(domain, sw.Vec(2, 0.1), sw.Vec(-5, 0), 0.0, False)[0]
    assert corner == pytest.approx((0, 0, 0), abs=1e-6)
    end = resolve_displacement(domain, corner, sw.Vec(-0.1, side), 0.0, False)[0]
    assert end == pytest.approx((2.4 / 17, side * 0.6 / 17, 0), abs=4e-3)


def test_a_wall_that_spans_a_periodic_box_has_no_seam():
    domain = sw.Domain(3, 3, edges=("periodic", "open"), solids=[make_rectangle(0, 3, 0, 1)])
    position = sw.Vec(0.5, 1.2)
    for _ in range(40):
        position = resolve_displacement(domain, position, sw.Vec(0.7, -0.3), 0.0, False)[0]
    assert position == pytest.approx((28.5, 1, 0), abs=1e-6)


class Tumbler(sw.Swimmer):
    """Reverses along y at `tumble_rate`, and counts its contacts. All compiled tests share it."""

    tumble_rate: float = 0.0
    contact_count: float = 0.0
    last_normal: sw.Vec = sw.Vec()

    def sense(self):
        if self.rng.random() < self.tumble_rate * self.model.dt:
            self.heading = -self.heading

    def handle_contact(self, normal):
        self.contact_count += 1
        self.last_normal = normal


def make_channel(solids, **options):
    domain = sw.Domain(3, 3, edges=("periodic", "sliding"), solids=solids)
    return sw.SwimModel(domain, rng=0, **{"threads": 1} | options)


@pytest.mark.parametrize("seed", range(3))
def test_passive_particles_stay_uniform_among_random_polygons(seed):
    rng = np.random.default_rng(seed)
    stars = [make_star(rng, rng.uniform(0, 3, 2), 1.2) for _ in range(3)]
    model = make_channel(stars)
    Tumbler.create_agents(model, 4000, speed=0, diffusivity=0.3)
    points = model.domain.wrap_all(sw.record(model, 5, every=0.1)["position"].values[1:])
    uniform = rng.uniform(0, 3, (200_000, 2))
    rings = [star.vertices + np.array([shift, 0]) for star in stars for shift in (-3, 0, 3)]

    def is_within(samples, distance):
        paths = [Path(np.vstack([ring, ring[:1]]), closed=True) for ring in rings]
        return np.any([p.contains_points(samples, radius=2 * distance) for p in paths], axis=0)

    points, uniform = points.reshape(-1, 2), uniform[~is_within(uniform, 0)]
    assert not is_within(points, 0).any()
    for select in (lambda p: is_within(p, 0.03), lambda p: abs(p[:, 1] - 1.5) > 1.45):
        assert select(points).mean() == pytest.approx(select(uniform).mean(), rel=0.06)


def test_run_and_tumble_particles_accumulate_at_sliding_edges():
    model = make_channel([make_rectangle(2, 2.5, 1, 2)], dt=0.02)
    starts = np.column_stack([np.ones(2000), np.linspace(0.1, 2.9, 2000)])
    Tumbler.create_agents(model, 2000, position=starts, heading=(0, 1), tumble_rate=0.5)
    y = sw.record(model, 40, every=1)["position"].values[20:, :, 1]
    assert (abs(y - 1.5) > 1.5 - 1e-6).mean() == pytest.approx(1 / (1 + 0.5 * 3), rel=0.03)


def test_results_do_not_depend_on_threads_calls_or_compilation():
    def run(count, calls, **options):
        model = make_channel([make_star(np.random.default_rng(1), (0, 1))], **options)
        swimmers = Tumbler.create_agents(model, count, diffusivity=0.01, rotational_diffusivity=0.1)
        for steps in calls:
            model.advance(steps)
        return np.array([[*s.position, *s.last_normal, s.contact_count] for s in swimmers])

    np.testing.assert_array_equal(run(3000, [20]), run(3000, [7, 1, 12], threads=2))
    compiled = run(10, [20])
    assert compiled[:, -1].any()
    np.testing.assert_allclose(run(10, [20], compile=False), compiled, atol=1e-7)


class Aligner(sw.Swimmer):
    def handle_contact(self, normal):
        self.heading = self.heading - normal * self.heading.dot(normal)


@pytest.mark.parametrize("solids", [[], [make_rectangle(0, 3, 2, 3), sw.Ball((0, 0, 0), 0.5)]])
def test_handle_contact_aligns_a_swimmer_with_a_wall_in_3d(solids):
    domain = sw.Domain(3, 3, 3, edges=("periodic", "sliding", "open"), solids=solids)
    model = sw.SwimModel(domain, compile=False)
    swimmer = Aligner(model, position=(1, 1, 1), heading=(3, 5, 4))
    model.advance(40)
    assert swimmer.heading == pytest.approx((0.6, 0, 0.8))
    assert swimmer.position.y == pytest.approx(2 if solids else 3)


def test_an_unrelated_method_named_handle_contact_is_not_called():
    with pytest.warns(UserWarning, match="not used as the hook 'handle_contact'"):

        class OwnContact(sw.Swimmer):
            def handle_contact(self, other, force):
                raise AssertionError

    model = make_channel([], compile=False)
    swimmer = OwnContact(model, position=(1, 2.9), heading=(0, 1))
    model.advance(3)
    assert swimmer.position.y == pytest.approx(3)


@pytest.mark.parametrize(
    ("vertices", "message"),
    [
        (
            [(0, 0), (2, 2), (2, 0), (0, 1)],
            r"intersects itself: its edge from \(0, 0\) to \(2, 2\)",
        ),
        ([(0, 0), (4, 0), (4, 2), (2, 0), (0, 2)], "intersects itself"),
        ([(0, 0), (1, 1), (2, 2)], "has no area"),
        ([(1, 1), (1, 1)], "has no area"),
        ([(0, 0), (1, math.nan), (2, 0)], "must be finite points"),
        ([(0, 0), (1,), (2, 0)], "must be finite points"),
    ],
)
def test_an_invalid_polygon_raises_input_error(vertices, message):
    with pytest.raises(sw.InputError, match=message):
        sw.Polygon(vertices)


def test_a_start_inside_a_polygon_and_an_invalid_solid_raise_input_error():
    with pytest.raises(sw.InputError, match=r"at \(1.5, 1.5\), which is .* inside a solid"):
        sw.Swimmer(make_channel([make_rectangle(1, 2, 1, 2)]), position=(1.5, 1.5))
    with pytest.raises(sw.InputError, match="must be a list of Ball, Polygon and ImageMask"):
        make_channel([[(0, 0), (1, 0), (0, 1)]])


def draw_chip():
    """Return dark pixels, top row first: a ring, a diagonal line and a block at the top left."""
    rows, columns = np.indices((40, 60))
    is_ring = abs(np.hypot(rows - 20, columns - 40) - 9) < 3
    return is_ring | ((rows < 8) & (columns < 12)) | (rows - columns == 20)


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("bits.png", lambda dark: ~dark),
        ("grey.png", lambda dark: np.where(dark, 40, 110).astype(np.uint8)),
        ("camera.tif", lambda dark: np.where(dark, 300, 4000).astype(np.uint16)),
        ("float.tiff", lambda dark: np.where(dark, 0, 1).astype(np.float32)),
        ("transparent.png", lambda dark: (dark[..., None] * [0, 0, 0, 255]).astype(np.uint8)),
    ],
)
def test_the_dark_pixels_of_an_upright_image_are_solid(name, convert, tmp_path):
    Image.fromarray(convert(draw_chip())).save(tmp_path / name)
    mask = sw.ImageMask(tmp_path / name, 0.5)
    domain = sw.Domain(*mask.size, edges="sliding", solids=[mask])
    y, x = np.mgrid[19.75:0:-0.5, 0.25:30:0.5]
    is_solid = np.vectorize(lambda x, y: domain.blocks(sw.Vec(x, y)))(x, y)
    np.testing.assert_array_equal(is_solid, draw_chip())
    for direction in (sw.Vec(0.1, 50), sw.Vec(50, 0.1), sw.Vec(50, 50)):
        end = resolve_displacement(domain, sw.Vec(1, 1), direction, 0.0, False)[0]
        assert end.x + end.y < 10  # behind the diagonal line, which is one pixel thick


def test_a_swimmer_slides_along_a_slanted_edge_of_an_image(tmp_path):
    rows, columns = np.indices((60, 130))
    Image.fromarray(59.5 - rows > 10 + 0.3 * (columns + 0.5)).save(tmp_path / "slope.png")
    mask = sw.ImageMask(tmp_path / "slope.png", 1)
    model = sw.SwimModel(sw.Domain(*mask.size, solids=[mask]), compile=False)
    swimmer = sw.Swimmer(model, position=(10, 13.6), heading=(1, 0), speed=10)
    tracks = sw.record(model, 10)
    assert swimmer.position.x == pytest.approx(12 + 98 / 1.09, abs=1.5)
    ((ring,),) = json.loads(tracks.attrs["scene"])["outlines"]
    assert ring[0] == ring[-1] and Path(ring).contains_point((100, 20))


def test_an_unreadable_image_raises_input_error(tmp_path):
    (tmp_path / "text.png").write_text("not an image")
    blank = Image.new("L", (9, 9), 255)
    blank.save(tmp_path / "blank.png")
    blank.save(tmp_path / "stack.tif", save_all=True, append_images=[blank])
    (tmp_path / "cut.png").write_bytes((tmp_path / "blank.png").read_bytes()[:45])
    for name in ("text.png", "absent.png", "stack.tif", "cut.png"):
        with pytest.raises(sw.InputError, match=f"Cannot read the image .*{name}"):
            sw.ImageMask(tmp_path / name, 1)
    with pytest.raises(sw.InputError, match="needs dark pixels"):
        sw.ImageMask(tmp_path / "blank.png", 1)
    with pytest.raises(sw.InputError, match="pixel_size is 0"):
        sw.ImageMask(tmp_path / "blank.png", 0)
