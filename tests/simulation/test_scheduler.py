"""Time advances in the same way through every entry point, and observing changes nothing."""

import mesa
import numpy as np
import pytest

import abm_swim as sw
from abm_swim.gym import SwimEnv
from abm_swim.simulation import chunking


class Steerer(sw.Swimmer):
    actions = {"left": 1.0, "right": -1.0}
    turn_rate: float = 0.0

    def act(self, value):
        self.turn_rate = value

    def turning(self):
        return sw.Vec(0, 0, self.turn_rate)

    def reward(self):
        return self.displacement.x


class CountingModel(sw.SwimModel):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.step_call_count = 0

    def step(self):
        super().step()
        self.step_call_count += 1


def make_model(cls=sw.SwimModel, dt=0.1, compile=True, count=4, **values):
    model = cls(sw.Domain(10, 10), dt=dt, rng=3, compile=compile, threads=1)
    Steerer.create_agents(model, count, **{"learner": sw.QLearner()} | values)
    return model


def run_environment(model):
    environment = SwimEnv(model)
    environment.reset(seed=0)
    for _ in range(10):
        environment.step(0)


ENTRY_POINTS = {
    "step": lambda model: [model.step() for _ in range(10)],
    "advance": lambda model: model.advance(10),
    "train": lambda model: sw.train(model, 2, duration=0.5),
    "evaluate": lambda model: sw.evaluate(model, 1.0),
    "record": lambda model: sw.record(model, 1.0, every=0.2),
    "fine recording": lambda model: sw.record(model, 1.0, every=0.025),
    "gymnasium": run_environment,
}
SEARCHES = {
    "select": lambda model: sw.Select(1.0, starts=2).run(model),
    "search": lambda model: sw.Search(1.0, starts=2, generations=1, candidates=2).run(model),
}


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("name", [*ENTRY_POINTS, *SEARCHES])
def test_mesa_events_fire_at_their_time(name, compile):
    model, firings = make_model(compile=compile), []

    def record_firing():
        firings.append((model.time, model.steps, round(model.clock, 9)))

    for time in (2.5, 4):
        model.schedule_event(record_firing, at=time)
    (ENTRY_POINTS | SEARCHES)[name](model)
    assert firings == [(2.5, 2, 0.2), (4, 4, 0.4)]
    assert model.steps == model.time
    assert model.steps == 10 or name == "search"


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_an_overridden_step_is_called_once_per_step(name):
    model = make_model(CountingModel)
    ENTRY_POINTS[name](model)
    assert model.step_call_count == model.steps == 10


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_rejects_a_model_whose_step_it_would_skip(name):
    with pytest.raises(sw.InputError, match="CountingModel overrides step"):
        SEARCHES[name](make_model(CountingModel))


def test_an_overridden_step_may_call_advance():
    class Coarse(sw.SwimModel):
        def step(self):
            self.advance(5)

    model = make_model(Coarse)
    model.advance(2)
    assert (model.steps, model.clock) == (2, pytest.approx(1.0))


def test_an_event_changes_a_recording_at_its_time():
    model = make_model(count=1, actions={"straight": 0.0}, position=(0, 0), heading=(1, 0))

    def stop():
        model.agents.set("speed", 0.0)

    model.schedule_event(stop, at=5)
    positions = sw.evaluate(model, 1.0, every=0.1)["position"][:, 0, 0]
    np.testing.assert_allclose(positions, np.minimum(np.arange(11), 5) * 0.1)


@pytest.mark.parametrize("has_plain_agent", [False, True])
def test_the_data_collector_gets_a_row_after_each_advance(has_plain_agent):
    model = make_model(count=1)
    if has_plain_agent:
        mesa.Agent(model)
    collector = mesa.DataCollector(agent_reporters={"id": "unique_id"})
    for _ in range(5):
        model.advance(10)
        collector.collect(model)
    steps = collector.get_agent_vars_dataframe().xs(1, level="AgentID").index
    assert steps.tolist() == [10, 20, 30, 40, 50]


@pytest.mark.parametrize("shared", [False, True])
def test_the_step_count_of_training_does_not_depend_on_the_chunk_size(shared, monkeypatch):
    step_counts = set()
    for work in (60, 1e7):
        monkeypatch.setattr(chunking, "MAX_CHUNK_WORK", work)
        model = make_model(learner=sw.QLearner(shared=shared), compile=not shared)
        sw.train(model, 3, decisions=7)
        step_counts.add(model.steps)
    assert step_counts == {21}


