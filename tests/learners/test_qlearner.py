import numpy as np
import pytest

import abm_swim as sw

END = 4


class Walker(sw.Swimmer):
    """Steps along a corridor, and earns 1 at its end."""

    actions = {"back": -1.0, "on": 1.0}
    cell: float = 0.0

    def start(self):
        self.cell = 0.0

    def act(self, value):
        self.cell = max(0.0, self.cell + value)

    def arrived(self):
        return self.cell == END

    def reward(self):
        return 1.0 if self.cell == END else 0.0


def make_corridor_model(learner, count=1, **options):
    model = sw.SwimModel(sw.Periodic(1, 1), rng=3, **options)
    sensor = sw.Sensor({"cell": sw.Levels(0, END)})
    return model, list(Walker.create_agents(model, count, sensor=sensor, learner=learner))


def make_unbound_learner(**values):
    learner = sw.QLearner(**values)
    learner.prepare(4, 2)
    learner.learning = True
    learner.start()
    return learner


@pytest.mark.parametrize("trace_decay", [0.0, 0.8])
def test_it_finds_the_exact_values_of_a_corridor(trace_decay):
    learner = sw.QLearner(alpha=0.3, gamma=0.9, epsilon=0.7, trace_decay=trace_decay)
    model, (walker,) = make_corridor_model(learner)
    sw.train(model, 1500)
    exact = [[0.9 ** (END - max(0, cell - 1)), 0.9 ** (END - cell - 1)] for cell in range(END)]
    assert walker.learner.q[:END] == pytest.approx(np.array(exact), abs=1e-6)
    assert walker.learner.policy()["0"] == "on"


def test_a_trace_passes_a_reward_back_weaker_by_gamma_lambda_a_step():
    learner = make_unbound_learner(alpha=0.5, gamma=0.9, trace_decay=0.5)
    for state in range(3):
        learner.learn(state, 1, float(state == 2), state + 1, state == 2)
    assert learner.q[:3, 1] == pytest.approx([0.5 * 0.45**2, 0.5 * 0.45, 0.5])


@pytest.mark.parametrize(("cut", "expected"), [(True, 1.0), (False, 1.0 + (5.0 - 1.0))])
def test_an_exploring_action_cuts_the_trace_only_for_watkins(cut, expected):
    class Explores:
        def random(self):
            return 0.0

        def integers(self, count):
            return 0

    learner = make_unbound_learner(alpha=1, gamma=1, trace_decay=1, cut_traces=cut)
    learner.q[1] = [-2.0, 1.0]
    learner.learn(0, 0, 0.0, 1, False)
    learner.learn(1, learner.choose(1, Explores()), 5.0, 2, True)
    assert learner.q[:2, 0].tolist() == [expected, 5.0]


def test_rewards_are_clipped():
    learner = make_unbound_learner(alpha=1, reward_limit=2)
    learner.learn(0, 0, -50.0, 1, True)
    assert learner.q[0, 0] == -2


def test_annealing_runs_from_the_first_rate_to_the_last_and_stays():
    learner, rates = sw.QLearner.annealed(3, alpha=(0.4, 0.1), epsilon=(1, 0.5)), []
    for learner.episodes in range(4):
        learner.prepare(1, 1)
        learner.start()
        learner.learn(0, 0, 1.0, 0, True)
        rates.append(learner.q[0, 0])
    assert rates == pytest.approx([0.4, 0.2, 0.1, 0.1])
    with pytest.raises(sw.InputError, match="epsilon"):
        sw.QLearner.annealed(3, alpha=(0.4, 0.1), epsilon=(0.1, 0))


def test_exploration_follows_its_schedule():
    expert = sw.Policy({"cell": "01234"}, ["back", "on"], [[0, 1]] * 5)
    learner = sw.QLearner.annealed(2, alpha=(1e-9, 1e-9), epsilon=(1, 1e-9), initial=expert)
    steps = sw.train(make_corridor_model(learner, 2000)[0], 2)["decisions"]
    assert float(steps[0].mean()) == pytest.approx(END * (END + 1), rel=0.06)  # a random walk's
    assert (steps[1] == END).all()


def test_nothing_is_learnt_when_frozen_or_evaluated():
    model, (frozen, free) = make_corridor_model(sw.QLearner(), 2)
    frozen.learner.frozen = True
    sw.evaluate(model, 50)
    assert not free.learner.q.any()
    sw.train(model, 5)
    assert free.learner.q.any() and not frozen.learner.q.any()


def test_a_shared_table_is_one_table_and_repeats_on_any_thread_count():
    tables = []
    for threads in (1, 2):
        model, walkers = make_corridor_model(
            sw.QLearner(shared=True, alpha=0.001), 3000, threads=threads
        )
        sw.train(model, 3)
        assert np.shares_memory(walkers[0].learner.q, walkers[-1].learner.q)
        tables.append(walkers[0].learner.q)
    assert tables[0][END - 1, 1] == pytest.approx(1 - 0.999**9000)  # every arrival counted
    assert np.array_equal(*tables)


def test_idle_swimmers_behind_a_shared_table_change_nothing():
    tables = []
    for count in (70, 1000):
        model, walkers = make_corridor_model(sw.QLearner(shared=True, alpha=0.001), count)
        sw.train(model, 3, swimmers=70)
        tables.append(walkers[0].learner.q)
    assert tables[0][END - 1, 1] == pytest.approx(1 - 0.999**210)
    assert np.array_equal(*tables)


def test_a_shared_table_is_sequential_only_if_it_may_be_written():
    class Own(sw.QLearner):
        """Could write in any of its hooks."""

    for cls, always in ((sw.QLearner, False), (Own, True)):
        model, _ = make_corridor_model(cls(shared=True), 2)
        assert model.populations[0].requires_sequential_updates
        model.protocol.learning = False
        assert model.populations[0].requires_sequential_updates == always


def test_vectorised_decisions_equal_scalar_ones_and_python():
    def train_walkers(patience, compile=True):
        learner = sw.QLearner(alpha=0.5, gamma=0.5, epsilon=0.3)
        model, walkers = make_corridor_model(learner, 70, compile=compile)
        sw.set_values(walkers, "sensor.patience", patience)
        sw.set_values(walkers[5:9], "learner.trace_decay", 0.5)  # which are left to scalar code
        sw.train(model, 2, decisions=20)
        return model, np.array([walker.learner.q for walker in walkers])

    model, tables = train_walkers(0.0)
    assert model.populations[0].get_kernel().vectorised("choose_from_table")
    assert tables.any()
    assert np.array_equal(tables, train_walkers(1e-9)[1])  # any timeout selects the scalar loop
    assert np.array_equal(tables, train_walkers(0.0, compile=False)[1])
