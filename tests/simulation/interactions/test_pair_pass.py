"""The pair pass against brute force, and forces against closed forms."""

import copy
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abm_swim as sw
from abm_swim.simulation import kernel_calls


class Probe(sw.Swimmer):
    """Accumulates values that identify its neighbours, and the order in which it met them."""

    id_sum: float = sw.accumulator(0.0)
    offset_sum: sw.Vec = sw.accumulator(sw.Vec())
    nearest: float = sw.accumulator(math.inf)
    same_group_count: int = sw.accumulator(0)
    red_weight: float = sw.accumulator(0.0)
    weight: float = 1.0

    def interact_with(self, other, offset):
        self.id_sum += other.unique_id**2
        self.offset_sum += offset
        self.nearest = min(self.nearest, offset.norm())
        self.same_group_count += other.group == self.group
        if other.group == "red":
            self.red_weight += other.weight


def assert_matches_brute_force(model):
    def get(name):
        return sw.get_values(model.agents, name)

    dims, positions = model.domain.dims, get("position")
    offsets = positions[None] - positions[:, None]
    size = np.array(model.domain.size[:dims])
    is_periodic = np.array(model.domain.edges) == "periodic"
    offsets -= is_periodic * size * np.floor(offsets / size + 0.5)
    distances, radii = np.linalg.norm(offsets, axis=2), get("interaction_radius")[:, None]
    is_neighbor = (distances <= radii) & (radii > 0) & ~np.eye(len(positions), dtype=bool)
    groups = get("group")
    expected = {
        "neighbor_count": is_neighbor.sum(axis=1),
        "id_sum": is_neighbor @ get("unique_id") ** 2,
        "nearest": np.where(is_neighbor, distances, np.inf).min(axis=1),
        "same_group_count": (is_neighbor & (groups[:, None] == groups)).sum(axis=1),
        "red_weight": is_neighbor @ (get("weight") * (groups == "red")),
        "offset_sum": (offsets * is_neighbor[..., None]).sum(axis=1),
    }
    for name, values in expected.items():
        actual = get(name)[:, :dims] if name == "offset_sum" else get(name)
        np.testing.assert_allclose(actual, values, atol=1e-9, err_msg=name)


