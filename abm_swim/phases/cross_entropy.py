"""The cross-entropy method, which evolves tables that have one action in each state."""

import math

import numpy as np

ELITE_FRACTION = 0.1  # of the candidates, which become parents
FINAL_BLUR_FRACTION = 0.3  # of the first generation's blur
PROBABILITY_AVERAGING_RATE = 0.1  # a slow average reduces the noise of single generations
MUTATIONS_PER_CANDIDATE = 0.5  # the mean number of states that get a uniformly random action


class TableOptimizer:
    """Candidates with one action per state, and the probability of each action in each state.

    Args:
        initial_choices: The action index in each state, for each table to start from.
        action_values: A row for each action.
        candidate_count: The number of random tables in the first generation.
        step: As for `Search`.
        blur: As for `Search`.
        leader_count: The number of candidates of each generation that are kept for validation.
        rng: The only source of randomness.
    """

    def __init__(
        self,
        initial_choices: np.ndarray,
        action_values: np.ndarray,
        candidate_count: int,
        step: float,
        blur: float,
        leader_count: int,
        rng: np.random.Generator,
    ) -> None:
        self.action_values, self.step, self.blur = action_values, step, blur
        self.leader_count, self.rng = leader_count, rng
        action_count = len(action_values)
        self.probabilities = np.full((initial_choices.shape[1], action_count), 1 / action_count)
        self.average_probabilities = self.probabilities.copy()
        self.choices = np.vstack([initial_choices, self._sample_choices(candidate_count)])
        self.leaders: list[np.ndarray] = []

    def _sample_choices(self, count: int) -> np.ndarray:
        uniforms = self.rng.random((count, len(self.probabilities)))
        edges = self.probabilities.cumsum(axis=1)[:, :-1]
        return np.column_stack(list(map(np.searchsorted, edges, uniforms.T, strict=True)))

    def _encode_choices(self, choices: np.ndarray) -> np.ndarray:
        return np.eye(len(self.action_values))[choices].reshape(len(choices), -1)

    def propose_candidates(self, max_count: int) -> np.ndarray:
        """Return the flat parameters of up to `max_count` tables."""
        return self._encode_choices(self.choices[:max_count])

    def update(self, scores: np.ndarray, progress: float) -> float:
        """Fit the probabilities to the best candidates, and return their mean score."""
        kernel = _compute_smoothing_kernel(
            self.action_values, self.blur * FINAL_BLUR_FRACTION**progress
        )
        ranking = np.argsort(-scores, kind="stable")
        self.leaders.append(self.choices[ranking[: self.leader_count]])
        ranking = ranking[: math.ceil(ELITE_FRACTION * len(scores))]
        elite, rng = self.choices[ranking], self.rng
        self.probabilities += self.step * (kernel[elite].mean(axis=0) - self.probabilities)
        self.average_probabilities += PROBABILITY_AVERAGING_RATE * (
            self.probabilities - self.average_probabilities
        )
        count = 2 * len(scores)  # the extra children replace duplicates
        state_count, action_count = self.probabilities.shape
        is_redrawn = rng.random((count, state_count)) < 2 * rng.random((count, 1))
        children = np.where(is_redrawn, self._sample_choices(count), rng.choice(elite, count))
        is_mutated = rng.random(children.shape) < MUTATIONS_PER_CANDIDATE / state_count
        children = np.where(is_mutated, rng.integers(action_count, size=children.shape), children)
        self.choices = _drop_duplicates(np.vstack([elite, children]))
        return scores[ranking].mean()

    def list_leaders(self) -> np.ndarray:
        """Return the most probable table, then the leaders of each generation, latest first."""
        choices = np.vstack([self.average_probabilities.argmax(axis=1), *self.leaders[::-1]])
        return self._encode_choices(_drop_duplicates(choices))


def _compute_smoothing_kernel(values: np.ndarray, blur: float) -> np.ndarray:
    """Return how the credit of each action is distributed over all actions."""
    if blur == 0:
        return np.eye(len(values))
    weights = np.exp(-0.5 * ((values[:, None] - values[None]) ** 2).sum(axis=2) / blur**2)
    return weights / weights.sum(axis=1, keepdims=True)


def _drop_duplicates(choices: np.ndarray) -> np.ndarray:
    """Return the distinct rows, in their original order."""
    return np.array(list({row.tobytes(): row for row in choices}.values()))
