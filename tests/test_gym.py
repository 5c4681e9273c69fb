import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

import abm_swim as sw
from abm_swim.gym import SwimEnv, SwimParallelEnv, SwimVectorEnv


def make_sperm_model(count, **values):
    model = sw.SwimModel(
        sw.Domain(600, 600),
        {"attractant": sw.PointSource()},
        target=sw.Ball(radius=50),
        rng=0,
        compile=False,
    )
    sw.Sperm.create_agents(model, count, **values)
    return model


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observation", ["state", "readings"])
def test_it_passes_gymnasiums_checker(make_taylor_green_model, observation):
    for model in (
        make_taylor_green_model(3),
        make_sperm_model(1, position=(300, 0), curvature_noise=0.005),
    ):
        check_env(SwimEnv(model, observation=observation), skip_render_check=True)


def test_it_has_the_same_physics_as_the_model(make_taylor_green_model):
    start = {"position": (1, 2), "heading": (1, 0), "diffusivity": 0, "rotational_diffusivity": 0}
    own = sw.train(
        make_taylor_green_model(1, learner=sw.FixedPolicy("left"), **start),
        1,
        decisions=12,
        learning=False,
    )
    env = SwimEnv(make_taylor_green_model(1, **start), decisions=12)
    env.reset(seed=0)
    steps = [env.step(2) for _ in range(12)]
    assert sum(step[1] for step in steps) == pytest.approx(own["reward"].item(), abs=1e-9)
    assert [step[3] for step in steps] == [False] * 11 + [True]
    with pytest.raises(gymnasium.error.ResetNeeded, match="episode has ended"):
        env.step(0)


def test_arrival_terminates_timeout_truncates_and_both_autoreset():
    model = make_sperm_model(2, position=[(60, 0), (500, 0)], heading=(-1, 0))
    env = SwimVectorEnv(model, decisions=2, observation="readings")
    first, _ = env.reset(seed=0)
    steps = [env.step(np.array([1, 1])) for _ in range(3)]
    assert [s[2].tolist() for s in steps] == [[True, False], [False, False], [True, False]]
    assert [s[3].tolist() for s in steps] == [[False, False], [False, True], [False, False]]
    assert steps[0][4]["arrived"].tolist() == [True, False]
    assert (steps[1][0][0] == first[0]).all() and steps[1][1][0] == 0
    assert first in env.observation_space and first[1, 0] == pytest.approx(10 / 500)


def test_a_seed_is_reproducible_and_invalid_actions_raise(make_taylor_green_model):
    env = SwimVectorEnv(make_taylor_green_model(70))
    runs = []
    for seed in (1, 1, 2):
        env.reset(seed=seed)
        runs.append([env.step(np.full(70, 1))[1] for _ in range(5)])
    assert np.array_equal(runs[0], runs[1]) and not np.array_equal(runs[0], runs[2])
    with pytest.raises(sw.InputError, match="from 0 to 3"):
        env.step(np.full(70, 4))


def test_a_reset_mask_resets_only_those_swimmers(make_taylor_green_model):
    env = SwimVectorEnv(make_taylor_green_model(3), observation="readings", render_mode=None)
    env.reset(seed=0)
    before = env.step(np.ones(3, dtype=int))[0]
    after, _ = env.reset(options={"reset_mask": np.array([False, True, False])})
    assert (after == before).all(axis=1).tolist() == [True, False, True]


def test_a_swimmer_without_actions_is_rejected():
    with pytest.raises(sw.InputError, match="nothing to choose"):
        SwimEnv(make_sperm_model(1, actions={"keep": 0.0}))


def test_two_environments_on_one_model_name_the_cause():
    model = make_sperm_model(1, position=(300, 0))
    first, second = SwimEnv(model), SwimEnv(model)
    first.reset()
    second.reset()
    with pytest.raises(gymnasium.error.ResetNeeded, match="Another environment"):
        first.step(0)


