"""Refine, and the repeated validation of Select, on a task whose best table is known."""

import contextlib
import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abm_swim as sw
from abm_swim.phases import refinement
from abm_swim.phases.trials import Candidates

OPTIMAL_ACTIONS = [1, 0, 2, 1]
SMALL = {"generations": 5, "candidates": 16, "starts": 4}


class CyclicBanditSwimmer(sw.Swimmer):
    """Senses four contexts in turn. The optimal action of each earns 1, plus noise."""

    actions = ("a", "b", "c")
    sensor = sw.Sensor({"context": sw.Levels(0, 3)}, interval=1.0)
    noise: float = 0.0
    context: float = 0.0
    payoff: float = 0.0

    def sense(self):
        self.context = self.episode.decisions % 4

    def act(self, value):
        is_optimal = value == OPTIMAL_ACTIONS[int(self.context)]
        self.payoff = is_optimal + self.noise * self.rng.normal()

    def reward(self):
        return self.payoff


def make_model(actions=(0, 1, 0, 0), **values):
    """Return two swimmers whose tables have the value 7 for `actions`, and 5 otherwise."""
    model = sw.SwimModel(sw.Periodic(1, 1), rng=3, compile=False)
    for swimmer in CyclicBanditSwimmer.create_agents(model, 2, learner=sw.QLearner(), **values):
        swimmer.learner.q = 5 + 2 * np.eye(3)[list(actions)]
    model.set_step(1.0)
    return model


def test_a_table_that_is_wrong_in_every_state_becomes_optimal_and_keeps_its_scale():
    model = make_model()
    result = sw.Refine(4, baseline="a", **SMALL).run(model)
    for swimmer in model.agents:
        assert swimmer.learner.q.argmax(axis=1).tolist() == OPTIMAL_ACTIONS
        assert swimmer.learner.q.min() >= 5 and swimmer.learner.q.max() < 7.1
    assert (result["score"], result["baseline_score"], result["kept_baseline"]) == (4, 1, 0)
    assert (result["best_score"].diff("generation") >= 0).all()
    assert result["best_score"][-1] == 4 > result["mean_score"][-1]


def test_an_interval_shorter_than_the_step_can_win():
    model = make_model(OPTIMAL_ACTIONS)
    options = SMALL | {"generations": 2, "candidates": 4}
    result = sw.Refine(4, intervals=(1.0, 0.5), shortest=0.5, **options).run(model)
    assert (result["interval"], result["score"], model.dt) == (0.5, 8, 1.0)
    assert sw.evaluate(model, 4)["reward"].values.tolist() == [8, 8]


def test_a_resumed_refinement_gives_the_same_result():
    phase = sw.Refine(2, generations=3, candidates=8, starts=2, intervals=(1.0, 0.5))
    uninterrupted, memo, checkpoints = make_model(noise=1.0), {}, []
    with contextlib.closing(phase.steps(uninterrupted, memo)) as steps:
        for _ in steps:
            checkpoints.append((uninterrupted.populations[0].state_dict(), copy.deepcopy(memo)))
    expected = phase.run(make_model(noise=1.0))
    for state, memo in checkpoints[:: len(checkpoints) // 3]:
        model = make_model(noise=1.0)
        model.populations[0].load_state_dict(state)
        with pytest.raises(StopIteration, match="Dataset") as end:
            steps = phase.steps(model, memo)
            while True:
                next(steps)
        assert end.value.value.equals(expected)
        np.testing.assert_array_equal(model.agents[0].learner.q, uninterrupted.agents[0].learner.q)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 6), st.integers(1, 4), st.integers(0, 2**32), st.booleans())
def test_children_inherit_or_raise_each_value(state_count, action_count, seed, is_first):
    rng = np.random.default_rng(seed)
    tables = rng.integers(3, size=(4, state_count, action_count)).astype(float)
    parents = Candidates(tables.reshape(4, -1), np.array([0.1, 0.1, 0.5, 0.5]))
    children = refinement._create_children(parents, action_count, 20, is_first, rng)
    child_tables = children.parameters.reshape(20, 1, state_count, action_count)
    assert ((child_tables != tables).sum(axis=3).min(axis=1) <= 1).all()
    assert (child_tables >= tables).all(axis=3).any(axis=1).all()
    assert set(children.intervals) <= {0.1, 0.5}


@pytest.mark.parametrize(("noise", "is_repeated"), [(0.0, False), (1.0, True)])
def test_validation_is_repeated_only_while_it_is_undecided(noise, is_repeated):
    def score(episode):  # noise that differs between the winner and the baseline
        return episode["reward"] + noise * np.resize([9, -9, -9, 9, -9, 9, 9, -9], 8)

    phase = sw.Select(4, baseline="a", starts=4, max_starts=12, score=score)
    result = phase.run(make_model(OPTIMAL_ACTIONS))
    assert result["trial_episodes"] == (24 if is_repeated else 8)
    assert result["kept_baseline"] == is_repeated


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"generations": 0}, "generations"),
        ({"shortest": 0}, "shortest"),
        ({"intervals": (-1,)}, "interval"),
        ({"intervals": (0.123456,)}, "interval"),
        ({"candidates": 10**11}, "memory"),
        ({"starts": 8, "max_starts": 4}, "max_starts"),
    ],
)
def test_invalid_settings_are_rejected(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.Refine(4, **options).run(make_model())
