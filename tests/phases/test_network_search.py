"""The evolution strategy finds a known optimal policy, and resumes exactly."""

import contextlib
import copy
import itertools
import math

import numpy as np
import pytest
import xarray as xr

import abm_swim as sw
from abm_swim.phases import search, trials
from abm_swim.phases.base import use_episode_config
from abm_swim.phases.evolution_strategy import NetworkOptimizer, _estimate_normalization

OFFSET, SCALE = 1e6, 1e-3  # of the reading, which a network cannot use without normalisation


class Regressor(sw.Swimmer):
    """Is rewarded for the action sin(2 x), where x is uniform in [-1, 1]."""

    actions = sw.ActionRange(-1, 1)
    reading: float = 0.0
    error: float = 0.0

    def default_sensor(self):
        return sw.Sensor(["reading"])

    def sense(self):
        self.reading = OFFSET + SCALE * (2 * self.rng.random() - 1)

    def act(self, value):
        self.error = value - math.sin(2 * (self.reading - OFFSET) / SCALE)

    def reward(self):
        return -(self.error**2)


def make_model(learner=None, threads=1, seed=0):
    model = sw.SwimModel(sw.Periodic(4, 4), dt=1.0, rng=seed, threads=threads)
    Regressor.create_agents(model, 8, learner=learner or sw.NeuralPolicy((8,)))
    return model


def compute_error(model):
    x = np.linspace(-1, 1, 101)[:, None]
    actions = model.agents[0].learner.policy().compute_actions(OFFSET + SCALE * x)
    return np.sqrt(np.mean((actions - np.sin(2 * x)) ** 2))


def test_search_finds_the_optimal_continuous_policy_and_validates_it():
    model = make_model()
    result = sw.Search(10, generations=120, baseline=0.0, starts=512).run(model)
    assert compute_error(model) < 0.06
    assert float(result["score"]) == pytest.approx(-10 * compute_error(model) ** 2, rel=0.3)
    mean_square = 0.5 - math.sin(4) / 8  # of sin(2 x), which is the baseline's error
    assert float(result["baseline_score"]) == pytest.approx(-10 * mean_square, rel=0.03)
    assert result.sizes["generation"] == 120 and not result["kept_baseline"]
    assert result["mean_score"][-1] > result["mean_score"][0]


def test_a_loaded_network_keeps_its_normalization_and_survives_a_harmful_search():
    trained = make_model()
    sw.Search(10, generations=60).run(trained)
    network = trained.agents[0].learner.policy()
    model = make_model(sw.NeuralPolicy(initial=network), seed=1)
    sw.Search(10, generations=2, learning_rate=5).run(model)
    np.testing.assert_array_equal(model.agents[0].learner.policy().values, network.values)


def test_reading_ranges_replace_the_fitted_normalization_of_their_quantity():
    model = sw.SwimModel(sw.Periodic(4, 4), dt=1.0, rng=0, compile=False)
    sensor = sw.Sensor(["error", "reading"], history_length=1)
    learner = sw.NeuralPolicy((2,), reading_ranges={"error": (2, 10)})
    Regressor.create_agents(model, 2, sensor=sensor, learner=learner)
    sw.Search(1, generations=1, candidates=2, tries=1, starts=2).run(model)
    network = model.agents[0].learner.policy()
    assert network.input_names == ["error", "Δerror", "reading", "Δreading"]
    np.testing.assert_allclose(network.input_offsets, [6, 0, OFFSET, 0])
    assert network.input_scales[:2].tolist() == [4, 2] and network.input_scales[2] < 2 * SCALE


def test_a_network_that_does_not_beat_the_baseline_is_replaced_by_it():
    model = make_model()
    phase = sw.Search(1, generations=1, baseline=0.25, score=lambda episode: episode["duration"])
    assert phase.run(model)["kept_baseline"]
    assert model.agents[0].learner.policy().compute_actions([[0], [OFFSET]]) == pytest.approx(0.25)


def test_train_evolves_a_network_and_logs_each_generation():
    model = make_model()
    curves = sw.train(model, 100, decisions=10)
    assert compute_error(model) < 0.08
    assert curves.sizes == {"episode": 100, "swimmer": 8} and (curves["decisions"] == 10).all()
    assert curves["reward"][-10:].mean() > curves["reward"][:3].mean() + 1


def test_train_leaves_a_fixed_network_unchanged():
    network = sw.Network([([[1.0]], [0.0])], actions=sw.ActionRange(-1, 1))
    with pytest.raises(sw.InputError, match="No swimmer in the model learns"):
        sw.train(make_model(sw.FixedPolicy(network)), 1)


