"""The best policy for a swimmer that knows where it is, by value iteration."""

import itertools
import math
from collections.abc import Generator
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, override

import numpy as np
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.phases.base import Memo, Phase, Steps, use_episode_config
from abm_swim.phases.trials import (
    advance_clones,
    get_tabular_population,
    restart_clones,
    rewind_mesa_clock,
)
from abm_swim.results import datasets
from abm_swim.sensors.flow import PoseSensor
from abm_swim.simulation.episode import EpisodeConfig
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import Population
from abm_swim.support.limits import require_memory, require_number

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BATCH_SIZE = 16_384  # clones at a time
SWEEPS_PER_YIELD = 16


@dataclass(frozen=True)
class ValueIteration(Phase):
    """Give a group the table that earns the most reward over the next `horizon`.

    It is for swimmers with a `PoseSensor`, in steady fields and a periodic 2D box, whose position
    and heading are all of their state. Clones without noise take each action for one reading
    from the centre of each state, and values between centres are interpolated linearly. So
    the table nears the optimum as the sensor gets finer; evaluate it like any other.

    The result has `value` over `x`, `y` and `heading`, and `reward_rate`, the reward per unit
    of time that the grid predicts in the long run.

    Attributes:
        horizon: How far to look ahead.
        group: By default, the model's first.
    """

    horizon: float
    _: KW_ONLY
    group: str | None = None

    @override
    def check(self, model: SwimModel) -> None:
        population = get_tabular_population(model, self.group)
        require_number("horizon", self.horizon, gt=0)
        if model.domain.edges != ("periodic", "periodic") or model.domain.solids:
            raise InputError(f"Value iteration needs a periodic 2D box, but got {model.domain}.")
        if any(field.period or field.bounded for field in model.fields.values()):
            raise InputError("Value iteration needs fields that are steady and fill the box.")
        if not isinstance(sensor := population.prototype.sensor, PoseSensor):
            raise InputError(
                f"Value iteration needs `sensor=PoseSensor()`, not a {type(sensor).__name__}."
            )
        size = 300 * population.get_q_tables(population.rows[:1]).size
        require_memory(size, "Value iteration", "Use fewer cells, headings or actions.")

    @override
    def steps(self, model: SwimModel, memo: Memo) -> Steps:
        population = get_tabular_population(model, self.group)
        shape = tuple(map(len, population.prototype.sensor.states.values()))
        interval = float(population.get_values("sensor.interval", population.rows)[0]) or model.dt
        rewind_mesa_clock(model, memo)
        sweeps = math.ceil(self.horizon / interval)
        with use_episode_config(model, EpisodeConfig(learning=False, duration=interval)):
            ends, rewards, steps = yield from _simulate_transitions(
                population, shape, round(interval / model.dt)
            )
        transition_matrix = _build_interpolation_matrix(ends, shape)
        value = memo.setdefault("value", np.zeros(math.prod(shape)))
        done = memo.setdefault("sweeps", np.zeros(1, dtype=int))
        while True:
            q = rewards + (transition_matrix @ value).reshape(rewards.shape)
            rate = (q.max(axis=0) - value).mean() / interval
            value[:], done[0] = q.max(axis=0), done[0] + 1
            if done[0] >= sweeps:
                break
            if done[0] % SWEEPS_PER_YIELD == 0:
                yield done[0] / sweeps
        population.set_policy_parameters(q.T)
        population.add_substep_count(steps)
        axes = zip(("x", "y", "heading"), _compute_bin_centers(model, shape), strict=True)
        variables = {"value": xr.DataArray(value.reshape(shape), list(axes)), "reward_rate": rate}
        labels = datasets.build_labels(model, [(population, population.rows[:1])])
        return xr.Dataset(variables, attrs=labels.attrs)


def _compute_bin_centers(model: SwimModel, shape: tuple[int, ...]) -> list[np.ndarray]:
    """Return the x, y and heading angle at the centres of the sensor's bins."""
    low, size = (*model.domain.low[:2], 0.0), (*model.domain.size[:2], math.tau)
    return [a + length * np.arange(n) / n for a, length, n in zip(low, size, shape, strict=True)]


def _simulate_transitions(
    population: Population, shape: tuple[int, ...], steps: int
) -> Generator[float, None, tuple[np.ndarray, np.ndarray, int]]:
    """Return each transition's end pose in units of bins, its reward, and the substep count."""
    domain, template = population.model.domain, population.clone(population.rows[:1])
    states, actions = math.prod(shape), len(population.prototype.learner.actions)
    poses = np.stack(np.meshgrid(*_compute_bin_centers(population.model, shape), indexing="ij"), -1)
    poses = poses.reshape(states, 3)
    ends, rewards, substep_count = np.zeros((actions, states, 3)), np.zeros((actions, states)), 0
    for path in ("diffusivity", "rotational_diffusivity", "learner.frozen_epsilon"):
        template.set_values(path, 0.0, template.rows)
    for action, first in itertools.product(range(actions), range(0, states, BATCH_SIZE)):
        template.share_policy_parameters(
            np.tile(np.eye(actions)[action], (1, states, 1)), np.zeros(1, int)
        )
        batch = slice(first, first + BATCH_SIZE)
        clones, angles = template.clone(np.zeros(len(poses[batch]), dtype=int)), poses[batch, 2]
        clones.set_values("start_position", poses[batch, :2], clones.rows)
        headings = np.column_stack([np.cos(angles), np.sin(angles)])
        clones.set_values("start_heading", headings, clones.rows)
        for _ in advance_clones(restart_clones(clones), steps + 1):
            yield 0.0
        positions, headings = clones.get_values("position"), clones.get_values("_heading")
        ends[action, batch, :2] = (positions - domain.low[:2]) / domain.size[:2]
        ends[action, batch, 2] = np.arctan2(headings[:, 1], headings[:, 0]) / math.tau
        rewards[action, batch] = clones.get_totals()["reward"]
        substep_count += clones.substep_count
    return ends.reshape(-1, 3) * shape, rewards, substep_count


def _build_interpolation_matrix(points: np.ndarray, shape: tuple[int, ...]) -> csr_array:
    """Return the sparse matrix that interpolates a periodic grid at `points`."""
    from scipy.sparse import csr_array

    below, above = np.floor(points).astype(int), points % 1
    corners = np.array(list(itertools.product((0, 1), repeat=len(shape))))
    columns = [np.ravel_multi_index((below + corner).T, shape, mode="wrap") for corner in corners]
    weights = [np.where(corner, above, 1 - above).prod(axis=1) for corner in corners]
    rows = np.arange(len(points) + 1) * len(corners)
    entries = (np.ravel(weights, order="F"), np.ravel(columns, order="F"), rows)
    matrix = csr_array(entries, shape=(len(points), math.prod(shape)))
    matrix.sum_duplicates()
    return matrix
