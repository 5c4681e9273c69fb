"""Loading a policy file into a model, with errors that fit in one sentence."""

from abm_swim.errors import InputError
from abm_swim.learners.fixed import RandomPolicy
from abm_swim.learners.network import Network
from abm_swim.learners.neural import NeuralPolicy
from abm_swim.learners.policy import Policy
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import Population

MAX_POLICY_BYTES = 50_000_000
MAX_LISTED_NAMES = 4


def load_policy_file(model: SwimModel, file_name: str, content: bytes) -> None:
    """Give every swimmer of the first group the policy and the sensor settings in a file.

    Args:
        model: The model to change.
        file_name: The file's name, for errors.
        content: The file's content.

    Raises:
        InputError: The file is not a policy, or does not fit these swimmers.
    """
    if len(content) > MAX_POLICY_BYTES:
        raise InputError(f"{file_name} exceeds the page's limit of {MAX_POLICY_BYTES // 10**6} MB.")
    try:
        policy = Policy.from_json(content, file_name)
    except InputError as error:
        if error.__context__ is None and file_name in str(error):
            raise
        raise InputError(f"{file_name} is damaged, or is not a policy file.") from error
    group = model.populations[0].group
    populations = [population for population in model.populations if population.group == group]
    prefix = f"{file_name} does not fit the group {group}"
    for population in populations:
        if mismatch := _describe_mismatch(policy, population):
            raise InputError(f"{prefix}: {mismatch}.")
    try:
        for population in populations:
            population.load_policy(policy)
    except InputError as error:
        raise InputError(f"{prefix}: {error}") from error


def _describe_mismatch(policy: Policy | Network, population: Population) -> str:
    """Return the first reason why `population` cannot follow `policy`, as a clause."""
    learner = population.prototype.learner
    if isinstance(policy, Network):
        if not isinstance(learner, NeuralPolicy):
            return "it holds a network and the swimmers have none, so choose a neural strategy"
        names = learner.policy().input_names
        file_names = names if isinstance(policy.inputs, str) else policy.input_names
        return _describe_difference([("inputs", file_names, names)])
    ignores_table = isinstance(learner, RandomPolicy) and policy.epsilon is None
    if ignores_table or not population.has_q_tables:
        return "its swimmers follow no table, so choose another strategy"
    comparisons = [("sensed quantities", list(policy.states), list(learner.states))]
    for name, bins in learner.states.items():
        comparisons.append((f"bins of {name}", policy.states.get(name, []), bins))
    if set(policy.actions) != set(learner.actions):
        comparisons.append(("actions", policy.actions, learner.actions))
    return _describe_difference(comparisons)


def _describe_difference(comparisons: list[tuple[str, list[str], list[str]]]) -> str:
    """Return a clause on the first subject whose names differ in the file and in the swimmers."""
    for subject, actual, expected in comparisons:
        if actual != expected:
            return (
                f"the file's {subject} are {_format_names(actual)}, "
                f"but the swimmers' are {_format_names(expected)}"
            )
    return ""


def _format_names(names: list[str]) -> str:
    listed = ", ".join(name[:30] for name in names[:MAX_LISTED_NAMES]) or "none"
    omitted_count = len(names) - MAX_LISTED_NAMES
    return f"{listed} and {omitted_count} more" if omitted_count > 0 else listed
