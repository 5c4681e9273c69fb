"""Select and Search, on a task whose best table is known."""

import contextlib
import copy
import logging

import numpy as np
import pytest

import abm_swim as sw
from abm_swim.phases import trials

OPTIMAL_ACTIONS = [(2 * context + 1) % 3 for context in range(8)]


class ContextualBanditSwimmer(sw.Swimmer):
    """Senses one of eight contexts at each reading. The optimal action earns 1, plus noise."""

    actions = ("a", "b", "c")
    noise: float = 1.0
    context: float = 0.0
    outcome: float = 0.0

    def sense(self):
        self.context = np.floor(8 * self.rng.random())

    def act(self, value):
        self.outcome = float(value == (2 * self.context + 1) % 3) + self.noise * self.rng.normal()

    def reward(self):
        return self.outcome


def make_policy(actions):
    return sw.Policy({"context": "01234567"}, "abc", np.eye(3)[actions])


def make_contextual_bandit_model(tables=None, count=4, learner=None, threads=1, **values):
    model = sw.SwimModel(sw.Periodic(1, 1), dt=0.5, rng=7, threads=threads)
    sensor = sw.Sensor({"context": sw.Levels(0, 7)}, interval=1.0)
    count = len(tables) if tables else count
    swimmers = ContextualBanditSwimmer.create_agents(
        model, count, sensor=sensor, learner=learner or sw.QLearner(), **values
    )
    for swimmer, actions in zip(swimmers, tables or (), strict=False):
        swimmer.learner.q = np.eye(3)[actions]
    return model


def get_actions(model):
    """Return the greedy actions of the one table that all swimmers must have."""
    (actions,) = {tuple(swimmer.learner.q.argmax(axis=1)) for swimmer in model.agents}
    return list(actions)


def make_actions_wrong_in(*contexts):
    return [(action + (i in contexts)) % 3 for i, action in enumerate(OPTIMAL_ACTIONS)]


def test_select_gives_everyone_the_best_table():
    model = make_contextual_bandit_model(
        [
            *(make_actions_wrong_in(i) for i in range(8)),
            OPTIMAL_ACTIONS,
            make_actions_wrong_in(0, 1),
        ]
    )
    result = sw.Select(20, baseline="a").run(model)
    assert get_actions(model) == OPTIMAL_ACTIONS and not result["kept_baseline"]
    assert abs(result["score"] - 20) < 3 * result["score_error"]
    assert float(result["score_error"]) == pytest.approx((20 / 1024) ** 0.5, rel=0.1)
    assert abs(result["baseline_score"] - 20 * OPTIMAL_ACTIONS.count(0) / 8) < 0.6


def test_select_goes_back_to_an_earlier_table_if_that_was_better():
    model = make_contextual_bandit_model(
        learner=sw.QLearner(gamma=0, epsilon=1, keep_every=2), count=1, noise=0.0
    )
    sw.train(model, 5, decisions=200)
    next(iter(model.agents)).learner.q = np.eye(3)[make_actions_wrong_in(3)]
    sw.Select(20, starts=64).run(model)
    assert get_actions(model) == OPTIMAL_ACTIONS


def test_the_reported_score_is_free_of_the_selection_bias():
    equal_tables = [
        make_actions_wrong_in(i, j) for i in range(8) for j in range(i)
    ]  # each worth 15
    model, offsets = make_contextual_bandit_model(equal_tables, noise=5.0), []
    for _ in range(40):
        model.populations[0]._store.tables["learner.q"][: len(equal_tables)] = np.eye(3)[
            equal_tables
        ]
        offsets.append(float(sw.Select(20, starts=16).run(model)["score"]) - 15)
    offset = sw.mean(offsets)
    assert abs(offset.value) < 3 * offset.error


def test_a_baseline_that_is_not_beaten_is_kept_and_the_a_message_logged(caplog):
    model = make_contextual_bandit_model([make_actions_wrong_in(0), make_actions_wrong_in(1, 2)])
    with caplog.at_level(logging.INFO, "abm_swim"):
        result = sw.Select(20, baseline=make_policy(OPTIMAL_ACTIONS)).run(model)
    assert get_actions(model) == OPTIMAL_ACTIONS and result["kept_baseline"]
    assert "baseline policy is kept" in caplog.text


