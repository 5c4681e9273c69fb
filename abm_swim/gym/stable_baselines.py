"""A batch of swimmers as the `VecEnv` that Stable-Baselines3 trains on."""

from collections.abc import Sequence
from typing import Any, override

import numpy as np

from abm_swim.gym.control import Info
from abm_swim.gym.environments import SwimVectorEnv
from abm_swim.simulation.model import SwimModel

try:
    from stable_baselines3.common.vec_env import VecEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("SwimVecEnv needs: pip install stable-baselines3") from error

type Indices = int | Sequence[int] | None


class SwimVecEnv(VecEnv):
    """`SwimVectorEnv` with the interface of Stable-Baselines3. Options are as for `SwimEnv`.

    A swimmer whose episode ends is reset in the same step, and `info["terminal_observation"]`
    holds its last observation.
    """

    def __init__(self, model: SwimModel, **options: Any) -> None:
        self.env = env = SwimVectorEnv(model, **options)
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    @override
    def reset(self) -> np.ndarray:
        observations, _ = self.env.reset(seed=self._seeds[0])
        self._reset_seeds()
        return observations

    @override
    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    @override
    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[Info]]:
        observations, rewards, terminated, truncated, info = self.env.step(self._actions)
        has_ended = terminated | truncated
        infos: list[Info] = [{} for _ in range(self.num_envs)]
        for index in np.flatnonzero(has_ended).tolist():
            infos[index] = {
                "terminal_observation": observations[index],
                "TimeLimit.truncated": bool(truncated[index]),
                "arrived": bool(info["arrived"][index]),
            }
        if has_ended.any():
            observations, _ = self.env.reset(options={"reset_mask": has_ended})
        return observations, rewards.astype(np.float32), has_ended, infos

    @override
    def close(self) -> None:
        self.env.close()

    @override
    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return [getattr(self.env, attr_name) for _ in self._get_indices(indices)]

    @override
    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        setattr(self.env, attr_name, value)

    @override
    def env_method(
        self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any
    ) -> list[Any]:
        result = getattr(self.env, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    @override
    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
