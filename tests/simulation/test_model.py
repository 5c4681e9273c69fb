"""The behaviour of a model, through its public interface."""

import logging
import math

import mesa
import numpy as np
import pytest

import abm_swim as sw


def get_state(model):
    return {
        (i, path): values
        for i, population in enumerate(model.populations)
        for path, values in population.state_dict().items()
        if path != "episode.decision_queue"
    }


def make_quiescent_model(*extents, edges="open", **options):
    return sw.SwimModel(sw.Domain(*extents, edges=edges), dt=1, rng=0, compile=False, **options)


def test_python_and_compiled_runs_agree(make_taylor_green_model):
    compiled, interpreted = make_taylor_green_model(5), make_taylor_green_model(5, compile=False)
    for model in (compiled, interpreted):
        model.advance(150)
    assert compiled.compiled and not interpreted.compiled
    for key, values in get_state(compiled).items():
        np.testing.assert_allclose(
            values, get_state(interpreted)[key], rtol=1e-9, atol=1e-11, err_msg=key
        )
    assert all(
        compiled.populations[0].compilation.get_kernel().vectorised(n)
        for n in ("integrate_substep", "take_reading", "plan_substeps")
    )


def test_results_do_not_depend_on_threads_or_on_how_a_run_is_chunked(make_taylor_green_model):
    uninterrupted, chunked, other = (
        make_taylor_green_model(300),
        make_taylor_green_model(300, threads=3),
        make_taylor_green_model(300, seed=2),
    )
    uninterrupted.advance(700)
    other.advance(700)
    for steps in (1, 333, 0, 2, 363):
        chunked.advance(steps)
    chunked.step()
    np.testing.assert_equal(get_state(chunked), get_state(uninterrupted))
    assert chunked.clock == pytest.approx(70)
    assert not np.allclose(get_state(other)[0, "position"], get_state(uninterrupted)[0, "position"])


def test_parameters_are_data_and_take_effect_at_the_next_step(make_taylor_green_model, caplog):
    model = make_taylor_green_model(
        3, diffusivity=0, rotational_diffusivity=0, learner=sw.FixedPolicy("up")
    )
    model.step()
    make_taylor_green_model(2, learner=sw.QLearner()).step()
    swimmer = next(iter(model.agents))
    with caplog.at_level(logging.INFO, "abm_swim"):
        model.fields["flow"].u0 = 0
        swimmer.speed, swimmer.position, swimmer.heading = 2.0, (1, 1), (0, 5)
        model.step()
        make_taylor_green_model(
            70, speed=0.1, alignment_time=3, learner=sw.QLearner(alpha=0.5)
        ).step()
    assert swimmer.position == pytest.approx((1, 1.2, 0))
    assert "Compiling" not in caplog.text


def test_a_value_set_before_the_first_step_persists_through_start():
    model = make_quiescent_model(10, 10, fields={"attractant": sw.PointSource()})
    model.dt = 0.5
    first, second = sw.Sperm(model, level=3, learner=sw.FixedPolicy("keep")), sw.Sperm(model)
    second.position, second.heading, second.speed = (2, 3), (1, 0), 0
    model.step()
    assert (first.level, second.position) == (3, (2, 3, 0))


def test_each_swimmer_has_its_own_table_memory_and_stream(make_taylor_green_model):
    learner = sw.QLearner()
    model = make_taylor_green_model(2, position=(1, 1), heading=(1, 0), learner=learner)
    model.advance(300)
    a, b = model.agents
    assert a.position != b.position
    assert a.sensor.readings != b.sensor.readings
    assert a.learner.q.any() and not np.array_equal(a.learner.q, b.learner.q)
    a.learner.frozen, before = True, (a.learner.q.copy(), b.learner.q.copy())
    model.advance(300)
    assert np.array_equal(a.learner.q, before[0]) and not np.array_equal(b.learner.q, before[1])
    assert not learner.q.any()


def test_the_three_clocks_are_separate(make_taylor_green_model):
    every = sw.VorticityHeadingSensor(interval=1.0, patience=0)
    on_change = sw.VorticityHeadingSensor(interval=1.0, patience=1000)
    model = make_taylor_green_model(
        2, sensor=[every, on_change], speed=0, position=(0, 0), alignment_time=1e6
    )
    tracks = sw.record(model, 20, every=0.2)
    changes = np.count_nonzero(np.diff(tracks["state"][:, 1]))
    assert tracks["decisions"].values.tolist() == [21, changes + 1]
    assert 4 < changes < 9  # it spins at ω/2, through 10 radians
    assert (tracks.sizes["time"], model.swimmer_steps) == (101, 400)


def test_removing_a_swimmer_leaves_the_others_as_they_were(make_taylor_green_model):
    unchanged, chunked = make_taylor_green_model(3), make_taylor_green_model(3)
    for model in (unchanged, chunked):
        model.advance(200)
    middle = list(chunked.agents)[1]
    position, table = middle.position, middle.learner.q.copy()
    middle.remove()
    added_swimmer = sw.GyrotacticSwimmer(chunked, position=(1, 2))
    assert added_swimmer.time == pytest.approx(20) and not added_swimmer.learner.q.any()
    for model in (unchanged, chunked):
        model.advance(200)
    for a, b in zip(list(unchanged.agents)[::2], list(chunked.agents)[:2], strict=True):
        assert a.position == b.position and np.array_equal(a.learner.q, b.learner.q)
    assert middle.position == position and np.array_equal(middle.learner.q, table)
    assert added_swimmer.position != (1, 2, 0) and len(chunked.space.active_agents) == 3


