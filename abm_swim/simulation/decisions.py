"""Readings and decisions of one swimmer, and the start and end of its episodes."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from abm_swim.engine.lanes import Lanes
from abm_swim.engine.vec import Vec
from abm_swim.simulation.episode import Outcome, Status, is_active

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer

LOGGED_QUANTITIES = ("reward", "duration", "decisions", "arrival_time", "outcome")
MAX_PLACEMENT_ATTEMPTS = 10_000


def take_reading(swimmer: Swimmer) -> int:
    """Take a reading if one is due. Return 1 if it requires a decision, and 0 otherwise."""
    episode, protocol = swimmer.episode, swimmer.model.protocol
    if not is_active(episode.status) or episode.steps_until_reading != 0:
        return 0
    swimmer.sense()
    episode.observed_state = state = swimmer.sensor._observe(swimmer)
    episode.steps_until_reading, episode.substeps_stale = -1.0, 1
    has_arrived, tolerance = swimmer.arrived(), 0.5 * swimmer.model._dt
    episode.streak = episode.streak + 1 if has_arrived else 0.0
    is_stopped = episode.status == Status.STOPPED
    stop_time = episode.end_time if is_stopped and episode.end_time < math.inf else swimmer.time
    if has_arrived and math.isnan(episode.arrival_time):
        episode.arrival_time = stop_time - episode.start_time
    is_due = (
        state != episode.last_decision_state
        or swimmer.time - episode.last_decision_time > swimmer.sensor.patience - tolerance
    )
    outcome = Outcome.UNFINISHED
    if (has_arrived and protocol.stop_on_arrival) or (
        is_stopped and episode.outcome == Outcome.ARRIVED
    ):
        outcome = Outcome.ARRIVED
    elif is_stopped or swimmer.lost():
        outcome = Outcome.LOST
    elif swimmer.age > protocol.duration - tolerance or (
        is_due and episode.decisions >= protocol.decisions
    ):
        outcome = Outcome.OUT_OF_TIME
    episode.outcome = outcome
    episode.decision_pending = int(is_due or outcome != Outcome.UNFINISHED)
    if episode.decision_pending:
        episode.end_time = math.nan if outcome == Outcome.UNFINISHED else stop_time
        episode.last_reward = swimmer.reward() if episode.decisions > 0 else 0.0
        episode.reward += episode.last_reward
        episode.last_decision_time, episode.last_decision_position = swimmer.time, swimmer.position
        episode.decisions += outcome == Outcome.UNFINISHED
        is_repeat = _repeats_only_action(swimmer, outcome)  # which spares the scalar decision
        swimmer._actions.pending |= is_repeat
        episode.decision_pending = int(not is_repeat)
    return episode.decision_pending


def _repeats_only_action(swimmer: Swimmer, outcome: int) -> bool:
    episode = swimmer.episode
    return (
        swimmer._actions.is_only_choice
        & (outcome == Outcome.UNFINISHED)
        & (episode.observed_state == episode.last_decision_state)
        & (abs(episode.last_reward) < math.inf)
    )


def make_pending_decisions(lanes: Lanes, log: np.ndarray) -> bool:
    """Make the pending decisions. Return True if a swimmer is to start a new episode."""
    decide_lanes = lanes[0].learner._decide_lanes
    if not decide_lanes(lanes):  # a vectorised learner leaves only episode ends and faults
        return False
    pending_count, needs_restart = 0, False
    for i in range(len(lanes)):  # listing them first saves a mispredicted branch per lane
        lanes[pending_count].episode.decision_queue = i
        pending_count += lanes[i].episode.decision_pending
    for i in range(pending_count):
        swimmer = lanes[lanes[i].episode.decision_queue]
        _make_decision(swimmer, log)
        needs_restart |= swimmer.episode.status == Status.UNPLACED
    return needs_restart


def _make_decision(swimmer: Swimmer, log: np.ndarray) -> None:
    """Learn from the reward, then end the episode or choose an action."""
    episode, learner, outcome = swimmer.episode, swimmer.learner, swimmer.episode.outcome
    if not (episode.observed_state >= 0 and abs(episode.last_reward) < math.inf):
        episode.status = Status.BAD_REWARD if episode.observed_state >= 0 else Status.BAD_STATE
        episode.decision_pending = 0
        return
    learner._learn_from_reading(swimmer, outcome == Outcome.ARRIVED or outcome == Outcome.LOST)
    if outcome != Outcome.UNFINISHED:
        _finish_episode(swimmer, log)
    elif episode.externally_controlled:
        episode.status = Status.AWAITING_ACTION
    else:
        learner.steer(swimmer)


def _finish_episode(swimmer: Swimmer, log: np.ndarray) -> None:
    """Write the episode's totals to `log[episode, quantity, swimmer]`, and count it."""
    episode = swimmer.episode
    if 0 <= episode.output_index < log.shape[2] and episode.finished_episode_count < len(log):
        duration = episode.end_time - episode.start_time
        values = (episode.reward, duration, episode.decisions, episode.arrival_time)
        for index, value in enumerate((*values, float(episode.outcome))):
            log[episode.finished_episode_count, index, episode.output_index] = value
    episode.finished_episode_count += 1
    swimmer.learner.episodes += swimmer.learner.learning
    episode.remaining_episode_count -= 1
    episode.status = Status.UNPLACED if episode.remaining_episode_count > 0 else Status.IDLE


