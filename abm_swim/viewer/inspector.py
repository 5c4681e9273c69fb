"""What one swimmer senses, does and has learnt."""

import math

import numpy as np

from abm_swim.errors import InputError
from abm_swim.learners.fixed import RandomPolicy
from abm_swim.learners.qlearner import QLearner
from abm_swim.results.datasets import format_unit
from abm_swim.simulation.step_kernel import RECORDED_ATTRIBUTES
from abm_swim.simulation.swimmer import Swimmer
from abm_swim.viewer.messages import Message
from abm_swim.viewer.samples import ACTION, STATE, Decisions, Sample

MAX_TABLE_CELLS = 4000  # in one page of a Q-table
FULL_BAR_SCALE_COUNT = 3  # the distance of an input from its offset, in scales, that fills its bar


def get_signal_indices(swimmer: Swimmer) -> dict[str, int]:
    """Return each signal's index in a sample, by its label. The reward replaces absent signals."""
    indices, model = {}, swimmer.model
    for index, (name, unit) in enumerate(swimmer.signals.items(), len(RECORDED_ATTRIBUTES)):
        unit = format_unit(unit, model.length_unit, model.time_unit)
        indices[f"{name} ({unit})" if unit else name] = index
    return indices or {"reward so far": RECORDED_ATTRIBUTES.index("episode.reward")}


def compute_signal_means(swimmer: Swimmer, values: np.ndarray) -> dict[str, float | None]:
    """Return the mean of each signal in `values[quantity, swimmer]`; None where it is unknown."""
    means: dict[str, float | None] = {}
    for label, index in get_signal_indices(swimmer).items():
        finite = values[index][np.isfinite(values[index])]
        means[label] = float(finite.mean()) if len(finite) else None
    return means


def count_states(swimmer: Swimmer) -> int:
    """Return the number of states that the swimmer's sensor distinguishes."""
    return math.prod(map(len, swimmer.learner.states.values()))


def get_sensed_bins(swimmer: Swimmer, state: int) -> list[tuple[str, str]]:
    """Return each sensed quantity, with the name of its bin in `state`."""
    states = swimmer.learner.states
    indices = np.unravel_index(state, [len(bins) for bins in states.values()]) if states else ()
    return [(name, states[name][index]) for name, index in zip(states, indices, strict=True)]


def describe_swimmer(swimmer: Swimmer, sample: Sample, include_policy: bool) -> Message | None:
    """Return the inspector's data for `swimmer`; None if it is not in `sample`."""
    if (location := sample.membership.find_swimmer(swimmer.unique_id)) is None:
        return None
    population, index = location
    values = sample.values[population][:, [index]]
    state, action = (
        int(np.nan_to_num(values[STATE, 0])),
        int(np.nan_to_num(values[ACTION, 0], nan=-1)),
    )
    decisions = sample.decisions[population]
    inputs, has_named_actions = decisions.inputs, decisions.action_values is None
    has_table = inputs is None and has_named_actions and len(swimmer.learner.actions) > 1
    parent_id = int(sample.membership.parent_ids[population][index])
    return {
        "id": swimmer.unique_id,
        "parent_id": parent_id if parent_id >= 0 else None,
        "population": population,
        "index": index,
        "state": state,
        "sensed": _describe_readings(swimmer, state, decisions, index),
        "action": _describe_action(swimmer, action, decisions, index),
        "action_note": _explain_action(swimmer, state, action),
        "signals": compute_signal_means(swimmer, values),
        "table": _describe_table(swimmer, state) if include_policy and has_table else None,
        "network": _describe_network(swimmer, inputs[index])
        if include_policy and inputs is not None
        else None,
    }


def _describe_readings(
    swimmer: Swimmer, state: int, decisions: Decisions, index: int
) -> list[tuple[str, str | float]]:
    """Return each sensed quantity with the name of its bin, or its value if it has no bins."""
    readings, unbinned = decisions.readings, swimmer.sensor._unbinned_quantities
    return [
        (
            name,
            _to_json(readings[index, column])
            if readings is not None and name in unbinned
            else label,
        )
        for column, (name, label) in enumerate(get_sensed_bins(swimmer, state))
    ]


def _describe_action(
    swimmer: Swimmer, action: int, decisions: Decisions, index: int
) -> str | list[str | float] | None:
    """Return the name of the action, or the components of a continuous one."""
    if decisions.action_values is not None:
        return list(map(_to_json, decisions.action_values[index]))
    return swimmer.learner.actions[action] if action >= 0 else None


def _to_json(value: float) -> str | float:
    return float(value) if math.isfinite(value) else str(value)


def _describe_network(swimmer: Swimmer, inputs: np.ndarray) -> Message:
    """Return the network's inputs and outputs, each as a name, a value and a bar from −1 to 1."""
    network, inputs = swimmer.learner.policy(), np.nan_to_num(inputs)
    outputs = np.nan_to_num(network.compute_outputs(inputs))
    input_bars = (inputs - network.input_offsets) / network.input_scales / FULL_BAR_SCALE_COUNT
    output_bars = outputs / max(1.0, np.abs(outputs).max())
    return {
        "layer_sizes": network.layer_sizes,
        "inputs": _list_rows(network.input_names, inputs, input_bars),
        "outputs": _list_rows(swimmer.learner.actions, outputs, output_bars),
        "chosen_output": None if swimmer._actions.is_continuous else int(outputs.argmax()),
    }


def _list_rows(
    names: list[str], values: np.ndarray, bars: np.ndarray
) -> list[tuple[str, float, float]]:
    return list(zip(names, values.tolist(), np.clip(bars, -1, 1).tolist(), strict=True))


def _explain_action(swimmer: Swimmer, state: int, action: int) -> str:
    """Return why `action` is not the best one of the swimmer's table in `state`, if it is not."""
    learner = swimmer.learner
    if action < 0 or not isinstance(learner, QLearner) or len(learner.actions) < 2:
        return ""
    if isinstance(learner, RandomPolicy) and learner.frozen_epsilon == 1:
        return "random"
    if learner.q[state, action] >= learner.q[state].max():
        return ""
    is_learning = swimmer.model.protocol.learning and not learner.frozen
    return "not the best now" if is_learning else "exploratory"


def _describe_table(swimmer: Swimmer, state: int) -> Message:
    """Return the page of the swimmer's own table that contains `state`."""
    try:
        policy = swimmer.learner.policy()
    except InputError as error:
        return {"error": str(error)}
    row_count = max(1, MAX_TABLE_CELLS // len(policy.actions))
    first_state = state // row_count * row_count
    return {
        "states": list(policy.states.items()) or [("state", ["any"])],
        "actions": policy.actions,
        "first_state": first_state,
        "state_count": len(policy.values),
        "values": policy.values[first_state : first_state + row_count].tolist(),
    }
