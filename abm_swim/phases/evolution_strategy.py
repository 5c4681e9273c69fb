"""The evolution strategy that trains networks, and the normalisation of their inputs."""

import math
from collections.abc import Generator

import numpy as np

from abm_swim.engine.network import count_normalization_parameters, split_parameters
from abm_swim.learners.neural import NeuralPolicy
from abm_swim.phases.trials import Candidates, Trials

# The defaults. Each candidate's episodes fill whole SIMD vectors, which then share its weights.
GENERATION_COUNT, CANDIDATE_COUNT, EPISODES_PER_CANDIDATE = 300, 128, 16
LEARNING_RATE, MUTATION_SCALE = 0.2, 0.3

FINAL_RATE_FRACTION = 0.05  # of the first generation's learning rate
# Large perturbations smooth over poor local optima at first, and small ones refine the result.
FINAL_MUTATION_FRACTION = 0.3
MOMENT_DECAYS = (0.9, 0.99)  # of Adam's first and second moments
LEADER_COUNT = 16
PILOT_NETWORK_COUNT = 32  # random networks, whose episodes give the distribution of the inputs
QUARTILE_RANGE = 1.349  # the interquartile range of a standard normal distribution
MIN_SCALE_FRACTION = 0.1  # of the standard deviation, for inputs that are mostly constant