def test_swimmers_added_later_do_not_disturb_the_first(make_taylor_green_model):
    alone, joined = make_taylor_green_model(10), make_taylor_green_model(10)
    for model in (alone, joined):
        model.advance(100)
    sw.GyrotacticSwimmer.create_agents(joined, 200)
    for model in (alone, joined):
        model.advance(100)
    np.testing.assert_equal(
        get_state(joined)[0, "learner.q"][:10], get_state(alone)[0, "learner.q"]
    )


def test_agent_step_moves_that_swimmer_as_the_model_would(make_taylor_green_model):
    by_agent, by_model = make_taylor_green_model(3), make_taylor_green_model(3)
    for _ in range(20):
        by_agent.agents.shuffle_do("step")
        by_model.step()
    np.testing.assert_allclose(by_agent.agents.get("position"), by_model.agents.get("position"))
    assert len(by_model.agents.select(lambda a: a.speed == 0.3)) == 3


class CollectingModel(sw.SwimModel):
    def __init__(self, speed=1.0, rng=None):
        super().__init__(sw.Domain(5, 5), dt=1, rng=rng, compile=False)
        sw.Swimmer(self, speed=speed, position=(0, 0), heading=(1, 0))
        self.datacollector = mesa.DataCollector(agent_reporters={"position": "position"})

    def step(self):
        super().step()
        self.datacollector.collect(self)


def test_data_collector_gets_a_new_row_each_step_even_when_recording():
    model = CollectingModel()
    model.step()
    sw.record(model, 2)
    rows = model.datacollector.get_agent_vars_dataframe()["position"].tolist()
    assert rows == [(1, 0, 0), (2, 0, 0), (3, 0, 0)]


def test_batch_run():
    options = {"max_steps": 2, "data_collection_period": 1, "display_progress": False}
    rows = mesa.batch_run(CollectingModel, {"speed": [1.0, 3.0]}, **options)
    assert {(1.0, 1.0), (3.0, 3.0)} <= {
        (r["speed"], r["position"].x) for r in rows if "position" in r
    }


class NeighborCountingSwimmer(sw.Swimmer):
    neighbours: int = 0

    def step(self):
        self.neighbours += len(self.get_neighbors_in_radius(2.0)[0])
        super().step()


class CountingAgent(mesa.Agent):
    count = 0

    def step(self):
        self.count += 1


def test_python_swimmers_and_plain_agents_run_beside_compiled_ones(make_taylor_green_model):
    model = make_taylor_green_model(30)
    python_swimmer, counter, expected = NeighborCountingSwimmer(model), CountingAgent(model), 0
    with pytest.warns(sw.PythonModeWarning, match=r"test_model.py, line \d+: it overrides step"):
        for _ in range(10):
            before = python_swimmer.position
            model.step()
            others = list(model.agents)[:30]
            expected += sum(model.domain.separation(before, a.position).norm() <= 2 for a in others)
    assert python_swimmer.neighbours == expected > 0
    assert model.populations[0].compilation.get_kernel() and not model.compiled
    sw.train(model, 2, duration=1)
    assert counter.count == 30 and python_swimmer.neighbours > expected


def test_position_is_unwrapped_and_the_space_has_it_wrapped():
    model = make_quiescent_model(12, 10, edges="periodic")
    swimmer = sw.Swimmer(model, position=(11, 9), heading=(3, 1), speed=math.sqrt(10))
    model.step()
    assert swimmer.position - (11, 9, 0) == pytest.approx((3, 1, 0))
    wrapped = model.space.agent_positions[0]
    assert model.domain.separation(sw.Vec(*wrapped), sw.Vec(2, 0)).norm() < 1e-12
    assert (wrapped >= 0).all() and (wrapped <= (12, 10)).all()
    assert swimmer.location[:2] == pytest.approx(wrapped)


@pytest.mark.parametrize(
    ("edges", "distance"), [("open", math.hypot(29, 9)), (("periodic", "open"), math.hypot(1, 9))]
)
def test_neighbours_in_open_and_partly_periodic_domains(edges, distance):
    model = make_quiescent_model(10, 10, edges=edges)
    a, b = sw.Swimmer.create_agents(model, 2, position=[(0.5, 0.5), (29.5, 9.5)])
    neighbors, distances = a.get_nearest_neighbors(1)
    assert neighbors == [b] and distances == pytest.approx([distance])
    assert a.get_neighbors_in_radius(distance - 0.01)[0] == []


def test_two_swimmers_given_one_2_vector_both_start_there():
    model = make_quiescent_model(9, 9)  # an AgentSet alone does not keep its agents alive
    swimmers = sw.Swimmer.create_agents(model, 2, position=[3, 4], speed=[1, 2])
    assert swimmers.get("position") == [(3, 4, 0)] * 2
    assert swimmers.get("speed") == [1, 2]