class Walker(sw.Swimmer):
    actions = {"rest": 0.0, "go": 1.0}
    external_reward: float = 0.0

    def act(self, value):
        self.speed = value

    def reward(self):
        return self.external_reward


class RewardingModel(sw.SwimModel):
    def update_environment(self):
        distances = np.linalg.norm(sw.get_values(self.agents, "displacement"), axis=1)
        sw.set_values(self.agents, "external_reward", distances)


def test_a_reward_from_update_environment_belongs_to_the_same_step():
    model = RewardingModel(sw.Domain(10, 10), dt=1, rng=0, compile=False)
    swimmer = Walker(model, learner=sw.QLearner(gamma=0, alpha=0.5, epsilon=1))
    sw.train(model, 2, decisions=50)
    np.testing.assert_allclose(swimmer.learner.q, [[0, 1]], atol=1e-6)


@pytest.mark.parametrize("cls", [sw.SwimModel, CountingModel])
def test_recording_between_steps_changes_no_decision(cls):
    coarse, fine = (
        sw.evaluate(make_model(cls, learner=sw.RandomPolicy()), 8, every=every)
        for every in (None, 0.01)
    )
    assert coarse["decisions"].values.tolist() == fine["decisions"].values.tolist() == [80] * 4
    np.testing.assert_allclose(fine["position"][::10], coarse["position"], atol=1e-9)
    chords = np.linalg.norm(fine["position"].diff("time"), axis=-1)
    np.testing.assert_allclose(chords, 0.01, rtol=1e-4)


def test_recording_between_steps_calls_a_swimmers_step_once_per_step():
    class Counting(sw.Swimmer):
        call_count: int = 0

        def step(self):
            self.call_count += 1
            super().step()

    model = sw.SwimModel(sw.Domain(10, 10), dt=0.1, rng=0, compile=False)
    swimmer = Counting(model, position=(0, 0), heading=(1, 0))
    tracks = sw.record(model, 1.0, every=0.025)
    assert swimmer.call_count == 10
    np.testing.assert_allclose(tracks["position"][:, 0, 0], tracks["time"], atol=1e-12)


@pytest.mark.parametrize("interval", [1.0, 0.25, 0.04])
def test_an_unrelated_swimmer_changes_no_decision_and_no_step(interval):
    alone, joined = (make_model(CountingModel, dt=None, compile=False) for _ in range(2))
    Steerer(joined, sensor=sw.Sensor(interval=interval), group="unrelated")
    expected, actual = sw.evaluate(alone, 2), sw.evaluate(joined, 2)
    assert actual["decisions"].values.tolist() == [20] * 4 + [round(2 / interval)]
    assert joined.step_call_count == alone.step_call_count == 20
    np.testing.assert_allclose(actual["position"][:, :4], expected["position"], atol=1e-9)


class NeighborCounter(sw.Swimmer):
    crowding: float = 0.0

    def sense(self):
        self.crowding = len(self.get_neighbors_in_radius(3.0)[0])

    def reward(self):
        return self.crowding


class Follower(sw.Swimmer):
    def reward(self):
        return self.leader.position.x


@pytest.mark.filterwarnings("ignore::abm_swim.errors.PythonModeWarning")
@pytest.mark.parametrize("cls", [NeighborCounter, Follower])
def test_unrecorded_swimmers_move_if_others_can_see_them(cls):
    rewards = []
    for compile, limit in ((True, None), (True, 2), (False, 2)):
        model = sw.SwimModel(sw.Periodic(8, 8), dt=0.5, rng=1, compile=compile)
        swimmers = list(cls.create_agents(model, 6))
        for swimmer in swimmers:
            swimmer.leader = swimmers[-1]
        rewards.append(sw.evaluate(model, 5, swimmers=limit)["reward"].values[:2].tolist())
    assert rewards[0] == rewards[1] == rewards[2]


def test_python_mode_gives_the_compiled_results_across_phases():
    results = []
    for compile in (True, False):
        model = make_model(compile=compile, count=3)
        Steerer.create_agents(model, 2, learner=sw.RandomPolicy(), group="control")
        sw.train(model, 2, duration=1.0, swimmers=2)
        sw.evaluate(model, 1.0, swimmers=1)
        results.append((sw.evaluate(model, 1.0)["position"], model.swimmer_steps, model.steps))
    np.testing.assert_allclose(results[0][0], results[1][0], atol=1e-9)
    assert results[0][1:] == results[1][1:]