class NetworkOptimizer:
    """Ascends the gradient of the score, as estimated from mirrored Gaussian perturbations.

    Each mirrored pair is scored on starts of its own, so that the gradient is averaged over many
    starts. The differences within the pairs are replaced by their ranks, so that their scale and
    their outliers do not matter, and the steps are Adam's (Salimans et al. 2017, arXiv:1703.03864).

    Args:
        parameters: The flat parameters to start from. Their normalisation does not change.
        layer_sizes: The network's sizes. If all its weights are zero, it gets random ones.
        learning_rate: As for `Search`.
        mutation_scale: As for `Search`.
        rng: The only source of randomness.
    """

    def __init__(
        self,
        parameters: np.ndarray,
        layer_sizes: tuple[int, ...],
        learning_rate: float,
        mutation_scale: float,
        rng: np.random.Generator,
    ) -> None:
        self.learning_rate, self.rng = learning_rate, rng
        self.mutation_scale = self.initial_mutation_scale = mutation_scale
        self.trainable = slice(count_normalization_parameters(layer_sizes[0]), None)
        self.leaders = [parameters] if _has_weights(parameters, layer_sizes) else []
        self.parameters = (
            parameters.copy() if self.leaders else _draw_weights(parameters, layer_sizes, rng)
        )
        self.moments = np.zeros((2, len(parameters[self.trainable])))
        self.perturbations, self.step_count = self.moments[:0], 0
        self._next_leader_progress = 0.5

    def propose_candidates(self, max_count: int) -> np.ndarray:
        """Return the flat parameters of about `max_count` networks, in consecutive pairs."""
        noise = self.rng.standard_normal((max(1, max_count // 2), self.moments.shape[1]))
        self.perturbations = noise
        candidates = np.tile(self.parameters, (len(noise), 2, 1))
        candidates[:, 0, self.trainable] += self.mutation_scale * noise
        candidates[:, 1, self.trainable] -= self.mutation_scale * noise
        return candidates.reshape(-1, len(self.parameters))

    def update(self, scores: np.ndarray, progress: float) -> float:
        """Take one step, given the candidates' scores, and return their mean."""
        advantages = np.outer(scores[::2] - scores[1::2], (1, -1)).ravel()
        ordered = np.sort(advantages)  # equal values get equal ranks
        ranks = np.searchsorted(ordered, advantages) + np.searchsorted(ordered, advantages, "right")
        differences = (ranks[::2] - ranks[1::2]) / len(scores)
        # Unlike a matrix product, `einsum` rounds identically with any number of BLAS threads.
        gradient = np.einsum("i,ij->j", differences, self.perturbations) / len(differences)
        decays, self.step_count = np.array(MOMENT_DECAYS)[:, None], self.step_count + 1
        self.moments += (1 - decays) * ([gradient, gradient**2] - self.moments)
        first, second = self.moments / (1 - decays**self.step_count)
        rate = self.learning_rate * (1 - (1 - FINAL_RATE_FRACTION) * progress)
        self.parameters[self.trainable] += rate * first / (np.sqrt(second) + 1e-8)
        self.mutation_scale = self.initial_mutation_scale * FINAL_MUTATION_FRACTION**progress
        if self._next_leader_progress <= progress < 1:
            self.leaders.append(self.parameters.copy())
            self._next_leader_progress = progress + 0.5 / (LEADER_COUNT - 2)
        return scores.mean()

    def list_leaders(self) -> np.ndarray:
        """Return the latest parameters, some of the second half, and trained initial ones."""
        return np.array([self.parameters, *self.leaders[::-1]])


def _has_weights(parameters: np.ndarray, layer_sizes: tuple[int, ...]) -> bool:
    """Return whether any weight of a network is nonzero."""
    return any(weights.any() for weights, _ in split_parameters(parameters, layer_sizes)[3])


def _draw_weights(
    parameters: np.ndarray, layer_sizes: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    parameters = parameters.copy()
    for weights, biases in split_parameters(parameters, layer_sizes)[3]:
        weights[:], biases[:] = rng.standard_normal(weights.shape) / math.sqrt(len(weights)), 0.0
    return parameters


def prepare_network(
    trials: Trials, learner: NeuralPolicy, duration: float
) -> Generator[float, None, np.ndarray]:
    """Find the parameters from which training starts, and keep them in the memo.

    Args:
        trials: Runs the swimmers.
        learner: Their learner.
        duration: The time over which the inputs are sampled.

    Yields:
        The progress of `trials`.

    Returns:
        The swimmers' own parameters. If those are untrained, the inputs are first normalised by
        their median and their spread in the episodes of random networks, or by `reading_ranges`.
    """
    population, sizes = trials.population, learner._network.layer_sizes
    rng, key = np.random.default_rng(trials.rng.integers(2**63)), f"{trials.prefix}network"
    if key not in trials.memo:
        # The memo has the swimmers' own parameters, because training replaces them as it goes.
        parameters = population.get_distinct_policy_parameters(population.rows[:1])[0]
        if not _has_weights(parameters, sizes):
            pilots = [_draw_weights(parameters, sizes, rng) for _ in range(PILOT_NETWORK_COUNT)]
            samples = yield from trials.sample_values(
                "learner._network.inputs", Candidates.from_parameters(pilots), duration, rng
            )
            _, offsets, scales, _ = split_parameters(parameters, sizes)
            is_difference = np.array([item.order > 0 for item in learner.inputs])
            offsets[:], scales[:] = _estimate_normalization(samples, is_difference)
            for index, item in enumerate(learner.inputs):
                if item.quantity in learner.reading_ranges and not item.function:
                    low, high = learner.reading_ranges[item.quantity]
                    offsets[index] = 0.0 if item.order else (low + high) / 2
                    scales[index] = (high - low) / (4 if item.order else 2)
        trials.memo[key] = parameters
    return trials.memo[key]


def _estimate_normalization(
    samples: np.ndarray, is_difference: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return offsets and scales that outliers barely affect. Differences keep their sign."""
    offsets = np.where(is_difference, 0.0, np.median(samples, axis=0))
    deviations = abs(samples - offsets)
    scales = np.maximum(
        2 * np.median(deviations, axis=0) / QUARTILE_RANGE,
        MIN_SCALE_FRACTION * np.sqrt(np.mean(deviations**2, axis=0)),
    )
    is_constant = scales <= 1e-12 * abs(offsets)
    return offsets, np.where(is_constant, np.where(offsets == 0, 1.0, abs(offsets)), scales)