def test_a_subclass_may_have_its_own_constructor():
    class SizedSwimmer(sw.Swimmer):
        def __init__(self, model, size, **values):
            super().__init__(model, **values)
            self.speed = 2 * size

    model = make_quiescent_model(9, 9)
    swimmers = SizedSwimmer.create_agents(model, 2, [1, 3], position=(0, 0), heading=(1, 0))
    model.step()
    assert [s.position.x for s in swimmers] == [2, 6]


def test_the_default_step_follows_the_alignment_time():
    model = sw.SwimModel(sw.Domain(9, 9), rng=0, compile=False)
    noiseless = {"diffusivity": 0, "rotational_diffusivity": 0, "learner": sw.FixedPolicy("up")}
    swimmer = sw.GyrotacticSwimmer(model, alignment_time=0.01, heading=(1, 0), **noiseless)
    model.step()
    assert swimmer.heading == pytest.approx((0, 1, 0), abs=1e-9)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"speed": -1}, "speed is -1, but must be a finite number ≥ 0"),
        ({"speed": [0.1, math.nan]}, "speed is nan"),
        ({"speed": [1, 2, 3]}, "3 values, but there are 2 swimmers"),
        ({"alignment_time": math.inf}, "alignment_time is inf.* > 0"),
        ({"speed": "fast"}, "speed is 'fast'"),
        ({"sped": 1}, "Did you mean 'speed'"),
        ({"position": (1, 2, 3)}, "the model is 2D"),
        ({"heading": (0, 0)}, "must be a direction"),
        ({"alignment_time": 0.05}, "dt is 0.1, too coarse"),
        ({"sensor": sw.Sensor({"hieght": [0]})}, "Did you mean 'height'"),
        ({"sensor": sw.Sensor({"vorticity": [0]})}, "vorticity.z"),
        ({"sensor": sw.Sensor(interval=0.25)}, "whole number of steps"),
        ({"learner": sw.QLearner}, "an instance of Learner"),
    ],
)
def test_invalid_swimmers_are_rejected_and_change_nothing(make_taylor_green_model, values, message):
    model = make_taylor_green_model(0)
    with pytest.raises(sw.InputError, match=message):
        sw.GyrotacticSwimmer.create_agents(model, 2, **values)
    assert not model.agents and not model.populations


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("speed", -1, "≥ 0"),
        ("sped", 1, "Did you mean 'speed'"),
        ("learner", sw.QLearner(), "cannot be replaced"),
        ("reward", lambda: 1, "belongs to the class"),
        ("group", "other", "cannot be replaced"),
    ],
)
def test_an_assignment_that_could_not_take_effect_raises(
    make_taylor_green_model, name, value, message
):
    (swimmer,) = make_taylor_green_model(1).agents
    with pytest.raises(sw.InputError, match=message):
        setattr(swimmer, name, value)


def test_a_class_default_cannot_be_changed_without_effect():
    with pytest.raises(sw.InputError, match="Pass speed="):
        sw.GyrotacticSwimmer.speed = 2


def test_a_missing_field_mixed_dimensions_and_a_huge_population_are_rejected():
    with pytest.raises(sw.InputError, match="needs a Field named 'attractant'"):
        sw.Sperm(make_quiescent_model(9, 9))
    with pytest.raises(sw.InputError, match="is 2D, but the domain is 3D"):
        make_quiescent_model(9, 9, 9, fields={"flow": sw.TaylorGreen()})
    with pytest.raises(sw.InputError, match="GB"):
        sw.Swimmer.create_agents(make_quiescent_model(9, 9), 10**11)


@pytest.mark.parametrize("make_rng", [np.random.SeedSequence, np.random.default_rng])
def test_numpy_seed_objects_give_a_reproducible_integer_seed(make_rng):
    first, second = (sw.SwimModel(sw.Domain(9, 9), rng=make_rng(5)) for _ in range(2))
    again = sw.SwimModel(sw.Domain(9, 9), rng=first.seed)
    assert sw.Swimmer(first).position == sw.Swimmer(second).position == sw.Swimmer(again).position


def test_distances_in_another_metric_respect_periodic_edges():
    model = make_quiescent_model(10, 10, edges="periodic")
    sw.Swimmer(model, position=(9, 3))
    assert model.space.calculate_distances((1, 0), metric="cityblock")[0] == pytest.approx([5])


class FailingReward(sw.Swimmer):
    actions = ("stay", "also stay")
    sensor = sw.Sensor({"heading.x": [0]}, interval=0.25)

    def reward(self):
        if self.age > 0.6:
            raise ValueError("age exceeds 0.6")
        return 0.0


def test_advancing_after_a_hook_raised_reports_the_same_cause():
    model = sw.SwimModel(sw.Periodic(4, 4), dt=0.25, rng=0, compile=False)
    FailingReward.create_agents(model, 3, learner=sw.QLearner())
    for _ in range(3):
        with pytest.raises(ValueError, match="age exceeds"):
            model.advance(10)
