"""The state of a swimmer's episode, and the settings with which episodes are run."""

import enum
import math

from abm_swim.engine.attribute import param
from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec


class Status(enum.IntEnum):
    """What a swimmer is doing. Checkpoints store these values, so they must not change."""

    EMPTY = 0  # the row holds no swimmer
    SWIMMING = 1
    STOPPED = 2  # no longer moves; its episode ends at its next reading
    PLACED = 3  # its episode is about to start at its current position
    UNPLACED = 4  # its episode is about to start from a new position
    AWAITING_ACTION = 5  # from an external controller
    ACTION_RECEIVED = 6
    IDLE = 7  # has no episode to run
    BAD_STATE = 8  # this and all later values are faults
    BAD_ACTION = 9
    BAD_REWARD = 10
    BAD_STEP = 11
    BAD_POSITION = 12
    BAD_TURN = 13
    BAD_FORCE = 14


class Outcome(enum.IntEnum):
    """How an episode ended. Results store these values."""

    UNFINISHED = 0
    ARRIVED = 1
    LOST = 2
    OUT_OF_TIME = 3


# Temporary values within a step, which checkpoints omit.
SCRATCH_PATHS = (
    "episode.decision_queue",
    "episode.home_lane",
    "episode.proposed_position",
    "episode.brownian_displacement",
    "episode.collision_pending",
)


class Episode(Part):
    """A swimmer's counters, as `swimmer.episode`.

    Attributes:
        reward: The sum of the rewards so far.
        last_reward: The reward at the latest decision.
        decisions: The number of actions taken so far.
        arrival_time: The swimmer's age at its first arrival; NaN before that.
        end_time: The swimmer's time at the event that ends the episode; NaN before that event.
        streak: The number of consecutive readings, up to the latest, at which it had arrived.
        outcome: An `Outcome`.
    """

    status: int = Status.PLACED
    reward: float = 0.0
    last_reward: float = 0.0
    decisions: float = 0.0
    arrival_time: float = math.nan
    end_time: float = math.nan
    streak: float = 0.0
    outcome: int = Outcome.UNFINISHED
    start_time: float = 0.0  # the swimmer's time at the start
    last_decision_time: float = 0.0  # the swimmer's time at the latest decision
    last_decision_position: Vec = Vec()
    observed_state: float = 0.0  # the state at the latest reading
    last_decision_state: float = -1.0  # the state at the latest decision
    decision_pending: int = 0  # the latest reading requires a decision
    decision_queue: int = 0  # an entry in a list of lanes: pending decisions, or a permutation
    home_lane: int = 0  # 1 + its lane before `compact_lanes` permuted its block; otherwise 0
    collision_pending: int = 0  # `resolve_collisions` must finish the current substep
    proposed_position: Vec = Vec()  # where that substep would end without obstacles
    brownian_displacement: Vec = Vec()  # the part of that substep's displacement that is noise
    steps_until_reading: float = 0.0  # model steps until the next reading
    substep_count: float = 1.0  # in each model step
    substep_duration: float = 0.0
    substeps_stale: int = 0  # `substep_count` must be chosen again
    total_substep_count: float = 0.0  # substeps taken in all episodes
    update_count: float = 0.0  # learning updates in all episodes
    remaining_episode_count: float = 1.0  # episodes to run, this one included
    externally_controlled: bool = False  # it awaits an external action at each decision
    finished_episode_count: int = 0  # episodes written to the log
    output_index: int = -1  # its index in logs and trajectory buffers; -1 for none

    def _needs_action(self) -> bool:
        """Return whether a decision is pending, valid, not the last, and the learner's to make."""
        return (
            (self.decision_pending != 0)
            & (self.outcome == Outcome.UNFINISHED)
            & (self.observed_state >= 0)
            & (abs(self.last_reward) < math.inf)
            & (not self.externally_controlled)
        )


class EpisodeConfig(Part):
    """How a model runs its swimmers' episodes, as `model.protocol`.

    Attributes:
        learning: Learners that are not frozen learn.
        stop_on_arrival: Arriving ends the episode.
        arrival_at_readings: Arrival is tested only at readings, not along the whole path.
        decisions: An episode ends after this many decisions.
        duration: An episode ends after this time.
        randomize_start_time: Each episode starts at a random phase of the fields.
    """

    _is_model_level = True
    learning: bool = True
    stop_on_arrival: bool = False
    arrival_at_readings: bool = False
    decisions: float = param(math.inf, ge=1)
    duration: float = param(math.inf, gt=0)
    randomize_start_time: bool = False


def is_active(status: int) -> bool:
    """Return whether time advances for a swimmer with this `Status`."""
    return status == Status.SWIMMING or status == Status.STOPPED