def test_tables_meet_the_same_starts_and_noise():
    result = sw.Select(20, baseline=make_policy(OPTIMAL_ACTIONS)).run(
        make_contextual_bandit_model([OPTIMAL_ACTIONS])
    )
    assert result["score"] == result["baseline_score"] and result["kept_baseline"]


def test_warmup_earns_nothing_and_every_step_is_counted():
    model = make_contextual_bandit_model([OPTIMAL_ACTIONS], noise=0.0)
    result = sw.Select(20, warmup=5, starts=10).run(model)
    assert (result["score"], result["trial_decisions"]) == (15, 10 * 20)
    assert model.swimmer_steps == 10 * 40


@pytest.mark.parametrize("learner", [sw.FixedPolicy("a"), sw.QLearner()])
def test_search_finds_the_one_best_of_6561_tables(learner):
    model = make_contextual_bandit_model(learner=learner)
    result = sw.Search(20, generations=10, candidates=64, starts=128).run(model)
    assert get_actions(model) == OPTIMAL_ACTIONS
    assert result["mean_score"][-1] > result["mean_score"][0] + 5


def test_search_follows_a_score_of_the_users():
    model = make_contextual_bandit_model()
    sw.Search(20, generations=10, candidates=64, score=lambda e: -e["reward"]).run(model)
    assert not np.equal(get_actions(model), OPTIMAL_ACTIONS).any()


def test_search_keeps_the_sensing_interval_that_scores_best():
    model = make_contextual_bandit_model()
    result = sw.Search(20, generations=8, candidates=64, intervals=(2.0, 0.5, 1.0)).run(model)
    assert (
        {swimmer.sensor.interval for swimmer in model.agents}
        == {0.5}
        == {float(result["interval"])}
    )


def test_search_repeats_on_two_threads_and_from_any_pause(monkeypatch):
    monkeypatch.setattr(trials, "BATCH_SIZE", 1500)
    search = sw.Search(40, generations=3, tries=2, lineages=2, intervals=(1.0, 0.5), starts=64)
    uninterrupted, memo, checkpoints = make_contextual_bandit_model(), {}, []
    with contextlib.closing(search.steps(uninterrupted, memo)) as steps:
        for _ in steps:
            checkpoints.append((uninterrupted.populations[0].state_dict(), copy.deepcopy(memo)))
    threaded = make_contextual_bandit_model(threads=2)
    expected = search.run(threaded)
    assert get_actions(threaded) == get_actions(uninterrupted)
    for arrays, memo in checkpoints[:: len(checkpoints) // 5]:
        model = make_contextual_bandit_model()
        model.populations[0].load_state_dict(arrays)
        with pytest.raises(StopIteration, match="Dataset") as end:
            steps = search.steps(model, memo)
            while True:
                next(steps)
        assert end.value.value.equals(expected)
        assert (get_actions(model), model.swimmer_steps) == (
            get_actions(uninterrupted),
            uninterrupted.swimmer_steps,
        )


def test_python_mode_gives_the_same_result():
    search = sw.Search(4, generations=2, candidates=4, tries=2, starts=4)
    compiled, interpreted = (
        make_contextual_bandit_model(noise=0.0),
        make_contextual_bandit_model(noise=0.0),
    )
    interpreted.compile = False
    assert search.run(interpreted).equals(search.run(compiled))


@pytest.mark.parametrize(
    ("phase", "message"),
    [
        (sw.Select(20, group="Bandit"), "ContextualBanditSwimmer"),
        (sw.Select(20, baseline="d"), "action"),
        (sw.Select(20, warmup=20), "warmup"),
        (sw.Select(20, starts=1), "starts"),
        (sw.Select(20.2), "whole number of steps"),
        (sw.Select(20, score=lambda episode: episode["arrival_time"]), "finite"),
        (sw.Search(20, generations=0), "generations"),
        (sw.Search(20, shortest=0), "shortest"),
        (sw.Search(20, intervals=(0.3,)), "interval"),
        (sw.Search(20, candidates=10**10), "memory"),
    ],
)
def test_invalid_settings_are_rejected(phase, message):
    with pytest.raises(sw.InputError, match=message):
        phase.run(make_contextual_bandit_model())


@pytest.mark.parametrize("learner", [sw.RandomPolicy(), sw.Rule(lambda swimmer: 0.0)])
def test_swimmers_without_a_table_are_rejected(learner):
    with pytest.raises(sw.InputError, match="follows no table"):
        sw.Search(20).run(make_contextual_bandit_model(learner=learner))
