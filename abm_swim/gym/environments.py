"""Gymnasium environments for one swimmer, and for a batch of swimmers."""

import math
from typing import Any, ClassVar, override

import gymnasium
import numpy as np
from gymnasium import vector
from numpy.typing import ArrayLike

from abm_swim.errors import InputError
from abm_swim.gym.control import STEPS_PER_CALL, Info, ModelControl, Observation, convert_actions
from abm_swim.simulation.episode import Outcome, Status
from abm_swim.simulation.groups import get_population
from abm_swim.simulation.model import SwimModel


class _ExternalController(ModelControl):
    """Makes swimmers wait at each decision until they are given an action."""

    def __init__(
        self,
        model: SwimModel,
        limit: int | None,
        group: str | None = None,
        observation: Observation | None = None,
        decisions: int = 1000,
        duration: float = math.inf,
        render_mode: None = None,
    ) -> None:
        super().__init__(model, observation, decisions, duration, render_mode)
        self.population = get_population(model, group)
        self.rows = self.population.rows[:limit]
        self.observation_space, self.action_space = self.make_spaces(self.population)
        self.has_ended = np.zeros(0, dtype=bool)

    def reset(self, rng: np.random.Generator) -> np.ndarray:
        self.reset_model(rng)
        self.has_ended = np.ones(len(self.rows), dtype=bool)
        return self.reset_selected(self.has_ended)

    def reset_selected(self, mask: np.ndarray) -> np.ndarray:
        self.require_control()
        self.population.start_episodes(self.rows[mask], externally_controlled=True)
        self.has_ended = self.has_ended & ~mask
        return self._advance_to_decisions()

    def step(self, actions: ArrayLike) -> tuple[np.ndarray, ...]:
        """Apply `actions`. Swimmers whose episode ended in the last step start a new one."""
        self.require_control()
        actions = convert_actions(self.population, actions, len(self.rows), "Actions are")
        self.population.submit_actions(self.rows, actions)
        if self.has_ended.any():
            self.population.start_episodes(self.rows[self.has_ended], externally_controlled=True)
        observations = self._advance_to_decisions()
        outcome = self.population.get_values("episode.outcome", self.rows)
        outcome[self.has_ended] = Outcome.UNFINISHED
        self.has_ended, truncated = outcome != Outcome.UNFINISHED, outcome == Outcome.OUT_OF_TIME
        rewards = self.population.get_values("episode.last_reward", self.rows)
        terminated = self.has_ended & ~truncated
        return observations, rewards, terminated, truncated, outcome == Outcome.ARRIVED

    def _advance_to_decisions(self) -> np.ndarray:
        """Advance until every controlled swimmer waits or has ended. Return the observations."""
        population, scheduler = self.population, self.model.scheduler
        with self.keep_original_swimmers():
            if self.requires_single_steps:
                scheduler.advance(0)
                moving = (Status.SWIMMING, Status.STOPPED)
                while np.isin(population.get_status(self.rows), moving).any():
                    scheduler.advance(1)
            else:
                while scheduler.advance(STEPS_PER_CALL, until_idle=[population]):
                    pass
        return self.get_observations(population, self.rows)


class SwimEnv(gymnasium.Env):
    """The first swimmer of a group, as an environment. A step is one decision.

    An episode is `terminated` when the swimmer arrives (`info["arrived"]`) or is lost, and
    `truncated` when it runs out of decisions or time. The environment takes over the model.

    Named actions give a `Discrete` space. An `ActionRange` gives a `Box`, to which actions are
    clipped. An `ActionDirection` gives a `Box` from −1 to 1, whose vectors are scaled to length 1;
    the zero vector means +x.

    Args:
        model: The model. The controlled swimmer's own learner is not used.
        group: The group of the swimmer; by default, the first.
        observation: "state" is the index of the sensor's state. "readings" are its latest values,
            followed by each earlier reading of its `history_length`. The default is "state" if
            every quantity has bins and there is no history, and otherwise "readings".
        decisions: The most decisions in an episode; 1,000 by default.
        duration: The longest time that an episode lasts.
    """

    def __init__(self, model: SwimModel, **options: Any) -> None:
        self._controller = controller = _ExternalController(model, 1, **options)
        self.action_space = controller.action_space
        self.observation_space = controller.observation_space
        self._np_random = np.random.default_rng(model.seed)

    @override
    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        return self._controller.reset(self.np_random)[0], {}

    @override
    def step(self, action: ArrayLike) -> tuple[Any, float, bool, bool, Info]:
        if self._controller.has_ended.any():
            raise gymnasium.error.ResetNeeded("The episode has ended: call reset().")
        observation, *rest = (values[0] for values in self._controller.step(action))
        reward, terminated, truncated, arrived = (value.item() for value in rest)
        return observation, reward, terminated, truncated, {"arrived": arrived}


class SwimVectorEnv(vector.VectorEnv):
    """Every swimmer of a group as one of a batch of environments. Options are as for `SwimEnv`."""

    metadata: ClassVar[Info] = {"autoreset_mode": vector.AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(self, model: SwimModel, **options: Any) -> None:
        self._controller = controller = _ExternalController(model, None, **options)
        self.num_envs = len(controller.rows)
        self.single_action_space = controller.action_space
        self.single_observation_space = controller.observation_space
        self.action_space = vector.utils.batch_space(self.single_action_space, self.num_envs)
        self.observation_space = vector.utils.batch_space(
            self.single_observation_space, self.num_envs
        )
        self._np_random = np.random.default_rng(model.seed)

    @override
    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        controller = self._controller
        if (mask := (options or {}).get("reset_mask")) is None:
            return controller.reset(self.np_random), {}
        mask = np.asarray(mask)
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise InputError(f"reset_mask is {mask!r}, but must be {self.num_envs} booleans.")
        if mask.all():
            return controller.reset(self.np_random), {}
        if seed is not None:
            controller.population.seed(controller.rows[mask], self.np_random)
        return controller.reset_selected(mask), {}

    @override
    def step(self, actions: ArrayLike) -> tuple[Any, Any, Any, Any, Info]:
        observations, rewards, terminated, truncated, arrived = self._controller.step(actions)
        info = {"arrived": arrived, "_arrived": np.ones_like(arrived)}
        return observations, rewards, terminated, truncated, info
