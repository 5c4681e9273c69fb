"""Gymnasium and PettingZoo environments over a model's own physics, for external learners."""

from typing import TYPE_CHECKING

import lazy_loader

try:
    from abm_swim.gym.environments import SwimEnv as SwimEnv
    from abm_swim.gym.environments import SwimVectorEnv as SwimVectorEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError('abm_swim.gym needs its extra: pip install ".[gym]"') from error

if TYPE_CHECKING:
    from abm_swim.gym.parallel import SwimParallelEnv as SwimParallelEnv
    from abm_swim.gym.stable_baselines import SwimVecEnv as SwimVecEnv

# PettingZoo and Stable-Baselines3 are imported only by programs that use them.
__getattr__, *_ = lazy_loader.attach(
    __name__, submod_attrs={"parallel": ["SwimParallelEnv"], "stable_baselines": ["SwimVecEnv"]}
)