@pytest.mark.parametrize(
    "phase",
    [
        sw.Search(4, generations=6, candidates=200, lineages=2, shortest=0.5, starts=16),
        sw.Train(6, decisions=4),
    ],
    ids=["Search", "Train"],
)
def test_resuming_at_any_yield_is_bit_identical_on_any_thread_count(phase):
    complete, fractions = make_model(), []
    expected = phase.run(complete, fractions.append)
    assert fractions == sorted(fractions) and fractions[0] >= 0 and 0.5 < fractions[-1] <= 1
    for yield_count in (1, 3, 6):
        model, memo = make_model(threads=2), {}
        with contextlib.closing(phase.steps(model, memo)) as steps:
            assert len(list(itertools.islice(steps, yield_count))) == yield_count
            model, memo = copy.deepcopy((model, memo))
        steps = phase.steps(model, memo)
        with pytest.raises(StopIteration, match="Dataset") as stop:
            while True:
                next(steps)
        xr.testing.assert_equal(stop.value.value, expected)
        policies = (m.agents[0].learner.policy().values for m in (model, complete))
        np.testing.assert_array_equal(*policies)
        assert model.steps == complete.steps


def test_the_best_lineage_survives_although_the_pairs_have_different_starts(monkeypatch):
    constants = itertools.cycle([1.0, 0.0, -1.0])  # the best constant action is 0

    class ConstantOptimizer(NetworkOptimizer):
        def __init__(self, parameters, sizes, *settings):
            super().__init__(parameters, sizes, 1e-9, 1e-9, settings[-1])
            self.parameters[self.trainable], self.parameters[-1] = 0.0, next(constants)

    monkeypatch.setattr(search, "NetworkOptimizer", ConstantOptimizer)
    result = sw.Search(10, generations=3, lineages=3).run(make_model())
    assert float(result["score"]) == pytest.approx(-10 * (0.5 - math.sin(4) / 8), rel=0.05)
    assert result["best_score"][0] > result["mean_score"][0] + 5


def test_equal_scores_do_not_move_the_weights():
    parameters = np.ones(5)
    optimizer = NetworkOptimizer(parameters, (1, 1), 0.1, 0.1, np.random.default_rng(0))
    optimizer.update(np.zeros(len(optimizer.propose_candidates(8))), 0.0)
    np.testing.assert_array_equal(optimizer.parameters, parameters)


def test_normalization_is_robust_to_outliers_and_constants():
    normal = np.random.default_rng(0).normal(size=10_000)
    with_outliers = np.where(np.arange(10_000) < 10, 100, normal)
    samples = np.column_stack(
        [5 + 2 * normal, with_outliers, 0 * normal, 7 + 0 * normal, normal + 1]
    )
    offsets, scales = _estimate_normalization(samples, np.arange(5) == 4)
    np.testing.assert_allclose(offsets, [5, 0, 0, 7, 0], atol=0.05)
    np.testing.assert_allclose(scales[:4], [2, 1, 1, 7], rtol=0.05)


@pytest.mark.parametrize(
    ("phase", "message"),
    [
        (sw.Search(1, baseline="up"), "one of those actions"),
        (sw.Search(1, learning_rate=0), "learning_rate is 0"),
        (sw.Search(1, generations=0), "generations is 0"),
        (sw.ValueIteration(1), "follows no table"),
    ],
)
def test_invalid_settings_raise_input_error(phase, message):
    with pytest.raises(sw.InputError, match=message):
        phase.run(make_model())


def test_a_coupled_model_cannot_train_a_network():
    model = make_model()
    model.agents[0].interaction_radius = 1.0
    with pytest.raises(sw.InputError, match="interaction_radius"):
        sw.train(model, 1)


def test_each_pair_shares_starts_of_its_own_also_across_batches(monkeypatch):
    def compute_scores():
        model = make_model(sw.NeuralPolicy((8,)))
        model.prepare()
        parameters = model.agents[0].learner.policy().values
        scorer = trials.Trials(model.populations[0], {}, None, 1.0)
        with use_episode_config(model, sw.Search(2)._build_config()):
            candidates = trials.Candidates.from_parameters([parameters] * 6)
            list(scorer.run(candidates, 3, 2.0, 0.0, is_paired=True))
        return scorer.memo["scores1"].reshape(3, 2, 3)

    scores = compute_scores()
    np.testing.assert_array_equal(scores[:, 0], scores[:, 1])
    assert len(np.unique(scores)) == 9
    monkeypatch.setattr(trials, "BATCH_SIZE", 4)
    np.testing.assert_array_equal(compute_scores(), scores)
