"""Conversion of a Stable-Baselines3 policy. It reads attributes only, and imports no library."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from abm_swim.engine.network import Layer
from abm_swim.errors import InputError
from abm_swim.learners.continuous import ActionRange
from abm_swim.learners.network import Network

ACTIVATION_NAMES = {"Tanh": "tanh", "ReLU": "relu", "Softsign": "softsign"}


def convert_agent(agent: Any, normalizer: Any = None) -> Network:
    """Build the network that gives an agent's deterministic actions.

    Args:
        agent: A PPO, A2C, DQN, SAC, TD3 or DDPG model with an "MlpPolicy".
        normalizer: Its `VecNormalize`; by default, that of the agent's environment, if any.

    Returns:
        A network whose inputs are the environment's observations.

    Raises:
        InputError: The agent has another kind of policy, layer or space.
    """
    if not hasattr(agent, "get_vec_normalize_env"):
        raise InputError(
            f"agent is {agent!r:.100}, but must be a Stable-Baselines3 model, such as "
            "PPO.load(path)."
        )
    policy, observations, actions = agent.policy, agent.observation_space, agent.action_space
    for name, space in (("observation", observations), ("action", actions)):
        is_vector = _get_class_name(space) == "Box" and len(space.shape) == 1
        if not (is_vector or (_get_class_name(space) == "Discrete" and space.start == 0)):
            raise InputError(
                f"The agent's {name} space is {space}, but must be a Discrete or a Box with one "
                "axis, as in abm_swim.gym."
            )
    layers, activation = _read_layers(policy)
    action_space, output_activation = None, "identity"
    if _get_class_name(actions) == "Box":
        action_space, output_activation = ActionRange(actions.low, actions.high), "tanh"
        if not policy.squash_output:  # the outputs are in the units of the actions, and clipped
            half_width, (weights, biases) = 0.5 * (actions.high - actions.low), layers[-1]
            layers[-1] = weights / half_width, action_space.encode_values(biases)
            output_activation = "hardtanh"
    offsets, scales, limit = 0.0, 1.0, math.inf
    normalizer = agent.get_vec_normalize_env() if normalizer is None else normalizer
    if normalizer is not None and normalizer.norm_obs:
        offsets, limit = normalizer.obs_rms.mean, normalizer.clip_obs
        scales = np.sqrt(normalizer.obs_rms.var + normalizer.epsilon)
    return Network(
        layers,
        "readings" if _get_class_name(observations) == "Box" else "state",
        action_space,
        activation=activation,
        output_activation=output_activation,
        input_offsets=offsets,
        input_scales=scales,
        input_limit=limit,
    )


def _get_class_name(value: object) -> str:
    return type(value).__name__


def _list_actor_modules(policy: Any) -> list[Any]:
    """Return the modules from the observation to the action, without a final squashing."""
    actor: Any = getattr(policy, "actor", None)
    if hasattr(policy, "mlp_extractor"):  # PPO and A2C
        extractor = policy.pi_features_extractor
        modules = [policy.mlp_extractor.policy_net, policy.action_net]
    elif hasattr(policy, "q_net"):  # DQN
        extractor, modules = policy.q_net.features_extractor, [policy.q_net.q_net]
    elif hasattr(actor, "latent_pi"):  # SAC
        extractor, modules = actor.features_extractor, [actor.latent_pi, actor.mu]
    elif hasattr(actor, "mu"):  # TD3 and DDPG
        extractor, modules = actor.features_extractor, list(actor.mu)[:-1]
    else:
        extractor, modules = None, []
    if _get_class_name(extractor) != "FlattenExtractor" or hasattr(policy, "lstm_actor"):
        raise InputError(
            f"The agent's policy is a {_get_class_name(policy)} with the features extractor "
            f"{_get_class_name(extractor)}, but must be the 'MlpPolicy' of PPO, A2C, DQN, SAC, "
            "TD3 or DDPG, with the default FlattenExtractor."
        )
    return list(_iter_leaf_modules(modules))


def _iter_leaf_modules(modules: Any) -> Iterator[Any]:
    for module in modules:
        if _get_class_name(module) == "Sequential":
            yield from _iter_leaf_modules(module)
        else:
            yield module


def _read_layers(policy: Any) -> tuple[list[Layer], str]:
    """Return the layers of the actor, and the name of its activation function."""
    modules = _list_actor_modules(policy)
    names = list(map(_get_class_name, modules))
    activation = names[1] if len(names) > 1 else "Tanh"
    expected = ["Linear", activation] * (len(names) // 2) + ["Linear"]
    if names != expected or activation not in ACTIVATION_NAMES:
        raise InputError(
            f"The agent's layers are {', '.join(names)}, but must be Linear ones with one of "
            f"{', '.join(ACTIVATION_NAMES)} between them."
        )
    layers = [
        (np.array(module.weight.tolist()).T, np.array(module.bias.tolist()))
        for module in modules[::2]
    ]
    return layers, ACTIVATION_NAMES[activation]
