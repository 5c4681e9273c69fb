"""A PettingZoo environment in which many swimmers of one model act at once."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, override

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.gym.control import (
    STEPS_PER_CALL,
    Info,
    ModelControl,
    Observation,
    Spaces,
    convert_actions,
    has_choice,
)
from abm_swim.simulation.episode import Outcome, Status
from abm_swim.simulation.groups import get_population, require_swimmers
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import Population
from abm_swim.support.limits import require_number

try:
    from pettingzoo import ParallelEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError('SwimParallelEnv needs its extra: pip install ".[gym]"') from error


class _Transition(NamedTuple):
    """What a step returns for one agent."""

    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Info


class SwimParallelEnv(ParallelEnv):
    """The swimmers of one or more groups, as the agents of a PettingZoo parallel environment.

    Agents are named "GROUP_INDEX". One is `terminated` when it arrives (`info["arrived"]`), is
    lost or is removed. All are `truncated` at the limit of `decisions` or `duration`.

    In a coupled model, a step lasts until any agent is due to decide. An agent that is not due has
    `info["is_deciding"]` False: its reward is 0, and its next action is ignored.

    A newborn swimmer takes its first action with the learner that it inherits, and joins `agents`
    and `possible_agents` at its second decision. A reset removes all offspring.

    Args:
        model: The model, which the environment takes over. It is never trained here.
        groups: The groups to control; by default, all that have a choice of actions. Other swimmers
            follow their own frozen policies.
        observation: As for `SwimEnv`, whose action spaces this has too.
        decisions: The most steps in an episode.
        duration: The longest time that an episode lasts.
        render_mode: Must be None.
    """

    metadata = {"name": "abm_swim_v0", "render_modes": []}

    def __init__(
        self,
        model: SwimModel,
        groups: str | Sequence[str] | None = None,
        observation: Observation | None = None,
        decisions: int = 1000,
        duration: float = math.inf,
        render_mode: None = None,
    ) -> None:
        require_swimmers(model)
        require_number("decisions", decisions, integer=True, ge=1)
        self.model, self.render_mode, self._max_step_count = model, render_mode, decisions
        self._control = ModelControl(model, observation, math.inf, duration, render_mode)
        if groups is None:
            choosers = list(filter(has_choice, model.populations))
            groups = [p.group for p in choosers or model.populations if len(p.rows)]
        if not (names := [groups] if isinstance(groups, str) else list(groups)):
            raise InputError(f"groups is {groups!r}, but must name at least one group.")
        self._populations = {name: get_population(model, name) for name in names}
        self._spaces: dict[str, Spaces] = {}
        self._rng = np.random.default_rng(model.seed)
        self._step_count = 0
        self._transitions: dict[str, _Transition] = {}
        self.agents: list[str] = []
        self._name_original_swimmers()

    def _name_original_swimmers(self) -> None:
        self.possible_agents: list[str] = []
        self._counts = dict.fromkeys(self._populations, 0)
        self._names = {  # of the swimmers whose episode has not ended, by unique_id
            unique_id: self._add_agent(population)
            for population in self._populations.values()
            for unique_id in population.get_ids(population.rows).tolist()
        }

    def _add_agent(self, population: Population) -> str:
        name = f"{population.group}_{self._counts[population.group]}"
        self._counts[population.group] += 1
        self.possible_agents.append(name)
        if name not in self._spaces:
            self._spaces[name] = self._control.make_spaces(population)
            # A caller cannot seed the spaces of agents that are not yet born.
            self._spaces[name][1].seed(self.model.seed + len(self._spaces))
        return name

    def _get_spaces(self, agent: str) -> Spaces:
        if agent not in self._spaces:
            raise make_unknown_name_error("agent", agent, self.possible_agents[:20])
        return self._spaces[agent]

    @override
    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self._get_spaces(agent)[0]

    @override
    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self._get_spaces(agent)[1]

    @override
    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[Info, Info]:
        self.model.prepare()
        if self._control.requires_single_steps and self.model.ticks_per_step > 1:
            raise InputError(
                f"dt is {self.model.dt:g}, but must divide every sensor's interval, so that "
                "agents decide between steps. Pass such a dt to the model."
            )
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self._control.reset_model(self._rng)
        self._name_original_swimmers()
        for population in self._populations.values():
            population.start_episodes(population.rows, externally_controlled=True)
        self._step_count = 0
        observations, *_, infos = self._advance()
        return {n: observations[n] for n in self.agents}, {n: infos[n] for n in self.agents}

    @override
    def step(self, actions: Mapping[str, Any]) -> tuple[Info, Info, Info, Info, Info]:
        self._control.require_control()
        if not self.agents:
            raise ResetNeeded("The episode has ended for every agent: call reset().")
        for name in actions.keys() - self._spaces.keys():
            self._get_spaces(name)
        submissions = []  # nothing is submitted unless all actions are valid
        for population in self._populations.values():
            rows = np.flatnonzero(population.get_status() == Status.AWAITING_ACTION)
            names = [self._names[unique_id] for unique_id in population.get_ids(rows).tolist()]
            values = [
                convert_actions(population, actions.get(name), 1, f"The action of {name!r} is")
                for name in names
            ]
            submissions += [(population, rows, np.concatenate(values))] if values else []
        for population, rows, chosen in submissions:
            population.submit_actions(rows, chosen)
        self._step_count += 1
        return self._advance()

    def _advance(self) -> tuple[Info, Info, Info, Info, Info]:
        """Advance to the next decisions. Return a dict by agent for each field of `_Transition`."""
        self._transitions, self.model.on_remove = {}, self._record_removal
        try:
            with self._control.keep_original_swimmers():
                self._run_until_decision()
        finally:
            self.model.on_remove = None
        is_over = self._step_count >= self._max_step_count or self._is_out_of_time()
        for population in self._populations.values():
            if not is_over:
                rows = np.flatnonzero(population.get_status() == Status.AWAITING_ACTION)
                for unique_id in population.get_ids(rows).tolist():
                    if unique_id not in self._names:
                        self._names[unique_id] = self._add_agent(population)
            self._record_transitions(population, population.rows, is_over)
        self.agents = list(self._names.values())
        observations, rewards, terminated, truncated, infos = (
            {name: transition[index] for name, transition in self._transitions.items()}
            for index in range(len(_Transition._fields))
        )
        return observations, rewards, terminated, truncated, infos

    def _is_out_of_time(self) -> bool:
        """Return whether the common clock has run out. A newborn's own age starts later."""
        model, control = self.model, self._control
        is_late = model.clock > control.config.duration - 0.5 * model.dt
        return is_late and control.requires_single_steps

    def _run_until_decision(self) -> None:
        model, populations = self.model, list(self._populations.values())
        if not self._control.requires_single_steps:
            while model.scheduler.advance(STEPS_PER_CALL, until_idle=populations):
                pass
            return
        model.scheduler.advance(0)
        while not self._is_out_of_time():
            status = np.concatenate([population.get_status() for population in populations])
            is_moving = (status == Status.SWIMMING) | (status == Status.STOPPED)
            if (status == Status.AWAITING_ACTION).any() or not is_moving.any():
                return
            membership_version = model.membership_version
            model.scheduler.advance(1)
            if model.membership_version != membership_version:
                for population in populations:  # which now include newborn swimmers
                    population.set_values("episode.externally_controlled", True, population.rows)

    def _record_removal(self, population: Population, rows: np.ndarray) -> None:
        self._record_transitions(population, rows, is_over=False, is_removed=True)

    def _record_transitions(
        self, population: Population, rows: np.ndarray, is_over: bool, is_removed: bool = False
    ) -> None:
        """Record a transition for each of `rows` that is an agent, and drop those that end."""
        if not len(rows) or population.group not in self._populations:
            return
        for unique_id, status, outcome, reward, observation in zip(
            population.get_ids(rows).tolist(),
            population.get_status(rows).tolist(),
            population.get_values("episode.outcome", rows).tolist(),
            population.get_values("episode.last_reward", rows).tolist(),
            self._control.get_observations(population, rows),
            strict=True,
        ):
            if (name := self._names.get(unique_id)) is None:
                continue
            terminated = is_removed or outcome in (Outcome.ARRIVED, Outcome.LOST)
            truncated = not terminated and (is_over or outcome == Outcome.OUT_OF_TIME)
            is_due = status == Status.AWAITING_ACTION and not is_removed
            info = {"arrived": outcome == Outcome.ARRIVED, "is_deciding": is_due and not truncated}
            reward = reward if is_due or status == Status.IDLE else 0.0
            self._transitions[name] = _Transition(observation, reward, terminated, truncated, info)
            if terminated or truncated:
                del self._names[unique_id]