def make_random_model(seed, edges, count, radius, spread, compile):
    rng = np.random.default_rng(seed)
    size = rng.uniform(1, 12, len(edges))
    model = sw.SwimModel(sw.Domain(*size, edges=edges), dt=0.1, rng=seed, compile=compile)
    for group, n in zip(("red", "blue"), (count - count // 3, count // 3), strict=True):
        Probe.create_agents(
            model,
            n,
            position=size * (0.999 - 0.998 * spread * rng.random((n, len(edges)))),
            speed=rng.choice([0.05, 0.3, 20]) * rng.random(n),
            interaction_radius=radius * np.where(np.arange(n) == 0, 1, rng.choice([0, 0.5, 1], n)),
            weight=rng.random(n),
            group=group,
        )
    return model


SEEDS, RADII = st.integers(0, 10**6), st.sampled_from([0.3, 1.0, 2.5, 9.0])
SPREADS = st.sampled_from([1.0, 0.1])


@settings(max_examples=25)
@given(
    SEEDS,
    st.lists(st.sampled_from(["open", "periodic", "reflecting"]), min_size=2, max_size=3),
    st.integers(1, 14),
    RADII,
    SPREADS,
)
def test_python_pair_pass_equals_brute_force(seed, edges, count, radius, spread):
    model = make_random_model(seed, edges, count, radius, spread, compile=False)
    for step_count in (0, 1, 3):
        model.advance(step_count)
        assert_matches_brute_force(model)


@pytest.mark.slow
@pytest.mark.parametrize("edges", [("periodic", "periodic"), ("open", "periodic", "reflecting")])
@settings(max_examples=25)
@given(SEEDS, st.sampled_from([1, 2, 65, 200, 600, 700]), RADII, SPREADS)
def test_compiled_pair_pass_equals_brute_force(edges, seed, count, radius, spread):
    model = make_random_model(seed, edges, count, radius, spread, compile=True)
    for step_count in (0, 1, 2, 25):
        model.advance(step_count)
        assert_matches_brute_force(model)
    assert model.populations[0].get_kernel().vectorised("interact_with_candidate")


def test_a_radius_that_grows_reaches_new_neighbours():
    model = sw.SwimModel(sw.Domain(50, 50), dt=1, rng=0, compile=False)
    first, _ = sw.Swimmer.create_agents(model, 2, speed=0, position=[(0, 0), (3, 0)])
    counts = []
    for radius in (0, 1, 1, 3):
        first.interaction_radius = radius
        model.step()
        counts.append(first.neighbor_count)
    assert counts == [0, 0, 0, 1]


class SoftDisc(sw.Swimmer):
    interaction_radius = 1.0
    stiffness: float = 2.0

    def interact_with(self, other, offset):
        self.force -= offset * (self.stiffness * (1 / offset.norm() - 1))
        self.torque += self.heading.cross(other.heading)


def make_pair(separation=0.5, dt=1e-3, dims=2, **values):
    model = sw.SwimModel(sw.Periodic(*[8] * dims), dt=dt, rng=0, compile=False)
    positions = np.array([[8 - separation / 2], [separation / 2]]) * np.eye(dims)[0]
    headings = [(1, 0, 0), (0, 1, 0)]
    SoftDisc.create_agents(model, 2, position=positions, heading=headings, speed=0, **values)
    return model


@pytest.mark.parametrize("dims", [2, 3])
def test_a_pair_relaxes_at_the_rates_of_its_mobilities(dims):
    model = make_pair(dims=dims, mobility=1.5, rotational_mobility=2)
    model.advance(200)
    first, second = model.agents
    separation = model.domain.separation(first.position, second.position).norm()
    assert 1 - separation == pytest.approx(0.5 * math.exp(-2 * 1.5 * 2 * 0.2), rel=5e-3)
    angle = math.acos(first.heading.dot(second.heading))  # dθ/dt = −2 m sin θ
    assert math.tan(angle / 2) == pytest.approx(math.exp(-2 * 2 * 0.2), rel=5e-3)


def test_a_force_without_neighbours_persists():
    model = sw.SwimModel(sw.Domain(9, 9), dt=0.5, rng=0, compile=False)
    swimmer = sw.Swimmer(model, speed=0, position=(0, 0), mobility=2, force=(1, 0))
    model.advance(2)
    sw.set_values(model.agents, "force", (0, -1))
    model.step()
    assert swimmer.position == pytest.approx((2, -1, 0))
    assert not model.has_interactions


def test_a_subclass_may_have_its_own_use_for_the_new_names():
    class Older(sw.Swimmer):
        force: sw.Vec = sw.Vec(1, 0)
        torque = 3.0

        def mobility(self):
            return 2.0

        def velocity(self):
            return self.force * (self.mobility() * self.torque)

    model = sw.SwimModel(sw.Domain(9, 9), dt=1, rng=0, compile=False)
    swimmer = Older(model, position=(0, 0), force=(0, 1))
    model.step()
    assert swimmer.position == pytest.approx((0, 6, 0))


def make_discs(count=300, threads=1, seed=1, compile=True, speed=0.5):
    side = math.sqrt(count)
    model = sw.SwimModel(sw.Periodic(side, side), dt=0.02, rng=seed, threads=threads)
    model.compile = compile
    SoftDisc.create_agents(model, count, speed=speed, rotational_diffusivity=0.5, diffusivity=0.01)
    return model


def get_poses(model):
    return np.hstack([sw.get_values(model.agents, name) for name in ("position", "heading")])


@pytest.mark.slow
@pytest.mark.parametrize("speed", [0.5, 5])  # lists with a skin, and without
def test_results_do_not_depend_on_threads_calls_recording_or_copying(monkeypatch, speed):
    reference = make_discs(speed=speed)
    reference.advance(120)
    monkeypatch.setattr(kernel_calls, "MIN_THREADED_STAGE_ROWS", 1)
    model = make_discs(threads=3, speed=speed)
    model.advance(33)
    model = copy.deepcopy(model)  # which rebuilds its lists
    sw.record(model, 40 * model.dt, every=4 * model.dt, swimmers=2)
    model.threads = 1
    model.step()
    model.advance(46)
    np.testing.assert_array_equal(get_poses(model), get_poses(reference))
    assert model.steps == reference.steps == 120


@pytest.mark.slow
def test_python_and_compiled_forces_agree():
    models = [make_discs(20, compile=compile) for compile in (True, False)]
    for model in models:
        model.advance(30)
    np.testing.assert_allclose(*map(get_poses, models), atol=1e-10)
    assert sw.check(lambda: make_discs(20))


@pytest.mark.parametrize("compile", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dt": 0.1, "stiffness": 50}, "too large for dt = 0.1.*Use a smaller dt"),
        ({"separation": 0}, "Swimmers 1 and 2 are at the same point.*Start them apart"),
    ],
)
def test_an_impossible_force_stops_the_run(options, message, compile):
    model = make_pair(**options)
    model.compile = compile
    with pytest.raises(sw.SimulationError, match=message):
        model.advance(5)


def test_an_attribute_that_a_neighbour_lacks_is_an_error():
    model = make_random_model(0, ["open"] * 2, 3, 1.0, 1.0, compile=False)
    sw.Swimmer(model)
    with pytest.raises(sw.InputError, match=r"reads other\.weight, but a Swimmer"):
        model.step()


def test_testing_the_class_of_a_neighbour_is_an_error():
    class Hunter(sw.Swimmer):
        interaction_radius = 1.0

        def interact_with(self, other, offset):
            self.speed = isinstance(other, Hunter)

    Hunter(model := sw.SwimModel(sw.Domain(9, 9), compile=False))
    with pytest.raises(sw.InputError, match="Compare its group"):
        model.step()


def test_a_hook_without_a_radius_is_an_error():
    with pytest.raises(sw.InputError, match="interaction_radius is 0"):
        make_pair(interaction_radius=0).step()


def test_interacting_swimmers_are_one_sample():
    rewards = sw.evaluate(make_discs(9, compile=False), 0.1)["position"][-1, :, 0]
    estimate = sw.mean(rewards)
    assert math.isfinite(estimate.value) and math.isnan(estimate.error)


@pytest.mark.slow
def test_the_error_over_replicas_matches_the_spread_over_seeds():
    def measure_drift(seed, replicas):
        tracks = sw.evaluate(make_discs(64, seed=seed), 10.0, every=10.0, replicas=replicas)
        return sw.mean(sw.analysis.velocities(tracks).sel(axis="x"))

    spread = np.std([measure_drift(seed, 1).value for seed in range(30)], ddof=1)
    assert measure_drift(30, 30).error * math.sqrt(30) == pytest.approx(spread, rel=0.35)