class Grazer(sw.Swimmer):
    """Repels its neighbours, turns, divides and dies. Its reward is the time since it acted."""

    interaction_radius = 1.0
    birth_rate: float = 0.0
    death_rate: float = 0.0
    action_time: float = 0.0
    actions = {"left": 0.5, "right": -0.5}
    sensor = sw.Sensor({"neighbor_count": [0.5, 1.5]}, interval=0.5)

    def interact_with(self, other, offset):
        self.force -= offset * 0.5

    def sense(self):
        if self.rng.random() < self.birth_rate:
            self.spawn_offspring(sw.Vec(0.1, 0))
        if self.rng.random() < self.death_rate:
            self.remove()

    def act(self, value):
        self.heading, self.action_time = self.heading + self.normal * value, self.time

    def reward(self):
        return self.time - self.action_time


def make_grazer_model(slow_interval=0.75, dt=0.25, **values):
    model = sw.SwimModel(sw.Periodic(4, 4), dt=dt, rng=0, compile=False)
    Grazer.create_agents(model, 4, group="fast", **values)
    sensor = sw.Sensor({"heading_angle": sw.Sectors(4)}, interval=slow_interval)
    Grazer.create_agents(model, 3, group="slow", sensor=sensor, **values)
    return model


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("make_model", "options"),
    [
        (lambda: make_sperm_model(2, position=[(60, 0), (500, 0)], heading=(-1, 0)), {}),
        (make_grazer_model, {"groups": "slow"}),
        (lambda: make_grazer_model(birth_rate=0.2, death_rate=0.2), {"observation": "readings"}),
        (lambda: make_grazer_model(birth_rate=0.3, death_rate=0.1), {"duration": 1.0}),
        (lambda: make_grazer_model(birth_rate=0.2, death_rate=0.7), {}),
    ],
)
def test_parallel_env_passes_pettingzoos_tests(make_model, options):
    def make_env():
        return SwimParallelEnv(make_model(), decisions=6, **options)

    parallel_api_test(make_env(), num_cycles=20)
    parallel_seed_test(make_env, num_cycles=20)


def run_episode(env, seed):
    """Return the result of every step in which all agents take action 0."""
    env.reset(seed=seed)
    steps = []
    while env.agents:
        steps.append(env.step(dict.fromkeys(env.agents, 0)))
        assert all(value in env.observation_space(name) for name, value in steps[-1][0].items())
    return steps


def test_parallel_env_keeps_one_clock_for_different_intervals():
    def make_model():
        positions = np.random.default_rng(0).uniform(0, 2, (7, 2))
        model = make_grazer_model(learner=sw.FixedPolicy("left"), heading=(1, 0))
        sw.set_values(model.agents, "start_position", positions)
        return model

    expected = sw.evaluate(make_model(), 3.0, every=3.0)
    env = SwimParallelEnv(model := make_model(), duration=3.0)
    steps = run_episode(env, seed=0)
    np.testing.assert_allclose(sw.get_values(model.agents, "position"), expected["position"][-1])
    assert [step[1]["slow_0"] for step in steps] == [0, 0.75, 0, 0.75, 0, 0.75, 0, 0.75]
    assert [step[4]["fast_0"]["is_deciding"] for step in steps[:3]] == [True, False, True]
    assert all(steps[-1][3].values()) and not any(steps[-1][2].values())


def test_parallel_env_follows_births_and_deaths_and_repeats_them_from_a_seed():
    env = SwimParallelEnv(model := make_grazer_model(birth_rate=0.3, death_rate=0.2), duration=4)
    steps = run_episode(env, seed=1)
    terminated = {name for step in steps for name, value in step[2].items() if value}
    assert {"fast_0", "slow_0"} & terminated and terminated - set(env.possible_agents[:7])
    assert all(sum(step[1].get(name, 0) for step in steps) > 0 for name in terminated)
    assert run_episode(env, seed=2) != steps and run_episode(env, seed=1) == steps
    env.reset()
    assert len(model.agents) == 7 and env.agents == env.possible_agents


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"slow_2": 2}, "'slow_2' is 2, but must be a whole number from 0 to 1"),
        ({"slow_2": 0.5}, "'slow_2' is 0.5"),
        ({}, "'slow_2' is None"),
        ({"slow_2": 0, "slwo_1": 0}, "slwo_1"),
    ],
)
def test_parallel_env_rejects_invalid_actions_and_stays_usable(actions, message):
    env = SwimParallelEnv(make_grazer_model())
    env.reset(seed=0)
    with pytest.raises(sw.InputError, match=message):
        env.step(dict.fromkeys(env.agents[:-1], 1) | actions)
    first_step = env.step(dict.fromkeys(env.agents, 0))
    assert first_step == run_episode(SwimParallelEnv(make_grazer_model(), decisions=2), 0)[0]


