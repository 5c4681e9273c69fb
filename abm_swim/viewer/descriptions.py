"""The sentences with which the page's key describes groups."""

import inspect

import numpy as np

from abm_swim.learners.continuous import ActionDirection, ActionRange
from abm_swim.learners.fixed import ConstantNumber, FixedPolicy, RandomValue
from abm_swim.learners.neural import NeuralPolicy
from abm_swim.learners.qlearner import QLearner
from abm_swim.simulation.population import Population
from abm_swim.simulation.swimmer import Swimmer

MAX_LISTED_QUANTITIES = 4


def describe_population(population: Population) -> str:
    """Return a sentence on what the swimmers do, derived from their class and their learner."""
    swimmer, rows = population.prototype, population.rows[:1]
    learner, class_name = swimmer.learner, type(swimmer).__name__
    if isinstance(learner, QLearner) and len(learner.actions) < 2:
        return _get_summary(type(swimmer)) or f"Each {class_name} has a single action."
    if isinstance(learner, NeuralPolicy):
        return f"A neural network chooses {_describe_choice(swimmer)}."
    if isinstance(learner, RandomValue):
        return f"Each chooses {_describe_actions(swimmer)} at random."
    if isinstance(learner, ConstantNumber):
        components = np.atleast_1d(learner.value)[: len(learner.actions)]
        text = ", ".join(f"{component:.3g}" for component in components)
        return f"Each always takes the action {text if len(components) == 1 else f'({text})'}."
    if type(learner) is not QLearner and not isinstance(learner, FixedPolicy):
        return _get_summary(type(learner)) or f"Each is steered by a {type(learner).__name__}."
    choice = _describe_choice(swimmer)
    if population.learns and not learner.frozen:
        return f"{'They learn together' if population.shares_policy else 'Each learns'} {choice}."
    if len(rows):
        epsilon = population.get_values("learner.frozen_epsilon", rows)[0]
        table = population.get_q_tables(rows)[0]
        is_best = table == table.max(axis=1, keepdims=True)
        if epsilon == 1 or is_best.all():
            return f"Each takes one of {len(learner.actions)} actions at random."
        if epsilon == 0 and len(best_actions := np.flatnonzero(is_best.any(axis=0))) == 1:
            return f"Each always takes the action “{learner.actions[best_actions[0]]}”."
    return f"A fixed table says {choice}."


def _describe_actions(swimmer: Swimmer) -> str:
    match space := swimmer._actions.space:
        case ActionDirection():
            return "a direction"
        case ActionRange(low=(low,), high=(high,)):
            return f"a value between {low:g} and {high:g}"
        case ActionRange():
            return "a vector"
    return f"which of {len(space)} actions to take"


def _describe_choice(swimmer: Swimmer) -> str:
    """Return a phrase with the swimmer's actions and the quantities that it senses."""
    names = [name.replace("_", " ") for name in swimmer.learner.states]
    if len(names) > MAX_LISTED_QUANTITIES:
        names = [f"{len(names)} sensed quantities"]
    if not names:
        return _describe_actions(swimmer)
    listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    return f"{_describe_actions(swimmer)}, from {listed}"


def _get_summary(cls: type) -> str:
    """Return the first paragraph of the class's own docstring, on one line."""
    paragraph = inspect.cleandoc(cls.__doc__ or "").partition("\n\n")[0]
    return " ".join(paragraph.replace("`", "").split())
