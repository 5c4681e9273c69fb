"""Births and deaths."""

import numpy as np
import pytest

import abm_swim as sw

MODES = [False, pytest.param(True, marks=pytest.mark.slow)]


class Cell(sw.Swimmer):
    """Divides and dies as Poisson processes."""

    birth_rate: float = 0.0
    death_rate: float = 0.0
    generation_time: float = 1e9
    size: float = 1.0
    rotational_diffusivity = 0.1
    actions = ("stay", "also stay")

    def sense(self):
        dt = self.model.dt
        if self.rng.random() < self.birth_rate * dt or self.age > self.generation_time:
            self.generation_time = self.age + self.generation_time
            self.size *= 0.5
            self.spawn_offspring(sw.Vec(0.25, 0))
        if self.rng.random() < self.death_rate * dt:
            self.remove()

    def reward(self):
        return 1.0


def make_model(count, compile=False, seed=0, **values):
    model = sw.SwimModel(sw.Periodic(20, 20), dt=0.1, rng=seed, compile=compile)
    Cell.create_agents(model, count, **{"learner": sw.QLearner(epsilon=1)} | values)
    return model


@pytest.mark.parametrize("compile", MODES)
def test_a_child_copies_its_parent_but_not_its_id_or_generator(compile):
    model = make_model(1, compile, generation_time=0.45, speed=0, position=(1, 1))
    model.advance(6)
    parent, child = model.agents
    assert (parent.unique_id, child.unique_id, child.parent_id) == (1, 2, 1)
    assert (child.size, child.age, child.position) == (0.5, 0, (1.25, 1, 0))
    assert child.learner.q.any() and not np.shares_memory(child.learner.q, parent.learner.q)
    model.advance(2)
    assert child.heading != parent.heading
    assert child.get_neighbors_in_radius(1)[0] == [parent]


def test_a_child_is_never_placed_behind_a_wall():
    model = sw.SwimModel(sw.Domain(2, 2, edges="reflecting"), dt=0.1, rng=0, compile=False)
    Cell(model, generation_time=0.05, speed=0, position=(1.9, 1))
    model.advance(2)
    assert model.agents.get("position") == [(1.9, 1, 0)] * 2


@pytest.mark.slow
def test_the_population_follows_the_birth_death_process():
    model = make_model(4000, compile=True, birth_rate=1.0, death_rate=0.5)
    tracks = sw.record(model, 2.0, every=0.5)
    counts = tracks["position"].notnull().all("axis").sum("swimmer")
    assert counts[-1] == len(model.agents) == len(model.space.active_agents)
    np.testing.assert_allclose(counts, 4000 * 1.05 ** (5 * np.arange(5)), rtol=0.05)
    assert tracks["swimmer"].size == model.agent_id_counter - 1
    assert np.isin(tracks["parent"][4000:], tracks["swimmer"]).all()
    is_removed = ~np.isin(tracks["swimmer"], model.agents.get("unique_id"))
    assert (tracks["outcome"][is_removed] == 2).all() and (
        tracks["outcome"][~is_removed] == 0
    ).all()


@pytest.mark.slow
def test_births_and_deaths_are_the_same_in_python_and_in_any_chunks():
    compiled, python = (make_model(8, mode, birth_rate=1, death_rate=1) for mode in (True, False))
    compiled.advance(20)
    for step_count in (1, 0, 7, 12):
        python.advance(step_count)
    assert compiled.agents.get("unique_id") == python.agents.get("unique_id") != [*range(1, 9)]
    np.testing.assert_allclose(compiled.agents.get("position"), python.agents.get("position"))


def test_a_death_is_learnt_as_the_end_of_an_episode():
    model = make_model(1, death_rate=10, learner=sw.QLearner(alpha=1, initial=50))
    (cell,) = model.agents
    model.step()
    assert not model.agents
    assert sorted(cell.learner.q[0]) == [1, 50]


def test_each_training_episode_starts_with_the_original_swimmers():
    model = make_model(4, birth_rate=2, death_rate=1)
    curves = sw.train(model, 5, duration=1.0)
    assert model.agents.get("unique_id") == [1, 2, 3, 4] and model.agent_id_counter > 5
    assert set(curves["outcome"].values.ravel()) == {2, 3}
    np.testing.assert_allclose(curves["reward"], curves["duration"] * 10)


def test_growth_beyond_the_limit_stops_the_run():
    model = make_model(2, birth_rate=10)
    model.max_swimmers = 20
    with pytest.raises(sw.SimulationError, match=r"32 swimmers, but the limit is 20.*max_swimmers"):
        model.advance(10)
    assert len(model.agents) == 16


def test_swimmers_die_in_replicas_and_leave_the_original_model_unchanged():
    model = make_model(6, death_rate=2.0)
    tracks = sw.evaluate(model, 5, replicas=2)
    assert tracks["position"].isel(time=-1).isnull().all()
    assert len(model.agents) == 6


def test_two_daughters_of_one_step_keep_their_own_offsets():
    model = make_model(2, speed=0, position=[(1, 1), (5, 5)])
    for parent in list(model.agents):
        parent.spawn_offspring(sw.Vec(0.5, 0))
        parent.spawn_offspring(sw.Vec(-0.5, 0))
    model.step()
    daughters = sw.get_values(model.agents, "position")[2:]
    assert daughters.tolist() == [[1.5, 1], [0.5, 1], [5.5, 5], [4.5, 5]]