def process_pending_status(swimmer: Swimmer) -> None:
    """Apply an action from an external controller, or start an episode."""
    episode = swimmer.episode
    if episode.status == Status.ACTION_RECEIVED:
        episode.status, episode.substeps_stale = Status.SWIMMING, 1
        if not swimmer._actions.is_continuous:  # a continuous action is already in `chosen`
            swimmer.take(swimmer.action)
    if episode.status == Status.UNPLACED:
        _place_swimmer(swimmer)
    if episode.status == Status.PLACED:
        episode.reward = episode.last_reward = episode.decisions = episode.streak = 0.0
        episode.arrival_time = episode.end_time = math.nan
        episode.outcome, episode.last_decision_state = Outcome.UNFINISHED, -1.0
        episode.start_time = episode.last_decision_time = swimmer.time
        episode.steps_until_reading, episode.substeps_stale = 0.0, 0
        episode.status, swimmer.action = Status.SWIMMING, -1
        reset_accumulators = swimmer._reset_accumulators
        reset_accumulators(swimmer)
        swimmer._chemical_accounts.clear()
        swimmer.start()
        swimmer.sensor._begin()
        swimmer.learner.start()
        episode.last_decision_position = swimmer.position


def place_swimmers(lanes: Lanes, rows: Iterable[int]) -> int:
    """Give the new swimmers in `rows` their initial position and heading. Return 0."""
    for row in rows:
        _place_swimmer(lanes[row])
    return 0


def _place_swimmer(swimmer: Swimmer) -> None:
    """Set the start position and heading, each uniformly random unless it is given."""
    model, rng, episode = swimmer.model, swimmer.rng, swimmer.episode
    domain = model.domain
    if model.protocol.randomize_start_time:
        swimmer.time = model._period * rng.random()
    swimmer.position, episode.status = swimmer.start_position, Status.PLACED
    if math.isnan(swimmer.start_position.x):
        size, episode.status = domain.size, Status.BAD_POSITION
        for _ in range(MAX_PLACEMENT_ATTEMPTS):
            offset = Vec(size.x * rng.random(), size.y * rng.random(), size.z * rng.random())
            swimmer.position = domain.low + offset
            if model.is_free(swimmer.position, swimmer.time):
                episode.status = Status.PLACED
                break
    heading, swimmer._normal = rng.direction(swimmer.dims), rng.direction(swimmer.dims)
    swimmer.heading = heading if math.isnan(swimmer.start_heading.x) else swimmer.start_heading