def test_parallel_env_rejects_decisions_within_a_step():
    with pytest.raises(sw.InputError, match="must divide every sensor's interval"):
        SwimParallelEnv(make_grazer_model(dt=None)).reset()


def test_a_swimmer_that_removes_itself_returns_at_the_next_reset():
    env = SwimEnv(model := make_grazer_model(death_rate=1))
    for _ in range(2):
        env.reset()
        assert env.step(0)[2] and len(model.agents) == 7


class Steerer(sw.Swimmer):
    """Moves with the velocity that its action gives."""

    chosen: sw.Vec = sw.Vec()

    def act(self, value):
        self.chosen = value if isinstance(value, sw.Vec) else sw.Vec(value, 0)

    def velocity(self):
        return self.chosen


def make_continuous_model(actions, count=2):
    model = sw.SwimModel(sw.Domain(9, 9), dt=1.0, rng=0, compile=False)
    sensor = sw.Sensor(["position.x", "position.y"], history_length=1)
    Steerer.create_agents(model, count, actions=actions, sensor=sensor, position=(0, 0))
    return model


@pytest.mark.parametrize(
    ("actions", "submitted", "expected"),
    [
        (sw.ActionRange(-1, 3), [[2.5], [7]], [[2.5, 0], [3, 0]]),
        (sw.ActionRange((0, -1), (1, 1)), [[0.5, -4], [-1, 0.25]], [[0.5, -1], [0, 0.25]]),
        (sw.ActionDirection(), [[0.3, -0.4], [0, 0]], [[0.6, -0.8], [1, 0]]),
    ],
)
def test_continuous_actions_are_clipped_or_normalized(actions, submitted, expected):
    env = SwimVectorEnv(make_continuous_model(actions))
    assert isinstance(env.single_action_space, gymnasium.spaces.Box)
    env.reset(seed=0)
    env.step(submitted)
    observations = env.step(submitted)[0]
    np.testing.assert_allclose(observations, np.hstack([2 * np.array(expected), expected]), 1e-6)
    parallel = SwimParallelEnv(make_continuous_model(actions))
    parallel.reset(seed=0)
    observations = parallel.step(dict(zip(parallel.agents, submitted, strict=True)))[0]
    np.testing.assert_allclose([o[:2] for o in observations.values()], expected, 1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("actions", [sw.ActionRange(-1, 1), sw.ActionDirection()])
def test_box_spaces_pass_the_checkers(actions):
    check_env(SwimEnv(make_continuous_model(actions)), skip_render_check=True)
    parallel_api_test(SwimParallelEnv(make_continuous_model(actions), decisions=5), num_cycles=10)


@pytest.mark.parametrize("submitted", [[[1, 0]], [[1, 0], [np.nan, 0]], [1, 0, 0, 1], "up"])
def test_invalid_continuous_actions_raise_input_error(submitted):
    env = SwimVectorEnv(make_continuous_model(sw.ActionDirection()))
    env.reset(seed=0)
    with pytest.raises(sw.InputError, match=r"finite numbers of the shape \(2, 2\)"):
        env.step(submitted)


def test_a_sensor_without_bins_has_no_state_to_observe():
    with pytest.raises(sw.InputError, match="observation='readings'"):
        SwimEnv(make_continuous_model(sw.ActionDirection()), observation="state")
