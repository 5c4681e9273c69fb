"""What all environments share: their spaces, their observations and resetting the model."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces

from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.learners.continuous import CONTINUOUS_SPACES
from abm_swim.simulation.episode import EpisodeConfig
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import Population

Observation = Literal["state", "readings"]
Info = dict[str, Any]
Spaces = tuple[spaces.Space[Any], spaces.Space[Any]]  # of observations and of actions
MAX_READING = float(np.finfo(np.float32).max)
STEPS_PER_CALL = 1000


def has_choice(population: Population) -> bool:
    """Return whether the swimmers have continuous actions, or several named ones."""
    actions = population.prototype._actions
    return actions.is_continuous or len(actions.names) > 1


def convert_actions(
    population: Population, actions: object, count: int, subject: str
) -> np.ndarray:
    """Validate actions from an external controller.

    Args:
        population: The swimmers that take them.
        actions: An action for each swimmer. One swimmer's may lack the first axis.
        count: The number of swimmers.
        subject: The start of an error message, such as "Actions are".

    Returns:
        The index of each named action, or a row for each continuous one, which is clipped to its
        range or scaled to length 1.

    Raises:
        InputError: `actions` has the wrong shape or type, or an invalid value.
    """
    space, values = population.prototype._actions.space, np.asarray(actions)
    if isinstance(space, CONTINUOUS_SPACES):
        shape = (count, len(space.names))
        has_shape = values.shape == shape or (values.size == math.prod(shape) and 1 in shape)
        if values.dtype.kind in "iuf" and has_shape and np.isfinite(values).all():
            return space.constrain_values(values.reshape(shape).astype(float))
        expected = f"finite numbers of the shape {shape if count > 1 else shape[1:]}"
    else:
        is_integer = values.dtype.kind in "iu" and (
            values.shape == (count,) or values.size == count == 1
        )
        if is_integer and values.min() >= 0 and values.max() < len(space):
            return values.reshape(count)
        noun = f"{count} whole numbers" if count > 1 else "a whole number"
        expected = f"{noun} from 0 to {len(space) - 1}"
    raise InputError(f"{subject} {actions!r}, but must be {expected}.")


class ModelControl:
    """The control that one environment has over the episodes of a model."""

    def __init__(
        self,
        model: SwimModel,
        observation: Observation | None,
        decisions: float,
        duration: float,
        render_mode: None,
    ) -> None:
        if observation not in (None, "state", "readings"):
            raise make_unknown_name_error("observation", observation, ["state", "readings"])
        if render_mode is not None:
            raise InputError(f"render_mode is {render_mode!r}, but must be None. Use sw.animate.")
        self.model, self._observation = model, observation
        self.config = EpisodeConfig(
            learning=False,
            stop_on_arrival=True,
            randomize_start_time=not model.has_interactions,
            decisions=decisions,
            duration=duration,
        )
        self._first_offspring_id, self._was_reset = model.agent_id_counter, False

    def _observes_readings(self, population: Population) -> bool:
        sensor = population.prototype.sensor
        needs_readings = bool(sensor._unbinned_quantities or sensor.history_length)
        if needs_readings and self._observation == "state":
            raise InputError(
                "observation is 'state', but the sensor has a history_length or quantities "
                "without bins, which a state omits. Pass observation='readings'."
            )
        return needs_readings or self._observation == "readings"

    def make_spaces(self, population: Population) -> Spaces:
        """Create the spaces of one swimmer.

        Returns:
            The observation space and the action space.

        Raises:
            InputError: The swimmers of `population` have only one action.
        """
        sensor, actions = population.prototype.sensor, population.prototype._actions
        if not has_choice(population):
            raise InputError(
                f"{type(population.prototype).__name__} has only the action {actions.names[0]!r}, "
                "so there is nothing to choose. Give it `actions`, such as "
                "{'left': 1.0, 'right': -1.0}."
            )
        action_space: spaces.Space[Any] = spaces.Discrete(len(actions.names))
        if isinstance(actions.space, CONTINUOUS_SPACES):
            low, high = np.array([actions.space.low, actions.space.high], dtype=np.float32)
            action_space = spaces.Box(low, high)
        if self._observes_readings(population):
            size = len(sensor.states) * (sensor.history_length + 1)
            return spaces.Box(-MAX_READING, MAX_READING, (size,)), action_space
        return spaces.Discrete(math.prod(map(len, sensor.states.values()))), action_space

    def get_observations(self, population: Population, rows: np.ndarray) -> np.ndarray:
        """Return the latest observation of each of `rows`."""
        if self._observes_readings(population):
            return population.get_readings(rows).astype(np.float32)
        return population.get_values("state", rows)

    def reset_model(self, rng: np.random.Generator) -> None:
        """Restore the original swimmers, reseed them, and start them if others can see them."""
        model, self._was_reset = self.model, True
        model.protocol, model.clock = self.config, 0.0
        if model.agent_id_counter > self._first_offspring_id:
            for population in model.populations:
                population.remove_offspring(self._first_offspring_id)
            # A child's random generator depends on its id, so a seed repeats only if ids do.
            last_id = max(model.agents.get("unique_id"), default=0)
            model.agent_id_counter = self._first_offspring_id = last_id + 1
        model.reseed(rng)
        others_are_visible = model.has_interactions or not model.compiled
        for population in model.populations:
            population.stop_episodes()
            if others_are_visible:
                population.start_episodes(population.rows, math.inf)

    def require_control(self) -> None:
        """Raise `ResetNeeded` unless this environment was the last to reset the model."""
        if not self._was_reset:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        if self.model.protocol is not self.config:
            raise gymnasium.error.ResetNeeded(
                "Another environment has reset this model since this one did, and a model serves "
                "one environment at a time. Give each its own: SwimEnv(copy.deepcopy(model))."
            )

    @property
    def requires_single_steps(self) -> bool:
        """Whether the swimmers share one clock, so that none may run ahead to its decision."""
        model = self.model
        return model.scheduler.is_stepwise or model.has_interactions or model.is_staged

    @contextlib.contextmanager
    def keep_original_swimmers(self) -> Iterator[None]:
        """Make `remove()` end only the episode of a swimmer that the next reset needs."""
        self.model.scheduler.first_removable_id = self._first_offspring_id
        try:
            yield
        finally:
            self.model.scheduler.first_removable_id = 0
